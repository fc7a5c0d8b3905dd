"""The kinds of fault. docs/faults.md says when each is raised.

Each has three texts. Its cause is a clause that says what happened, and to which GPU. Its response
is sentences on what the board or the daemon has done, and its advice is sentences on what to do.
A name in braces is a phrase that depends on the board and its state: see sxmctl/state/phrases.py.
"""

WARNING, CRITICAL = "warning", "critical"
COOLING, POWER, CONTROLLER = "cooling", "power", "controller"


class Scope:
    """What a fault bears on: a subsystem of the board, and some of its own part's sensors."""

    def __init__(self, subsystem: "str | None", *quantities: str, missing: bool = False) -> None:
        """With `missing`, it bears on the sensors that have no value, of whatever quantity."""
        self.subsystem = subsystem
        self.quantities = quantities
        self.missing = missing


_BOARD_ONLY = Scope(None)
_CONTROLLER = Scope(CONTROLLER)
_COOLING = Scope(COOLING)
_HEAT = Scope(COOLING, "temperature", "memory_temperature", "heatsink_temperature")
_SPEED = Scope(COOLING, "speed")
_POWER = Scope(POWER)
_RAIL = Scope(POWER, "voltage", "current", "power")
_VOLTAGE = Scope(POWER, "voltage")


class Kind:
    def __init__(
        self,
        number: int,
        name: str,
        severity: str,
        cause: str,
        advice: str,
        scope: Scope,
        response: str = "",
    ) -> None:
        self.number = number
        self.name = name
        self.severity = severity
        self.cause = cause
        self.response = response
        self.advice = advice
        self.scope = scope


BY_NUMBER: dict[int, Kind] = {}
BY_NAME: dict[str, Kind] = {}


def _fault(
    number: int,
    name: str,
    severity: str,
    cause: str,
    *,
    response: str = "",
    advice: str,
    scope: Scope = _BOARD_ONLY,
) -> int:
    assert number not in BY_NUMBER and name not in BY_NAME
    BY_NUMBER[number] = BY_NAME[name] = Kind(number, name, severity, cause, advice, scope, response)
    return number


def _named(*numbers: int) -> tuple[tuple[int, str], ...]:
    return tuple((number, BY_NUMBER[number].name) for number in numbers)


