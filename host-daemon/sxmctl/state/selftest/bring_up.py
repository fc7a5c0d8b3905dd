"""Walks a board's power sequence: orders each stage from the MCU, and judges it before the next.

Nothing here runs by itself. A client calls `advance` again and again, and once it stops, the MCU
turns the power off (firmware/sxmfw/tasks/bring_up.py).
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from sxmctl.boardfile.fields import expander_bit
from sxmctl.boardfile.kinds import GPU, part_kinds
from sxmctl.boardfile.model import BoardFile
from sxmctl.boardfile.power import Step
from sxmctl.errors import BadInputError
from sxmctl.link.replies import JobState, SelfTestResult
from sxmctl.reasons import in_words
from sxmctl.state import views, wiring
from sxmctl.state.checks import Check, ok, problem, skipped
from sxmctl.state.selftest import health, overt, rails, watts
from sxmctl.state.selftest.fans import check_wiring
from sxmctl.state.selftest.record import Record, record_of
from sxmctl.state.selftest.watch import Seen, Watch, is_fitted
from sxmctl.state.snapshot import Identity, Snapshot
from sxmproto import messages
from sxmproto.catalogue.quantities import VOLTAGE
from sxmproto.catalogue.reasons import power as reasons

JOB = messages.BRING_UP

_HOLD_S = 2  # for a fault to be confirmed, and for each chip to be read several times
_MEASURED_S = 1  # the end of that, once the rails have settled
_UNTIL_A_REBOOT = ("feed-lost", "gpu-lost", "host-up-first")
_SILENT_CHIP = "sensor-lost"


class Order(NamedTuple):
    number: int
    action: str
    argument: str | None


class _Stage(NamedTuple):
    name: str
    action: str
    argument: str | None
    judge: Callable[[Seen], Iterable[Check]]


def _starts_gpus(file: BoardFile, step: Step) -> bool:
    return bool(step.rails_good) or part_kinds(file).get(step.part or "") == GPU


def _refuse_unless_fit(file: BoardFile, sequence: list[Step]) -> None:
    if not sequence:
        raise BadInputError(in_words([reasons.NO_SEQUENCE]), code="no-sequence")
    if not any(_starts_gpus(file, step) for step in sequence[1:]):
        raise BadInputError(
            "its first step would run the GPUs before their fans are proved: no later step is a "
            "GPU's, or has `rails_good` as PWR_EN does; bring it up by hand"
        )


class BringUp:
    def __init__(self, file: BoardFile, identity: Identity) -> None:
        sequence = file.power.sequence if file.power else []
        _refuse_unless_fit(file, sequence)
        self.job = JobState(name=JOB, state="running", progress=0, reason="", result=None)
        self._file, self._identity = file, identity
        self._steps = [step for step in sequence if is_fitted(file, step)]
        self._started = self._ended = datetime.now(UTC)
        self._checks: list[Check] = []
        self._unpowered: overt.Levels = {}
        self._telling: list[str] = []  # the parts whose THERM_OVERT# shows whether they have power
        self._closing = _Stage("off", "off", None, self._judge_off)
        self._stages = self._plan()  # the first is under way
        self._planned, self._number = len(self._stages), 1
        self._watch = Watch()
        self._held_since_s: float | None = None
        self._is_due = False

    def _plan(self) -> list[_Stage]:
        """The fans run from the first step, so they are proved before any other."""
        supply, *later = (
            _Stage(step.name, "step", step.name, functools.partial(self._judge_step, step))
            for step in self._steps
        )
        alone = [
            _Stage(f"{gpu} alone", "alone", gpu, functools.partial(self._judge_alone, gpu))
            for gpu in self._switched_alone()
        ]
        return [
            _Stage("standby", "off", None, self._judge_start),
            _Stage("standby", "probe", None, self._judge_standby),
            supply,
            _Stage("cooling", "test", None, self._judge_cooling),
            *later,
            _Stage("running", "probe", None, self._judge_running),
            self._closing,
            *alone,
        ]

    def _switched_alone(self) -> list[str]:
        kinds, parts = part_kinds(self._file), self._file.parts
        own = [step.part for step in self._steps if step.part and kinds[step.part] == GPU]
        return [gpu for gpu in own if parts[gpu].overt] if len(own) > 1 else []

    @property
    def stage(self) -> str | None:
        return self._stages[0].name if self._stages and self.job.state == "running" else None

    @property
    def progress(self) -> int:
        return 100 * (self._planned - len(self._stages)) // self._planned

    def observe(self, snapshot: Snapshot, findings: Sequence[views.Fault]) -> None:
        if self.job.state != "running":
            return
        job, self._ended = snapshot.status.state.job, datetime.now(UTC)
        if job is None or snapshot.identity.hello.boot_id != self._identity.hello.boot_id:
            lost = {"state": "failed", "reason": "the controller restarted"}
            self.job = self.job.model_copy(update=lost)
            return
        self.job = job
        self._watch.add(snapshot, findings)
        if job.progress == self._number:
            if self._held_since_s is None:
                self._held_since_s = snapshot.clock_s
            self._is_due = snapshot.clock_s - self._held_since_s >= _HOLD_S

    def advance(self) -> Order:
        """Judges the stage if it is due. Returns what the MCU is to do now."""
        if self._is_due and self._stages and self.job.state == "running":
            self._judge()
            self._number += 1
            self._watch, self._held_since_s, self._is_due = Watch(), None, False
        if not self._stages:
            return Order(self._number, "end", None)
        return Order(self._number, self._stages[0].action, self._stages[0].argument)

    def _judge(self) -> None:
        stage, *rest = self._stages
        checks = list(stage.judge(self._watch.seen(self._file, _MEASURED_S)))
        self._add(stage.name, checks)
        self._stages = rest
        if any(check.result == "problem" for check in checks):
            self._checks += self._not_reached(rest)
            self._stages = [] if stage == self._closing else [self._closing]
        elif stage == self._closing:
            self._stages = [each for each in rest if each.argument in self._telling]

    def _add(self, stage: str, checks: Iterable[Check]) -> None:
        self._checks += [check.model_copy(update={"step": stage}) for check in checks]

    def _news(self, checks: Iterable[Check]) -> Iterator[Check]:
        """Leaves out what has passed before, and what is left for the running board to show."""
        passed = {check.subject for check in self._checks if check.result == "ok"}
        for check in checks:
            if check.result == "problem" or (check.result == "ok" and check.subject not in passed):
                yield check

    def _evidence(self) -> SelfTestResult:
        return SelfTestResult.model_validate(self.job.result)

    def _faults(self, seen: Seen, *, before_a_probe: bool = False) -> Iterator[Check]:
        """A probe says more of a silent chip than its fault does, so that waits for the probe."""
        if before_a_probe:
            others = [fault for fault in seen.faults if fault.kind != _SILENT_CHIP]
            seen = Seen(seen.file, seen.snapshots, others)
        return (c for c in health.check_faults(seen, _UNTIL_A_REBOOT) if c.result == "problem")

    def _judge_start(self, seen: Seen) -> Iterator[Check]:
        """Faults wait for the probe, by when those of the running board have ended."""
        yield from self._news(rails.check_rails(seen))

    def _judge_standby(self, seen: Seen) -> Iterator[Check]:
        found = self._evidence()
        self._unpowered = found.overt
        yield from self._news(wiring.read_selftest(self._file, found).checks)
        yield from self._news(overt.check_overt(self._file, found.overt))
        yield from self._faults(seen)

    def _judge_step(self, step: Step, seen: Seen) -> Iterator[Check]:
        is_supply, taken = step is self._steps[0], self._steps[: self._steps.index(step) + 1]
        checks = [*rails.check_rails(seen)]
        if not any(_starts_gpus(self._file, each) for each in taken[1:]):
            checks += watts.check_waiting(seen)
        if self._evidence().good_before & expander_bit(step.good):
            stuck = f"{step.good} was high before {step.enable} was on, so it proves nothing"
            yield problem(f"step {step.name}", f"{stuck}; check its wire, its pull-down and `good`")
        else:
            yield _check_step(step, seen, checks, is_supply=is_supply)
        yield from self._news(checks)
        yield from self._faults(seen, before_a_probe=is_supply)

    def _judge_cooling(self, seen: Seen) -> Iterator[Check]:
        checks = check_wiring(seen, self._evidence())
        fans = {each.subject: each for each in checks if each.subject in ("fans", *seen.board.fans)}
        yield from self._news(each for each in checks if each.subject not in fans)
        yield from fans.values()
        yield _check_cooling(seen, fans)
        yield from self._news(watts.check_waiting(seen))
        yield from self._faults(seen)

    def _judge_running(self, seen: Seen) -> Iterator[Check]:
        found, reported = self._evidence(), {check.subject for check in self._checks}
        for check in wiring.read_selftest(self._file, found).checks:
            if check.result == "problem" or check.subject not in (*reported, "fans"):
                yield check
        self._telling = overt.follows_power(self._unpowered, found.overt)
        for part in sorted(found.overt):
            if part not in self._telling or part not in self._switched_alone():
                yield overt.check_together(self._file, part, part in self._telling)
        yield from _still_on(self._steps, seen)
        yield from health.check_readings(seen)
        yield from health.check_faults(seen, _UNTIL_A_REBOOT)

    def _judge_off(self, seen: Seen) -> Iterator[Check]:
        up = [check for check in rails.check_rails(seen) if check.result == "problem"]
        on = [step.name for step in self._steps if seen.is_on(step)]
        if up or on or not seen.is_steady:
            yield from up
            yield problem("power off", "THE POWER MAY STILL BE ON; unplug the supply")
        else:
            yield ok("power off", "every enable is off, and no measured rail is up")

    def _judge_alone(self, gpu: str, seen: Seen) -> Iterator[Check]:
        yield overt.check_alone(self._file, gpu, self._evidence().overt, self._telling)
        yield from self._faults(seen)

    def record(self, name: str) -> Record | None:
        """Returns None until it has ended. One that was stopped on the way has failed."""
        if self.job.state == "running":
            return None
        checks = list(self._checks)
        if self.job.state != "done" or self._stages:
            stopped = problem(JOB, f"it stopped: {self.job.reason or 'it was cancelled'}")
            stopped.step = self._stages[0].name if self._stages else None
            checks += [stopped, *self._not_reached(self._stages[1:])]
        return record_of(self._identity, name, checks, (self._started, self._ended), bring_up=True)

    def _not_reached(self, stages: Iterable[_Stage]) -> Iterator[Check]:
        for name in dict.fromkeys(stage.name for stage in stages if stage != self._closing):
            yield skipped(f"step {name}", "not reached").model_copy(update={"step": name})


def _still_on(steps: list[Step], seen: Seen) -> Iterator[Check]:
    if off := [step.name for step in steps if not seen.is_on(step)]:
        yield problem("sequence", f"{', '.join(off)} did not stay on")


def _check_step(step: Step, seen: Seen, checks: list[Check], *, is_supply: bool) -> Check:
    """The expander reads its own pin back. That proves a step only with a witness of its effect."""
    subject = f"step {step.name}"
    if not seen.is_on(step):
        wait = f"; check that {step.good} goes high within {step.timeout_ms} ms" * bool(step.good)
        return problem(subject, f"{step.enable} did not stay on{wait}")
    results = {check.subject: check.result for check in checks}
    rail = f"{'input' if is_supply else step.part}.{VOLTAGE.name}"
    if results.get(rail) == "problem":
        return problem(subject, f"{step.enable} is on, but {rail} is out of tolerance")
    draws = [check.result == "ok" for check in watts.check_drawing(seen, seen.gpus)]
    witnesses = {
        f"{step.good} went high": step.good and seen.board.power != "fault",
        f"{rail} is in tolerance": results.get(rail) == "ok",
        "the GPUs draw power": step.rails_good and draws and all(draws),
        "the switch left its reset": step is seen.sequence[-1]
        and bool(seen.board.switch and seen.board.switch.ports),
    }
    if shown := [words for words, holds in witnesses.items() if holds]:
        return ok(subject, f"{step.enable} is on: {', and '.join(shown)}")
    return skipped(subject, f"{step.enable} is on, but nothing proves what it switches")


def _check_cooling(seen: Seen, fans: dict[str, Check]) -> Check:
    """Each GPU needs a fan that has passed, and so must each pump that it depends on."""
    if not seen.gpus:
        return skipped("cooling", "no GPU is fitted")
    unproven = []
    for gpu in seen.gpus:
        own = seen.board.parts[gpu].fans
        proved = [fan for fan in own if fan in fans and fans[fan].result == "ok"]
        if not proved or any(seen.board.fans[fan].pump and fan not in proved for fan in own):
            unproven.append(gpu)
    if unproven:
        return problem(
            "cooling", f"it is not proved for {', '.join(unproven)}, so no GPU is started"
        )
    return ok("cooling", "every GPU has a fan that was seen to turn")
