# Sources: oxidecomputer/pmbus @e74f190 (tps546b24a.ron); bitaxeorg/ESP-Miner @5c277131 (ids);
# the bus speed from the datasheets of the TPS546B24S (SLUSF27), D24S (SLUSF26) and A24A.
version: 1
description: TI TPS546B24A and TPS546D24A buck converters
protocol: pmbus
addresses: [0x08, 0x77]
max_khz: 1000
needs_12v: true
may_write: [clear_faults]

identity:
  # B24 and D24. The sixth byte is the A or S version.
  - {register: ic_device_id, starts_with: ["54 49 54 6b 24", "54 49 54 6d 24"]}

readings:
  - {quantity: voltage, register: read_vout, format: ulinear16}
  # All ones is -0.5 A, and it reads about that with no load.
  - {quantity: current, register: read_iout, format: linear11, impossible: 0}
  - {quantity: temperature, register: read_temperature_1, format: linear11}

status:
  readings_take_turns: true
  details:
    - {register: status_vout}
    - {register: status_iout}
    - {register: status_input}
    - {register: status_temperature}