# Sensors and cooling
SENSOR_LOST = _fault(
    1,
    "sensor-lost",
    WARNING,
    "{part} lost a sensor{detail}",
    response="{its_fans}",
    advice="Check that sensor's wires and its plug.",
    scope=Scope(None, missing=True),
)
SENSOR_IMPLAUSIBLE = _fault(
    2,
    "sensor-implausible",
    WARNING,
    "{whose} temperature ignores its load{detail}, so it is not believed",
    response="{its_fans}",
    advice="Check that its sensor has not come off. If the reading comes from the host, restart "
    "the driver or the feed.",
    scope=Scope(COOLING, missing=True),
)
SENSOR_ABSENT = _fault(
    3,
    "sensor-absent",
    WARNING,
    "a chip of {part} has never answered{detail}",
    response="The fans go by {part}'s other readings.",
    advice="Wire that chip, or take it out of the board file.",
)
FEED_LOST = _fault(
    4,
    "feed-lost",
    WARNING,
    "the host sends no temperature for {part}{why}",
    response="{its_fans}",
    advice="{remedy}",
    scope=Scope(COOLING, missing=True),
)
FEED_MISMATCH = _fault(
    5,
    "feed-mismatch",
    WARNING,
    "the host's watts for {part} are not those that the board measures",
    response="{its_fans} The host's temperatures for {part} cannot cut its power.",
    advice="Two GPUs may be bound the wrong way round, or the feed may be frozen: see `sxmctl gpu "
    "list`.",
    scope=_COOLING,
)
BUS_STUCK = _fault(
    6,
    "bus-stuck",
    CRITICAL,
    "an I2C bus is held low{detail}, so its chips cannot be read",
    response="The board keeps trying to free it. {its_fans}",
    advice="Check that bus's wires for a short. If it stays, turn the power off and unplug the "
    "Pico for a moment.",
    scope=_CONTROLLER,
)
COOLING_CROSSED = _fault(
    7,
    "cooling-crossed",
    WARNING,
    "{part} overheated under a fast fan{detail} while others were slow",
    response="Every fan follows the hottest GPU.",
    advice="Check for crossed fan plugs or bindings, and then {part}'s heatsink.",
    scope=_COOLING,
)
TEMPERATURE_HIGH = _fault(
    8,
    "temperature-high",
    WARNING,
    "{part} is getting hot{detail}",
    advice="{cooling_check} Lower the load on {gpus} if it goes on rising.",
    scope=_HEAT,
)
OVERTEMPERATURE = _fault(
    9,
    "overtemperature",
    CRITICAL,
    "{a_gpu} is too hot{detail}",
    response="{all_fans} {at_worst}",
    advice="{stop} {cooling_check}",
    scope=_HEAT,
)
FAN_STALL = _fault(
    10,
    "fan-stall",
    CRITICAL,
    "{part} has stalled{detail}{air}",
    response="{all_fans} {at_worst}",
    advice="{stop} Check {part}'s plug, and that nothing blocks it.",
    scope=_SPEED,
)
FAN_SLOW = _fault(
    11,
    "fan-slow",
    CRITICAL,
    "{part} turns far too slowly for its duty{detail}{air}",
    response="{all_fans} {at_worst}",
    advice="{stop} Check {part}'s plug, and that nothing blocks it.",
    scope=_SPEED,
)
FAN_REVERSED = _fault(
    12,
    "fan-reversed",
    WARNING,
    "{part}, which cools {gpus}, slows down as its duty rises{detail}",
    response="The board drives it the other way round. A sound fan on the same wire may then "
    "leave each with only half duty.",
    advice="Give it a PWM pin of its own if it is unlike the others on its wire, and change its "
    "`inverted` in the board file.",
    scope=_SPEED,
)
TACH_NOISE = _fault(
    13,
    "tach-noise",
    WARNING,
    "the speed of {part}, which cools {gpus}, does not fit its duty{detail}",
    response="While its speed is in doubt, it is driven at full duty.",
    advice="Check that it turns, and then its tach and PWM wires. If it is a new fan, run `sxmctl "
    "fan calibrate`.",
    scope=_SPEED,
)
FAN_WEAK = _fault(
    14,
    "fan-weak",
    WARNING,
    "{part}, which cools {gpus}, stalls at low duty, so its minimum was raised{detail}",
    response="It is kept at that duty or above.",
    advice="Run `sxmctl fan calibrate`, or replace the fan.",
    scope=_SPEED,
)
COOLING_LOST = _fault(
    15,
    "cooling-lost",
    CRITICAL,
    "{part} has lost its cooling{detail}",
    response="{at_worst}",
    advice="{stop} {cooling_check}",
    scope=_HEAT,
)
LEAK = _fault(
    16,
    "leak",
    CRITICAL,
    "{part}'s leak sensor got wet",
    response="{power}",
    advice="Unplug the supplies at the wall now. Only then find the leak, and dry everything.",
    scope=_COOLING,
)
FLOW_LOST = _fault(
    17,
    "flow-lost",
    CRITICAL,
    "{part} does not flow{detail}{air}",
    response="{all_fans} {at_worst}",
    advice="{stop} Check the pump, the coolant's level and the flow meter's wire.",
    scope=Scope(COOLING, "flow"),
)
FAN_CONTROL_LOST = _fault(
    19,
    "fan-control-lost",
    CRITICAL,
    "the fan controller {part} cannot be used{detail}, so the cooling of {gpus} is unknown",
    response="If the controller has power, its own watchdog runs its fans at full speed. "
    "{at_worst}",
    advice="See that its fans turn, and stop the load on {gpus} if they do not. Check its power "
    "and its bus.",
    scope=_COOLING,
)

