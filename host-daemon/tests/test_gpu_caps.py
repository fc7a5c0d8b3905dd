"""Caps, the guards, and the advice."""

import json
import sys
from types import SimpleNamespace

import pynvml
import pytest
from typer.testing import CliRunner

from gpu_rig import DISPLAY, bindings
from sxmctl.cli import gpu as gpu_commands
from sxmctl.errors import BadInputError, NotFoundError
from sxmctl.gpus.mounts import MountCheck
from sxmctl.gpus.steady import SteadyWindow
from sxmtest.rig import ONE_WIRE

GUARD = "guards: {caps: {watts: 150, clock: 900, hold_s: 20}}\n"


def test_caps_are_set_on_the_sxm_gpus_alone_and_lifted(host, library):
    library.gpus.append(DISPLAY)
    machine = host(bindings(library.gpus[:4]))
    machine.run(1)
    machine.gpu_service.set_limits([], {"watts": 200, "clock": 1005})
    machine.gpu_service.set_limits(["GPU1", "00:06.0"], {"watts": 250})
    machine.run(2)
    assert machine.caps("watts") == [200, 250, 250, 200, 30]
    assert machine.caps("clock") == [1005] * 4 + [None]
    machine.gpu_service.set_limits([], {"watts": None, "clock": None})
    machine.restart()
    machine.run(2)
    assert (machine.caps("watts")[:4], machine.caps("clock")) == ([300] * 4, [None] * 5)
    library.cap(library.gpus[0]).update(watts=222, clock=777)  # by nvidia-smi
    machine.run(2)
    assert (machine.caps("watts")[0], machine.caps("clock")[0]) == (222, 777)


def test_a_cap_out_of_range_or_for_an_unknown_gpu_is_refused(host):
    machine = host()
    machine.run(1)
    with pytest.raises(BadInputError, match="150 to 300 W"):
        machine.gpu_service.set_limits([], {"watts": 120})
    for name in ("0", "gpu0", ""):
        with pytest.raises(NotFoundError):
            machine.gpu_service.set_limits([name], {"watts": 200})
    machine.run(1)
    assert machine.caps("watts") == [300] * 4


@pytest.mark.parametrize("event", ["reboot", "return", "driver", "unseen"])
def test_caps_are_set_again(host, library, event):
    machine = host()
    machine.gpu_service.set_limits([], {"watts": 200, "clock": 1005})
    machine.run(2)
    if event == "reboot":
        machine.restart()
    elif event == "unseen":  # the driver unloaded an idle GPU, and a job now runs on it
        for gpu in library.gpus:
            gpu["clock"] = 1530
    else:
        library.error = pynvml.NVML_ERROR_DRIVER_NOT_LOADED * (event == "driver")
        gpus, library.gpus = library.gpus, []
        machine.run(2)
        library.gpus, library.error = gpus, 0
    library.caps.clear()
    machine.run(13)
    assert (machine.caps("watts"), machine.caps("clock")) == ([200] * 4, [1005] * 4)


def test_a_cap_that_needs_root_is_a_fault_and_the_feed_goes_on(host, library):
    library.may_set, machine = False, host()
    machine.gpu_service.set_limits([], {"clock": 1005})
    machine.run(3)
    assert (machine.faults(), any(machine.failing_safe())) == ({("board", "cap-failed")}, False)
    assert machine.listed()[0].cap_error == "setting a cap needs root"
    machine.gpu_service.set_limits([], {"clock": None})
    machine.run(3)
    assert machine.faults() == set()


