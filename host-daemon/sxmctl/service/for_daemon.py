"""The daemon's installation."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from sxmctl import webserver
from sxmctl.config import Config, load_config
from sxmctl.errors import BadInputError
from sxmctl.mqtt.prerequisites import checked_password_and_tls
from sxmctl.service import units
from sxmctl.service.files import ManagedFile
from sxmctl.service.installation import Installation
from sxmctl.service.machine import Machine, await_listener, is_active, sudo_user, users_home
from sxmctl.storage import SERVICE_CONFIG, SERVICE_STATE, write_private
from sxmctl.tls import Tls
from sxmctl.tokens import FILES, LOCAL_PORT_FILE, Scope, Tokens, covers_loopback

_HIDDEN_FOLDERS = ("/tmp", "/var/tmp")  # by PrivateTmp
_SYSTEMD_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass
class Serving:
    """What `serve` is to be given. Paths are absolute."""

    arguments: list[str]
    devices: list[str]
    has_i2c: bool
    host: str
    port: int
    config: Path | None
    tls: Tls | None


def _checked_files(config: Config) -> list[str | None]:
    """Those that it names. With one missing, the daemon would fail at every start."""
    files: list[str | None] = []
    if command := config.guards.command:
        found = shutil.which(program := command.run[0], path=_SYSTEMD_PATH)
        if not found or not Path(found).is_absolute():
            raise BadInputError(
                f"the service would not find the guard's program {program}; give its full path"
            )
        files.append(found)
    if config.mqtt:
        checked_password_and_tls(config.mqtt)
        files += [config.mqtt.password_file, config.mqtt.ca_file]
    return files


class DaemonInstallation(Installation):
    def __init__(self, machine: Machine, serving: Serving) -> None:
        unit = units.daemon_unit(
            sys.executable, serving.arguments, serving.devices, serving.has_i2c
        )
        super().__init__(
            machine,
            ManagedFile(machine.path(units.DAEMON_UNIT), unit),
            ManagedFile(machine.path(units.UDEV_RULE), units.udev_rule()),
        )
        self._serving = serving
        self._state = machine.path(SERVICE_STATE)

    def _check(self) -> list[str]:
        serving = self._serving
        config, own = self._machine.path(SERVICE_CONFIG), users_home() / ".config/sxmctl"
        named = []
        if serving.config or config.exists():
            loaded = load_config(serving.config or config, user="root")
            named = _checked_files(loaded) if self._machine.is_live else []
        elif (own / config.name).exists():  # its guards must not end unnoticed
            raise BadInputError(
                f"the service would not read {own / config.name}; name it with --config, or:\n"
                + shlex.join(["sudo", "cp", "-rT", str(own), str(config.parent)])
            )
        if self._machine.is_live:
            # A running service holds its own port, so then only the host can be tried.
            webserver.listen(serving.host, 0 if self._may_hold_port() else serving.port).close()
        needed = (sys.executable, serving.config, *(serving.tls or ()), *serving.devices, *named)
        return [
            f"The service has a /tmp of its own, and will not find {path}; move it"
            for path in needed
            if path and any(map(Path(path).is_relative_to, _HIDDEN_FOLDERS))
        ]

    def _may_hold_port(self) -> bool:
        stored = self._state / LOCAL_PORT_FILE  # empty unless it serves loopback
        held = stored.read_text().strip() if stored.exists() else ""
        return is_active(units.DAEMON_UNIT.name) and held in ("", str(self._serving.port))

    def _store(self) -> list[str]:
        notes = [] if self._state.exists() else self._how_to_move()
        self._state.mkdir(parents=True, exist_ok=True)
        self._state.chmod(0o711)
        Tokens(self._state)
        port = f"{self._serving.port}\n" if covers_loopback(self._serving.host) else ""
        write_private(self._state / LOCAL_PORT_FILE, port, 0o644)
        notes.append(f"The tokens are in {self._state}")
        if user := sudo_user():
            token = self._state / FILES[Scope.EVERYTHING]
            os.chown(token, user.pw_uid, -1, follow_symlinks=False)
            notes.append(f"{user.pw_name} may read {token}, so commands need no sudo")
        return notes

    def _how_to_move(self) -> list[str]:
        earlier = users_home() / ".local/state/sxmctl"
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
        url = webserver.spell_url(host, port, self._serving.tls)
        return [f"Serving on {url}, now and after each boot; `journalctl -u sxmctl` has its log"]
