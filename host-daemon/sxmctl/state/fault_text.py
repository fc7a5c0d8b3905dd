"""Faults in words. The firmware sends only a kind and a short detail, to save its memory."""

_TEXT = {
    "sensor-lost": "{part} lost a sensor{detail}; check its wiring",
    "feed-lost": "the host sends no temperature for {part}; its fans run at full speed",
    "overtemperature": "{part} is too hot{detail}; its fans run at full speed",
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
    "power-step-failed": "power-on timed out at a step{detail}; everything is off again",
    "power-lost": "the board lost power{detail}",
    "power-mismatch": "what is switched on differs from the board file{detail}",
    "power-control-lost": "the power expander cannot be used{detail}; power is left as it is",
    "board-file-missing": "no board file yet, so fans run at full speed; run `sxmctl board apply`",
    "board-file-invalid": "the stored board file is unusable{detail}; run `sxmctl board apply`",
    "settings-invalid": "the stored curves are unreadable{detail}; using the board file's",
}


def began(part: str, kind: str, detail: str) -> str:
    template = _TEXT.get(kind, "{part}: {kind}{detail}")
    return template.format(part=part, kind=kind, detail=f" ({detail})" if detail else "")


def ended(part: str, kind: str) -> str:
    return f"{part}: {kind} is no longer seen"
