"""What a check reports."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Severity = Literal["critical", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("critical", "warning", "note")
NOT_CHECKED = "Not checked: "


@dataclass(frozen=True)
class Finding:
    check: str
    severity: Severity
    subject: str
    message: str
    fix: str  # a line that starts with "$ " is a command

    @property
    def is_gap(self) -> bool:
        return self.message.startswith(NOT_CHECKED)


@dataclass(frozen=True)
class Gap:
    """Something that could not be seen: a warning if the user can expect it to have been."""

    severity: Severity
    subject: str
    reason: str
    fix: str

    def finding(self, check: str) -> Finding:
        return Finding(check, self.severity, self.subject, f"{NOT_CHECKED}{self.reason}.", self.fix)


def listing(items: Iterable[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last
