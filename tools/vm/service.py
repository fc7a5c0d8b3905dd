"""sxmctl's service in the guest."""

import json
from collections.abc import Callable
from typing import Any

from vm import payload
from vm.guest import Guest

Json = dict[str, Any]

PYTHON = "/opt/sxmctl-service/sxmctl/bin/python"

_UNIT = "/etc/systemd/system/sxmctl.service"
_OVERRIDING_UNIT = "/run/systemd/system.control/sxmctl.service"
_CONFIG = "/etc/sxmctl/config.yaml"


class Service:
    def __init__(self, guest: Guest) -> None:
        self._guest = guest

    def ensure_installed(self) -> None:
        if self._guest.run(f"test -e {_UNIT} || echo missing"):
            self._guest.as_user(payload.readme_line("service install"))

    def start(self, *, config: str = "", settings: str = "", unit: str = "") -> None:
        """`settings` are lines as `systemctl edit` would add them, and `unit` is a whole file."""
        if config:
            self._guest.write(_CONFIG, config)
        if settings:
            self._guest.write(f"{_UNIT}.d/test.conf", f"[Service]\n{settings}\n")
        if unit:
            self._guest.write(_OVERRIDING_UNIT, unit)
        self._guest.run("systemctl daemon-reload; systemctl restart sxmctl")
        self._guest.until(lambda: self._guest.get("boards") is not None)

    def restore(self) -> None:
        """Stops it, and drops what a test has added and the boards that it would then miss."""
        self._guest.run(
            f"""systemctl stop sxmctl || test ! -e {_UNIT}
            rm -rf {_CONFIG} {_UNIT}.d {_OVERRIDING_UNIT}
            find /var/lib/sxmctl -mindepth 1 ! -name 'token*' ! -name local-port -delete"""
        )

    def unit_for(self, options: str) -> str:
        """Returns the unit that `service install` would write, without its minutes of copying."""
        said = self._guest.as_user(f"sxmctl service install --dry-run --json {options}")
        return str(json.loads(said)["files"][0]["content"])

    def board(self, where: Callable[[Json], object] = lambda board: board["connected"]) -> Json:
        return self._await_item("boards", where)

    def port(self, where: Callable[[Json], object]) -> Json:
        return self._await_item("ports", where)

    def _await_item(self, route: str, where: Callable[[Json], object]) -> Json:
        """Returns the first item of that list to fit, as soon as one does."""
        guest = self._guest
        fitting: list[Json] = guest.until(lambda: list(filter(where, guest.get(route) or ())))
        return fitting[0]

    def property(self, name: str) -> str:
        return self._guest.run(f"systemctl show --value --property {name} sxmctl").strip()

    def journal(self) -> str:
        return self._guest.run("journalctl --boot --unit sxmctl --output cat --lines 60")
