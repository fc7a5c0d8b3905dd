"""Reads and writes settings.json.

A bad entry is dropped alone. A policy that cannot be read is `off`, which starts nothing.
"""

import json
import os

from sxmfw.flash import storage
from sxmfw.flash.settings import Settings
from sxmproto import curve
from sxmproto.catalogue.reasons import system as reasons
from sxmproto.messages import POLICIES, pack_json
from sxmproto.telemetry import LARGEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    Document = dict[str, Any]

SETTINGS_VERSION = 1
_MAX_SIZE = 8192


def load() -> Settings:
    defaults: Document = {"version": SETTINGS_VERSION, "curves": {}}
    try:
        data = storage.read(storage.SETTINGS, _MAX_SIZE)
        if data is None:
            return Settings(defaults, None)
        document = json.loads(data)
        if document["version"] == SETTINGS_VERSION:
            return _without_bad_entries(document)
        unread = Settings(defaults, (reasons.NEWER_FORMAT,))
    except Exception as error:  # whatever is stored, the board must boot
        unread = Settings(defaults, repr(error)[:80])
    defaults["policy"] = "off"
    return unread


def _without_bad_entries(document: "Document") -> Settings:
    settings = Settings(document, None)
    document["curves"] = document.get("curves", {})
    for key in ("curves", "targets", "fans"):
        if not isinstance(document.get(key, {}), dict):
            document[key], settings.problem = {}, key
        for name, entry in list(document.get(key, {}).items()):
            if not _is_valid(key, entry):
                del document[key][name]
                settings.problem = reasons.BAD_SETTING, key, name[:40]
    if document.get("policy", "off") not in POLICIES:
        document["policy"], settings.problem = "off", "policy"
    return settings


def _is_valid(key: str, entry: "Any") -> bool:
    if key == "curves":
        return not curve.find_flaw(entry)
    if key == "targets":
        return type(entry) is int and curve.LOWEST_TARGET <= entry <= curve.HIGHEST_TARGET
    return isinstance(entry, dict) and all(
        type(value) is int and 0 <= value <= (LARGEST if name == "top" else curve.FULL_DUTY)
        for name, value in entry.items()
    )


def section(settings: Settings, key: str) -> "Document":
    """`curves` or `targets`, by zone; or `fans`, what calibration has learned of each."""
    found: Document = settings.document.get(key, {})
    return found


def differs(settings: Settings, changes: "Document") -> bool:
    return any((settings.document.get(key) or None) != (changes[key] or None) for key in changes)


def assume(settings: Settings, changes: "Document") -> None:
    """Applies a trial's changes in memory. The flash keeps the old values until it has passed."""
    if differs(settings, changes):
        hidden = {key: settings.document[key] for key in changes if key in settings.document}
        settings.document = _changed(settings.document, changes)
        for key in ("curves", "targets"):
            entries, kept = hidden.get(key, {}).items(), section(settings, key)
            hidden[key] = {name: each for name, each in entries if name not in kept}
        settings.hidden = hidden


def store_assumed(settings: Settings) -> None:
    if settings.hidden:
        settings.hidden = {}
        save(settings, {})


def save(settings: Settings, changes: "Document") -> None:
    document, whole = _changed(settings.document, changes), settings.hidden.copy()
    for key, value in document.items():
        if isinstance(whole.get(key), dict):
            whole[key] = whole[key].copy()
            whole[key].update(value)
        else:
            whole[key] = value
    if settings.problem:
        _keep_damaged_copy(storage.SETTINGS)
    storage.write(storage.SETTINGS, pack_json(whole))
    settings.document, settings.problem = document, None


def _changed(document: "Document", changes: "Document") -> "Document":
    document = document.copy()  # keeps the keys that later firmware may have added
    for key, value in changes.items():
        document[key] = value
        if not value and key != "curves":
            del document[key]
    return document


def _keep_damaged_copy(name: str) -> None:
    """Copies the file to NAME.bad. The file stays, so that no boot finds it missing."""

    def pieces() -> "Iterator[bytes]":
        with open(name, "rb") as file:
            while piece := file.read(256):
                yield piece

    try:
        for _ in storage.persist(lambda: storage.stream_in_steps(name + ".bad", pieces())):
            pass
    except OSError:  # it cannot even be read
        if storage.exists(name):
            os.rename(name, name + ".bad")
