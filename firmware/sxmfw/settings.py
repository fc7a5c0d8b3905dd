"""What the user changed at run time, kept in flash apart from the board file."""

import json

from sxmfw import storage
from sxmproto import curve
from sxmproto.messages import pack_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SETTINGS_VERSION = 1
_MAX_SIZE = 8192


class Settings:
    def __init__(self) -> None:
        self.problem: str | None = None
        self._document: dict[str, Any] = {"version": SETTINGS_VERSION, "curves": {}}
        try:
            self._load()
        except Exception as error:  # whatever is stored, the board must boot
            self.problem = repr(error)[:80]

    @property
    def curves(self) -> dict[str, list[list[int]]]:
        curves: dict[str, list[list[int]]] = self._document["curves"]
        return curves

    def _load(self) -> None:
        data = storage.read(storage.SETTINGS, _MAX_SIZE)
        if data is None:
            return
        document = json.loads(data)
        if document["version"] != SETTINGS_VERSION:
            raise ValueError("the settings were written by newer firmware")
        for points in document["curves"].values():
            curve.check(points)
        self._document = document

    def save(self, curves: dict[str, list[list[int]]]) -> None:
        document = self._document.copy()  # keeps the keys that later firmware may have added
        document["curves"] = curves
        if self.problem:
            storage.set_aside(storage.SETTINGS)
            self.problem = None
        storage.write(storage.SETTINGS, pack_json(document))
        self._document = document
