"""Runs the governor's step on each feed, takes the user's changes, and reports how it stands.

The caller holds the GPU service's lock.
"""

import math
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path

from sxmctl.errors import BadInputError, ConflictError
from sxmctl.gpus.caps_guard import CapsGuard
from sxmctl.gpus.governor import excess, sharing, step
from sxmctl.gpus.governor.inputs import GpuInput, Scope, Wanted
from sxmctl.gpus.governor.messages import BudgetView, FanLimitView, GovernorView
from sxmctl.gpus.governor.settings import FanLimit, StoredSettings, scope_of
from sxmctl.gpus.governor.tracks import Track
from sxmctl.gpus.governor_inputs import Boards, InputGatherer
from sxmctl.gpus.limits import ALL, Limits
from sxmctl.gpus.messages import UNLOCKED, Caps, GpuCaps, GpuReading, HeldBy
from sxmctl.gpus.registry import GpuRegistry
from sxmctl.selection import pick_board
from sxmctl.state.findings import Findings
from sxmctl.state.fleet import BoardState, Fleet
from sxmctl.state.views import HOST_ID
from sxmproto.telemetry import to_milli

_FAULT_AFTER_S = 10.0
_VIEWS_SERVE_FOR_S = 1.2
_STEP_AT_LEAST_EVERY_S = 1.5  # with no feed, so that a silent GPU is noticed


def local_time() -> time:
    return datetime.now().astimezone().time()


def fan_limit_of(board: BoardState) -> int | None:
    """Returns the fan limit that the MCU says is in force, in thousandths of a percent."""
    return board.snapshot.status.state.fan_limit


def _has_fans(board: BoardState) -> bool:
    """True also for a Pico that has not answered in this run."""
    return bool(board.snapshot.status.state.fans) or (board.has_mcu and not board.has_answered)


