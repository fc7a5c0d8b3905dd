"""What a check reports."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from sxmctl.wording import listing

Severity = Literal["critical", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("critical", "warning", "note")


@dataclass(frozen=True)
class Finding:
    check: str
    severity: Severity
    subject: str
    message: str
    fix: str  # a line that starts with "$ " is a command
    gap: "Gap | None" = None  # set if the check lacked its evidence

    def as_json(self) -> dict[str, str]:
        return {name: value for name, value in vars(self).items() if name != "gap"}


@dataclass(frozen=True)
class Gap:
    """Something that could not be seen: a warning if the user can expect it to have been."""

    severity: Severity
    subject: str
    reason: str
    fix: str

    def finding(self, check: str) -> Finding:
        message = f"Not checked: {self.reason}."
        return Finding(check, self.severity, self.subject, message, self.fix, gap=self)


def short_listing(items: Iterable[object], most: int = 4) -> str:
    names = list(map(str, items))
    return listing([*names[:most], f"{len(names) - most} more"] if names[most + 1 :] else names)
