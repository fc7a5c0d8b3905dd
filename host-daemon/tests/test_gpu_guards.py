"""The caps guard as it is with no config, and the guard's command."""

import json

import pynvml
import pytest

from gpu_rig import DISPLAY, bindings
from sxmctl.config import load_config
from sxmctl.gpus.messages import GpuReading

FULL = [300] * 4


class Command:
    """A guard's command that notes each run, and fails while `failing` exists."""

    def __init__(self, folder):
        self._log, self.failing = folder / "runs", folder / "failing"
        self._log.touch()
        script = f'echo $SXMCTL_FAULT_KIND >> "{self._log}"; test ! -e "{self.failing}"'
        self.config = f"guards: {{command: {{run: {json.dumps(['sh', '-c', script])}}}}}\n"

    def runs(self):
        return self._log.read_text().split()


@pytest.fixture
def command(tmp_path):
    return Command(tmp_path)


def lowest(library):
    return [gpu["least"] for gpu in library.gpus]


@pytest.mark.parametrize("bound", [True, False])
def test_a_dead_fan_lowers_the_power_limit_within_5_s_and_it_returns_exactly(host, library, bound):
    library.gpus.append(DISPLAY)
    machine = host(bindings(library.gpus[:4]) * bound, follows=True)
    library.cap(library.gpus[1]).update(watts=262.5, clock=1005)  # by nvidia-smi
    machine.rig.load(200)
    machine.run(10)
    machine.rig.inject("fan-stall", "fan1")
    machine.run(4)
    capped = [300, 100, 300, 300] if bound else lowest(library)[:4]
    assert machine.caps("watts") == [*capped, 30]
    machine.run(1)
    assert machine.rig.gpus("power")[1] == 100
    assert machine.message("caps-lowered").count("for fan-stall on fan1") == 1
    machine.restart()  # as after kill -9: nothing is written on the way out
    machine.run(3)
    assert machine.caps("watts") == [*capped, 30]
    machine.rig.repair()
    machine.run(4)
    machine.restart()
    machine.run(55)
    assert machine.caps("watts") == [*capped, 30]
    machine.run(8)
    assert machine.caps("watts") == [300, 262.5, 300, 300, 30]
    assert (machine.caps("clock"), machine.faults()) == ([None, 1005, None, None, None], set())


@pytest.mark.parametrize(("kind", "watts"), [("fan-slow", 100), ("tach-noise", 300)])
def test_a_slow_fan_counts_as_dead_and_a_noisy_one_does_not(host, library, kind, watts):
    machine = host(bindings(library.gpus))
    machine.run(10)
    machine.rig.inject(kind, "fan2")
    machine.run(12)
    assert machine.caps("watts") == [300, 300, watts, 300]


@pytest.mark.parametrize(
    ("fan", "expected"), [("fan0", [150, 300, 300, 300]), ("fan3", [300, 300, 100, 100])]
)
def test_only_the_gpus_that_may_be_under_the_dead_fan_are_slowed(host, library, fan, expected):
    machine = host(bindings(library.gpus[:2]))
    machine.rig.inject("fan-stall", fan)
    machine.run(5)
    assert machine.caps("watts") == expected


def test_a_module_that_replaced_a_bound_one_is_slowed_for_that_sockets_fan(host, library, v100s):
    machine = host(bindings(library.gpus))
    library.gpus[2] = v100s[5]
    machine.rig.inject("fan-stall", "fan2")
    machine.run(5)
    assert machine.caps("watts") == [300, 300, v100s[5]["least"], 300]


def test_a_fan_that_cools_no_gpu_slows_none(host):
    zone = "zones:\n  case: {fans: [case], sources: [{sensor: inlet.temperature}], "
    edits = [
        ("fans:\n  fan0", "fans:\n  case: {pwm: GP2, tach: GP3}\n  fan0"),
        ("zones:\n", zone + "curve: [[20, 40], [50, 100]]}\n"),
    ]
    machine = host(edits=edits)
    machine.rig.inject("fan-stall", "case")
    machine.run(8)
    assert (("case", "fan-stall") in machine.faults(), machine.caps("watts")) == (True, FULL)


def test_a_card_that_took_a_bound_pci_address_is_never_slowed(host, library):
    machine = host(bindings(library.gpus, "pci"))
    library.gpus[3] = DISPLAY | {"pci": library.gpus[3]["pci"]}
    machine.rig.inject("fan-stall", "fan3")
    machine.run(5)
    assert machine.caps("watts") == [300, 300, 300, 30]


