# yaml-language-server: $schema=board.schema.json
version: 1
name: pex8749
description: Switched backplane, x16 up and four x8 down, with a hot-swap controller per GPU

buses:
  i2c0: {sda: GP0, scl: GP1}  # the expander alone, so that no other chip can block power control
  i2c1:
    sda: GP2
    scl: GP3
    # Channels 0 to 3: a GPU each. 4: the switch. 5: the power chips. 6: the inlet.
    mux: {chip: tca9548a, address: 0x70, reset: GP4}

parts:
  gpu0:
    fuse: true
    overt: GP16  # its THERM_OVERT#
    chips:
      - {chip: lm25066, bus: i2c1, channel: 5, address: 0x10, shunt_mohm: 0.5, limit_mv: 25}
      - {chip: tmp1075, bus: i2c1, channel: 0, address: 0x48, measures: heatsink_temperature}
      - {chip: smbpbi, bus: i2c1, channel: 0, address: 0x4c}
  gpu1:
    fuse: true
    overt: GP17
    chips:
      - {chip: lm25066, bus: i2c1, channel: 5, address: 0x11, shunt_mohm: 0.5, limit_mv: 25}
      - {chip: tmp1075, bus: i2c1, channel: 1, address: 0x49, measures: heatsink_temperature}
      - {chip: smbpbi, bus: i2c1, channel: 1, address: 0x4d}
  gpu2:
    fuse: true
    overt: GP18
    chips:
      - {chip: lm25066, bus: i2c1, channel: 5, address: 0x12, shunt_mohm: 0.5, limit_mv: 25}
      - {chip: tmp1075, bus: i2c1, channel: 2, address: 0x4a, measures: heatsink_temperature}
      - {chip: smbpbi, bus: i2c1, channel: 2, address: 0x4e}
  gpu3:
    fuse: true
    overt: GP19
    chips:
      - {chip: lm25066, bus: i2c1, channel: 5, address: 0x13, shunt_mohm: 0.5, limit_mv: 25}
      - {chip: tmp1075, bus: i2c1, channel: 3, address: 0x4b, measures: heatsink_temperature}
      - {chip: smbpbi, bus: i2c1, channel: 3, address: 0x4f}
  switch_core:
    chips:
      - {chip: tps546, bus: i2c1, channel: 5, address: 0x24}
  inlet:
    chips:
      - {chip: tmp1075, bus: i2c1, channel: 6, address: 0x48, measures: temperature}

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

switch:
  chip: pex8749
  bus: i2c1
  channel: 4
  address: 0x38  # set by straps; `sxmctl switch scan` finds it
  address_width: 2  # of its EEPROM: 2 for 1 to 64 KiB
  links:
    - {port: 0, lanes: 16, to: host}
    - {port: 8, lanes: 8, to: gpu0}
    - {port: 9, lanes: 8, to: gpu1}
    - {port: 16, lanes: 8, to: gpu2}
    - {port: 17, lanes: 8, to: gpu3}

power:
  policy: off  # `sxmctl power policy on` once the board has been checked for shorts
  expander: {chip: tca9535, bus: i2c0, address: 0x20}
  host_perst: GP5
  latch: {set: GP14, clear: GP15, sense: GP20}  # forces the supply off, with no bus or MCU
  sequence:
    - {name: supply, enable: P00, good: P10, timeout_ms: 1500}  # PS_ON, then PWR_OK
    - {name: switch_core, part: switch_core, enable: P01}
    - {name: aux_rails, enable: P02}  # 1.8 V for the switch, 5 V for the GPUs
    - {name: clocks, enable: P03}
    - {name: gpu0, part: gpu0, enable: P04}
    - {name: gpu1, part: gpu1, enable: P05}
    - {name: gpu2, part: gpu2, enable: P06}
    - {name: gpu3, part: gpu3, enable: P07}
    - {name: pwr_en, enable: P11, rails_good: true, delay_ms: 100}
    - {name: ready, enable: P12}  # lets the host's PERST# through