@pytest.mark.parametrize("event", ["driver error", "restart"])
def test_a_clock_cap_is_lifted_even_if_that_fails_once_after(host, library, event):
    machine = host()
    machine.gpu_service.set_limits([], {"clock": 1005})
    machine.run(2)
    machine.gpu_service.set_limits([], {"clock": None})
    if event == "restart":
        machine.restart()
    else:
        library.error = pynvml.NVML_ERROR_UNKNOWN
        machine.run(1)
        library.error = 0
    library.gpus[0] |= {"error": pynvml.NVML_ERROR_UNKNOWN, "only": ["DeviceResetGpuLockedClocks"]}
    machine.run(1)
    assert machine.caps("clock") == [1005, None, None, None]
    del library.gpus[0]["error"]
    machine.run(3)
    assert (machine.caps("clock"), machine.faults()) == ([None] * 4, set())


@pytest.fixture
def limit(host, library, monkeypatch):
    """Runs `gpu limit`. Each request that it makes takes a simulated second."""
    machine = host(bindings(library.gpus))

    def call(api, method, path, json=None, params=None):
        if path == "/boards":
            return []
        if path.startswith("/governor"):
            machine.run(1)
            return machine.gpu_service.governor.view(0).model_dump()
        if method == "PUT":
            machine.gpu_service.set_limits(json.pop("gpus"), json)
        machine.run(1)
        return [gpu.model_dump(mode="json") for gpu in machine.listed()]

    monkeypatch.setattr(gpu_commands.Api, "call", call)
    return lambda *words: CliRunner().invoke(gpu_commands.app, ["limit", *words])


def test_gpu_limit_waits_only_for_the_caps_that_it_changes(limit, library):
    library.cap(library.gpus[1])["watts"] = 250  # by nvidia-smi
    for words in ("gpu1 --clock 1005", "gpu0 --watts 200", "--reset"):
        assert limit(*words.split()).exception is None
    assert [library.cap(gpu)["watts"] for gpu in library.gpus] == [300, 250, 300, 300]


def test_gpu_limit_says_that_a_number_alone_sets_nothing(limit):
    assert "nothing was changed; give --watts" in limit("200").stderr


def test_the_version_1_files_open(host, library, tmp_path):
    first = library.gpus[0]["uuid"].lower()
    limits = {"all": {"watts": 200, "clock": None}, first: {"watts": None, "clock": 1005}}
    stored = {"version": 1, "limits": limits, "before": {first: {"watts": 280, "clock": 0}}}
    (tmp_path / "gpu-limits.json").write_text(json.dumps(stored))
    trend = {"input": {"best": 1.2, "recent": [2.9, 3.0, 3.1, 3.2, 3.3]}}
    rails = {"version": 1, "boards": {"e66038b7134f2a29": trend}}
    (tmp_path / "rails.json").write_text(json.dumps(rails))
    machine = host(profile="passive")
    machine.run(2)
    assert (machine.caps("watts"), machine.caps("clock")[:2]) == (
        [280, 200, 200, 200],
        [1005, None],
    )
    assert "from 1.2 to 3.1 mV an amp" in machine.board.view().faults[0].message


def trouble(machine, cause, present):
    if cause == "board":
        machine.plugged = not present
    elif cause == "temperature":
        machine.library.gpus[0]["temperature"] = 84 if present else 50
    elif present:
        machine.rig.inject(*{"fan": ("fan-stall", "fan0"), "rail": ("rail-sag",)}[cause])
    else:
        machine.rig.repair()


@pytest.mark.parametrize("cause", ["temperature", "fan", "board", "rail"])
def test_the_guard_lowers_the_caps_and_lifts_them_to_what_they_were(host, library, cause):
    library.gpus.append(DISPLAY)
    machine = host(GUARD + bindings(library.gpus[:2]), "passive")
    library.cap(library.gpus[3])["watts"] = 250  # by nvidia-smi
    machine.run(6)
    machine.gpu_service.set_limits(["gpu1"], {"watts": 200, "clock": 800})
    trouble(machine, cause, True)
    machine.run(12 if cause == "board" else 4)
    assert machine.caps("watts") == [150] * 4 + [30]
    assert machine.caps("clock") == [900, 800, 900, 900, None]
    trouble(machine, cause, False)
    machine.run(15)
    assert (machine.caps("watts")[0], ("board", "caps-lowered") in machine.faults()) == (150, True)
    machine.run(15)
    assert machine.caps("watts") == [300, 200, 300, 250, 30]
    assert (machine.caps("clock"), machine.faults()) == ([None, 800, None, None, None], set())


