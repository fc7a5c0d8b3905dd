"""`setup` from end to end on simulated boards, judged by what the fans then really do."""

import json

import pytest

from gpu_rig import DISPLAY
from setup_rig import flashed
from sxmctl import storage
from sxmctl.errors import BadInputError, BoardAwayError, ConflictError, SxmError
from sxmctl.gpus.agent import Agent
from sxmctl.gpus.governor.settings import FanLimit
from sxmctl.gpus.listing import list_gpus
from sxmctl.sessions.operation_lock import OperationLock
from sxmctl.setup.proposal import propose
from sxmctl.setup.store import store
from sxmsim.gpu_driver import uuid_of
from sxmtest.governed import Driver

ID = f"{1:016x}"
PARTS = ["gpu0", "gpu1", "gpu2", "gpu3"]
TWO_GPUS = [(f"  gpu{n}:\n    chips", f"  gpu{n}:\n    fitted: false\n    chips") for n in (2, 3)]
TWO_FANS = [(f"tach: GP1{n}", f"tach: GP1{n}, fitted: false") for n in (2, 3)]


def at(host, seconds, action):
    due = host.rig.board.time + seconds
    host.each_second = lambda: host.rig.board.time >= due and action()


def test_crossed_and_reversed_fans_are_put_right_and_the_users_choices_are_kept(setting_up):
    host = setting_up(in_full=True, config={"gpus": [{"uuid": uuid_of(3).lower(), "part": "gpu0"}]})
    host.rig.client.set_curve("gpu1", [[30_000, 30_000], [70_000, 100_000]])
    host.rig.inject("fans-crossed", "fan0")
    host.rig.inject("fan-reversed", "fan2")
    card = {key: DISPLAY[key] for key in ("name", "uuid", "pci")}
    host.edit = lambda readings: [*readings, card | {"temperature": 80, "power": 200}]
    before, began = host.stored(), host.rig.board.time
    findings = host.search()
    assert host.stored() == before
    host.store(findings)
    assert host.rig.board.time - began < 600
    assert (host.bound(), host.faults()) == (["gpu1", "gpu2", "gpu3", "gpu0", None], set())
    assert (host.rig.gpus("power_losses"), host.rig.state().power) == ([0] * 4, "on")
    assert host.rig.state().zones["gpu1"].points[0] == (30_000, 30_000)
    assert host.rig.state().fans["fan2"].learned["stall"] == 6000
    host.restart_daemon()
    assert [host.duties_under_load(gpu) for gpu in PARTS] == [
        ["fan1"],
        ["fan0"],
        ["fan2"],
        ["fan3"],
    ]

    # Another GPU takes the place of one: that part fails safe, and the rest follow it too.
    host.edit = lambda readings: [
        readings[0] | {"uuid": uuid_of(9), "temperature": 70},
        *readings[1:],
    ]
    host.restart_daemon()
    host.run(8)
    assert host.rig.duties()[1] == 100 and min(host.rig.duties()) > 75
    assert "run `sxmctl setup` again" in list_gpus(host.gpus)[0].problem


@pytest.mark.thorough
def test_a_fan_limit_changes_nothing_that_it_finds(setting_up):
    host = setting_up()
    agent = Agent(
        Driver(host.rig.board, 0),
        lambda readings: host.gpus.accept(readings, "here"),
        lambda: host.rig.board.time,
    )
    host.edit, host.each_second = lambda readings: [], agent.step
    host.restart_daemon()
    host.gpus.governor.set_fan_limit(FanLimit(duty=30), None, host.rig.board.time)
    host.run(8)
    assert host.rig.state().fan_limit == 30_000
    host.rig.inject("fans-crossed", "fan0")
    host.store(host.search())
    assert (host.rig.state().fan_limit, host.faults()) == (30_000, set())
    host.gpus.governor.set_fan_limit(None, None, host.rig.board.time)
    assert host.duties_under_load("gpu0") == ["fan1"]


