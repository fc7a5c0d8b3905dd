# yaml-language-server: $schema=board.schema.json
# Source: SasaKaranovic/OpenFanController @306c00f, Firmware/src/Application (board.h, fan_control.c).
version: 1
name: openfan
description: An OpenFAN controller beside a bought board; GPU temperatures come from the host

buses:
  i2c1: {sda: GP2, scl: GP3}

fan_controllers:
  emc0: {chip: emc2305, bus: i2c1, address: 0x2c}
  emc1: {chip: emc2305, bus: i2c1, address: 0x2d}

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

# fan0 is the header marked 1. `sxmctl setup` finds which are in use, and what each one cools.
fans:
  fan0: {pwm: emc0.5, tach: emc0.5}
  fan1: {pwm: emc0.4, tach: emc0.4}
  fan2: {pwm: emc0.3, tach: emc0.3}
  fan3: {pwm: emc0.2, tach: emc0.2}
  fan4: {pwm: emc0.1, tach: emc0.1, fitted: false}
  fan5: {pwm: emc1.5, tach: emc1.5, fitted: false}
  fan6: {pwm: emc1.4, tach: emc1.4, fitted: false}
  fan7: {pwm: emc1.3, tach: emc1.3, fitted: false}
  fan8: {pwm: emc1.2, tach: emc1.2, fitted: false}
  fan9: {pwm: emc1.1, tach: emc1.1, fitted: false}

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
