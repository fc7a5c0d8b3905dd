# Sources: RobTillaart/INA226; register dump in groeck/module-tests @c17c091; TI's datasheet, for the
# revision in the die id's low four bits. The bus speed is that of its twin, the INA230 (SBOS601A).
# Current comes from the shunt register, which needs no calibration and so survives a chip reset.
# Unconfirmed: that the chip powers up converting continuously, so its mode is checked.
version: 1
description: TI INA226 shunt monitor
addresses: [0x40, 0x4f]
max_khz: 400

registers:
  configuration: 0x00
  shunt_voltage: 0x01
  bus_voltage: 0x02
  manufacturer_id: 0xfe
  die_id: 0xff

identity:
  - {register: manufacturer_id, equals: 0x5449}
  - {register: die_id, mask: 0xfff0, equals: 0x2260}

requires:
  - {register: configuration, mask: 0x0007, equals: 0x0007}  # both inputs, continuously

readings:
  # Bit 15 would be 40.96 V, on a chip that takes 36.
  - {quantity: voltage, register: bus_voltage, step: 0.00125, impossible: 0x8000}
  - quantity: current
    register: shunt_voltage
    signed: true
    step: 0.0025  # 2.5 µV
    uses_shunt: true
    valid: [-32766, 32766]
    impossible: 0  # all ones is one step under zero
