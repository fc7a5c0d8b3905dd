"""Reads what is wrong with each board now, at little cost."""

from collections.abc import Iterator
from datetime import UTC, datetime

from sxmctl.notify.incidents import Sight, Trouble
from sxmctl.selection import how_to_forget
from sxmctl.state import fault_text, views
from sxmctl.state.fleet import BoardState, Fleet, Shown
from sxmproto.catalogue import faults

AWAY_S = 5.0  # with a warning's own wait, longer than a restart or an update takes

NOTIFY_FAILED = faults.BY_NUMBER[faults.NOTIFY_FAILED].name
_XID = "gpu-xid"


def _faults(board: Shown) -> list[views.Fault]:
    """Returns those of the board's view, which is costly to make."""
    status = board.snapshot.status if isinstance(board, BoardState) else None
    of_the_mcu = [*status.faults, *status.unchecked] if status else []
    return [*of_the_mcu, *board.timeline.findings.active.values()]


def _cause(board: Shown, fault: views.Fault | views.Event) -> str:
    if isinstance(fault, views.Fault):
        return fault.headline
    return fault_text.began(fault.part, fault.kind, now=board.timeline.situation).headline


def _trouble(board: Shown, fault: views.Fault | views.Event) -> Trouble:
    return Trouble(
        board=board.id,
        board_name=board.name,
        part=fault.part,
        kind=fault.kind,
        cause=_cause(board, fault),
        message=fault.message,
        is_critical=fault.severity == "critical",
        is_cut=fault.latched,
    )


def _xid(board: Shown, event: views.Event) -> Trouble:
    advice = "if jobs fail, run `sxmctl doctor`"
    words = {"cause": "the driver reported an Xid error", "message": f"{event.message}; {advice}"}
    return _trouble(board, event).model_copy(update=words | {"is_note": True})


def _loss(board: Shown) -> Trouble:
    link = "its USB cable" if isinstance(board, BoardState) and board.has_mcu else "its connection"
    return Trouble(
        board=board.id,
        board_name=board.name,
        part="board",
        kind=views.BOARD_LOST,
        cause="the board is lost",
        message=f"the board does not answer, so its faults are unknown; check {link} and its "
        f"power; {how_to_forget(board.id)}",
    )


class Lookout:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._started = datetime.now(UTC)
        self._last_event: dict[str, int] = {}
        self._present_at: dict[str, float] = {}

    def look(self, now: float) -> Sight:
        boards, away = self._fleet.shown(), set()
        troubles: list[Trouble] = []
        for board in boards:
            troubles += self._from_events(board)
            if board.connected:
                self._present_at[board.id] = now
                found = _faults(board)
                troubles += [_trouble(board, each) for each in found if each.kind != NOTIFY_FAILED]
            else:
                away.add(board.id)
                if now - self._present_at.setdefault(board.id, now) >= AWAY_S:
                    troubles.append(_loss(board))
        situations = {board.id: board.timeline.situation for board in boards}
        return Sight(troubles, set(situations), away, situations)

    def _from_events(self, board: Shown) -> Iterator[Trouble]:
        """Yields the Xids, and the critical faults that may have come and gone between looks."""
        log, last = board.timeline.log, self._last_event.get(board.id, 0)
        for event in log.after(last) if log.last_id != last else ():
            self._last_event[board.id] = event.id
            if event.time < self._started:
                continue
            if event.kind == _XID:
                yield _xid(board, event)
            elif event.active and event.severity == "critical":
                yield _trouble(board, event)
