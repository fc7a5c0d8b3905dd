# yaml-language-server: $schema=board.schema.json
version: 1
name: water
description: Four GPUs on one coolant loop, with a flow meter, a leak sensor and a relay

# Add `fitted: false` to any part or fan that you do not have, and delete any chip.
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
  coolant:
    kind: coolant
    chips:
      - {chip: ntc, pin: GP26, measures: temperature, beta: 3950, nominal_ohm: 10000}
      - {chip: flow, pin: GP14, pulses_per_litre: 450}
      - {chip: leak, pin: GP16}    # low is wet

# Feed the pump and the radiator's fans from the supply that the relay cuts.
fans:
  fan0: {pwm: GP6, tach: GP10, min_duty: 20}
  fan1: {pwm: GP7, tach: GP11, min_duty: 20}
  pump: {pwm: GP8, tach: GP12, pump: true}    # leave out `pwm` if it has none

zones:
  # Its curve is in the coolant's degrees: 25% at 32 °C, and 100% at 45 °C, unless you give one.
  coolant:
    fans: [fan0, fan1, pump]
    sources:
      - {sensor: coolant.temperature}
  # The dies take over if they run hot whatever the coolant reads.
  gpus:
    fans: [fan0, fan1, pump]
    sources:
      - {sensor: gpu0.temperature}
      - {sensor: gpu1.temperature}
      - {sensor: gpu2.temperature}
      - {sensor: gpu3.temperature}
    curve: [[60, 25], [72, 100]]
    feed_forward: 0

# High opens a normally-closed relay in the GPU supply's PS_ON# wire.
# `sxmctl board selftest --relay` proves that it is wired.
power: {cut: GP15}
