"""Rewrites a board file's `fans` to match what turned. A fan keeps its name with its pin."""

from dataclasses import dataclass, field

from sxmctl.boardfile.model import BoardFile, Fan
from sxmctl.setup.candidates import Candidates
from sxmctl.setup.findings import Findings, silent_fans
from sxmctl.setup.interview import Interview, free_name
from sxmctl.setup.rig import Tach, Wire
from sxmctl.setup.survey import HIGHEST_USUAL_RPM
from sxmproto.telemetry import to_milli


@dataclass
class Fans:
    on: dict[Wire, list[str]] = field(default_factory=dict)  # of each wire that has any
    silent: list[str] = field(default_factory=list)  # fitted until now, and their tach stood still
    unproven: list[str] = field(default_factory=list)  # of those, the ones that seem to cool
    learned: dict[str, dict[str, int] | None] = field(default_factory=dict)


class _Rewrite:
    def __init__(self, board: Candidates, file: BoardFile, findings: Findings) -> None:
        self.found = Fans()
        self._board, self._file, self._findings = board, file, findings

    def _new_fan(self) -> str:
        name = free_name("fan", self._file.fans, self._file.parts)
        self._file.fans[name] = Fan()
        return name

    def _fan_for(self, tach: Tach) -> str:
        """Returns the fan that has had that tach and has no PWM pin of its own, or a new one."""
        name = self._board.fan_on(tach)
        spec = self._board.file.fans[name] if name else None
        return name if name and spec and (spec.wire_of or not spec.pwm) else self._new_fan()

    def _give(self, tach: Tach, name: str) -> None:
        for other in self._file.fans.values():
            other.tach = None if other.tach == tach.pin else other.tach
        fan, earlier = self._file.fans[name], self._board.fan_on(tach)
        fan.fitted, fan.tach = True, tach.pin
        counted_as = self._board.file.fans[earlier] if earlier else Fan()
        fan.pulses_per_revolution = counted_as.pulses_per_revolution

    def _learn(self, name: str, wire: Wire, tach: Tach) -> None:
        found = self._findings.survey.ranges[wire]
        if 0 < (top := found.top_rpm.get(tach, 0)) <= HIGHEST_USUAL_RPM:
            learned = {"top": top, "stall": found.stall, "start": found.start}
            self.found.learned[name] = {k: to_milli(v) for k, v in learned.items() if v is not None}

    def wire(self, wire: Wire) -> None:
        board, fans = self._board, self._file.fans
        survey, evidence = self._findings.survey, self._findings.evidence
        owner, tachs = board.owner_of(wire), survey.tachs.get(wire, [])
        declared = [
            name
            for name in board.fans
            if board.wire_of(name) == wire and not board.file.fans[name].tach
        ]
        cools = any(wire in (own or ()) for own in evidence.cooled_by.values())
        if not (tachs or declared or cools):
            return
        owner = owner or self._new_fan()
        fans[owner].pwm, names = wire.pin, list(declared)
        unclaimed = [tach for tach in tachs if not self._is_a_mates(tach)]
        owners = min(unclaimed, key=lambda tach: board.fan_on(tach) != owner, default=None)
        for tach in tachs:
            name = owner if tach == owners else self._fan_for(tach)
            fans[name].pwm = wire.pin if name == owner else owner
            self._give(tach, name)
            self._learn(name, wire, tach)
            names.append(name)
        if not names:
            self.found.unproven.append(owner)
            fans[owner].tach, names = None, [owner]
        is_reversed = wire in survey.reversed_wires | evidence.reversed_wires
        for name in {*names, owner, *(each for each, fan in fans.items() if fan.pwm == owner)}:
            fans[name].inverted = board.is_driven_inverted(wire) != is_reversed
            fans[name].fitted = name in names
        self.found.on[wire] = sorted(set(names))

    def _is_a_mates(self, tach: Tach) -> bool:
        name = self._board.fan_on(tach)
        return bool(name and self._board.file.fans[name].wire_of)

    def steady(self, tach: Tach) -> str:
        name = self._fan_for(tach)
        self._give(tach, name)
        self._file.fans[name].pwm = self._file.fans[name].min_duty = None
        return name


def rewrite_fans(board: Candidates, file: BoardFile, findings: Findings, talk: Interview) -> Fans:
    survey, rewrite = findings.survey, _Rewrite(board, file, findings)
    for fan in file.fans.values():
        fan.fitted = fan.fitted and bool(fan.pump)
    for wire in board.wires:
        rewrite.wire(wire)
    for tach, rpm in survey.noisy.items():
        if tach.board == board.id:
            talk.note(f"{tach.pin} reads {rpm:.0f} rpm at any duty, which is taken for noise")
    for tach in (tach for tach in survey.steady if tach.board == board.id):
        earlier, name = board.fan_on(tach), rewrite.steady(tach)
        if earlier in board.fans and board.wire_of(earlier):
            talk.note(f"the fan on {tach.pin} ignores its duty, so {name} has only a tach")
    found = rewrite.found
    found.silent = silent_fans(board, survey)
    for name, fan in list(file.fans.items()):
        if not (fan.pwm or fan.tach):
            del file.fans[name]
        if name in board.calibrated and not fan.pump and name not in found.learned:
            found.learned[name] = None
    for wire, names in found.on.items():
        owner = board.file.fans.get(board.owner_of(wire) or "")
        if board.stored and owner and owner.inverted != file.fans[names[0]].inverted:
            talk.note(f"{names[0]}'s PWM sense was the wrong way round, and is put right")
        if wire in survey.ranges and not survey.ranges[wire].is_whole:
            talk.note(f"{names[0]}'s range is unfinished; `sxmctl fan calibrate` can finish it")
    return found
