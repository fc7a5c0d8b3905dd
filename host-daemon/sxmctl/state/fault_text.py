"""Faults in words, from the catalogue's texts and the board's situation."""

from datetime import datetime
from typing import NamedTuple

from sxmctl.link.replies import Severity
from sxmctl.state import views
from sxmctl.state.phrases import Phrases
from sxmctl.state.situation import BOARD, Situation
from sxmproto.catalogue import faults

_UNKNOWN = Situation()
_AFTER_A_CUT = (
    "Then clear the fault (`sxmctl power clear`), and reboot the host so that it sees its GPUs."
)


class _Texts(NamedTuple):
    cause: str
    response: str
    advice: str


_FORGET = "If it is gone for good, run `sxmctl board forget host`."
_NO_PICO = "With no Pico, sxmctl cannot speed up a fan or cut the power."
# The catalogue's words for these speak of a Pico's fans, its recorder or its boards.
_ON_HOST = {
    faults.TEMPERATURE_HIGH: _Texts(
        "{part} is getting hot{detail}", "", "Check its fan and its airflow, or lower its load."
    ),
    faults.GPU_HOT: _Texts(
        "{part} is too hot{detail}",
        f"{_NO_PICO} The fault ends once the GPU is 5 °C under its critical level.",
        "Stop its load now, and check its fan. If it stays hot, shut the machine down.",
    ),
    faults.SENSOR_IMPLAUSIBLE: _Texts(
        "{part}'s temperature ignores its load{detail}, so it may be frozen",
        "",
        "Stop its load, and restart the driver or the feed.",
    ),
    faults.GPU_LOST: _Texts(
        "the host has lost {part}{detail}, and the work on it",
        "",
        f"Check its power and its cooling. A reboot may bring it back. {_FORGET}",
    ),
    faults.FEED_LOST: _Texts(
        "no readings come for {part}{detail}",
        "Nothing guards it meanwhile.",
        f"Check the driver, or the guest and its `sxmctl gpu feed`. {_FORGET}",
    ),
    faults.BOARDS_UNREADABLE: _Texts(
        "the numbers of the host's GPUs cannot be kept{detail}",
        "A GPU may get a new number, and never another's.",
        "Move that file out of the state folder, and restart the daemon.",
    ),
}


class Words(NamedTuple):
    headline: str
    cause: str
    response: str
    advice: str
    gpus: list[str]

    @property
    def message(self) -> str:
        return " ".join(filter(None, (self.cause, self.response, self.advice)))

    def as_fault(
        self, part: str, kind: str, severity: Severity, since: datetime, **more: object
    ) -> views.Fault:
        facts = {"part": part, "kind": kind, "severity": severity, "since": since}
        return views.Fault.model_validate(facts | self._asdict() | more | {"message": self.message})


def _kind(name: str) -> faults.Kind:
    """A kind that only a newer sxmctl knows has its name for a cause."""
    cause = "{part}: " + name.replace("{", "{{").replace("}", "}}") + "{detail}"
    unknown = faults.Kind(0, name, faults.CRITICAL, cause, "", faults.Scope(None))
    return faults.BY_NAME.get(name, unknown)


def _sentences(template: str, phrases: Phrases) -> str:
    """An empty phrase leaves no gap."""
    return " ".join(template.format_map(phrases).split())


def began(
    part: str, kind: str, detail: str = "", latched: bool = False, now: Situation = _UNKNOWN
) -> Words:
    known = _kind(kind)
    cause, response, advice = known.cause, known.response, known.advice
    if now.is_host:
        cause, response, advice = _ON_HOST.get(known.number, (cause, response, advice))
    if latched:
        response, advice = "{cut}", f"{advice} {_AFTER_A_CUT}"
    phrases = Phrases(now, part, known.number, detail)
    bears_on_gpus = part != BOARD or latched or known.scope.subsystem == faults.POWER
    return Words(
        headline=cause.format_map(Phrases(now, part, known.number, "")),
        cause=cause.format_map(phrases) + ".",
        response=_sentences(response, phrases),
        advice=_sentences(advice, phrases),
        gpus=now.gpus_of(part) if bears_on_gpus else [],
    )


def unchecked(part: str, kind: str, now: Situation) -> Words:
    """The words of a cooling fault that the firmware cannot judge, since it has no 12 V."""
    words, gpus = began(part, kind, now=now), Phrases(now, part, 0, "").gpus()
    headline = f"{began(part, kind).headline}, as last seen"
    check = _sentences(_kind(kind).advice.replace("{stop}", ""), Phrases(now, part, 0, ""))
    return words._replace(
        headline=headline,
        cause=f"{headline}, so {gpus} may have no cooling at the next start.",
        response="It cannot be checked without power. This warning stays until it can.",
        advice=check,
    )
