"""What the user changed at run time, kept in flash apart from the board file."""

import json

from sxmfw.flash import storage
from sxmproto import curve
from sxmproto.messages import POLICIES, pack_json, whole_number
from sxmproto.telemetry import LARGEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

SETTINGS_VERSION = 1
_MAX_SIZE = 8192


def _check_target(target: object) -> None:
    whole_number(target, curve.LOWEST_TARGET, curve.HIGHEST_TARGET)


def _check_calibration(learned: "dict[str, object]") -> None:
    for key, value in learned.items():
        whole_number(value, 0, LARGEST if key == "top" else curve.FULL_DUTY)


class Settings:
    """A bad entry is dropped alone. A policy that cannot be read is `off`, which starts nothing."""

    def __init__(self) -> None:
        self.problem: str | None = None
        self._hidden: dict[str, Any] = {}
        self._document: dict[str, Any] = {"version": SETTINGS_VERSION, "curves": {}}
        try:
            self._load()
        except Exception as error:  # whatever is stored, the board must boot
            self.problem = repr(error)[:80]
            self._document["policy"] = "off"

    @property
    def policy(self) -> str | None:
        return self._document.get("policy")

    def section(self, key: str) -> "dict[str, Any]":
        """`curves` or `targets`, by zone; or `fans`, what calibration has learned of each."""
        found: dict[str, Any] = self._document.get(key, {})
        return found

    def differs(self, changes: "dict[str, Any]") -> bool:
        return any((self._document.get(key) or None) != (changes[key] or None) for key in changes)

    def _load(self) -> None:
        data = storage.read(storage.SETTINGS, _MAX_SIZE)
        if data is None:
            return
        document = json.loads(data)
        if document["version"] != SETTINGS_VERSION:
            raise ValueError("the settings were written by newer firmware")
        document["curves"] = document.get("curves", {})
        self._drop_bad(document, "curves", curve.check)
        self._drop_bad(document, "targets", _check_target)
        self._drop_bad(document, "fans", _check_calibration)
        if document.get("policy", "off") not in POLICIES:
            document["policy"], self.problem = "off", "policy"
        self._document = document

    def _drop_bad(
        self, document: "dict[str, Any]", key: str, check: "Callable[[Any], None]"
    ) -> None:
        if not isinstance(document.get(key, {}), dict):
            document[key], self.problem = {}, key
        for name, entry in list(document.get(key, {}).items()):
            try:
                check(entry)
            except (ValueError, AttributeError):
                del document[key][name]
                self.problem = f"{key}: {name}"[:80]

    def assume(self, changes: "dict[str, Any]") -> None:
        """For a board file on trial. What it takes away stays in flash until it has passed."""
        if self.differs(changes):
            self._hidden = {key: self._document[key] for key in changes if key in self._document}
            self._document = self._with(changes)
            for key in ("curves", "targets"):
                entries, kept = self._hidden.get(key, {}).items(), self.section(key)
                self._hidden[key] = {name: each for name, each in entries if name not in kept}

    def store_assumed(self) -> None:
        if self._hidden:
            self._hidden = {}
            self.save({})

    def _with_hidden(self, document: "dict[str, Any]") -> "dict[str, Any]":
        whole = self._hidden.copy()
        for key, value in document.items():
            if isinstance(whole.get(key), dict):
                whole[key] = whole[key].copy()
                whole[key].update(value)
            else:
                whole[key] = value
        return whole

    def _with(self, changes: "dict[str, Any]") -> "dict[str, Any]":
        document = self._document.copy()  # keeps the keys that later firmware may have added
        for key, value in changes.items():
            document[key] = value
            if not value and key != "curves":
                del document[key]
        return document

    def save(self, changes: "dict[str, Any]") -> None:
        document = self._with(changes)
        if self.problem:
            storage.keep_copy(storage.SETTINGS)
        storage.write(storage.SETTINGS, pack_json(self._with_hidden(document)))
        self._document, self.problem = document, None
