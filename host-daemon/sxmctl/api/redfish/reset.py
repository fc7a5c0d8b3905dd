"""The actions Chassis.Reset and ComputerSystem.Reset, which both switch a board's power."""

from dataclasses import dataclass

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from sxmctl.api.bodies import PowerAction
from sxmctl.api.power import switch_power
from sxmctl.api.redfish.endpoint import board_of, body_of, daemon_of, route
from sxmctl.api.redfish.replies import RedfishError
from sxmctl.api.redfish.schemas import Json
from sxmctl.api.redfish.uris import CHASSIS, SYSTEMS
from sxmctl.errors import BoardAwayError, SxmError
from sxmctl.selection import no_controller, not_connected
from sxmctl.state.fleet import BoardState, Shown

# The schema has each cut "start immediately", so each overrides the refusal under a running host.
_IMMEDIATE = {
    "On": PowerAction(action="on"),
    "ForceOff": PowerAction(action="off", force=True),
    "ForceRestart": PowerAction(action="cycle", force=True),
    "PowerCycle": PowerAction(action="cycle", force=True),
}
# The board cannot ask its host to shut down, so these are refused while the host may be running.
# A System must list them: where it does not, Ansible sends the forced type in their place.
_GRACEFUL = {
    "GracefulShutdown": PowerAction(action="off"),
    "GracefulRestart": PowerAction(action="cycle"),
}


def _has_power_control(board: BoardState) -> bool:
    """Goes by the board's last answer, so that the action stays while its cable is out."""
    return board.snapshot.status.state.power_control is not None


def _refuse_during_eeprom_write(board: BoardState) -> None:
    """A forced power command would cut such a write short, which no Redfish client intends."""
    switch = board.view().switch
    if switch and switch.is_being_written:
        text = "the switch's EEPROM is being written; try again in a few seconds"
        raise RedfishError(409, text, "ResourceInUse")


@dataclass(frozen=True)
class Reset:
    name: str
    collection: str
    types: dict[str, PowerAction]

    def target(self, board_id: str) -> str:
        return f"{self.collection}/{board_id}/Actions/{self.name}"

    def offered_by(self, board: Shown) -> Json:
        """Returns the resource's `Actions`."""
        if not isinstance(board, BoardState) or not _has_power_control(board):
            return {}
        allowed = {"ResetType@Redfish.AllowableValues": list(self.types)}
        return {f"#{self.name}": {"target": self.target(board.id)} | allowed}

    async def answer(self, request: Request) -> Response:
        board = self._switchable(board_of(request))
        action = self._power_action(await body_of(request))
        if action.force:
            _refuse_during_eeprom_write(board)
        try:
            await run_in_threadpool(switch_power, daemon_of(request), board, action)
        except SxmError as error:
            if error.force and action in _GRACEFUL.values():
                text = f"{error} (in Redfish, ForceOff and ForceRestart are the forced types)"
                raise RedfishError(409, text, "ResourceInUse") from None
            raise
        return Response(status_code=204)

    def _switchable(self, board: Shown) -> BoardState:
        if not isinstance(board, BoardState):
            raise RedfishError(400, str(no_controller(board.name)), "ActionNotSupported", self.name)
        if not board.has_answered:
            raise BoardAwayError(not_connected(board.name))
        if not _has_power_control(board):
            text = f"{board.name} has no power control; its board file has no `power` section"
            raise RedfishError(400, text, "ActionNotSupported", self.name)
        return board

    def _power_action(self, body: Json) -> PowerAction:
        choices = f"choose one of {', '.join(self.types)}"
        if others := [key[:32] for key in body if key != "ResetType"]:
            text = f"unknown parameter {others[0]!r}; the only one is ResetType"
            raise RedfishError(400, text, "ActionParameterUnknown", self.name, others[0])
        if not body:  # the schema allows a default, but no cut should come of a slip
            text = f"ResetType is missing; {choices}"
            raise RedfishError(400, text, "ActionParameterMissing", self.name, "ResetType")
        asked = str(body["ResetType"])[:32]
        if asked not in self.types:
            text = f"ResetType {asked!r} is not offered; {choices}"
            arguments = (asked, "ResetType", self.name)
            raise RedfishError(400, text, "ActionParameterValueNotInList", *arguments)
        return self.types[asked]


OF_CHASSIS = Reset("Chassis.Reset", CHASSIS, _IMMEDIATE)
OF_SYSTEM = Reset("ComputerSystem.Reset", SYSTEMS, _IMMEDIATE | _GRACEFUL)

routes = [route(each.target("{board}"), POST=each.answer) for each in (OF_CHASSIS, OF_SYSTEM)]
