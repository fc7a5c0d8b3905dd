"""Whatever was stored and however it was rewired since, the new board file fits the hardware."""

import random
from types import SimpleNamespace

import pytest

from sxmctl.boardfile.loading import load
from sxmctl.boardfile.sources import read_source
from sxmctl.setup import zones
from sxmctl.setup.candidates import candidates_of
from sxmctl.setup.evidence import Evidence
from sxmctl.setup.findings import Findings
from sxmctl.setup.proposal import propose
from sxmctl.setup.ranges import Range
from sxmctl.setup.rig import Subject, Tach
from sxmctl.setup.seen import SeenGpu
from sxmctl.setup.survey import Survey

ID = "b" * 16
HEATSINK = "{chip: host}\n      - {chip: ntc, pin: GP28, measures: heatsink_temperature}"


def board_storing(file):
    fans = {name: SimpleNamespace(learned={}) for name, fan in file.fans.items() if fan.fitted}
    snapshot = SimpleNamespace(
        identity=SimpleNamespace(board_file=file, hello=SimpleNamespace(boot_id="")),
        status=SimpleNamespace(state=SimpleNamespace(fans=fans)),
    )
    return candidates_of(SimpleNamespace(id=ID, name="rig", snapshot=snapshot))


def rewired(board, chance, earlier):
    """Returns findings for a random wiring, and the sense that each wire really has."""
    tachs = [
        *filter(None, map(board.tach_of, board.fans)),
        *(Tach(ID, p) for p in board.spare_tach),
    ]
    chance.shuffle(tachs)
    survey, evidence, wires = Survey(), Evidence(), chance.sample(board.wires, chance.randint(1, 4))
    for wire in wires:
        survey.tachs[wire] = [tachs.pop() for _ in range(chance.choice([1, 1, 2]))]
        survey.ranges[wire] = Range(dict.fromkeys(survey.tachs[wire], 9000), 10, 14, True)
    survey.steady = dict.fromkeys(tachs[: chance.randint(0, 1)], 3000)
    senses = {wire: chance.random() < 0.5 for wire in wires}
    survey.reversed_wires = {w for w in wires if senses[w] != board.is_driven_inverted(w)}
    gpus = []
    for key in (
        f"gpu-{number}" for number in sorted(chance.sample(range(6), chance.randint(1, 5)))
    ):
        gpus.append(SeenGpu(Subject(key), key, None, key, None, earlier.get(key)))
        own = set(chance.sample(wires, min(len(wires), chance.choice([1, 1, 2]))))
        evidence.cooled_by[Subject(key)] = own if chance.random() < 0.93 else None
    sensed = {Subject("gpu0", ID)} if len(board.file.parts["gpu0"].chips) > 1 else set()
    evidence.cooled_by |= dict.fromkeys(sensed, evidence.cooled_by[gpus[0].subject])
    thermistors = {ID: {pin for pin in board.thermistors if chance.random() < 0.5}}
    found = Findings(
        [board], gpus, sensed, set(), set(earlier.values()), thermistors, survey, evidence
    )
    return found, senses


def answered(findings, chance):
    answers = {}
    while True:
        (proposal,), result = propose(findings, answers)
        if not (unasked := [each for each in result.questions if each.id not in answers]):
            return proposal, result
        answers[unasked[0].id] = (
            "yes" if unasked[0].id == "cooled" else chance.choice(unasked[0].choices)
        )


@pytest.mark.parametrize("seed", [*range(8), 24])
def test_each_rewiring_gives_a_file_that_fits_it(seed):
    chance, source, earlier = random.Random(seed), read_source("retrofit").decode(), {}
    file = load((source.replace("{chip: host}", HEATSINK, 1) if seed % 3 == 0 else source).encode())
    for _ in range(4):
        findings, senses = rewired(board_storing(file), chance, earlier)
        proposal, result = answered(findings, chance)
        assert result.obstacle is None
        file, survey, bound = proposal.file, findings.survey, proposal.placement.bound
        wiring = {
            fan.tach: (file.pwm_output(name), fan.inverted if fan.pwm else None)
            for name, fan in file.fans.items()
            if fan.fitted
        }
        driven = {t.pin: (w.pin, senses[w]) for w, tachs in survey.tachs.items() for t in tachs}
        assert wiring == driven | {tach.pin: (None, None) for tach in survey.steady}
        parts = [gpu.part for gpu in result.boards[0].gpus]
        for gpu in findings.gpus:
            # An unbound GPU steers every part that has none bound.
            own = [part for part in parts if bound.get(part) == gpu]
            own = own or [part for part in parts if part not in bound]
            pins = {file.pwm_output(fan) for part in own for fan in zones.fans_of(file, part)}
            needed = findings.evidence.cooled_by[gpu.subject] or survey.tachs
            assert {wire.pin for wire in needed} <= pins
        earlier = {gpu.subject.name: (ID, part) for part, gpu in bound.items()}
