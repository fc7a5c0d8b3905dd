# yaml-language-server: $schema=board.schema.json
version: 1
name: passive
description: Cabled backplane with a blade fuse per GPU; only the whole supply switches

buses:
  i2c0: {sda: GP0, scl: GP1}  # the expander alone, so that no other chip can block power control
  i2c1: {sda: GP2, scl: GP3}

parts:
  gpu0:
    fuse: true
    overt: GP16  # its THERM_OVERT#
    chips:
      - {chip: ina226, bus: i2c1, address: 0x40, shunt_mohm: 1}  # after the fuse
      - {chip: tmp1075, bus: i2c1, address: 0x48, measures: heatsink_temperature}
      - {chip: host}
  gpu1:
    fuse: true
    overt: GP17
    chips:
      - {chip: ina226, bus: i2c1, address: 0x41, shunt_mohm: 1}
      - {chip: tmp1075, bus: i2c1, address: 0x49, measures: heatsink_temperature}
      - {chip: host}
  gpu2:
    fuse: true
    overt: GP18
    chips:
      - {chip: ina226, bus: i2c1, address: 0x42, shunt_mohm: 1}
      - {chip: tmp1075, bus: i2c1, address: 0x4a, measures: heatsink_temperature}
      - {chip: host}
  gpu3:
    fuse: true
    overt: GP19
    chips:
      - {chip: ina226, bus: i2c1, address: 0x43, shunt_mohm: 1}
      - {chip: tmp1075, bus: i2c1, address: 0x4b, measures: heatsink_temperature}
      - {chip: host}
  input:
    chips:
      - {chip: ina226, bus: i2c1, address: 0x44, shunt_mohm: 0.5}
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
      - {sensor: gpu0.heatsink_temperature, critical: 65}
      - {sensor: gpu0.temperature, required: false}
      - {sensor: gpu0.memory_temperature, required: false}
    curve: [[40, 25], [80, 100]]
  gpu1:
    fans: [fan1]
    sources:
      - {sensor: gpu1.heatsink_temperature, critical: 65}
      - {sensor: gpu1.temperature, required: false}
      - {sensor: gpu1.memory_temperature, required: false}
    curve: [[40, 25], [80, 100]]
  gpu2:
    fans: [fan2]
    sources:
      - {sensor: gpu2.heatsink_temperature, critical: 65}
      - {sensor: gpu2.temperature, required: false}
      - {sensor: gpu2.memory_temperature, required: false}
    curve: [[40, 25], [80, 100]]
  gpu3:
    fans: [fan3]
    sources:
      - {sensor: gpu3.heatsink_temperature, critical: 65}
      - {sensor: gpu3.temperature, required: false}
      - {sensor: gpu3.memory_temperature, required: false}
    curve: [[40, 25], [80, 100]]

power:
  policy: off  # `sxmctl power policy on` once the board has been checked for shorts
  expander: {chip: tca9535, bus: i2c0, address: 0x20}
  host_perst: GP5
  latch: {set: GP14, clear: GP15, sense: GP20}  # forces the supply off, with no bus or MCU
  sequence:
    - {name: supply, enable: P00, good: P10, timeout_ms: 1500}  # PS_ON, then PWR_OK
    - {name: aux_rails, enable: P02}  # 5 V for the GPUs
    - {name: clocks, enable: P03}
    - {name: pwr_en, enable: P11, rails_good: true, delay_ms: 100}
    - {name: ready, enable: P12}  # lets the host's PERST# through
