"""The service's config file. It can name a command for root to run, so it must be root's own."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from sxmctl.boardfile.loading import read_file
from sxmctl.config import Config, load_config
from sxmctl.errors import BadInputError
from sxmctl.mqtt.prerequisites import checked_password_and_tls
from sxmctl.service import units
from sxmctl.service.files import backup_name
from sxmctl.service.machine import Machine
from sxmctl.storage import write_private

_PATH_IN_A_WORD = re.compile(r"(?<![\w/:.])/[^\s'\";|&<>()]+")  # as in `sh -c "/x/hook; ..."`


def _mqtt_files(config: Config) -> list[Path]:
    named = (config.mqtt.password_file, config.mqtt.ca_file) if config.mqtt else ()
    return [Path(name) for name in named if name]


def _guard_files(config: Config) -> list[Path]:
    """Returns the command guard's program, and the files among its arguments, such as scripts."""
    if not config.guards.command:
        return []
    program, *arguments = config.guards.command.run
    found = shutil.which(program, path=units.SYSTEMD_PATH)
    if not found or not Path(found).is_absolute():
        raise BadInputError(
            f"the service would not find the guard's program {program}; give its full path"
        )
    words = [*arguments, *_PATH_IN_A_WORD.findall(" ".join(arguments))]
    paths = ("/" / Path(word) for word in words)  # the command starts in /
    return [Path(found), *filter(os.path.isfile, paths)]


def require_roots(machine: Machine, path: Path, advice: str) -> None:
    if weak := machine.ownership.weak_point(path):
        raise BadInputError(
            f"the service would use {path} as root, and another user can change {weak}\n{advice}"
        )


def checked_files(machine: Machine, config: Config, copied: Path | None = None) -> list[Path]:
    """Returns the files that a config names outside `copied`. Each must exist and be root's."""
    guard = _guard_files(config)
    if config.mqtt and machine.is_live:
        checked_password_and_tls(config.mqtt)
    mqtt = [path for path in _mqtt_files(config) if not (copied and _is_within(path, copied))]
    for path in guard:
        require_roots(machine, path, "put it in /usr/local/sbin with `sudo install`, and name that")
    for path in mqtt:
        require_roots(machine, path, "put it beside the config file, and give only its name there")
    return guard + mqtt


def _is_within(path: Path, folder: Path) -> bool:
    return path.is_relative_to(folder) and ".." not in path.relative_to(folder).parts


class ConfigCopy:
    """A user's config file and the files beside it that it names, as they were when checked."""

    def __init__(self, machine: Machine, original: Path) -> None:
        self._machine = machine
        config = load_config(original, user="root")
        self._contents = {Path(units.COPIED_CONFIG.name): read_file(original)}
        for path in _mqtt_files(config):
            if _is_within(path, original.parent) and path.is_file():
                self._contents[path.relative_to(original.parent)] = read_file(path)
        if config.mqtt and machine.is_live:
            checked_password_and_tls(config.mqtt)

    def check(self) -> list[Path]:
        """Checks the copy, since the original can change meanwhile. Returns what else it names."""
        with tempfile.TemporaryDirectory(prefix="sxmctl-") as scratch:
            for name, content in self._contents.items():
                write_private(scratch / name, content)
            config = load_config(Path(scratch, units.COPIED_CONFIG.name), user="root")
            return checked_files(self._machine, config, Path(scratch))

    def write(self) -> None:
        """Writes the copy, and backs up an earlier one that differs: root may have edited it."""
        for name, content in self._contents.items():
            path = self._machine.path(units.COPIED_CONFIG.parent / name)
            if path.exists() and (earlier := path.read_bytes()) != content:
                write_private(backup_name(path), earlier)
            write_private(path, content)
