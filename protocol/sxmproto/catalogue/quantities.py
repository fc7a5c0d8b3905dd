"""The quantities that a sensor can give, each with all that any view needs. Only the host reads it.

A sensor is named PART.QUANTITY. Its values travel in thousandths of the quantity's unit.
"""

from typing import NamedTuple


class Limits(NamedTuple):
    """The levels that a zone's source has if its board file gives none."""

    critical: int
    power_down: int


class Dashboard(NamedTuple):
    order: int  # in a part's readings, and among the charts
    label: str
    decimals: int
    chart: str  # the title of the panel that plots it
    span: float  # the least that the chart's axis covers


class Prometheus(NamedTuple):
    name: str  # after sxmctl_; it is a counter if it ends in _total
    help: str
    divisor: int = 1


class Redfish(NamedTuple):
    reading_type: str
    units: str  # in UCUM


class HomeAssistant(NamedTuple):
    device_class: str | None
    decimals: int
    icon: str | None = None
    state_class: str = "measurement"
    unit: str | None = None  # if it differs from ours; the value is then divided by `divisor`
    divisor: int = 1


class Quantity(NamedTuple):
    name: str
    unit: str
    decimals: int
    step: int  # in a flight recording, in thousandths; the recording holds 32,767 steps
    prometheus: Prometheus
    redfish: Redfish
    home_assistant: HomeAssistant
    dashboard: Dashboard | None = None
    heading: str | None = None  # of its column in the table of parts in `sxmctl status`
    limits: Limits | None = None  # a quantity that zones watch has them
    notable_rise: float | None = None  # the least that `sxmctl explain` mentions
    on_a_gpu: str | None = None  # what `sxmctl explain` calls it there, if not by its name


BY_NAME: dict[str, Quantity] = {}


def _add(quantity: Quantity) -> Quantity:
    assert quantity.name not in BY_NAME
    BY_NAME[quantity.name] = quantity
    return quantity


def of(sensor: str) -> Quantity | None:
    """Returns the sensor's quantity, or None for one that only a newer sxmctl knows."""
    return BY_NAME.get(sensor.partition(".")[2])


