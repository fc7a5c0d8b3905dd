# yaml-language-server: $schema=board.schema.json
version: 1
name: retrofit-relay
description: A Pico and one relay added to a bought board, so that it can cut the power

# Add `fitted: false` to any part or fan that you do not have.
# GP27 and GP28 can take two more thermistors. For one on a heatsink, add to that GPU's chips
#   - {chip: ntc, pin: GP27, measures: heatsink_temperature}
# and to its zone's sources
#   - {sensor: gpu0.heatsink_temperature, critical: 65}
parts:
  gpu0:
    chips:
      - {chip: host}
  gpu1:
    chips:
      - {chip: host}
  gpu2:
    chips:
      - {chip: host}
  gpu3:
    chips:
      - {chip: host}
  inlet:
    chips:
      - {chip: ntc, pin: GP26, measures: temperature, beta: 3950, nominal_ohm: 10000}

fans:
  fan0: {pwm: GP6, tach: GP10}
  fan1: {pwm: GP7, tach: GP11}
  fan2: {pwm: GP8, tach: GP12}
  fan3: {pwm: GP9, tach: GP13}

zones:
  gpu0:
    fans: [fan0]
    sources:
      - {sensor: gpu0.temperature}
      - {sensor: gpu0.memory_temperature, required: false}
    curve: [[40, 25], [80, 100]]
  gpu1:
    fans: [fan1]
    sources:
      - {sensor: gpu1.temperature}
      - {sensor: gpu1.memory_temperature, required: false}
    curve: [[40, 25], [80, 100]]
  gpu2:
    fans: [fan2]
    sources:
      - {sensor: gpu2.temperature}
      - {sensor: gpu2.memory_temperature, required: false}
    curve: [[40, 25], [80, 100]]
  gpu3:
    fans: [fan3]
    sources:
      - {sensor: gpu3.temperature}
      - {sensor: gpu3.memory_temperature, required: false}
    curve: [[40, 25], [80, 100]]

# High opens a normally-closed relay in the GPU supply's PS_ON# wire.
# `sxmctl board selftest --relay` proves that it is wired.
power: {cut: GP15}