# Fuses, converters and supplies
FUSE_BLOWN = _fault(
    30,
    "fuse-blown",
    CRITICAL,
    "{part}'s fuse has blown{detail}",
    response="{power}",
    advice="With the supply unplugged, find the short before replacing the fuse.",
    scope=_RAIL,
)
OVERCURRENT = _fault(
    31,
    "overcurrent",
    CRITICAL,
    "{part} tripped on overcurrent{detail}",
    response="{power}",
    advice="With the supply unplugged, check {part} and its wiring for a short. If it trips only "
    "under load, lower the GPUs' power limit (`sxmctl gpu limit`).",
    scope=Scope(POWER, "current"),
)
OVERPOWER = _fault(
    32,
    "overpower",
    CRITICAL,
    "{part} tripped on too much power{detail}",
    response="{power}",
    advice="Lower the GPUs' power limit (`sxmctl gpu limit`). If it trips with no load, check "
    "{part} for a short.",
    scope=Scope(POWER, "power"),
)
OVERVOLTAGE = _fault(
    33,
    "overvoltage",
    CRITICAL,
    "{part}'s rail went too high{detail}",
    response="{power}",
    advice="With the supply unplugged, check {part}'s converter. Too high a voltage can destroy "
    "what it feeds.",
    scope=_VOLTAGE,
)
INPUT_OVERVOLTAGE = _fault(
    34,
    "input-overvoltage",
    CRITICAL,
    "the supply to {part} went too high{detail}",
    response="{power}",
    advice="Measure the supply's voltage with the board disconnected, and replace a supply that "
    "is too high.",
    scope=_VOLTAGE,
)
CONVERTER_OVERTEMPERATURE = _fault(
    35,
    "converter-overtemperature",
    CRITICAL,
    "{part}'s converter overheated{detail}",
    response="{power}",
    advice="Let it cool, and give it more air.",
    scope=Scope(POWER, "voltage", "current", "power", "temperature"),
)
MOSFET_SHORTED = _fault(
    36,
    "mosfet-shorted",
    CRITICAL,
    "{part}'s hot-swap MOSFET is shorted, and cannot cut the power",
    response="{power}",
    advice="With the supply unplugged, replace that MOSFET.",
    scope=_RAIL,
)
UNDERVOLTAGE = _fault(
    37,
    "undervoltage",
    CRITICAL,
    "{part}'s rail went too low{detail}",
    response="{power}",
    advice="Stop the load on {gpus}. Check the supply, its mains and its cables.",
    scope=_VOLTAGE,
)
INPUT_UNDERVOLTAGE = _fault(
    38,
    "input-undervoltage",
    CRITICAL,
    "the supply to {part} went too low{detail}",
    response="{power}",
    advice="Stop the load on {gpus}. Check the supply, its mains and its cables.",
    scope=_VOLTAGE,
)
CONVERTER_OFF = _fault(
    39,
    "converter-off",
    CRITICAL,
    "{part}'s converter is off, though it was told to be on, so {gpus} cannot work",
    response="{power}",
    advice="To restart it, clear the fault (`sxmctl power clear`), or else cycle the power. Then "
    "reboot the host.",
    scope=_RAIL,
)
POWER_NOT_GOOD = _fault(
    40,
    "power-not-good",
    CRITICAL,
    "{part}'s rail is out of regulation, so {gpus} may fail",
    response="{power}",
    advice="Stop the load on {gpus}. Check the supply, and {part}'s converter.",
    scope=_VOLTAGE,
)
CONVERTER_WARNING = _fault(
    41,
    "converter-warning",
    WARNING,
    "{part}'s converter warns{detail}",
    response="It has not tripped.",
    advice="Lower the load on {gpus}, and check the supply and the converter's cooling.",
    scope=_RAIL,
)
RAIL_SAG = _fault(
    42,
    "rail-sag",
    WARNING,
    "the 12 V feed is under 11.4 V, so {gpus} may crash under load",
    response="{power}",
    advice="Check the supply, its cables and their lugs, or lower the load.",
    scope=_VOLTAGE,
)
SUPPLY_FAULT = _fault(
    43,
    "supply-fault",
    CRITICAL,
    "the supply {part} has a fault{detail}, so {gpus} may lose power",
    response="{power}",
    advice="Stop the load on {gpus}. Check that supply's mains, its fan and its load.",
    scope=Scope(POWER, "voltage", "current", "power", "input_power"),
)
SUPPLY_WARNING = _fault(
    44,
    "supply-warning",
    WARNING,
    "the supply {part}, which feeds {gpus}, needs attention{detail}",
    response="{power}",
    advice="Check its mains and its airflow, or lower the load.",
    scope=_POWER,
)

