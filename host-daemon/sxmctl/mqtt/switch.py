"""What the power switch asks of a board, and the answer."""

import logging
import time

from sxmctl.api.bodies import PowerAction
from sxmctl.api.context import Context
from sxmctl.api.power import switch_power
from sxmctl.errors import BadInputError, SxmError
from sxmctl.mqtt.entities import OFF, ON
from sxmctl.state.fleet import BoardState

log = logging.getLogger(__name__)

_QUIET_S = 60  # a script that insists must not flush the board's events


class PowerSwitch:
    def __init__(self, context: Context, force: bool) -> None:
        self.answers: dict[str, str] = {}  # by board id
        self._quiet_until = 0.0
        self._context = context
        self._actions = {ON: PowerAction(action="on", force=False)}
        self._actions[OFF] = PowerAction(action="off", force=force)

    def request(self, board: BoardState, payload: bytes, retained: bool) -> None:
        word = payload.decode(errors="replace").strip().upper()
        asked = word if word in self._actions else "A command"
        try:
            if retained:  # it would act again at every reconnection
                raise BadInputError("it is retained; clear it, and publish without that flag")
            if word not in self._actions:
                raise BadInputError(f"only {ON} and {OFF} are understood")
            switch_power(self._context, board, self._actions[word])
        except SxmError as error:
            self._refuse(board, f"{asked} refused: {error}")
        else:
            self.answers[board.id] = f"{asked} accepted"

    def _refuse(self, board: BoardState, answer: str) -> None:
        if answer != self.answers.get(board.id) or time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + _QUIET_S
            log.warning("MQTT: %s: %s", board.name, answer)
            board.timeline.log.add("board", "power-refused", "warning", f"over MQTT, {answer}")
        self.answers[board.id] = answer
