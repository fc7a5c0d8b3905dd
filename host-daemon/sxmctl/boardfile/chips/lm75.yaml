# Sources: the LM75 values in groeck/module-tests @c17c091; the bus speed from TI's LM75A datasheet,
# SNOS808O p. 5. It has no id register, and the bits under its nine can read as ones.
version: 1
description: LM75 temperature sensor
addresses: [0x48, 0x4f]
max_khz: 400

registers:
  temperature: 0x00

readings:
  - {quantity: measures, register: temperature, bits: [15, 7], signed: true, step: 0.5}