class Governor:
    def __init__(
        self,
        fleet: Fleet,
        registry: GpuRegistry,
        limits: Limits,
        guard: CapsGuard | None,
        folder: Path,
    ) -> None:
        self._fleet, self._registry, self._limits, self._guard = fleet, registry, limits, guard
        self._inputs = InputGatherer(fleet, registry, limits, guard)
        self._settings = StoredSettings(folder)
        self._state = step.State()
        self._seen: Boards = {}
        self._seen_at = self._stepped_at = self._changed_at = -math.inf
        self._excesses: dict[Scope, excess.Excess] = {}
        self._suspended_since: dict[str, float] = {}

    def answer(self, readings: list[GpuReading], now: float) -> list[GpuCaps]:
        """Steps once, with a feed that the registry has taken. Returns the caps for its sender."""
        known = self._registry.gpus
        answered = [each for each in readings if each.key in known and each.uuid and not each.lost]
        for reading in answered:
            self._limits.note(reading, self._registry.is_managed(reading))
        self._step(now)
        answers = [caps for each in answered if (caps := self._caps_to_send(each))]
        self._limits.store_undo()
        return answers

    def _caps_to_send(self, reading: GpuReading) -> GpuCaps | None:
        track, gpu = self._state.tracks[reading.key], self._registry.gpus[reading.key]
        caps = self._limits.to_send(gpu, track.caps, bool(track.gpu.user.watts))
        if caps == Caps() or not reading.uuid:
            return None
        awake = track.awake_clock or UNLOCKED if track.rest.is_idle else None
        return GpuCaps(uuid=reading.uuid, watts=caps.watts, clock=caps.clock, awake_clock=awake)

    def fan_limits(self) -> dict[str, float]:
        """Returns the duty to which each board's fans may be limited now, by its id."""
        return {board: limit.duty for board, limit in self._state.fan_limits.items()}

    def _board_views(self, now: float) -> Boards:
        seen = self._seen if now - self._seen_at < _VIEWS_SERVE_FOR_S else {}
        return {board.id: seen.get(board.id) or board.view() for board in self._fleet.picos()}

    def _step(self, now: float) -> None:
        settings = self._settings.current
        due = {board.id: (board, each) for board, each, is_due in self._fan_limits() if is_due}
        is_easing = any(track.heat or track.easing for track in self._state.tracks.values())
        boards = self._board_views(now) if settings.budgets or due or is_easing else {}
        gpus = self._inputs.gpus(boards, bool(settings.budgets or due), now)
        wanted = Wanted(
            {scope_of(key): watts for key, watts in settings.budgets.items()},
            {
                board_id: self._inputs.fan_limit(board, boards[board_id], limit.duty, gpus)
                for board_id, (board, limit) in due.items()
            },
            settings.idle_clock,
        )
        self._state, self._stepped_at = step.step(self._state, wanted, gpus, now), now
        self._excesses = {
            scope: excess.follow(self._excesses.get(scope), self._used_watts(scope) / watts, now)
            for scope, watts in wanted.budgets.items()
        }
        self._suspended_since = {
            board: self._suspended_since.get(board, now) for board in self._state.suspensions
        }

    def _fan_limits(self) -> Iterator[tuple[BoardState, FanLimit, bool]]:
        """Yields each board's limit, and whether it is due now. Of two, the lower due one wins."""
        stored = self._settings.current.fan_limits
        for board in filter(_has_fans, self._fleet.listed()) if stored else ():
            limits = [stored[key] for key in (board.id, ALL) if key in stored]
            due = [limit for limit in limits if limit.is_due(local_time())]
            if limits:
                yield board, min(due or limits, key=lambda limit: limit.duty), bool(due)

    def _tracks_in(self, scope: Scope) -> list[Track]:
        return [each for each in self._state.tracks.values() if sharing.is_in(scope, each.gpu)]

    def _used_watts(self, scope: Scope) -> float:
        return sum(map(sharing.used_watts, self._tracks_in(scope)))

    def _key_of(self, board: str | None) -> str:
        if board is None or board.lower() == ALL:
            return ALL
        host = [each for each in self._fleet.shown() if each.id == HOST_ID]  # a card has no GPUs
        names = {each.id: each.name for each in self._fleet.picos() or host}
        found = pick_board(names, board, "`board`")
        return ALL if found == HOST_ID else found

    def set_budget(self, watts: float | None, board: str | None, now: float) -> None:
        """None lifts that one budget, also of a board that has gone."""
        self._settings.retry()
        budgets = self._settings.current.budgets
        key = board if board and board in budgets else self._key_of(board)
        if watts is None:
            self._change(now, budgets={each: budgets[each] for each in budgets if each != key})
            return
        gpus = self._inputs.gpus(self._board_views(now), True, now)
        self._check_budget(watts, scope_of(key), gpus)
        self._change(now, budgets=budgets | {key: watts})
        self._excesses.pop(scope_of(key), None)

    def _check_budget(self, watts: float, scope: Scope, gpus: list[GpuInput]) -> None:
        inside = [gpu for gpu in gpus if sharing.is_in(scope, gpu)]
        if scope and any(len(gpu.boards) > 1 for gpu in inside):
            raise ConflictError(
                "it is not known which board each GPU is on; run `sxmctl setup` first"
            )
        # Before the first feed, nothing is known of what the GPUs can be held to.
        if self._registry.gpus and (problem := sharing.shortfall(watts, inside)):
            raise BadInputError(problem)

    def set_fan_limit(self, limit: FanLimit | None, board: str | None, now: float) -> None:
        """None lifts the board's limit or, with no board, every limit."""
        self._settings.retry()
        key, stored = self._key_of(board), self._settings.current.fan_limits
        with_fans = [each.id for each in self._fleet.listed() if _has_fans(each)]
        if limit and not (with_fans if key == ALL else key in with_fans):
            raise ConflictError("no board with fans answers; a fan limit needs a Pico to run them")
        if key != ALL and ALL in stored:  # the others keep what they had
            stored = dict.fromkeys(with_fans, stored[ALL])
        kept = {each: stored[each] for each in stored if key not in (each, ALL)}
        self._change(now, fan_limits=kept | ({key: limit} if limit else {}))
        self._state = step.forget_suspensions(self._state)

    def set_idle_clock(self, megahertz: int | None, now: float) -> None:
        self._settings.retry()
        self._change(now, idle_clock=megahertz)

    def _change(self, now: float, **changes: object) -> None:
        self._settings.change(**changes)
        self._changed_at = now

    def review(self, seen: Boards, now: float) -> None:
        """Takes the boards' latest views, and keeps the faults current while no feed comes."""
        self._seen, self._seen_at = seen, now
        self._settings.retry()
        if now - self._stepped_at >= _STEP_AT_LEAST_EVERY_S:
            self._step(now)

    def findings(self, board_id: str, now: float) -> Findings:
        found: Findings = {}
        if self._settings.problem:
            found["board", "governor-unreadable"] = self._settings.problem
        for scope in (None, board_id):
            if problem := self._budget_problem(scope):
                found["board", "budget-exceeded"] = problem
        if now - self._suspended_since.get(board_id, now) >= _FAULT_AFTER_S:
            found["board", "fan-limit-suspended"] = self._state.suspensions[board_id].reason
        if frozen := self._frozen_on(board_id):
            found["board", "sensor-unresponsive"] = ", ".join(frozen)
        return found

    def doubts_a_reading_on(self, board_id: str) -> bool:
        return any(each.heat and each.heat.still.is_doubted for each in self._tracks_in(board_id))

    def _frozen_on(self, board_id: str) -> list[str]:
        """Returns the labels of the board's GPUs whose die's reading ignores being slowed."""
        tracks = self._tracks_in(board_id)
        return sorted(t.gpu.reading.label for t in tracks if t.heat and t.heat.still.is_frozen)

    def _budget_problem(self, scope: Scope) -> str | None:
        watts = self._settings.current.budgets.get(scope or ALL)
        if not watts or scope not in self._excesses or not self._excesses[scope].is_broken:
            return None
        return sharing.why_exceeded(watts, self._tracks_in(scope))

    def held_back(self, reading: GpuReading) -> tuple[HeldBy, str] | None:
        """Returns what lowers the GPU's caps, and the same in words."""
        if not (track := self._state.tracks.get(reading.key)) or not (by := track.held_by):
            return None
        if by == "guard" and self._guard and (hold := self._guard.hold_on(reading)):
            return by, f"the guard, for {hold.reason}"
        if by == "budget" and (scope := sharing.tightest(self._state.shared, track.gpu)):
            return by, f"the budget of {scope.budget_watts:g} W"
        if by == "fan-limit" and track.heat:
            return by, f"the fan limit of {track.heat.limit_duty:g}%"
        words = {
            "user": "your cap",
            "idle": "the idle clock, until it has work",
            "fan-limit": "a heatsink that is still warm from the fan limit",
        }
        return (by, words[by]) if by in words else None

    def view(self, now: float) -> GovernorView:
        settings, shared = self._settings.current, self._state.shared
        answering = [each for each in self._state.tracks.values() if not each.gpu.is_silent]
        budgets = {scope_of(key): watts for key, watts in settings.budgets.items()}
        levels = {scope: each.level for scope, each in shared.items() if math.isfinite(each.level)}
        problems = [
            f"{each.gpu.reading.label}: {problem}"
            for each in answering
            if (problem := self._cap_problem(each))
        ]
        is_confirmed = all(each.obeys.confirmed_at > self._changed_at for each in answering)
        return GovernorView(
            budgets=[
                BudgetView(
                    board=scope,
                    watts=watts,
                    used_watts=round(self._used_watts(scope), 1),
                    cap_watts=levels.get(scope),
                    problem=self._budget_problem(scope),
                )
                for scope, watts in budgets.items()
            ],
            fan_limits=[self._fan_limit_view(*each) for each in self._fan_limits()],
            idle_clock=settings.idle_clock,
            is_applied=is_confirmed and not problems,
            problems=problems,
        )

    def _cap_problem(self, track: Track) -> str | None:
        gpu, settings = track.gpu, self._settings.current
        in_a_budget = any(sharing.is_in(scope_of(key), gpu) for key in settings.budgets)
        if gpu.is_governed and not gpu.takes_caps and (in_a_budget or settings.idle_clock):
            return sharing.SETS_NO_CAPS
        return track.obeys.problem

    def _fan_limit_view(self, board: BoardState, limit: FanLimit, is_due: bool) -> FanLimitView:
        view = FanLimitView(board=board.id, **dict(limit), state="starting", problem=None)
        suspension = self._state.suspensions.get(board.id)
        if not is_due:
            view.state = "outside-hours"
        elif suspension and not suspension.is_starting:
            view.state, view.problem = "suspended", suspension.reason
        elif fan_limit_of(board) == to_milli(limit.duty):
            view.state = "in-force"
        return view
