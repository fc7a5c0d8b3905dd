"""Faults in words, from the catalogue."""

from sxmproto.catalogue.faults import ADVICE_WHILE_LATCHED, BY_NAME

_WHILE_LATCHED = "power stays cut until you fix the cause and run `sxmctl power clear`"


def cause(part: str, kind: str, detail: str = "") -> str:
    template = BY_NAME[kind].cause if kind in BY_NAME else "{part}: {kind}{detail}"
    return template.format(part=part, kind=kind, detail=f" ({detail})" if detail else "")


def began(part: str, kind: str, detail: str, latched: bool = False) -> str:
    known, sentences = BY_NAME.get(kind), [cause(part, kind, detail)]
    if known and known.advice and (not latched or known.number in ADVICE_WHILE_LATCHED):
        sentences.append(known.advice)
    return "; ".join(sentences + [_WHILE_LATCHED] * latched)


def ended(part: str, kind: str) -> str:
    return f"{part}: {kind} is no longer seen"
