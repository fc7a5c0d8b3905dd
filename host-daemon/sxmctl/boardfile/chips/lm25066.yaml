# Sources: LM25066I datasheet SNVS824C; coefficients from Linux drivers/hwmon/pmbus/lm25066.c;
# register dump in groeck/module-tests @c17c091, whose CAPABILITY gives the bus speed.
# Unconfirmed: the full id strings, so only their first letters are matched; and the meaning of the
# diagnostic word's bits 4 to 0, so they only prompt a read of the standard status registers.
# That a trip is undone by OPERATION off and then on is from the LM5066's datasheet, SNVS655G p. 33;
# a chip that stays off is reported as off.
version: 1
description: TI LM25066 hot-swap controller
protocol: pmbus
addresses: [0x10, 0x5f]
max_khz: 400
needs_12v: true
may_write: [clear_faults, operation]

options:
  limit_mv:  # no register shows the CL pin's strap, but DEVICE_SETUP can overrule it
    description: 25 with the CL pin grounded, 46 with it at VDD
    choices: [25, 46]
    overridden_by: {register: device_setup, mask: 0x14, values: {0x04: 25, 0x14: 46}}

registers:
  device_setup: {address: 0xd9, size: 1}
  # Six words: diagnostic word, current, output, input, power and temperature.
  block_read: {address: 0xda, size: 12, block: true}

identity:
  - {register: mfr_id, starts_with: ["4e"]}  # N
  - {register: mfr_model, starts_with: ["4c"]}  # L

readings:
  - &voltage
    quantity: voltage
    register: block_read
    at: 4
    direct: {m: 22070, b: -1800, r: -2}
    valid: [0, 4095]
  # The offsets decode raw zero to 0.76 A and 9 W, where nothing flows.
  - &current
    quantity: current
    when: {limit_mv: 25}
    register: block_read
    at: 2
    direct: {m: 13661, b: -5200, r: -2}
    uses_shunt: true
    valid: [0, 4094]
    zero_when_off: true
    trip_mv: 25
  - {<<: *current, when: {limit_mv: 46}, direct: {m: 6854, b: -3100, r: -2}, trip_mv: 46}
  - &power
    quantity: power
    when: {limit_mv: 25}
    register: block_read
    at: 8
    direct: {m: 736, b: -3300, r: -2}
    uses_shunt: true
    valid: [0, 4094]
    zero_when_off: true
  - {<<: *power, when: {limit_mv: 46}, direct: {m: 369, b: -1900, r: -2}}
  - {<<: *voltage, quantity: input.voltage, at: 6}

status:
  register: block_read
  name: diagnostic_word
  off_mask: 0x0040
  not_good_mask: 0
  # All but power good, configuration preset, device off and communication.
  detail_mask: 0xf73d
  details:
    - {register: status_vout}
    - {register: status_input}
    - {register: status_temperature}
    - {register: status_mfr_specific, faults: {0x80: overcurrent, 0x40: mosfet-shorted}}
