# Sources: INA238-Q1 datasheet SLYS026A; Linux drivers/hwmon/ina238.c @024e5cf; the ids from
# adafruit/Adafruit_CircuitPython_INA23x @02915824. An INA237 has no device id: use `check_id: false`.
# Current comes from the shunt register, which needs no calibration. The chip's own temperature is
# left out, since it would pass for that of the part.
# Unconfirmed: that the chip powers up converting continuously, so its mode is checked.
version: 1
description: TI INA238 shunt monitor
addresses: [0x40, 0x4f]
max_khz: 400

registers:
  config: 0x00
  adc_config: 0x01
  shunt_voltage: 0x04
  bus_voltage: 0x05
  manufacturer_id: 0x3e
  device_id: 0x3f

identity:
  - {register: manufacturer_id, equals: 0x5449}
  - {register: device_id, mask: 0xfff0, equals: 0x2380}

requires:
  - {register: config, mask: 0x0010, equals: 0}  # the other range has a quarter of the step
  - {register: adc_config, mask: 0xf000, equals: 0xf000}  # every input, continuously

readings:
  # Bit 15 would be a negative voltage, which it never gives.
  - {quantity: voltage, register: bus_voltage, step: 0.003125, impossible: 0x8000}
  - quantity: current
    register: shunt_voltage
    signed: true
    step: 0.005  # 5 µV
    uses_shunt: true
    valid: [-32766, 32766]
    impossible: 0  # all ones is one step under zero
