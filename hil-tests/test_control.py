import json

import pytest

from sxmtest.harness import Daemon, Sim, eventually, value


def first(board, section):
    return next(iter(board[section]))


def test_an_override_holds_a_fan_and_ends(lab, daemon, destructive):
    board = daemon.board(lambda board: not any(z["failsafe"] for z in board["zones"].values()))
    fan = first(board, "fans")
    lab.run("fan", "set", fan, "97", "--for", "1m")
    daemon.board(lambda board: value(board, f"{fan}.duty") == 97)
    assert daemon.metric("sxmctl_fan_duty_ratio", part=fan) == [0.97]
    assert "held" in lab.run("fan", "show")
    lab.run("fan", "auto")
    assert daemon.board()["fans"][fan]["override"] is None
    held = daemon.http.put(daemon.path(f"fans/{fan}/override"), json={"duty": 97, "seconds": 2})
    assert held.json()["fans"][fan]["override"]["duty"] == 97
    daemon.board(lambda board: board["fans"][fan]["override"] is None)


def test_an_override_never_beats_a_failsafe(lab, sim, daemon):
    sim.inject("sensor-lost", "gpu0")
    daemon.board(lambda board: board["zones"]["gpu0"]["failsafe"])
    assert "runs at 100%" in lab.run("fan", "set", "all", "30")
    eventually(lambda: sim.truth()["fans"]["fan1"]["duty"] == 30)
    assert sim.truth()["fans"]["fan0"]["duty"] == 100


def test_a_curve_is_set_and_undone(lab, daemon, destructive):
    zone = first(daemon.board(), "zones")
    lab.run("fan", "curve", zone, "--reset")
    before = daemon.board()["zones"][zone]["points"]
    lab.run("fan", "curve", zone, "10:90", "50.5:100")
    assert daemon.board()["zones"][zone]["points"] == [[10, 90], [50.5, 100]]
    lab.run("fan", "curve", zone, "--reset")
    assert daemon.board()["zones"][zone]["points"] == before


def test_a_curve_and_a_name_outlive_both_processes(lab, runtime):
    sim = Sim.start(lab, runtime, "--state", "flash")
    daemon = Daemon.start(lab, sim.link)
    daemon.board()
    longest = [f"{-39.999 + n:.3f}:{99.001 + n / 100:.3f}" for n in range(16)]
    lab.run("fan", "curve", "gpu2", "--", *longest)
    low = lab.start("fan", "curve", "gpu1", "40:0.25", "80:1")
    assert (low.wait(60), "did you mean 40:25 80:100?" in low.log()) == (0, True)
    lab.run("board", "rename", "rig")
    lab.close()
    sim = Sim.start(lab, runtime, "--state", "flash")
    assert sim.truth()["fans"]["fan2"]["duty"] > 99
    board = Daemon.start(lab, sim.link).board()
    assert (board["name"], len(board["zones"]["gpu2"]["points"])) == ("rig", 16)
    assert board["zones"]["gpu1"]["points"] == [[40, 0.25], [80, 1]]


def test_bad_writes_are_refused_and_change_nothing(daemon):
    before = daemon.board()
    zone, fan = first(before, "zones"), first(before, "fans")
    for rest, body, status in [
        (f"zones/{zone}/curve", '{"points": [[40, 90], [80, 20]]}', 422),
        (f"zones/{zone}/curve", '{"points": [[40, 25], [80, NaN]]}', 422),
        (f"zones/{zone}/curve", '{"points": [[40, 25], [40.0001, 30]]}', 422),
        ("zones/nowhere/curve", '{"points": [[40, 25], [80, 100]]}', 404),
        (f"fans/{fan}/override", '{"duty": 101}', 422),
        (f"fans/{fan}/override", '{"duty": 50, "seconds": 0}', 422),
        (f"fans/{fan}/override", '{"duty": 50, "seconds": 1e9}', 422),
        ("fans/none/override", '{"duty": 50}', 404),
        ("name", '{"name": "a\\nb"}', 422),
        ("name", '{"name": " "}', 422),
        ("config", "version: 1\nnmae: x", 422),
    ]:
        response = daemon.http.put(daemon.path(rest), content=body)
        assert (response.status_code, type(response.json()["detail"])) == (status, str), body
    after = daemon.board()
    assert after["name"] == before["name"]
    for name, zone in before["zones"].items():
        assert [after["zones"][name][key] for key in ("points", "target")] == [
            zone["points"],
            zone["target"],
        ]


