# Sources: datasheet SBOS576B p. 27, and table 7-4 of rev. C; register dump in groeck/module-tests
# @b023aec; Linux Documentation/hwmon/ina3221.rst @3867a24.
# Unconfirmed: the bus speed, which is inferred from its having the I2C high-speed mode.
version: 1
description: TI INA3221 shunt monitor with three inputs
addresses: [0x40, 0x43]
max_khz: 400

options:
  input:
    description: Which of its three inputs measures this part
    choices: [1, 2, 3]
    default: 1
    shares_address: true

registers:
  configuration: 0x00
  shunt_1: 0x01
  bus_1: 0x02
  shunt_2: 0x03
  bus_2: 0x04
  shunt_3: 0x05
  bus_3: 0x06
  manufacturer_id: 0xfe
  die_id: 0xff

identity:
  - {register: manufacturer_id, equals: 0x5449}
  - {register: die_id, equals: 0x3220}

requires:
  - {register: configuration, mask: 0x7007, equals: 0x7007}  # all three inputs, continuously

readings:
  - &voltage
    quantity: voltage
    when: {input: 1}
    register: bus_1
    bits: [15, 3]
    signed: true
    step: 0.008
  - {<<: *voltage, when: {input: 2}, register: bus_2}
  - {<<: *voltage, when: {input: 3}, register: bus_3}
  - &current
    quantity: current
    when: {input: 1}
    register: shunt_1
    bits: [15, 3]
    signed: true
    step: 0.04  # 40 µV
    uses_shunt: true
    valid: [-4094, 4094]
  - {<<: *current, when: {input: 2}, register: shunt_2}
  - {<<: *current, when: {input: 3}, register: shunt_3}