# The critical levels of die and memory are the V100's highest operating temperatures. A die slows
# itself at 87 °C and asserts THERM_OVERT# at 90. The other levels are a judgement.
TEMPERATURE = _add(
    Quantity(
        "temperature",
        "°C",
        decimals=1,
        step=10,
        prometheus=Prometheus(
            "temperature_celsius", "Temperature of the part; for a GPU, of its die."
        ),
        redfish=Redfish("Temperature", "Cel"),
        home_assistant=HomeAssistant("temperature", decimals=1),
        dashboard=Dashboard(10, "Die", decimals=0, chart="Temperature", span=10),
        heading="Temp °C",
        limits=Limits(critical=83, power_down=88),
        notable_rise=3,
        on_a_gpu="die",
    )
)
MEMORY_TEMPERATURE = _add(
    Quantity(
        "memory_temperature",
        "°C",
        decimals=1,
        step=10,
        prometheus=Prometheus("memory_temperature_celsius", "Temperature of the GPU's memory."),
        redfish=Redfish("Temperature", "Cel"),
        home_assistant=HomeAssistant("temperature", decimals=1),
        dashboard=Dashboard(12, "Memory", decimals=0, chart="Temperature", span=10),
        heading="Memory °C",
        limits=Limits(critical=85, power_down=90),
        notable_rise=3,
        on_a_gpu="memory",
    )
)
HEATSINK_TEMPERATURE = _add(
    Quantity(
        "heatsink_temperature",
        "°C",
        decimals=1,
        step=10,
        prometheus=Prometheus("heatsink_temperature_celsius", "Temperature of the heatsink."),
        redfish=Redfish("Temperature", "Cel"),
        home_assistant=HomeAssistant("temperature", decimals=1),
        dashboard=Dashboard(11, "Heatsink", decimals=0, chart="Temperature", span=10),
        heading="Heatsink °C",
        limits=Limits(critical=65, power_down=72),
        notable_rise=3,
        on_a_gpu="heatsink",
    )
)
# It is a quantity of its own so that it never stands in for a GPU's die.
CONVERTER_TEMPERATURE = _add(
    Quantity(
        "converter_temperature",
        "°C",
        decimals=1,
        step=10,
        prometheus=Prometheus(
            "converter_temperature_celsius", "Temperature of the converter that feeds the GPU."
        ),
        redfish=Redfish("Temperature", "Cel"),
        home_assistant=HomeAssistant("temperature", decimals=1),
        dashboard=Dashboard(13, "Converter", decimals=0, chart="Temperature", span=10),
        heading="Converter °C",
    )
)
VOLTAGE = _add(
    Quantity(
        "voltage",
        "V",
        decimals=2,
        step=2,
        prometheus=Prometheus("voltage_volts", "Voltage of the part's rail."),
        redfish=Redfish("Voltage", "V"),
        home_assistant=HomeAssistant("voltage", decimals=2),
        dashboard=Dashboard(40, "Volts", decimals=2, chart="Voltage", span=0.6),
        heading="Volts",
    )
)
CURRENT = _add(
    Quantity(
        "current",
        "A",
        decimals=1,
        step=10,
        prometheus=Prometheus("current_amperes", "Current into the part."),
        redfish=Redfish("Current", "A"),
        home_assistant=HomeAssistant("current", decimals=1),
        dashboard=Dashboard(21, "Amps", decimals=1, chart="Power", span=5),
        heading="Amps",
    )
)
POWER = _add(
    Quantity(
        "power",
        "W",
        decimals=1,
        step=100,
        prometheus=Prometheus("power_watts", "Power drawn by the part."),
        redfish=Redfish("Power", "W"),
        home_assistant=HomeAssistant("power", decimals=0),
        dashboard=Dashboard(20, "Watts", decimals=0, chart="Power", span=50),
        heading="Watts",
        notable_rise=50,
    )
)
# It is a quantity of its own so that no total of `power` counts the same watts twice.
INPUT_POWER = _add(
    Quantity(
        "input_power",
        "W",
        decimals=1,
        step=200,
        prometheus=Prometheus("input_power_watts", "Power into the converter or the supply."),
        redfish=Redfish("Power", "W"),
        home_assistant=HomeAssistant("power", decimals=0),
        dashboard=Dashboard(22, "Watts in", decimals=0, chart="Power", span=50),
        heading="Watts in",
    )
)
# It is a quantity of its own so that no rule for a 12 V rail judges the mains.
INPUT_VOLTAGE = _add(
    Quantity(
        "input_voltage",
        "V",
        decimals=0,
        step=20,
        prometheus=Prometheus("input_voltage_volts", "Voltage of the mains at the supply."),
        redfish=Redfish("Voltage", "V"),
        home_assistant=HomeAssistant("voltage", decimals=0),
        dashboard=Dashboard(41, "Volts in", decimals=0, chart="Mains", span=10),
        heading="Volts in",
    )
)
ENERGY = _add(
    Quantity(
        "energy",
        "J",
        decimals=0,
        step=1000,
        prometheus=Prometheus(
            "energy_joules_total", "Energy used by the GPU in all; it goes on across reboots."
        ),
        redfish=Redfish("EnergyJoules", "J"),
        home_assistant=HomeAssistant(
            "energy", decimals=3, state_class="total_increasing", unit="kWh", divisor=3_600_000
        ),
    )
)
SPEED = _add(
    Quantity(
        "speed",
        "rpm",
        decimals=0,
        step=2000,
        prometheus=Prometheus("fan_speed_rpm", "Measured fan speed."),
        redfish=Redfish("Rotational", "{rev}/min"),
        home_assistant=HomeAssistant(None, decimals=0, icon="mdi:fan"),
        dashboard=Dashboard(31, "Speed", decimals=0, chart="Fans", span=2000),
    )
)
DUTY = _add(
    Quantity(
        "duty",
        "%",
        decimals=0,
        step=10,
        prometheus=Prometheus("fan_duty_ratio", "Commanded fan duty, from 0 to 1.", divisor=100),
        redfish=Redfish("Percent", "%"),
        home_assistant=HomeAssistant(None, decimals=0, icon="mdi:fan"),
        dashboard=Dashboard(30, "Duty", decimals=0, chart="Fans", span=20),
    )
)
FLOW = _add(
    Quantity(
        "flow",
        "L/min",
        decimals=1,
        step=10,
        prometheus=Prometheus("flow_litres_per_minute", "Flow of the coolant."),
        redfish=Redfish("LiquidFlowLPM", "L/min"),
        home_assistant=HomeAssistant("volume_flow_rate", decimals=1),
        dashboard=Dashboard(32, "Flow", decimals=1, chart="Flow", span=1),
        heading="Flow L/min",
    )
)
