# Sources: datasheet SBOS448F pp. 13, 25-27 and 30; zephyr drivers/sensor/ti/ina219/ina219.h @4b14da7.
# It has no id register, so its configuration at power-up stands in for one. Current comes from the
# shunt register, which needs no calibration.
# Unconfirmed: that the shunt register stops at just 32000, so that and more count as out of range.
version: 1
description: TI INA219 shunt monitor
addresses: [0x40, 0x4f]
max_khz: 400

registers:
  configuration: 0x00
  shunt_voltage: 0x01
  bus_voltage: 0x02

identity:
  - {register: configuration, equals: 0x399f}

requires:
  # The 32 V and 320 mV ranges, and both inputs continuously.
  - {register: configuration, mask: 0x3807, equals: 0x3807}

readings:
  - {quantity: voltage, register: bus_voltage, bits: [15, 3], step: 0.004, valid: [0, 8000]}
  - quantity: current
    register: shunt_voltage
    signed: true
    step: 0.01  # 10 µV
    uses_shunt: true
    valid: [-31999, 31999]
    impossible: 0  # all ones is one step under zero