# The board
POWER_STEP_FAILED = _fault(
    60,
    "power-step-failed",
    CRITICAL,
    "power-on timed out at a step{detail}",
    response="{power}",
    advice="Check the supply's mains, and what that step switches. Then turn the power on again "
    "(`sxmctl power on`).",
    scope=_POWER,
)
POWER_LOST = _fault(
    61,
    "power-lost",
    CRITICAL,
    "the board lost power{detail}",
    response="{after_a_power_loss}",
    advice="Check the supply's mains, its switch and its cables. A running host must reboot to "
    "see GPUs that have lost power.",
    scope=_POWER,
)
POWER_MISMATCH = _fault(
    62,
    "power-mismatch",
    CRITICAL,
    "what is switched on differs from the board file{detail}",
    response="{power}",
    advice="Turn the power on or off (`sxmctl power on`, `sxmctl power off`), or correct `fitted` "
    "in the board file.",
    scope=_POWER,
)
POWER_CONTROL_LOST = _fault(
    63,
    "power-control-lost",
    CRITICAL,
    "the power expander cannot be used{detail}, so no GPU can be switched",
    response="The power stays as it was. {at_worst}",
    advice="Check the expander's bus and its standby power.",
    scope=_POWER,
)
POWER_FORCED_OFF = _fault(
    64,
    "power-forced-off",
    CRITICAL,
    "the supply was forced off, since the expander failed{detail}",
    response="{power}",
    advice="Check the expander's bus and its standby power.",
    scope=_POWER,
)
CUT_ESCALATED = _fault(
    65,
    "cut-escalated",
    CRITICAL,
    "the whole supply was cut, since one GPU could not be cut alone{detail}",
    response="{power}",
    advice="With the supply unplugged, check the expander's bus and that GPU's hot-swap circuit.",
    scope=_POWER,
)
CANNOT_CUT_POWER = _fault(
    66,
    "cannot-cut-power",
    CRITICAL,
    "the power of {gpus} must be cut, and the board cannot{detail}",
    response="{all_fans}",
    advice="Turn the supply off by hand, now.",
    scope=_POWER,
)
LATCHES_INVALID = _fault(
    67,
    "latches-invalid",
    CRITICAL,
    "the stored record of earlier power cuts is unreadable",
    response="A GPU may have been cut for a short, so the board starts nothing by itself. {power}",
    advice="Check each GPU and its fuse. Then clear the fault (`sxmctl power clear`).",
    scope=_POWER,
)
RELAY_DOUBTED = _fault(
    73,
    "relay-doubted",
    WARNING,
    "the relay may not cut the supply{detail}, so {gpus} may keep running in an emergency",
    advice="Check the supply and the relay's wiring, and prove it with `sxmctl board selftest "
    "--relay`.",
    scope=_POWER,
)
HOST_UP_FIRST = _fault(
    160,
    "host-up-first",
    WARNING,
    "the host came up before the board was ready, and needs a reboot to see its GPUs",
    response="{power}",
    advice="Reboot the host. If it sees them all the same, clear the fault (`sxmctl power clear`).",
    scope=_POWER,
)
BUTTON_STUCK = _fault(
    161,
    "button-stuck",
    WARNING,
    "the panel's button is stuck down",
    response="The board ignores it until it is freed.",
    advice="Free the button, or check its wires for a short.",
    scope=_CONTROLLER,
)
BUTTON_FORCED_OFF = _fault(
    162,
    "button-forced-off",
    WARNING,
    "the panel's button forced the power off",
    response="{power}",
    advice="Once the power is on again, a running host must reboot to see its GPUs.",
    scope=_POWER,
)
FLASH_FAILED = _fault(
    68,
    "flash-failed",
    WARNING,
    "the controller could not write to its flash{detail}",
    response="Cooling and protection go on, but a reset of the controller would lose what was not "
    "stored.",
    advice="If it lasts, replace the Pico.",
    scope=_CONTROLLER,
)
BOARD_FILE_MISSING = _fault(
    69,
    "board-file-missing",
    CRITICAL,
    "no board file yet, so no GPU is watched or protected",
    response="The fans are driven at full speed, and the power is left as it is.",
    advice="Run `sxmctl setup`, or `sxmctl board apply`.",
    scope=_CONTROLLER,
)
BOARD_FILE_INVALID = _fault(
    70,
    "board-file-invalid",
    CRITICAL,
    "the stored board file is unusable{detail}, so no GPU is watched or protected",
    response="The fans are driven at full speed, and the power is left as it is.",
    advice="Run `sxmctl board apply` with a good board file.",
    scope=_CONTROLLER,
)
ROLLED_BACK = _fault(
    71,
    "rolled-back",
    WARNING,
    "new firmware or a new board file failed its trial{detail}",
    response="The board runs what it ran before.",
    advice="Fix that cause, and try the update or the board file again.",
    scope=_CONTROLLER,
)
SETTINGS_INVALID = _fault(
    72,
    "settings-invalid",
    WARNING,
    "a stored setting is unreadable{detail}",
    response="The board file's value is used, but a power policy that cannot be read counts as "
    "off.",
    advice="Set that curve, calibration or policy again.",
    scope=_CONTROLLER,
)

