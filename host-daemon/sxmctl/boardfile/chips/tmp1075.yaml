# Sources: zephyr drivers/sensor/ti/tmp1075 @41f327ff; bitaxeorg/ESP-Miner @5c277131.
# Unconfirmed: the bus speed, which is inferred from its having the I2C high-speed mode.
version: 1
description: TI TMP1075 temperature sensor
addresses: [0x40, 0x5f]
max_khz: 400

registers:
  temperature: 0x00
  die_id: 0x0f

identity:
  - {register: die_id, equals: 0x7500}

readings:
  - {quantity: measures, register: temperature, bits: [15, 4], signed: true, step: 0.0625}
