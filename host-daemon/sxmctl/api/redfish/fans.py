"""Fans and pumps. The API lists them together, and Redfish gives each kind a collection."""

from dataclasses import dataclass

from starlette.requests import Request

from sxmctl.api.redfish import health
from sxmctl.api.redfish.endpoint import board_of, route
from sxmctl.api.redfish.schemas import Json, collection, resource
from sxmctl.api.redfish.sensors import is_pump, speed_excerpt
from sxmctl.api.redfish.uris import CHASSIS
from sxmctl.boardfile.kinds import FAN
from sxmctl.errors import NotFoundError
from sxmctl.state import views
from sxmctl.wording import unknown


def all_names(view: views.Board) -> list[str]:
    """A board that has not answered since the daemon started has parts, but no `fans`."""
    parts = view.parts.items()
    return list(view.fans) or [name for name, part in parts if part.kind == FAN and part.fitted]


@dataclass(frozen=True)
class FanKind:
    schema: str
    pump: bool
    speed_property: str
    constants: Json

    def uri(self, board_id: str) -> str:
        return f"{CHASSIS}/{board_id}/ThermalSubsystem/{self.schema}s"

    def names(self, view: views.Board) -> list[str]:
        return [name for name in all_names(view) if is_pump(view, name) == self.pump]

    def read_collection(self, request: Request) -> Json:
        view = board_of(request).view()
        return collection(self.schema, self.uri(view.id), f"{self.schema}s", self.names(view))

    def read_member(self, request: Request) -> Json:
        view, name = board_of(request).view(), request.path_params["name"]
        if name not in self.names(view):
            raise NotFoundError(unknown(self.schema.lower(), name, self.names(view)))
        return resource(self.schema, f"{self.uri(view.id)}/{name}", name) | {
            "PhysicalContext": self.schema,
            **self.constants,
            self.speed_property: speed_excerpt(view, name),
            "Status": health.of_fan(view, name),
        }


FANS = FanKind("Fan", False, "SpeedPercent", {})
PUMPS = FanKind("Pump", True, "PumpSpeedPercent", {"PumpType": "Liquid"})

routes = [
    route(kind.uri("{board}") + below, read)
    for kind in (FANS, PUMPS)
    for below, read in (("", kind.read_collection), ("/{name}", kind.read_member))
]