@pytest.mark.parametrize("cause", ["never found", "unplugged", "rail-sag", "cut"])
def test_healthy_gpus_are_not_slowed(host, cause):
    machine = host(profile="pex8749")
    if cause == "never found":
        machine.restart_without_the_board()
    elif cause == "unplugged":
        machine.plugged = False
    else:
        machine.rig.inject(*(["rail-sag"] if cause == "rail-sag" else ["overtemperature", "gpu1"]))
        machine.rig.run(3)
    machine.run(15)
    assert machine.caps("watts") == FULL


def test_a_guard_with_its_own_caps_still_acts_on_a_board_that_was_never_found(host):
    machine = host("guards: {caps: {watts: 200}}")
    machine.restart_without_the_board()
    machine.run(13)
    assert machine.caps("watts") == [200] * 4


def test_a_hot_gpu_is_slowed_even_with_no_board(host, library):
    machine = host()
    machine.restart_without_the_board()
    library.gpus[2]["memory_temperature"] = 86
    machine.run(4)
    assert machine.caps("watts") == [300, 300, 100, 300]
    assert machine.listed()[2].guard == "a temperature of 86 °C"


def test_the_caps_stay_low_while_the_board_with_the_dead_fan_is_away(host, library):
    machine = host("guards: {caps: {hold_s: 2}}\n" + bindings(library.gpus))
    machine.rig.inject("fan-stall", "fan0")
    machine.run(4)
    machine.plugged = False
    machine.run(8)
    machine.restart_without_the_board(remembered=True)
    machine.run(8)
    assert machine.caps("watts") == [150, 300, 300, 300]
    machine.fleet.forget(*machine.fleet.listed())
    machine.run(4)
    assert machine.caps("watts") == FULL


def test_the_clock_falls_only_once_the_power_limit_has_proved_too_little(host, library):
    machine = host("guards: {caps: {hold_s: 5}}\n" + bindings(library.gpus), follows=True)
    machine.rig.load(300)
    machine.run(60)
    machine.rig.inject("fan-stall", "fan0")
    while machine.rig.gpus("temperature")[0] < 82.5:
        machine.run(1)
        assert machine.caps("clock") == [None] * 4
    machine.run(9)
    assert (machine.caps("clock"), len(machine.events("clock-lowered"))) == ([210, *[None] * 3], 1)
    machine.restart()
    machine.run(2)
    assert machine.rig.gpus("power") == [pytest.approx(59, abs=1), 300, 300, 300]
    machine.rig.repair()
    machine.run(35)
    assert (machine.caps("clock"), machine.rig.gpus("power")) == ([None] * 4, FULL)


def seconds_held_after_heat(machine, gpu):
    gpu["temperature"] = 86
    machine.run(3)
    assert machine.caps("watts")[0] == 150
    gpu["temperature"], seconds = 60, 0
    while machine.caps("watts")[0] == 150:
        machine.run(1)
        seconds += 1
    return seconds


@pytest.mark.parametrize(
    ("caps", "expected"), [("", [5, 10, 20, 40, 80, 80]), ("watts: 150, ", [5] * 6)]
)
def test_heat_that_keeps_returning_is_held_down_for_longer(host, library, caps, expected):
    machine = host(f"guards: {{caps: {{{caps}hold_s: 5, on: [temperature]}}}}")
    machine.restart_without_the_board()
    held = [seconds_held_after_heat(machine, library.gpus[0]) for _ in expected]
    assert held == pytest.approx(expected, abs=2)
    machine.run(601)
    assert seconds_held_after_heat(machine, library.gpus[0]) == pytest.approx(5, abs=2)


@pytest.mark.parametrize(("lock", "fall"), [(1005, 0.4), (135, 0)])
def test_a_users_clock_lock_stays_if_the_gpu_cools_or_is_slow_already(host, library, lock, fall):
    machine, gpu = host("guards: {caps: {hold_s: 2}}"), library.gpus[0]
    gpu["clock"], library.cap(gpu)["clock"] = 1530, lock
    for temperature in [*(round(89 - fall * second) for second in range(20)), *[60] * 7]:
        gpu["temperature"] = temperature
        machine.run(1)
        assert machine.caps("clock")[0] == lock
    assert [event.active for event in machine.events("caps-lowered")] == [True, False]


@pytest.mark.parametrize("call", ["Limit", "LimitConstraints"])
def test_a_failed_read_of_the_limits_neither_lifts_the_cap_nor_loses_the_users(host, library, call):
    machine, gpu = host("guards: {caps: {hold_s: 1}}"), library.gpus[0]
    library.cap(gpu)["watts"] = 250
    machine.run(1)
    gpu |= {"error": pynvml.NVML_ERROR_UNKNOWN, "only": [f"DeviceGetPowerManagement{call}"]}
    machine.rig.inject("fan-stall", "fan0")
    machine.run(5)
    assert machine.caps("watts")[0] == 150
    del gpu["error"]
    machine.run(2)
    machine.rig.repair()
    machine.run(10)
    assert machine.caps("watts")[0] == 250


