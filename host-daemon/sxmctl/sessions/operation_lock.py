"""Allows one long operation on a board at a time. Of two that race, the second is refused."""

import contextlib
import enum
import threading
from collections.abc import Collection, Iterator

from sxmctl.errors import ConflictError
from sxmctl.state.fleet import BoardState


class Unfinished(enum.StrEnum):
    """Names the work that the MCU carries on with after it has answered."""

    STARTING = "powering up"
    STOPPING = "powering down"
    WRITING = "writing the switch's EEPROM"


def _unfinished(board: BoardState) -> Iterator[Unfinished]:
    view = board.view()
    if view.power_control and view.power_control.busy:
        yield Unfinished.STARTING if view.power == "starting" else Unfinished.STOPPING
    if view.switch and view.switch.is_being_written:
        yield Unfinished.WRITING


class OperationLock:
    def __init__(self) -> None:
        self._doing: dict[str, str] = {}
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def hold(
        self,
        board: BoardState,
        doing: str,
        despite: Collection[Unfinished] = (),
        *,
        forcible: Collection[Unfinished] = (),
        force: bool = False,
    ) -> Iterator[None]:
        """It goes ahead `despite` some work, and with `force` also despite the `forcible`."""
        with self._lock:
            if other := self._doing.get(board.id):
                raise ConflictError(f"{board.name} is busy {other}; try again", code="busy")
            in_the_way = [each for each in _unfinished(board) if each not in despite]
            yields_to_force = all(each in forcible for each in in_the_way)
            if in_the_way and not (force and yields_to_force):
                text = f"{board.name} is busy {in_the_way[0]}; try again"
                raise ConflictError(text, code="busy", force=yields_to_force)
            self._doing[board.id] = doing
        try:
            yield
        finally:
            del self._doing[board.id]