# The switch
LINK_NARROW = _fault(
    90,
    "link-narrow",
    WARNING,
    "{part}'s PCIe link is narrower than it is wired{detail}",
    response="A narrow link moves data more slowly, and a link at x0 is down.",
    advice="Compare the split in `sxmctl switch status`. If that is right, turn the power off and "
    "reseat the module or its cable.",
)
SWITCH_LOST = _fault(
    91,
    "switch-lost",
    WARNING,
    "the PCIe switch cannot be read{detail}, so the GPUs' links are unknown",
    response="Cooling and power do not depend on it.",
    advice="Check its bus, and its address with `sxmctl switch scan`.",
)
SWITCH_UNVERIFIED = _fault(
    92,
    "switch-unverified",
    CRITICAL,
    "the switch has been silent since it loaded a new image, so the host may see no GPU",
    response="The old image is kept, to be written back once the switch answers.",
    advice="Cycle the power with the EEPROM jumper fitted, and then take the jumper off.",
)
SWITCH_ROLLED_BACK = _fault(
    93,
    "switch-rolled-back",
    WARNING,
    "the switch's new image was rolled back{detail}",
    response="The EEPROM holds the old image, but the switch still runs the new one.",
    advice="To load the old one, stop the GPUs' work, cycle the power, and reboot the host.",
)
SWITCH_WRITE_FAILED = _fault(
    94,
    "switch-write-failed",
    CRITICAL,
    "the switch's EEPROM cannot be written{detail}",
    response="The write is tried again, at growing intervals.",
    advice="Keep the power on. Check the EEPROM's jumper and its write protection, and see "
    "`sxmctl switch status`.",
)
SWITCH_JOURNAL_INVALID = _fault(
    95,
    "switch-journal-invalid",
    WARNING,
    "the record of the last switch change is unreadable",
    response="That change is neither finished nor undone.",
    advice="Check the switch's image with `sxmctl switch backup`.",
)