def test_a_pico_with_no_file_finds_shared_blowers_rotors_and_thermistors(setting_up):
    more = "tach: GP11, inverted: false}\n  rear: {pwm: fan0, tach: GP17}\n  case: {tach: GP19"
    edits = [*TWO_FANS, ("tach: GP11", more), ("GP26,", "GP27,")]
    edits += [
        ("[fan1]", "[fan0]"),
        ("[fan0]", "[fan0, rear]"),
        ("[fan2]", "[fan1]"),
        ("[fan3]", "[fan1]"),
    ]
    host = setting_up("retrofit", edits=edits, files=flashed(None))
    findings = host.search()
    (found,) = propose(findings, {})[1].boards
    assert (found.relay, found.thermistors) == (False, {})
    with pytest.raises(BadInputError, match="GP26"):
        propose(findings, {f"thermistor:{ID}:GP26": "inlet"})
    answers = {f"thermistor:{ID}:GP27": "Exhaust", f"quiet:{ID}": "yes", f"relay:{ID}": "yes"}
    (found,) = host.store(findings, answers).boards
    wiring = [(fan.pwm, fan.tach, fan.inverted) for fan in found.fans]
    assert wiring == [
        ("GP6", "GP10", True),
        ("GP7", "GP11", False),
        ("GP6", "GP17", True),
        (None, "GP19", None),
    ]
    assert (found.relay, found.thermistors) == (True, {"GP27": "exhaust"})
    assert all("feed_lost" in zone for zone in found.board_file["zones"].values())
    assert set(host.rig.board.pwm) <= {"GP6", "GP7", "GP8", "GP9"}
    assert (host.bound(), host.faults()) == (PARTS, set())
    assert [host.duties_under_load(gpu) for gpu in ("gpu1", "gpu2")] == [["fan0", "rear"], ["fan1"]]


def test_fans_with_no_gpu_in_sight_stay_at_full_speed_unless_the_user_says_otherwise(setting_up):
    host = setting_up("retrofit", in_full=True)
    host.edit = lambda readings: readings[:2]  # the others are in a guest that is off
    host.restart_daemon()
    findings = host.search()
    (told,) = propose(findings, {f"unseen:{ID}": "no"})[1].boards
    assert [(gpu.part, gpu.fans) for gpu in told.gpus] == [
        ("gpu0", ["fan0", "fan2", "fan3"]),
        ("gpu1", ["fan1", "fan2", "fan3"]),
    ]
    host.store(findings)
    assert [duty == 100 for duty in host.rig.duties()] == [False, False, True, True]


def test_with_weak_evidence_every_fan_follows_the_hottest_gpu(setting_up):
    host = setting_up("retrofit", edits=TWO_GPUS + TWO_FANS, files=flashed("retrofit"))
    host.edit = lambda readings: [readings[0], readings[1] | {"temperature": 35}]
    result = host.store(host.search())
    assert result.boards[0].evidence == "weak" and "follows the hottest" in str(result.notes)
    assert (host.faults(), host.duties_under_load("gpu0")) == (set(), ["fan0", "fan1"])


def test_a_dead_fan_ends_it_with_its_name(setting_up):
    host = setting_up(in_full=True, files=flashed("retrofit"))
    host.rig.inject("fan-stall", "fan1")
    with pytest.raises(ConflictError, match=r"04:00.0 is too warm.*fan1 does not turn"):
        host.search()


def test_a_fan_that_has_turned_before_is_not_dropped_without_a_question(setting_up):
    host = setting_up("retrofit", edits=[("[fan0]", "[fan0, fan2]"), *TWO_GPUS, TWO_FANS[1]])
    host.rig.client.store_calibration({"fan2": {"top": 12_400_000}})
    host.rig.inject("fan-stall", "fan2")
    host.run(1)
    findings = host.search()
    assert "fan2 does not turn" in propose(findings, {})[1].obstacle
    host.store(findings, {"cooled": "yes"})
    assert (host.faults(), host.rig.stored("settings.json").get("fans").keys()) == (
        set(),
        {"fan0", "fan1"},
    )


@pytest.mark.parametrize("file", ["retrofit", None])
@pytest.mark.parametrize(
    ("event", "message"),
    [
        (lambda host: host.rig.load(250, "gpu2"), r"05:00.0 is under load \(250 W\)"),
        (lambda host: host.rig.inject("overtemperature", "gpu3"), "06:00.0 is too warm"),
        (lambda host: setattr(host.rig.board, "feeding", False), "gives no temperature"),
        (lambda host: setattr(host.rig.mcu, "reset_requested", True), "gone away or restarted"),
    ],
)
def test_it_stops_for_any_gpu_and_leaves_all_as_it_was(setting_up, file, event, message):
    host = setting_up("retrofit", files=flashed(file))
    before = host.stored()
    at(host, 10, lambda: event(host))
    with pytest.raises(SxmError, match=message):
        host.search()
    assert host.stored() == before
    job = None if "restarted" in message else host.rig.state().job
    assert not job or job.state != "running"
    assert file or host.rig.duties() == [100] * 4


