"""Firmware before 0.3 cannot be updated in place. This rebuilds what it stores, from the API."""

from typing import Any

from sxmctl import curves
from sxmctl.errors import ConflictError
from sxmctl.flashing.bundle import Files
from sxmproto.messages import pack_json
from sxmproto.telemetry import to_milli

Json = dict[str, Any]

_LEARNED = {"top": "top_speed", "stall": "stall_duty", "start": "start_duty"}
_UNREADABLE = ("board-file-invalid", "settings-invalid", "latches-invalid")


def _refuse_what_would_be_lost(board: Json) -> None:
    for fault in board["faults"]:
        if fault["latched"] or fault["kind"] in _UNREADABLE:
            raise ConflictError(
                f"see to this first, since a flash would lose it: {fault['message']}"
            )
    switch = board["switch"] or {}
    if switch.get("last_change") in ("pending", "unverified") or switch.get("writing") is not None:
        raise ConflictError(
            "finish the switch's change first, since a flash would lose its way back"
        )


def _settings(board: Json, document: Json) -> Json:
    settings: Json = {"version": 1, "curves": {}, "targets": {}, "fans": {}}
    for name, zone in board["zones"].items():
        filed, points = document["zones"][name], curves.from_units(zone["points"])
        if zone["target"] is not None:
            if zone["target"] != filed.get("target"):
                settings["targets"][name] = to_milli(zone["target"])
        elif "target" in filed or points != curves.from_units(filed["curve"]):
            settings["curves"][name] = points
    for name, fan in board["fans"].items():
        if found := fan["calibration"]:
            settings["fans"][name] = {
                key: to_milli(found[shown])
                for key, shown in _LEARNED.items()
                if found[shown] is not None
            }
    if (control := board["power_control"]) and control["policy"] != document["power"]["policy"]:
        settings["policy"] = control["policy"]
    return settings


def stored_files(board: Json, document: Json | None) -> Files:
    _refuse_what_would_be_lost(board)
    if document is None:
        return {}
    return {
        "board.json": pack_json(document),
        "settings.json": pack_json(_settings(board, document)),
    }
