"""The daemon's installation."""

import contextlib
import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from sxmctl import webserver
from sxmctl.config import load_config
from sxmctl.errors import BadInputError, SxmError
from sxmctl.gpus.bindings import copy_bindings
from sxmctl.link.port import PortError, PortMissingError
from sxmctl.service import units
from sxmctl.service.config_copy import ConfigCopy, checked_files, require_roots
from sxmctl.service.files import ManagedFile
from sxmctl.service.installation import Installation
from sxmctl.service.machine import Machine, await_listener, is_active, sudo_user, users_home
from sxmctl.storage import (
    SERVICE_CONFIG,
    SERVICE_STATE,
    USERS_CONFIG,
    USERS_STATE,
    state_folder,
    write_private,
)
from sxmctl.switch.adapter import open_bus
from sxmctl.switch.operations import SWITCH_JOURNALS
from sxmctl.switch.sysfs import find_card
from sxmctl.tls import Tls
from sxmctl.tokens import FILES, LOCAL_PORT_FILE, Scope, Tokens, covers_loopback

_HIDDEN_FOLDERS = ("/tmp", "/var/tmp")  # by PrivateTmp


@dataclass
class Serving:
    """What `serve` is to be given. Paths are absolute."""

    arguments: list[str]  # all but --config
    devices: list[str]
    i2c: str | None
    host: str
    port: int
    config: Path | None
    tls: Tls | None
    pci: str | None = None


def _above_card(machine: Machine, wanted: str) -> Path:
    """Its root port; or all devices, in a unit that is written without sight of the card."""
    if machine.is_live:
        with contextlib.suppress(SxmError):
            return find_card(wanted).root_port
    return Path("/sys/devices")


def _check_bus(device: str) -> list[str]:
    try:
        open_bus(device).close()
    except PortMissingError:  # the unit loads i2c-dev, which may be all that it takes
        return [f"{device} is not there yet; see whether `sxmctl status` finds the switch"]
    except PortError as error:
        raise SxmError(f"{device}: {error}") from None
    return []


class DaemonInstallation(Installation):
    def __init__(self, machine: Machine, serving: Serving) -> None:
        self._is_config_copied = bool(
            serving.config and machine.ownership.weak_point(serving.config)
        )
        self._config_copy: ConfigCopy | None = None
        config = units.COPIED_CONFIG if self._is_config_copied else serving.config
        arguments = serving.arguments + (["--config", str(config)] if config else [])
        above_card = _above_card(machine, serving.pci) if serving.pci else None
        unit = units.daemon_unit(arguments, serving.devices, bool(serving.i2c), above_card)
        super().__init__(
            machine,
            ManagedFile(machine.path(units.DAEMON_UNIT), unit),
            ManagedFile(machine.path(units.UDEV_RULE), units.udev_rule()),
        )
        self._serving = serving
        self._state = machine.path(SERVICE_STATE)

    def _check_config(self) -> list[Path]:
        """Returns the files that the service needs for it."""
        machine, given = self._machine, self._serving.config
        config, own = machine.path(SERVICE_CONFIG), users_home() / USERS_CONFIG
        advice = "give that to root, and let nobody else write to it"
        if given and self._is_config_copied:
            require_roots(machine, machine.path(units.COPIED_CONFIG), advice)
            self._config_copy = ConfigCopy(machine, given)
            return self._config_copy.check()
        require_roots(machine, given or config, advice)
        if given or config.exists():
            return checked_files(machine, load_config(given or config, user="root"))
        if own.exists():  # its guards must not end unnoticed
            raise BadInputError(
                f"the service would not read {own}; name it with --config, or:\n"
                + shlex.join(["sudo", "cp", "-rT", str(own.parent), str(config.parent)])
            )
        return []

    def _check(self) -> list[str]:
        serving, named, notes = self._serving, self._check_config(), []
        if self._machine.is_live:
            # A running service holds its own port, so then only the host can be tried.
            webserver.listen(serving.host, 0 if self._may_hold_port() else serving.port).close()
            if serving.pci:
                find_card(serving.pci)
            if serving.i2c:
                notes = _check_bus(serving.i2c)
        needed = (*(serving.tls or ()), *serving.devices, *named)
        return notes + [
            f"The service has a /tmp of its own, and will not find {path}; move it"
            for path in needed
            if any(map(Path(path).is_relative_to, _HIDDEN_FOLDERS))
        ]

    def _may_hold_port(self) -> bool:
        stored = self._state / LOCAL_PORT_FILE  # empty unless it serves loopback
        held = stored.read_text().strip() if stored.exists() else ""
        return is_active(units.DAEMON_UNIT.name) and held in ("", str(self._serving.port))

    def _store(self) -> list[str]:
        # `sudo sxmctl switch --pci` may have made the folder.
        has_run = (self._state / FILES[Scope.EVERYTHING]).exists()
        notes = [] if has_run else self._how_to_move()
        if self._config_copy:
            self._config_copy.write()
            notes.append(
                f"It reads root's copy of {self._serving.config}, "
                f"{self._machine.path(units.COPIED_CONFIG)}; install again after a change"
            )
        self._state.mkdir(parents=True, exist_ok=True)
        self._state.chmod(0o711)
        Tokens(self._state)
        if copy_bindings(users_home() / USERS_STATE, self._state):
            notes.append("It has taken over the GPUs' bindings from your `sxmctl setup`")
        if (self._serving.pci or self._serving.i2c) and self._copy_journals():
            notes.append("It has taken over the last change to the switch, to check or undo it")
        port = f"{self._serving.port}\n" if covers_loopback(self._serving.host) else ""
        write_private(self._state / LOCAL_PORT_FILE, port, 0o644)
        notes.append(f"The tokens are in {self._state}")
        if user := sudo_user():
            token = self._state / FILES[Scope.EVERYTHING]
            os.chown(token, user.pw_uid, -1, follow_symlinks=False)
            notes.append(f"{user.pw_name} may read {token}, so commands need no sudo")
        return notes

    def _copy_journals(self) -> bool:
        """Takes each switch's newest journal, root's or the user's. Returns True if it took one.

        Once the service has the switch, no `sxmctl switch` command can go on with a change.
        """
        has_copied = False
        for state in (state_folder(), users_home() / USERS_STATE):
            for record in (state / SWITCH_JOURNALS).glob("*/switch.json"):
                own = self._state / record.relative_to(state)
                if not own.exists() or own.stat().st_mtime < record.stat().st_mtime:
                    shutil.copytree(record.parent, own.parent, dirs_exist_ok=True)
                    has_copied = True
        return has_copied

    def _how_to_move(self) -> list[str]:
        earlier = users_home() / USERS_STATE
        if not any(path.name not in FILES.values() for path in earlier.glob("*")):
            return []
        copy = shlex.join(["sudo", "cp", "-rT", str(earlier), str(self._state)])
        return [
            "To keep the names, history, GPU caps and tokens of your earlier `serve`:\n"
            "  sudo systemctl stop sxmctl\n"
            # A token that stayed there would be sent to any --url.
            f"  {copy} && rm {shlex.quote(str(earlier))}/token*\n"
            "  sudo systemctl start sxmctl"
        ]

    def _confirm_start(self) -> list[str]:
        host, port = self._serving.host, self._serving.port
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        await_listener(units.DAEMON_UNIT.name, host, port)
        url = webserver.format_url(host, port, self._serving.tls)
        return [f"Serving on {url}, now and after each boot; `journalctl -u sxmctl` has its log"]