@pytest.mark.parametrize(
    "config", ["guards: {caps: false}", "guards: {caps: {watts: 150, on: [rail]}}"]
)
def test_the_guard_can_be_turned_off_or_narrowed(host, config):
    machine = host(config, "passive")
    for cause in ("fan", "temperature", "board"):
        trouble(machine, cause, True)
        machine.run(12)
    assert machine.caps("watts") == [300] * 4


def test_lowered_caps_outlast_the_board_and_are_lifted_after_a_restart(host):
    machine = host("guards: {caps: {watts: 100, clock: 900, on: [fan], hold_s: 5}}", "passive")
    trouble(machine, "fan", True)
    machine.run(8)
    machine.plugged = False
    machine.run(20)
    assert machine.caps("watts") == [gpu["least"] for gpu in machine.library.gpus]
    machine.plugged = True
    machine.restart()
    for _ in range(3):
        machine.run(1)
        assert machine.caps("clock") == [900] * 4
    machine.rig.repair()
    machine.rig.run(8)
    machine.restart()
    machine.run(4)
    assert machine.caps("clock") == [900] * 4
    machine.run(4)
    assert (machine.caps("watts"), machine.caps("clock")) == ([300] * 4, [None] * 4)


def test_a_limit_set_by_hand_under_the_guards_stays(host, library):
    machine = host("guards: {caps: {watts: 200, hold_s: 1}}", "passive")
    trouble(machine, "fan", True)
    machine.run(9)
    library.cap(library.gpus[0])["watts"] = 160
    machine.run(3)
    assert machine.caps("watts") == [160, 200, 200, 200]
    trouble(machine, "fan", False)
    machine.run(10)
    assert machine.caps("watts") == [160, 300, 300, 300]


@pytest.mark.parametrize("profile", ["retrofit", "pex8749"])
def test_a_hot_gpu_that_reaches_no_fan_is_critical_and_guarded(host, library, profile):
    del library.gpus[3]
    library.gpus[0]["temperature"], machine = 86, host(GUARD, profile)
    machine.run(4)
    assert (("board", "gpu-hot") in machine.faults(), machine.caps("watts")) == (True, [150] * 3)


def test_a_limit_for_all_passes_over_a_display_card_with_its_own(host, library):
    library.gpus.append(DISPLAY)
    machine = host()
    machine.run(1)
    machine.gpu_service.set_limits([DISPLAY["uuid"]], {"watts": 25})
    machine.gpu_service.set_limits([], {"watts": 200, "clock": 1005})
    machine.run(2)
    assert library.cap(DISPLAY) == {"watts": 25, "clock": None}


def test_the_guard_keeps_a_gpu_with_a_dead_fan_cooler(host, library):
    machine = host(GUARD + bindings(library.gpus), follows=True)
    machine.rig.load(300)
    machine.run(100)
    machine.rig.inject("fan-stall", "fan0")
    machine.run(5)
    assert machine.rig.gpus("power") == [150] * 4


def test_the_guard_keeps_gpus_running_whose_fans_need_opposite_senses_of_one_wire(host, library):
    machine = host(bindings(library.gpus), "retrofit-relay", follows=True, edits=ONE_WIRE)
    machine.rig.load(300)
    machine.run(30)
    machine.rig.inject("fan-reversed", "fan0")
    for _ in range(90):
        machine.run(1)
        assert max(machine.rig.gpus("temperature")) < 85
    assert machine.rig.gpus("power_losses") == [0] * 4
    assert (machine.rig.gpus("power")[0], ("fan0", "fan-stall") in machine.faults()) == (150, False)


