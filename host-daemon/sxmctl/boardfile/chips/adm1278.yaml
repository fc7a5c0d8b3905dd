# Sources: Linux drivers/hwmon/pmbus/adm1275.c @03b0f2c; facebook/OpenBIC common/dev/adm1278.c
# @09048f7; page 1 of its datasheet, rev. B.
# Unconfirmed, because they are those of its siblings (ADM1276 datasheet rev. C; adm127x.ron in
# oxidecomputer/pmbus @4a5863d): PEC, PMON_CONFIG's bits for continuous sampling and for averaging,
# the bits of STATUS_WORD and STATUS_MFR_SPECIFIC, and that OPERATION off and then on undoes a trip.
# Both writes are read back, and a chip that stays off is reported as off. Its addresses were not
# found, so any is taken.
# Never add command 0xd9: on this chip it turns the output off and on.
version: 1
description: Analog Devices ADM1278 hot-swap controller
protocol: pmbus
max_khz: 400
needs_12v: true
may_write: [pmon_config, clear_faults, operation]

registers:
  pmon_config: 0xd4

identity:
  - {register: mfr_id, starts_with: ["41 44 49"]}  # ADI
  - {register: mfr_model, starts_with: ["41 44 4d 31 32 37 38"]}  # ADM1278

# It powers up without sampling its output, which would then look like a blown fuse.
requires:
  - {register: pmon_config, mask: 0x0016, equals: 0x0016}  # output and input, continuously
setup:
  - {register: pmon_config, value: 0x0716}  # and averaged over 128 samples

readings:
  - &voltage
    quantity: voltage
    register: read_vout
    direct: {m: 19599, r: -2}
    valid: [0, 4095]
  - quantity: current
    register: read_iout
    direct: {m: 800, b: 20475, r: -1}
    uses_shunt: true
    valid: [1, 4094]
    trip_mv: 20  # by default; resistors can set 5 to 25
  - {<<: *voltage, quantity: input.voltage, register: read_vin}

status:
  detail_mask: 0xf03c  # the standard summaries, and that of STATUS_MFR_SPECIFIC
  details:
    - {register: status_vout}
    - {register: status_iout}
    - {register: status_input}
    - {register: status_temperature}
    - {register: status_mfr_specific, faults: {0x80: mosfet-shorted, 0x10: overcurrent}}
