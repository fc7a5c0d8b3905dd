# Sources: Linux drivers/hwmon/pmbus/pmbus.h @05010fcf; oxidecomputer/pmbus @e74f190.
# The standard makes every reading optional, and has no id or least bus speed to go by. A detail
# register is read only when the status word points to it, since the chip may lack the others.
# Unconfirmed for any one chip: that a linear VOUT_MODE means LINEAR11 for the rest. The MP5990 is a
# chip for which it does not, so compare the readings with a meter.
version: 1
description: Any PMBus converter that runs from the 12 V feed and uses the linear formats
protocol: pmbus
needs_12v: true
may_write: [clear_faults]

options:
  has_current: {default: true, description: It has READ_IOUT}
  has_temperature: {default: true, description: It has READ_TEMPERATURE_1}
  has_input_power: {default: true, description: It has READ_PIN}

readings:
  - {quantity: voltage, register: read_vout, format: ulinear16}
  # All ones is -0.5 A, which a converter with no load can read.
  - {quantity: current, when: {has_current: true}, register: read_iout, format: linear11, impossible: 0}
  - {quantity: temperature, when: {has_temperature: true}, register: read_temperature_1, format: linear11}
  - {quantity: input_power, when: {has_input_power: true}, register: read_pin, format: linear11}

status:
  readings_take_turns: true
  details:
    - {register: status_vout, summary_mask: 0x8020}
    - {register: status_iout, summary_mask: 0x4010}
    - {register: status_input, summary_mask: 0x2008}
    - {register: status_temperature, summary_mask: 0x0004}