def test_an_exported_file_applies_as_no_change(lab, daemon):
    (lab.folder / "board.yaml").write_text(lab.run("board", "export"))
    assert "already runs" in lab.run("board", "apply", "board.yaml")


def test_a_board_file_is_applied_under_load(lab, sim, daemon):
    sim.load(gpu0=300)
    text = lab.run("profile", "show", "pex8749").replace("[40, 25]", "[40, 55]")
    (lab.folder / "board.yaml").write_text(text.replace("Switched", "Über"))
    assert "now runs" in lab.run("board", "apply", "board.yaml")
    assert json.loads(lab.run("board", "export", "--json"))["description"].startswith("Über")
    eventually(lambda: sim.truth()["fans"]["fan3"]["duty"] == 55)
    assert daemon.events() == [("mcu-reset", False), ("board-found", False)]

    assert "--force" in lab.run("board", "apply", "passive", expect=1)
    assert "--yes" in lab.run("board", "apply", "passive", "--force", expect=1)
    lab.run("board", "apply", "passive", "--force", "--yes")
    assert daemon.board()["name"].startswith("passive-")
    assert [gpu["power_losses"] for gpu in sim.truth()["gpus"].values()] == [0] * 4


def test_a_pico_with_no_board_file_says_so_and_takes_one(lab, runtime):
    options = ("--profile", "retrofit", "--state", "flash")
    sim = Sim.start(lab, runtime, *options)
    (lab.folder / "flash" / "mcu" / "board.json").unlink()
    sim.inject("mcu-reset")
    daemon = Daemon.start(lab, sim.link)
    daemon.board(lambda board: board["profile"] is None and board["connected"])
    assert "sxmctl board apply" in lab.run("status")
    lab.run("board", "apply", "retrofit")
    reading = {"gpus": [{"part": "gpu9"}, {"part": "gpu0", "temperature": 60}]}

    def fed():
        reply = daemon.http.put("/api/v1/feed", json=reading).json()
        assert (reply["accepted"], "gpu9" in reply["ignored"][0]) == (1, True)
        return sim.truth()["fans"]["fan0"]["duty"] == pytest.approx(62.5, abs=0.1)

    eventually(fed)
    assert sim.truth()["fans"]["fan1"]["duty"] == 100


def test_marking_a_live_gpu_as_not_fitted_needs_force(lab, runtime):
    sim = Sim.start(lab, runtime, "--profile", "passive")
    Daemon.start(lab, sim.link).board()
    text = lab.run("profile", "show", "passive").replace("  gpu3:", "  gpu3:\n    fitted: no", 1)
    (lab.folder / "board.yaml").write_text(text)
    assert "stops cooling gpu3" in lab.run("board", "apply", "board.yaml", expect=1)


@pytest.mark.parametrize("wiring", ["pwm: GP6, inverted: false,", "pwm: GP21,"])
def test_changing_a_fans_sense_or_pin_needs_force_while_power_may_be_on(lab, runtime, wiring):
    sim = Sim.start(lab, runtime, "--profile", "retrofit")
    Daemon.start(lab, sim.link).board()
    text = lab.run("profile", "show", "retrofit").replace("pwm: GP6,", wiring)
    (lab.folder / "board.yaml").write_text(text)
    assert "fan0's pin or sense" in lab.run("board", "apply", "board.yaml", expect=1)
    assert sim.truth()["mcu"]["boots"] == 1