def test_a_failed_read_of_a_limit_sets_none_on_a_gpu_with_no_cap(host, library):
    library.gpus.append(card := dict(DISPLAY))
    machine = host()
    machine.run(2)
    library.cap(card)["watts"] = 25  # by nvidia-smi
    card |= {"error": pynvml.NVML_ERROR_UNKNOWN, "only": ["DeviceGetPowerManagementLimit"]}
    machine.run(1)
    del card["error"]
    machine.run(2)
    assert machine.caps("watts") == [*FULL, 25]


def test_a_limit_that_was_never_read_goes_back_to_the_default(host, library):
    machine, gpu = host("guards: {caps: {hold_s: 1}}"), library.gpus[0]
    gpu |= {"error": pynvml.NVML_ERROR_UNKNOWN, "only": ["DeviceGetPowerManagementLimit"]}
    machine.rig.inject("fan-stall", "fan0")
    machine.run(5)
    assert machine.caps("watts")[0] == 150
    del gpu["error"]
    machine.rig.repair()
    machine.run(10)
    assert machine.caps("watts") == FULL


@pytest.mark.parametrize(("meanwhile", "afterwards"), [(200, 200), (300, 250)])
def test_a_limit_set_under_the_guard_is_put_back_unless_a_reset_may_have_set_it(
    host, library, meanwhile, afterwards
):
    machine, cap = host("guards: {caps: {hold_s: 1}}"), library.cap(library.gpus[0])
    cap["watts"] = 250
    machine.rig.inject("fan-stall", "fan0")
    machine.run(6)
    cap["watts"] = meanwhile
    machine.run(2)
    assert machine.caps("watts")[0] == 150
    machine.rig.repair()
    machine.run(10)
    assert machine.caps("watts")[0] == afterwards


def test_a_gpu_whose_feed_has_no_limits_is_not_said_to_be_slowed(host):
    machine = host()
    machine.driver_runs = False
    machine.rig.inject("fan-stall", "fan0")
    for _ in range(12):
        machine.gpu_service.accept(
            [GpuReading(uuid="GPU-a", part="gpu0", temperature=84)], "script"
        )
        machine.run(1)
    assert ("fan0", "fan-stall") in machine.faults()
    assert (machine.events("caps-lowered"), machine.events("clock-lowered")) == ([], [])


def test_a_driver_too_slow_for_the_fans_still_gets_its_caps(host, library):
    machine = host()
    library.before_call = lambda name: name == "DeviceGetPowerUsage" and machine.rig.run(0.6)
    machine.rig.inject("fan-stall", "fan0")
    machine.run(3)
    assert (machine.caps("watts"), machine.rig.duties()) == (lowest(library), [100] * 4)


@pytest.mark.parametrize("word", ["false", "Off", "no", "true", "", "{}"])
def test_the_config_turns_the_guard_off_only_when_it_says_so(tmp_path, word):
    (tmp_path / "config.yaml").write_text(f"guards:\n  caps: {word}\n")
    caps = load_config(tmp_path / "config.yaml").guards.caps
    assert bool(caps) == (word in ("true", "", "{}"))


def test_one_wild_temperature_of_an_unbound_gpu_does_nothing_but_give_air(host, library, command):
    machine = host(command.config, "passive")
    for temperature in (120, 40, 40, 40, 120, 40, 40):
        library.gpus[1]["temperature"] = temperature
        machine.run(1)
    library.gpus[1]["temperature"] = 120
    machine.run(1)
    machine.driver_runs = False
    machine.run(6)
    assert (machine.events("gpu-hot"), machine.events("caps-lowered")) == ([], [])


@pytest.mark.parametrize("wild", [[], [{"uuid": "GPU-3", "lost": True}]])
def test_one_report_that_lacks_a_gpu_is_no_critical_fault(host, command, wild):
    machine = host(command.config)
    machine.driver_runs = False
    usual = [{"uuid": f"GPU-{number}", "temperature": 40} for number in range(4)]
    odd = usual[:3] + wild
    for report in (usual, usual, odd, usual, usual, odd, *[None] * 5, odd, usual, usual):
        if report:
            machine.gpu_service.accept([GpuReading(**each) for each in report], "script")
        machine.run(1)
    assert (machine.criticals(), command.runs()) == ([], [])


