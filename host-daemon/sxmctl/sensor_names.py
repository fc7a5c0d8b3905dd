"""A sensor's name is its part and its quantity, as in gpu0.temperature."""


def part_of(sensor: str) -> str:
    return sensor.partition(".")[0]


def quantity_of(sensor: str) -> str:
    return sensor.partition(".")[2]
