"""Changes that the user makes at run time: stored first, and then put to use."""

from sxmfw.tasks import settings_file
from sxmfw.tasks.settings_file import section

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.controller import Controller
    from sxmproto.plan.layout import Curve


def set_law(
    controller: "Controller", zone: str, points: "Curve | None", target: int | None
) -> None:
    """Sets a zone's curve or its target. With neither, the zone goes back to the board file."""
    store(
        controller,
        {
            "curves": merged(controller, "curves", {zone: points}),
            "targets": merged(controller, "targets", {zone: target}),
        },
    )


def store_calibration(controller: "Controller", learned: dict[str, dict[str, int]]) -> None:
    store(controller, {"fans": merged(controller, "fans", learned)})


def merged(controller: "Controller", key: str, entries: "dict[str, Any]") -> "dict[str, Any]":
    """That section of the settings with these entries. One that is None is removed."""
    whole = section(controller.settings, key).copy()
    whole.update(entries)
    return {name: value for name, value in whole.items() if value is not None}


def store(controller: "Controller", changes: "dict[str, Any]") -> None:
    if settings_file.differs(controller.settings, changes) or controller.settings.problem:
        controller.write_budget.spend()
        settings_file.save(controller.settings, changes)
    apply(controller)


def apply(controller: "Controller") -> None:
    board, settings = controller.board, controller.settings
    for zone in board.cooling.zones:
        points, target = board.laws[zone.name]
        if zone.name in section(settings, "curves"):
            zone.follow(section(settings, "curves")[zone.name], None)
        else:
            zone.follow(points, section(settings, "targets").get(zone.name, target))
    for fan in board.cooling.fans:
        fan.learn(section(settings, "fans").get(fan.name, fan.learned))
    board.power.set_policy(settings.document.get("policy") or board.policy)
