"""What the flash holds of the relay: a cut, the fans that it stops, and the GPUs behind it.

The cut has a file of its own, which exists only while the cut holds and names its pin. So boot.py
and entry.py can restore it with no plan, no board file and no latches.
"""

import json
import os

from sxmfw import hal
from sxmfw.flash import storage
from sxmproto.messages import pack_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FANS = "relay-fans.json"
_SEEN = "relay-gpus.json"
_VERSION = 1
_MAX_SIZE = 1024


def _read(name: str) -> "dict[str, Any] | None":
    """Returns None if there is no such file, and an empty document if it is unreadable."""
    try:
        data = storage.read(name, _MAX_SIZE)
        return None if data is None else dict(json.loads(data))
    except Exception:  # whatever is stored, the board must boot
        return {}


def load_cut() -> "tuple[int | None, bool] | None":
    """Returns the stored cut's pin, or None if that is unreadable, and whether a user asked."""
    document = _read(storage.RELAY_OPEN)
    if document is None:
        return None
    gpio = document.get("gpio")
    return gpio if type(gpio) is int else None, document.get("off") is True


def save_cut(gpio: int, off: bool) -> None:
    storage.write(storage.RELAY_OPEN, pack_json({"version": _VERSION, "gpio": gpio, "off": off}))


def remove_cut() -> None:
    def attempt() -> tuple[()]:
        if storage.exists(storage.RELAY_OPEN):
            os.remove(storage.RELAY_OPEN)
        return ()

    for _ in storage.persist(attempt):
        pass


def release_other_pin(gpio: int | None) -> None:
    """Lets go of the pin that the boot has driven, if the plan has its relay elsewhere or none."""
    cut = load_cut()
    try:
        if cut and cut[0] is not None and cut[0] != gpio:
            hal.drive(cut[0], False)
    except ValueError:
        pass  # there is no such pin, so the boot has not driven it either
    try:
        if gpio is None:
            remove_cut()
    except OSError:
        pass  # the next boot tries again, and this one must run its fans


def load_fans(gpio: int) -> list[str]:
    """Returns the names of the fans that the relay on that pin was seen to stop."""
    document = _read(_FANS) or {}
    names = document.get("fans")
    return names if document.get("gpio") == gpio and isinstance(names, list) else []


def save_fans(gpio: int, names: list[str]) -> None:
    storage.write(_FANS, pack_json({"version": _VERSION, "gpio": gpio, "fans": names}))


def load_seen() -> list[str] | None:
    """Returns the names of the GPUs that have been seen, or None if any may have been."""
    document = _read(_SEEN)
    names = [] if document is None else document.get("gpus")
    return names if isinstance(names, list) else None


def save_seen(names: list[str]) -> None:
    storage.write(_SEEN, pack_json({"version": _VERSION, "gpus": names}))
