"""Tracks the ports that the daemon leaves to the user while their board is at the REPL."""

import os
import stat


def _incarnation(device: str) -> tuple[int, int] | None:
    """Returns a value that changes at each replug.

    A device node gets a new inode. A link may get its old one again, so its time counts too.
    """
    try:
        found = os.lstat(device)
    except OSError:
        return None
    return found.st_ino, found.st_ctime_ns if stat.S_ISLNK(found.st_mode) else 0


class ReleasedPorts:
    def __init__(self) -> None:
        self._seen: dict[str, set[tuple[int, int] | None]] = {}

    def release(self, device: str) -> None:
        """Leaves the port alone from the board's next restart until the one after that."""
        self._seen[device] = {_incarnation(device)}

    def cancel(self, device: str) -> None:
        self._seen.pop(device, None)

    def is_released(self, device: str) -> bool:
        seen = self._seen.get(device)
        if seen is not None and (now := _incarnation(device)):
            seen.add(now)
            if len(seen) > 2:
                self.cancel(device)
        return device in self._seen