# What the daemon finds
FIRMWARE_OUTDATED = _fault(
    119,
    "firmware-outdated",
    WARNING,
    "the firmware is too old for this sxmctl to read its sensors{detail}",
    response="The board still cools and protects its GPUs by itself.",
    advice="To update it, run `sxmctl flash`, which leaves the GPUs on.",
)
LINK_ERRORS = _fault(
    156,
    "link-errors",
    WARNING,
    "a PCIe link keeps receiving damaged packets{detail}",
    response="The link sends them again, which slows it.",
    advice="Turn the power off, and reseat or replace its cable or riser. The counters are known "
    "only from sibling chips, so compare the kernel's AER messages.",
)
GPU_LOST = _fault(
    120,
    "gpu-lost",
    CRITICAL,
    "the host has lost {a_gpu}{detail}, and the work on it",
    response="{after_a_gpu_loss}",
    advice="Check its power and its cooling; `sxmctl explain` shows the readings just before. A "
    "reboot of the host may bring it back.",
)
GPU_HOT = _fault(
    121,
    "gpu-hot",
    CRITICAL,
    "an unbound GPU is too hot{detail}",
    response="{all_fans} It is bound to no part of the board, so do not count on a power cut.",
    advice="Stop its load now, and check its fan. `sxmctl setup` binds each GPU to its part.",
    scope=_HEAT,
)
GPU_ECC = _fault(
    122,
    "gpu-ecc",
    WARNING,
    "{whose} memory has uncorrected errors{detail}, so its results may be wrong",
    advice="Run its last jobs again, and see `sxmctl doctor`. If new errors keep coming, replace "
    "it.",
)
GPU_THROTTLED = _fault(
    123,
    "gpu-throttled",
    WARNING,
    "{a_gpu} is slowing itself down{detail}",
    advice="Check its cooling and its supply.",
)
CAP_FAILED = _fault(
    124,
    "cap-failed",
    WARNING,
    "{whose} cap is not in force{detail}",
    response="The daemon keeps trying, and cannot slow that GPU meanwhile.",
    advice="Run the daemon, or the guest's `sxmctl gpu feed`, as root, and see `sxmctl gpu list`.",
)
CAPS_LOWERED = _fault(
    125,
    "caps-lowered",
    WARNING,
    "a guard has lowered the GPUs' caps{detail}",
    response="They run slower, and their caps return by themselves once that has passed.",
    advice="Fix that cause, and leave the caps as they are.",
)
BUDGET_EXCEEDED = _fault(
    140,
    "budget-exceeded",
    WARNING,
    "the GPUs are over their budget{detail}",
    response="The daemon's caps have not brought them under it.",
    advice="Stop some work, or see `sxmctl gpu limit`.",
    scope=_POWER,
)
FAN_LIMIT_SUSPENDED = _fault(
    141,
    "fan-limit-suspended",
    WARNING,
    "the fan limit is suspended{detail}",
    response="The fans follow their curves until the GPUs can be slowed.",
    advice="See `sxmctl gpu list`, or end the limit with `sxmctl fan limit --reset`.",
)
SENSOR_UNRESPONSIVE = _fault(
    143,
    "sensor-unresponsive",
    WARNING,
    "a GPU's temperature stands still although the fan limit has slowed it{detail}",
    response="The reading may be frozen, so that GPU is kept slow.",
    advice="Restart its driver or its feed.",
    scope=_COOLING,
)
GOVERNOR_UNREADABLE = _fault(
    142,
    "governor-unreadable",
    WARNING,
    "the budgets, the fan limit and the idle clock are not in force{detail}",
    response="The file is kept.",
    advice="Set them again.",
)
CAPS_UNREADABLE = _fault(
    126,
    "caps-unreadable",
    WARNING,
    "the stored GPU caps cannot be read{detail}",
    response="The file is kept, and its caps are not set.",
    advice="Set them again with `sxmctl gpu limit`.",
)
CAPS_UNSAVED = _fault(
    127,
    "caps-unsaved",
    WARNING,
    "the GPUs' earlier caps cannot be stored{detail}",
    response="The caps are set all the same, but a restart of the daemon would forget the earlier "
    "ones.",
    advice="Free some space on the disk.",
)
GUARD_FAILED = _fault(
    128,
    "guard-failed",
    WARNING,
    "the guard's command failed{detail}",
    response="It is tried again while the fault lasts.",
    advice="Do by hand what that command should do, and then check it in the config file.",
)
BAD_MOUNT = _fault(
    129,
    "bad-mount",
    WARNING,
    "{part} runs hotter per watt than the other GPUs{detail}",
    advice="Check its airflow. Then, with the power off, check its heatsink's paste and screws.",
    scope=_HEAT,
)
RAIL_RESISTANCE = _fault(
    130,
    "rail-resistance",
    WARNING,
    "the voltage drop on {part} has grown{detail}, so a joint may be heating up",
    advice="Turn the supply off, and check its lugs.",
    scope=_VOLTAGE,
)
HISTORY_FAILED = _fault(
    131,
    "history-failed",
    WARNING,
    "history is not being stored{detail}",
    response="Monitoring and cooling go on.",
    advice="Check the disk that holds the daemon's state folder.",
)
NAMES_UNREADABLE = _fault(
    132,
    "names-unreadable",
    WARNING,
    "the boards' names cannot be read{detail}",
    response="The file is kept, and the boards go by their default names.",
    advice="Name them again with `sxmctl board rename`.",
)
RAILS_UNREADABLE = _fault(
    133,
    "rails-unreadable",
    WARNING,
    "the rails' estimates cannot be read{detail}",
    response="The file is kept. Cooling and protection do not need it.",
    advice="Move it out of the state folder, and restart the daemon.",
)
BOARDS_UNREADABLE = _fault(
    134,
    "boards-unreadable",
    WARNING,
    "the list of known boards cannot be read{detail}",
    response="The file is kept, and the boards that the history names are listed instead.",
    advice="Move it out of the state folder, and restart the daemon.",
)
BINDINGS_UNREADABLE = _fault(
    135,
    "bindings-unreadable",
    WARNING,
    "the bindings that `sxmctl setup` stored cannot be read{detail}",
    response="The file is kept, and every fan follows the hottest GPU.",
    advice="Run `sxmctl setup` again.",
)
NOTIFY_FAILED = _fault(
    150,
    "notify-failed",
    WARNING,
    "notifications are not getting through{detail}",
    response="They are kept and tried again.",
    advice="See `sxmctl notify status`.",
)