@pytest.mark.parametrize("scope", ["library", "gpus"])
def test_a_driver_that_fails_every_call_is_a_lost_feed_and_no_more(host, library, command, scope):
    machine = host(command.config + bindings(library.gpus))
    machine.run(2)

    def fail(error):
        library.error = error * (scope == "library")
        for gpu in library.gpus:
            gpu["error"] = error

    fail(pynvml.NVML_ERROR_UNKNOWN)
    machine.run(1)
    assert "Unknown Error" in machine.agent.problem
    machine.run(25)
    assert machine.faults() == {(f"gpu{number}", "feed-lost") for number in range(4)}
    assert (machine.criticals(), command.runs(), machine.rig.duties()) == ([], [], [100] * 4)
    fail(0)
    machine.run(15)
    assert machine.faults() == set()


def test_a_gpu_that_falls_off_and_takes_the_driver_with_it_is_the_only_one_lost(host, library):
    machine = host(bindings(library.gpus))
    machine.run(2)
    for gpu in library.gpus:
        gpu["error"] = pynvml.NVML_ERROR_UNKNOWN
    library.gpus[2]["error"] = pynvml.NVML_ERROR_GPU_IS_LOST
    machine.run(6)
    assert [event.part for event in machine.events("gpu-lost")] == ["gpu2"]


@pytest.mark.parametrize("away_s", [0, 20])
def test_a_guest_that_restarts_with_fewer_gpus_has_lost_none(host, library, command, away_s):
    machine = host(command.config + bindings(library.gpus))
    machine.run(2)
    machine.driver_runs = False
    machine.run(away_s)
    del library.gpus[2:]
    machine.restart_sender()
    if not away_s:
        machine.gpu_service.accept([], "here")  # as `gpu feed` begins
    machine.driver_runs = True
    machine.run(10)
    assert machine.faults() == {("gpu2", "feed-lost"), ("gpu3", "feed-lost")}
    assert (machine.criticals(), command.runs()) == ([], [])


def test_gpus_that_the_board_has_cut_are_not_lost_as_well(host, library):
    machine = host(bindings(library.gpus), "pex8749")
    machine.run(2)
    machine.rig.inject("overcurrent", "gpu2")
    library.gpus[2]["error"] = pynvml.NVML_ERROR_GPU_IS_LOST
    machine.run(6)
    machine.rig.repair()
    machine.rig.client.power("clear")
    machine.rig.run(3)
    machine.run(2)  # the driver takes a moment to have it back
    assert machine.criticals() == ["overcurrent"]


def test_four_gpus_that_fall_off_together_run_the_command_once(host, library, command):
    machine = host(command.config + bindings(library.gpus))
    machine.run(2)
    library.gpus = []
    machine.run(75)
    assert (machine.criticals(), command.runs()) == (["gpu-lost"] * 4, ["gpu-lost"])


def test_what_follows_from_a_fault_is_the_same_incident_and_another_fault_is_not(
    host, library, command
):
    machine = host(command.config + bindings(library.gpus))
    machine.rig.inject("fan-stall", "fan0")
    machine.run(70)
    library.gpus[0]["temperature"] = 85
    machine.run(10)
    assert ("overtemperature" in machine.criticals(), len(command.runs())) == (True, 1)
    library.gpus[3]["temperature"] = 85
    machine.run(10)
    assert command.runs()[1:] == ["overtemperature"]


def test_a_lost_gpu_does_not_excuse_the_later_heat_of_another(host, library, command):
    machine = host(command.config)
    machine.run(2)
    library.gpus[0]["error"] = pynvml.NVML_ERROR_GPU_IS_LOST
    machine.run(70)
    library.gpus[2]["temperature"] = 90
    machine.run(5)
    assert command.runs() == ["gpu-lost", "gpu-hot"]


def test_a_fault_that_blinks_is_one_incident_and_one_that_returns_later_is_another(host, command):
    machine = host(command.config)

    def stall_after(seconds):
        machine.rig.repair()
        machine.run(seconds)
        assert machine.board.view().health != "critical"
        machine.rig.inject("fan-stall", "fan0")
        machine.run(65)
        return len(command.runs())

    assert [stall_after(seconds) for seconds in (1, 6, 20)] == [1, 1, 2]


def test_a_command_that_fails_is_a_fault_and_is_retried_until_it_succeeds(host, command):
    machine = host(command.config)
    command.failing.touch()
    machine.rig.inject("fan-stall", "fan0")
    machine.run(20)
    assert ("exit status 1" in machine.message("guard-failed"), len(command.runs())) == (True, 3)
    command.failing.unlink()
    machine.run(20)
    assert (("board", "guard-failed") in machine.faults(), len(command.runs())) == (False, 4)


def test_a_command_that_fails_is_given_up_when_the_fault_ends(host, command):
    machine = host(command.config)
    command.failing.touch()
    machine.rig.inject("fan-stall", "fan0")
    machine.run(5)
    machine.rig.repair()
    machine.run(5)
    runs = command.runs()
    machine.run(15)
    assert [event.active for event in machine.events("guard-failed")] == [True, False]
    assert command.runs() == runs
