"""What installing and uninstalling do, whichever unit it is."""

import contextlib
import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from sxmctl.errors import ConflictError
from sxmctl.service import units
from sxmctl.service.code_copy import CodeCopy
from sxmctl.service.files import ManagedFile, is_edited, set_aside
from sxmctl.service.machine import Machine, run
from sxmctl.storage import SERVICE_CONFIG, SERVICE_STATE

_RELOAD_SYSTEMD = ["systemctl", "daemon-reload"]
_RELOAD_UDEV = ["udevadm", "control", "--reload"]


class FileReport(BaseModel):
    path: Path
    change: str
    content: str | None = None


class Report(BaseModel):
    files: list[FileReport] = []
    commands: list[list[str]] = []
    notes: list[str] = []


def _udev_runs(machine: Machine) -> bool:
    return machine.path(Path("/run/udev/control")).exists()  # not in most containers


@contextlib.contextmanager
def _writing_as_root() -> Iterator[None]:
    """Sets a safe umask: sudo can pass on a user's, which would let others write the files."""
    earlier = os.umask(0o022)
    try:
        yield
    finally:
        os.umask(earlier)


class Installation(ABC):
    def __init__(self, machine: Machine, unit: ManagedFile, *others: ManagedFile) -> None:
        self._machine = machine
        self._unit = unit
        self._files = [unit, *others]
        self._code = CodeCopy(machine, unit.path)

    @abstractmethod
    def _check(self) -> list[str]:
        """Refuses, before anything is written, what would not start. Returns notes."""

    @abstractmethod
    def _store(self) -> list[str]:
        """Fills the state folder. Returns notes."""

    @abstractmethod
    def _confirm_start(self) -> list[str]: ...

    def describe(self) -> Report:
        name, commands = self._unit.path.name, [_RELOAD_SYSTEMD]
        if len(self._files) > 1 and _udev_runs(self._machine):
            commands += [_RELOAD_UDEV, ["udevadm", "trigger", "--subsystem-match=tty"]]
        commands += [["systemctl", "enable", name], ["systemctl", "restart", name]]
        files = [
            FileReport(path=each.path, change=each.change(), content=each.text)
            for each in self._files
        ]
        copied = f"It runs root's copy of sxmctl, in {self._code.link}; install again to upgrade it"
        return Report(
            files=files, commands=commands if self._machine.is_live else [], notes=[copied]
        )

    def _require_no_loss(self) -> None:
        for each in self._files:
            if each.change() == "edited":
                raise ConflictError(
                    f"{each.path} has been edited, so nothing was changed\n"
                    "--force replaces it and keeps a copy; `systemctl edit` makes edits that last"
                )
        if self._unit.change() == "changed":
            had = Counter(units.flags_in(self._unit.path.read_text(encoding="utf-8")))
            if dropped := sorted(had - Counter(units.flags_in(self._unit.body))):
                named = (flag + f" {had[flag]} times" * (had[flag] > 1) for flag in dropped)
                raise ConflictError(
                    f"the installed service has {', '.join(named)}, so nothing was changed\n"
                    f"repeat what {self._unit.path} has, or drop it with --force"
                )

    def install(self, force: bool) -> Report:
        self._machine.require_control()
        if not force:
            self._require_no_loss()
        notes = self._check()
        report = self.describe()
        with _writing_as_root():
            with self._code.replacing():
                report.notes = notes + report.notes + self._store()
            for each in self._files:
                if kept := each.write():
                    report.notes.append(f"Your edited file is kept as {kept}")
        for command in report.commands:
            run(command)
        self._code.remove_unused()
        if self._machine.is_live:
            report.notes += self._confirm_start()
        return report


def uninstall(machine: Machine, dry_run: bool) -> Report:
    paths = map(machine.path, (units.DAEMON_UNIT, units.FEED_UNIT, units.UDEV_RULE))
    found = [path for path in paths if os.path.lexists(path)]
    copies = [CodeCopy(machine, unit) for unit in (units.DAEMON_UNIT, units.FEED_UNIT)]
    links = [copy.link for copy in copies if copy.link.is_symlink()]
    if not found and not links:
        return Report(notes=["No service is installed"])
    before, after = [], []
    if machine.is_live:
        names = [path.name for path in found if path.suffix == ".service"]
        before = [["systemctl", "disable", "--now", name] for name in names]
        after = [_RELOAD_SYSTEMD] + [_RELOAD_UDEV] * _udev_runs(machine)
    files = [FileReport(path=path, change="removed") for path in found + links]
    report = Report(files=files, commands=before + after)
    if dry_run:
        return report
    machine.require_control()
    for command in before:
        run(command)
    for path in filter(os.path.lexists, found):  # `disable` removes a unit that is a link
        if is_edited(path):
            report.notes.append(f"Your edited file is kept as {set_aside(path)}")
        else:
            path.unlink()
    for copy in copies:
        copy.remove()
    for command in after:
        run(command)
    data = map(machine.path, (SERVICE_STATE, units.FEED_STATE, SERVICE_CONFIG, units.COPIED_CONFIG))
    report.notes += [f"{path} is kept" for path in data if path.exists()]
    report.notes.append("Fans that follow the host's readings run at full speed without them")
    return report