def test_the_board_file_and_the_bindings_change_together_or_not_at_all(setting_up, monkeypatch):
    host = setting_up("retrofit", edits=TWO_GPUS + TWO_FANS, files=flashed("retrofit"))
    (proposal,), _ = propose(host.search(), {})
    old_file, write, allowed = host.rig.stored("board.json"), storage.write_private, []

    def failing(*arguments):
        if not allowed or not allowed.pop():
            raise OSError(28, "No space left on device")
        write(*arguments)

    def attempt(error):
        with pytest.raises(error):
            store(proposal, host.gpus, OperationLock())
        host.rig.on_flash = lambda action, name: None
        host.restart_daemon()
        host.run(5)

    def refuse(action, name):
        if action == "wb":
            raise OSError(5)

    monkeypatch.setattr(storage, "write_private", failing)
    attempt(SxmError)  # the first write of the bindings fails
    assert (host.bound(), host.rig.stored("board.json")) == ([None] * 2, old_file)

    allowed[:], host.rig.on_flash = [True], refuse
    attempt(SxmError)  # the board's write fails, and the proposal cannot be taken back
    assert (host.bound(), host.rig.stored("board.json")) == ([None] * 2, old_file)

    def die():
        raise BoardAwayError

    allowed[:], host.each_second = [True], die
    with pytest.raises(BoardAwayError):  # the daemon dies as the trial begins
        store(proposal, host.gpus, OperationLock())
    host.each_second = lambda: None
    host.rig.run(30)
    host.restart_daemon()
    assert (host.bound(), host.rig.stored("board.json")) == ([None] * 2, old_file)

    def unplug():
        host.gpus.registry.refresh_bindings()
        if host.fleet.boards()[0].snapshot.status.state.boot.trial:
            host.rig.mcu.reset_requested, host.each_second = True, lambda: None

    allowed[:], host.each_second = [True] * 3, unplug
    attempt(ConflictError)  # the Pico restarts in the middle of the trial
    assert (host.bound(), host.rig.stored("board.json")) == ([None] * 2, old_file)

    allowed[:] = [True]  # only the last write fails
    store(proposal, host.gpus, OperationLock())
    host.restart_daemon()
    assert host.bound() == PARTS[:2] and host.rig.stored("board.json") != old_file


def test_damaged_bindings_are_a_fault_and_every_fan_follows_the_hottest(setting_up, tmp_path):
    (tmp_path / "bindings.json").write_text('{"version": 1, "boards": {"a": [{"part": 3')
    host = setting_up()
    host.run(8)
    assert host.faults() == {("board", "bindings-unreadable")}
    assert len(host.duties_under_load("gpu2")) == 4


def test_version_1_of_the_bindings_opens(setting_up, tmp_path):
    host = setting_up()
    host.run(2)
    (board,), uuids = host.fleet.boards(), [gpu.uuid.lower() for gpu in list_gpus(host.gpus)]
    parts = ["gpu1", "gpu0", "gpu3", "gpu2"]
    entries = [
        {"uuid": uuid, "pci": None, "board": board.id, "part": part}
        for uuid, part in zip(uuids, parts, strict=True)
    ]
    stored = {"version": 1, "boards": {board.id: entries}, "proposed": {}}
    (tmp_path / "bindings.json").write_text(json.dumps(stored))
    host.restart_daemon()
    host.run(2)
    assert host.bound() == parts


def test_two_boards_tell_their_gpus_apart(setting_up):
    host = setting_up("retrofit", boards=2, edits=TWO_GPUS + TWO_FANS)
    host.rigs[1].inject("fans-crossed", "fan0")
    host.store(host.search())
    assert host.duties_under_load("gpu0", host.rigs[1]) == ["fan1"]
    assert host.rig.duties() == pytest.approx([25, 25], abs=8)


def test_a_board_with_sensors_of_its_own_keeps_its_file_and_gets_the_right_gpus(setting_up):
    host = setting_up("pex8749")
    host.edit = lambda gpus: [
        each | {"pci": other["pci"]} for each, other in zip(gpus, gpus[::-1], strict=True)
    ]
    (found,) = host.store(host.search()).boards
    assert (found.changed, host.bound(), host.faults()) == (False, PARTS[::-1], set())
    assert (host.rig.mcu.boots, host.rig.gpus("power_losses")) == (1, [0] * 4)
