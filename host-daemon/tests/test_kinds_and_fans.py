"""A part's kind, the wiring of fans and a coolant loop: in the board file, and in the API."""

import pytest

from served_rig import serving
from sxmctl.boardfile.compiled import compile_board
from sxmctl.boardfile.loading import load
from sxmctl.boardfile.problems import BoardFileError
from sxmctl.boardfile.sources import read_source
from sxmctl.gpus.mounts import MountCheck
from sxmctl.gpus.steady import SteadyWindow
from sxmctl.state import known_boards, snapshot

_FLOW = "      - {chip: flow, pin: GP14, pulses_per_litre: 450}\n"
_MORE_TACHS = "".join(f"  case{n}: {{tach: GP{n}}}\n" for n in range(5))


@pytest.fixture
def serve(tmp_path, monkeypatch):
    with serving(tmp_path, monkeypatch) as make:
        yield make


def water(old="", new=""):
    text = read_source("water").decode()
    assert old in text
    return load(text.replace(old, new, 1).encode())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("kind: coolant", "kind: colant", "did you mean 'coolant'"),
        ("  gpu0:\n", "  gpu0:\n    kind: other\n", "gpu0's kind is gpu"),
        ("pwm: GP7", "pwm: fann0", "did you mean 'fan0'"),
        ("pwm: GP7", "pwm: fan1", "fan1 has no PWM pin"),
        ("pwm: GP7", "pwm: GP6", "give the other fan's name"),
        ("pwm: GP7", "pwm: fan0, inverted: false", "set `inverted` only there"),
        ("pwm: GP7", "pwm: pump", "a pump cannot share"),
        ("pwm: GP7, tach: GP11, min_duty: 20", "fitted: true", "needs a `pwm`, a `tach`"),
        ("pump: true", "pump: true, min_duty: 10", "min_duty is at least 30"),
        ("pin: GP16", "pin: GP15", "GP15 is used twice"),
        (_FLOW, _FLOW + _FLOW.replace("GP14", "GP17"), "has a flow meter already"),
        ("  fan0: {", _MORE_TACHS + "  fan0: {", "at most 8 pins"),
        ("    curve: [[60, 25], [72, 100]]\n", "", "needs a curve"),
    ],
)
def test_a_mistake_is_named(old, new, cause):
    with pytest.raises(BoardFileError, match=cause):
        water(old, new)


def test_a_stored_file_means_what_its_source_did():
    board = water(
        "GP6, tach: GP10, min_duty: 20}\n  fan1: {pwm: GP7", "6, inverted: no}\n  fan1: {pwm: FAN0"
    )
    assert (board.pwm_output("fan1"), board.fans["fan1"].inverted) == ("GP6", False)
    assert load(compile_board(board)) == board


def test_a_kind_replaces_what_a_name_would_mean(serve):
    edits = [
        ("gpu0", "left"),
        ("  left:\n    fuse", "  left:\n    kind: gpu\n    fuse"),
        ("  inlet:\n", "  gpu_room:\n    kind: inlet\n"),
        ("  input:\n", "  feed:\n    kind: supply\n"),
    ]
    service = serve("passive", edits=edits)
    service.rig.load(300, "left")
    service.rig.inject("rail-sag")
    service.run(3)
    view = service.view()
    kinds = {"left": "gpu", "gpu_room": "inlet", "feed": "supply"}
    assert {name: view["parts"][name]["kind"] for name in kinds} == kinds
    assert view["sensors"]["left.power"]["value"] == pytest.approx(300, abs=10)
    assert ("feed", "rail-sag") in service.rig.faults()
    stored = snapshot.to_known(service.board.snapshot, "rig").model_dump_json()
    remembered = snapshot.from_known(known_boards.KnownBoard.model_validate_json(stored))
    assert {name: remembered.identity.parts[name].kind for name in kinds} == kinds


def test_the_api_shows_pumps_wires_leaks_and_the_coolants_levels(serve):
    edits = [("fan1: {pwm: GP7", "fan1: {pwm: fan0"), ("pump: {pwm: GP8, ", "pump: {")]
    service = serve("water", edits=edits)
    view = service.view()
    facts = {
        name: (view["parts"][name]["kind"], fan["pump"], fan["has_pwm"], fan["shares_pwm_with"])
        for name, fan in view["fans"].items()
    }
    assert facts == {
        "fan0": ("fan", False, True, ["fan1"]),
        "fan1": ("fan", False, True, ["fan0"]),
        "pump": ("fan", True, False, []),
    }
    assert ("pump.duty" in view["sensors"], view["fans"]["pump"]["min_duty"]) == (False, None)
    assert service.status("ThermalSubsystem/Pumps/pump") == ("Enabled", "OK")
    refusal = service.write("PUT", "fans/pump/override", json={"duty": 50, "seconds": 5})
    assert (refusal.is_client_error, "cannot be driven" in refusal.text) == (True, True)
    assert view["sensors"]["coolant.flow"]["value"] == pytest.approx(4, abs=0.15)
    levels = view["sensors"]["coolant.temperature"]["levels"]
    assert (list(levels.values()), view["leaks"]) == ([52, 55, 60], {"coolant": "dry"})
    service.rig.inject("leak", "coolant")
    service.run(1)
    assert service.view()["leaks"] == {"coolant": "wet"}


@pytest.mark.parametrize(("over_coolant", "suspects"), [(23, []), (33, ["gpu0"])])
def test_a_block_is_compared_over_the_coolant_of_its_own_time(serve, over_coolant, suspects):
    view, check = serve("water", seconds=1).board.view(), MountCheck()
    for gpu, coolant, rise in (("gpu1", 33, 23), ("gpu0", 45, over_coolant)):
        readings = {"coolant.temperature": coolant, "pump.duty": 100, f"{gpu}.power": 300}
        window = SteadyWindow()
        for second in range(0, 70, 5):
            window.add(second, readings | {f"{gpu}.temperature": coolant + rise})
        check.note(window, gpu, view)
    assert list(check.suspects()) == suspects
