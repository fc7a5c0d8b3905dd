"""Faults in words. The firmware sends only a kind and a short detail, to save its memory."""

from sxmproto.messages import LATCHED

# The cause, and after a semicolon what follows from it.
_TEXT = {
    "sensor-lost": "{part} lost a sensor{detail}; check its wiring",
    "feed-lost": "the host sends no temperature for {part}; its fans fail safe",
    "bus-stuck": "an I2C bus is held low{detail}; fans run at full speed while it is being cleared",
    "sensor-implausible": (
        "a temperature ignores its GPU's load{detail}; it is frozen, or its sensor has come off, "
        "so the fans run at full speed"
    ),
    "sensor-absent": (
        "a chip of {part} has never answered{detail}; wire it, or take it out of the board file"
    ),
    "feed-mismatch": (
        "the host's watts for {part} are not those that the board measures; its fans run at full "
        "speed. Two bindings may be crossed, or the feed frozen: see `sxmctl gpu list`"
    ),
    "cooling-crossed": (
        "{part} overheated under a fast fan{detail} while others were slow; every fan now follows "
        "the hottest GPU. Check for crossed fan plugs or bindings, and then its heatsink"
    ),
    "fan-slow": "{part} turns far too slowly for its duty{detail}; every fan runs at full speed",
    "fan-reversed": (
        "{part} slows down as its duty rises; it is driven the other way round. "
        "Change its `inverted` in the board file"
    ),
    "tach-noise": (
        "{part}'s speed does not fit its duty{detail}; check its tach and PWM wires, "
        "or run `sxmctl fan calibrate` if it is a new fan"
    ),
    "cut-escalated": (
        "the whole supply was cut, since one GPU could not be cut alone{detail}; every GPU is off"
    ),
    "caps-unreadable": (
        "the stored GPU caps cannot be read{detail}; the file is kept, and its caps are not set"
    ),
    "caps-unsaved": (
        "the GPUs' earlier caps cannot be stored{detail}; "
        "free some space before the daemon restarts"
    ),
    "names-unreadable": "the boards' names cannot be read{detail}; the file is kept",
    "rails-unreadable": "the rails' estimates cannot be read{detail}; the file is kept",
    "guard-failed": "the guard's command failed{detail}; it is tried again while the fault lasts",
    "temperature-high": "{part} is getting hot{detail}; check its airflow and its curve",
    "fan-stall": "{part} has stalled{detail}; every fan runs at full speed",
    "fan-weak": (
        "{part} stalls at low duty, so its minimum was raised{detail}; "
        "run `sxmctl fan calibrate`, or replace it"
    ),
    "cooling-lost": "{part} has no working fan{detail} and no temperature",
    "cannot-cut-power": (
        "{part}'s power must be cut, and the board cannot{detail}; turn the supply off now"
    ),
    "rail-sag": "the 12 V feed is under 11.4 V; check the supply, its cables and their lugs",
    "overtemperature": "{part} is too hot{detail}; every fan runs at full speed",
    "fuse-blown": "{part}'s fuse has blown{detail}; find the short before replacing it",
    "overcurrent": "{part} tripped on overcurrent{detail}",
    "overpower": "{part} tripped on too much power{detail}",
    "overvoltage": "{part}'s rail went too high{detail}",
    "undervoltage": "{part}'s rail went too low{detail}",
    "input-overvoltage": "the supply to {part} went too high{detail}",
    "input-undervoltage": "the supply to {part} went too low{detail}",
    "converter-overtemperature": "{part}'s converter overheated{detail}",
    "converter-off": "{part}'s converter is off, though it was told to be on",
    "converter-warning": "{part}'s converter warns{detail}",
    "power-not-good": "{part}'s rail is out of regulation",
    "mosfet-shorted": "{part}'s hot-swap MOSFET is shorted, and cannot cut the power",
    "power-step-failed": (
        "power-on timed out at a step{detail}; it is off again until `sxmctl power on`"
    ),
    "power-lost": "the board lost power{detail}",
    "power-mismatch": "what is switched on differs from the board file{detail}",
    "power-control-lost": "the power expander cannot be used{detail}; power is left as it is",
    "power-forced-off": "the supply was forced off, since the expander failed{detail}",
    "latches-invalid": (
        "the stored latches are unreadable; nothing is turned on until `sxmctl power clear`"
    ),
    "flash-failed": "the controller could not write to its flash{detail}",
    "link-narrow": (
        "{part}'s PCIe link is narrower than it is wired{detail}; "
        "check its seating, and the split in `sxmctl switch status`"
    ),
    "switch-lost": "the PCIe switch cannot be read{detail}",
    "switch-unverified": (
        "the switch has been silent since it loaded a new image; "
        "cycle the power with the EEPROM jumper fitted, and then take the jumper off"
    ),
    "switch-rolled-back": (
        "the switch's new image was rolled back{detail}; cycle the power to load the old one"
    ),
    "switch-write-failed": "the switch's EEPROM cannot be written{detail}; it will be tried again",
    "switch-journal-invalid": (
        "the record of the last switch change is unreadable; check with `sxmctl switch backup`"
    ),
    "gpu-lost": (
        "the host has lost a GPU{detail}; `sxmctl explain` shows the rails just before, "
        "and a reboot of the host may bring it back"
    ),
    "gpu-hot": "an unbound GPU is too hot{detail}; stop its load, and check its fan",
    "gpu-ecc": "a GPU's memory has uncorrected errors{detail}; its results may be wrong",
    "gpu-throttled": "a GPU is slowing itself down{detail}; check its cooling and its supply",
    "cap-failed": "a GPU's cap is not in force{detail}",
    "caps-lowered": "a guard has lowered the GPUs' caps{detail}; they return once that has passed",
    "bad-mount": (
        "{part} runs hotter per watt than the other GPUs{detail}; "
        "check its heatsink's paste and screws, and its airflow"
    ),
    "rail-resistance": (
        "the voltage drop on {part} has grown{detail}; turn the supply off, and check its lugs"
    ),
    "history-failed": "history is not being stored{detail}; monitoring and cooling go on",
    "rolled-back": "a trial failed{detail}; the board runs what it ran before",
    "board-file-missing": "no board file yet, so fans run at full speed; run `sxmctl board apply`",
    "board-file-invalid": "the stored board file is unusable{detail}; run `sxmctl board apply`",
    "settings-invalid": (
        "a stored setting is unreadable{detail}; the board file's is used, "
        "but a power policy that cannot be read counts as off"
    ),
}
_ENDED = "is no longer seen"
_LATCHED_TEXT = "; power stays cut until you mend the cause and run `sxmctl power clear`"


def is_latched(detail: str) -> bool:
    return detail.endswith(LATCHED)


def _fill(template: str, part: str, kind: str, detail: str) -> str:
    return template.format(part=part, kind=kind, detail=f" ({detail})" if detail else "")


def _template(kind: str) -> str:
    return _TEXT.get(kind, "{part}: {kind}{detail}")


def cause(part: str, kind: str, detail: str = "") -> str:
    return _fill(_template(kind).partition(";")[0], part, kind, detail)


def began(part: str, kind: str, detail: str) -> str:
    if is_latched(detail):
        return cause(part, kind, detail.removesuffix(LATCHED)) + _LATCHED_TEXT
    return _fill(_template(kind), part, kind, detail)


def ended(part: str, kind: str) -> str:
    return f"{part}: {kind} {_ENDED}"


def is_ending(message: str) -> bool:
    return message.partition(";")[0].endswith(_ENDED)
