# Sources: datasheet SBOS397B p. 7 and SBOS397C p. 6; Linux drivers/hwmon/tmp102.c @008f05a.
# It has no id register, so the fixed bits of its configuration stand in for one.
# Unconfirmed: the addresses, which are those of its twin, the TMP112 (SBOS473L); and the bus speed,
# which is inferred from its having the I2C high-speed mode.
version: 1
description: TI TMP102 temperature sensor
addresses: [0x48, 0x4b]
max_khz: 400

registers:
  temperature: 0x00
  configuration: 0x01

identity:
  - {register: configuration, mask: 0x600f, equals: 0x6000}

requires:
  # Neither shut down, which would freeze the reading, nor in extended mode, which would halve it.
  - {register: configuration, mask: 0x0110, equals: 0}

readings:
  - quantity: measures
    register: temperature
    bits: [15, 4]
    signed: true
    step: 0.0625
    impossible: 0x0001  # set in extended mode, and by a bus that reads all ones
