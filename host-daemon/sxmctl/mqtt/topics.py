"""The topics, which are public. They are built from ids, since a name is free text."""

import re
import secrets
from dataclasses import dataclass
from pathlib import Path

from sxmctl.state.views import HOST_ID
from sxmctl.storage import write_private

ONLINE, OFFLINE = "online", "offline"
ALL_BOARDS = "all"  # the id of the device that has their total


@dataclass(frozen=True)
class Topics:
    """`+` in place of an argument gives a filter."""

    prefix: str
    discovery_prefix: str
    daemon_id: str

    @property
    def birth(self) -> str:
        return f"{self.discovery_prefix}/status"

    @property
    def daemon_availability(self) -> str:
        return f"{self.prefix}/daemon/{self.daemon_id}/availability"

    def node(self, board_id: str) -> str:
        """Every daemon has a `host` and an `all`, so at a broker they have its id added."""
        return f"{board_id}-{self.daemon_id}" if board_id in (HOST_ID, ALL_BOARDS) else board_id

    def availability(self, board_id: str) -> str:
        """It has the daemon's id, so that after a move the old host cannot call a board offline."""
        return f"{self.prefix}/daemon/{self.daemon_id}/{board_id}/availability"

    def state(self, board_id: str) -> str:
        return f"{self.prefix}/{self.node(board_id)}/state"

    def command(self, board_id: str) -> str:
        return f"{self.prefix}/{board_id}/power/set"

    def discovery(self, component: str, board_id: str, object_id: str) -> str:
        node = self.node(board_id)
        return f"{self.discovery_prefix}/{component}/sxmctl_{node}/{object_id}/config"


def daemon_id(folder: Path) -> str:
    """The daemon's id at the broker, which is the same after a restart."""
    path = folder / "mqtt-id-1"
    stored = path.read_text(errors="replace").strip() if path.exists() else ""
    if not re.fullmatch("[0-9a-f]{12}", stored):
        write_private(path, (stored := secrets.token_hex(6)) + "\n")
    return stored
