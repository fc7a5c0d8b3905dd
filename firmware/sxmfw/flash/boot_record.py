"""The launcher's record of which slot runs, and what is on trial."""

from sxmfw.flash import storage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    class Launcher(Protocol):
        slot: str
        record: dict[str, Any]
        went_back: bool

        def save(self, record: dict[str, Any]) -> None: ...

        def on_trial(self) -> bool: ...

        def feed(self) -> None: ...


FIRMWARE, BOARD_FILE = "firmware", "board file"


def on_trial(launcher: "Launcher") -> str | None:
    """FIRMWARE or BOARD_FILE, if this boot is a trial of one."""
    return launcher.record["trial"]["of"] if launcher.on_trial() else None


def board_file(launcher: "Launcher") -> str:
    """The name of the board file that this boot runs."""
    return storage.NEW_BOARD if on_trial(launcher) == BOARD_FILE else storage.BOARD