# A converter's faults that cut power. An undervoltage comes with a sag or a loss of mains, and so
# must never latch.
TRIPS = (
    OVERCURRENT,
    OVERPOWER,
    OVERVOLTAGE,
    INPUT_OVERVOLTAGE,
    CONVERTER_OVERTEMPERATURE,
    MOSFET_SHORTED,
)
# The firmware cannot judge these without 12 V, so the daemon keeps them in view until it is back.
KEPT_WHILE_OFF = (FAN_STALL, FAN_SLOW, FLOW_LOST)
# With one of these, a part's other faults may vanish only because nothing shows them.
BLINDING = (SENSOR_LOST, SENSOR_IMPLAUSIBLE, FEED_LOST, GPU_LOST, BUS_STUCK, FAN_CONTROL_LOST)
# `power clear` acts on these, though they latch nothing.
CLEARABLE = (CONVERTER_OFF, LATCHES_INVALID, RELAY_DOUBTED, HOST_UP_FIRST)
# These freeze the flight recorder.
RECORDED = tuple(kind.number for kind in BY_NUMBER.values() if kind.severity == CRITICAL) + (
    RAIL_SAG,
)
# The stored files give these by name: latches.json those that cut power, and boot.json those that
# fail a trial, since the firmware could not read what is stored, or drive what is wired.
LATCHING = _named(
    OVERTEMPERATURE, COOLING_LOST, FUSE_BLOWN, POWER_FORCED_OFF, CUT_ESCALATED, LEAK, *TRIPS
)
FATAL_TO_A_TRIAL = _named(
    BOARD_FILE_INVALID,
    POWER_CONTROL_LOST,
    SETTINGS_INVALID,
    LATCHES_INVALID,
    SWITCH_JOURNAL_INVALID,
    SENSOR_LOST,
    BUS_STUCK,
)