def test_the_command_runs_once_for_a_critical_fault_with_no_shell(host, tmp_path):
    script = "import os, sys; print(sys.argv[2:], *(os.environ['SXMCTL_FAULT_' + key] "
    script += "for key in ('BOARD', 'PART', 'KIND')), file=open(sys.argv[1], 'a'))"
    run = [sys.executable, "-c", script, str(tmp_path / "ran"), "$HOME; Ls"]
    machine = host(f"guards: {{command: {{run: {json.dumps(run)}, after_s: 5}}}}")
    machine.fleet.rename(machine.board, "$(id) rig")
    machine.rig.inject("sensor-lost", "inlet")
    machine.run(8)
    machine.rig.inject("fan-stall", "fan2")
    machine.run(5)
    assert machine.events("guard") == []
    machine.run(70)
    assert [event.severity for event in machine.events("guard")] == ["info"]
    assert (tmp_path / "ran").read_text() == "['$HOME; Ls'] $(id) rig fan2 fan-stall\n"


@pytest.mark.parametrize(
    ("profile", "watts"), [("retrofit", 300), ("retrofit", 200), ("passive", 150), ("pex8749", 250)]
)
@pytest.mark.one_case_in(2)
def test_a_badly_mounted_gpu_is_named_and_cleared(host, library, profile, watts):
    machine = host(bindings(library.gpus), profile, follows=True)
    machine.rig.inject("bad-mount", "gpu2")
    machine.rig.load(watts)
    machine.run(200)
    assert [part for part, kind in machine.faults() if kind == "bad-mount"] == ["gpu2"]
    machine.rig.repair()
    machine.run(320)  # the guard's second hold is twice as long
    assert [event.active for event in machine.events("bad-mount")] == [True, False]


@pytest.mark.parametrize(("profile", "bound"), [("retrofit", 1), ("passive", 1), ("passive", 0)])
@pytest.mark.one_case_in(3)
def test_uneven_loads_fan_speeds_and_noise_bring_no_advice(host, library, profile, bound):
    machine = host(bindings(library.gpus) * bound, profile, follows=True)
    machine.rig.client.set_curve("gpu3", [[20_000, 100_000], [80_000, 100_000]])
    for loads in ((300, 110, 200, 150), (110, 300, 42, 280), (42, 42, 250, 110)):
        for gpu, watts in zip(machine.rig.board.gpus.values(), loads, strict=True):
            gpu.load_watts, gpu.noise_c = watts, 0.3
        machine.run(160)
    assert machine.events("bad-mount") + machine.events("rail-resistance") == []


def test_a_drop_per_amp_that_grows_is_found_across_a_restart_and_a_repair_clears_it(host):
    machine = host(profile="passive")

    def work(rounds):
        for number in range(rounds):
            machine.rig.load((42, 250)[number % 2])
            machine.run(65)
        return {part for part, kind in machine.faults() if kind == "rail-resistance"}

    assert work(6) == set()
    machine.restart()
    machine.rig.inject("corroded-lugs")
    assert work(8) == {"input"}
    machine.rig.repair()
    assert work(6) == set()


def test_an_inlet_at_0_degrees_is_not_taken_for_a_missing_one():
    gpu = SimpleNamespace(kind="gpu", water_cooled=False, fans=[])
    board = SimpleNamespace(
        parts={"gpu0": gpu, "gpu1": gpu, "inlet": SimpleNamespace(kind="inlet")}, fans={}
    )
    dies = {"gpu0.power": 200, "gpu0.temperature": 60, "gpu1.power": 200, "gpu1.temperature": 65}

    def suspects(inlet):
        window, check = SteadyWindow(), MountCheck()
        for second in range(0, 70, 5):
            window.add(second, dies | {"inlet.temperature": inlet})
        for part in ("gpu0", "gpu1"):
            check.note(window, part, board)
        return list(check.suspects())

    assert (suspects(25), suspects(0)) == (["gpu1"], [])
