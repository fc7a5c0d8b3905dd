"""Faults in words, from the catalogue."""

from sxmproto.catalogue.faults import BY_NAME

_WHILE_LATCHED = "power stays cut until you fix the cause and run `sxmctl power clear`"


def cause(part: str, kind: str, detail: str = "") -> str:
    template = BY_NAME[kind].cause if kind in BY_NAME else "{part}: {kind}{detail}"
    return template.format(part=part, kind=kind, detail=f" ({detail})" if detail else "")


def began(part: str, kind: str, detail: str, latched: bool = False) -> str:
    advice = _WHILE_LATCHED if latched else kind in BY_NAME and BY_NAME[kind].advice
    return f"{cause(part, kind, detail)}; {advice}" if advice else cause(part, kind, detail)


def ended(part: str, kind: str) -> str:
    return f"{part}: {kind} is no longer seen"
