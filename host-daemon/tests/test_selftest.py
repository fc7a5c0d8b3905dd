"""The factory test, through the daemon's routes, judged by what the simulated board really does."""

import itertools
import json
import random

import pytest

from served_rig import serving
from sxmctl.boardfile.sources import profile_names
from sxmtest.rig import SEQUENCE, edited, watch_enables

ON = ("policy: off", "policy: on")
CROSSED = (("overt: GP17", "overt: X"), ("overt: GP18", "overt: GP17"), ("overt: X", "overt: GP18"))
DIVIDER = "{chip: divider, pin: GP27, top_ohm: 47000, bottom_ohm: 10000}"
thorough = pytest.mark.thorough


class Factory:
    def __init__(self, service):
        self.service, self.rig, self.board = service, service.rig, service.rig.board
        self.feeds = True

    def run(self, seconds):
        for _ in range(seconds):
            if self.feeds:
                self.rig.feed()
            self.service.run(1)

    def ask(self, method, **body):
        return self.service.write(method, "job", **({"json": body} if body else {}))

    def job(self):
        return self.ask("GET").raise_for_status().json()

    def is_running(self):
        job = self.service.board.snapshot.status.state.job
        return job and job.state == "running"

    def selftest(self, each_second=lambda: None, **options):
        self.ask("POST", name="selftest", **options).raise_for_status()
        while self.is_running():
            each_second()
            self.run(1)
        return self.job()["result"]

    def start(self, **options):
        self.feeds = False  # a host needs a reboot to see GPUs that were off
        return self.ask("POST", name="selftest", bring_up=True, **options)

    def walk(self, until=None):
        for _ in range(300):
            job = self.ask("PATCH").raise_for_status().json()
            if job["state"] != "running" or (until and job["step"] == until):
                return job
            self.run(2)
        raise AssertionError("it never ended")

    def bring_up(self, **options):
        self.start(**options).raise_for_status()
        return self.walk()["result"]

    def is_off(self):
        return not self.board.supply.up and not any(map(self.board.expander.drives_high, SEQUENCE))

    def has_run_a_gpu(self):
        return any(self.rig.gpus("powered") + self.rig.gpus("power_losses"))


@pytest.fixture
def factory(tmp_path, monkeypatch):
    """`wired` changes only the hardware, and `edits` the board file too."""
    with serving(tmp_path, monkeypatch) as serve:

        def make(profile, *edits, wired=(), on=False):
            edits += (ON,) if on and "expander" in edited(profile).get("power", {}) else ()
            files = {"board.json": json.dumps(edited(profile, edits)).encode()}
            made = Factory(serve(profile, edits=(*edits, *wired), files=files))
            made.run(5 * on)
            return made

        yield make


def having(result, record):
    return {c["subject"]: c["message"] for c in record["checks"] if c["result"] == result}


def problems(record):
    found = having("problem", record)
    assert (record["ok"], record["verdict"] == "failed") == (not found, bool(found))
    return found


def slow(*values):
    return pytest.param(*values, marks=thorough)


@pytest.mark.parametrize(
    ("profile", "kind", "part", "subjects"),
    [
        ("passive", "fuse-blown", "gpu2", {"gpu2 fuse", "gpu2 fuse-blown"}),
        ("passive", "rail-sag", None, {"input.voltage", "gpu0.voltage", "input rail-sag"}),
        ("pex8749", "link-narrow", "gpu1", {"gpu1 link", "gpu1 link-narrow"}),
        slow("water", "leak", "coolant", {"coolant leak"}),
        slow("pex8749", "fuse-blown", "gpu2", {"gpu2 fuse", "gpu2 fuse-blown"}),
        slow("pex8749", "rail-sag", None, {"input.voltage", "input rail-sag"}),
        slow("pex8749", "overcurrent", "gpu3", {"gpu3 fuse", "gpu3 overcurrent"}),
        slow("pex8749", "converter-off", "gpu0", {"gpu0 converter-off", "gpu0.voltage"}),
        slow("pex8749", "overtemperature", "gpu0", {"gpu0 overtemperature"}),
        slow("pex8749", "bus-stuck", None, {"i2c1"}),
        slow("passive", "mains-lost", None, {"board power-lost"}),
        slow("passive", "sensor-lost", "input", {"input ina226", "input sensor-lost"}),
        slow("passive", "fan-stall", "fan1", {"fan1 fan-stall"}),
        ("retrofit", "fan-slow", "fan1", {"fan1"}),
        slow("retrofit", "tach-noise", "fan2", {"fan2"}),
        slow("retrofit", "fan-reversed", "fan2", {"fan2"}),
        slow("retrofit", "feed-lost", None, {"gpu0 feed-lost"}),
        slow("openfan", "fan-controller-lost", None, {"emc2305"}),
    ],
)
def test_a_fault_fails_it_by_name(factory, profile, kind, part, subjects):
    line = factory(profile, on=True)
    line.rig.inject(kind, part)
    line.feeds = kind != "feed-lost"
    line.run(1)
    assert subjects <= problems(line.selftest()).keys()


@pytest.mark.parametrize("watts", [42, 300])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("profile", profile_names())
@pytest.mark.one_case_in(19)
def test_a_healthy_board_passes(factory, profile, seed, watts):
    line, chance = factory(profile, on=True), random.Random(seed)
    for gpu in line.board.gpus.values():
        gpu.noise_c = 0.5 * bool(seed)
    line.rig.load(watts)
    line.run(chance.randrange(2, 20))

    def wobble():
        for name in line.board.gpus if seed and watts > 42 else ():
            line.rig.load(chance.uniform(300 - 100 * seed, 300), name)

    assert problems(line.selftest(wobble)) == {}
    assert line.rig.gpus("power_losses") == [0] * 4


def test_the_record_says_which_board_and_what_was_not_proved_and_never_changes(factory):
    line = factory("passive", on=True)
    record, view = line.selftest(), line.service.view()
    assert (record["id"], record["profile"]) == (view["id"], "passive")
    assert view["firmware"].items() <= record["firmware"].items()
    assert record["started"] < record["time"]
    assert (record["ok"], record["verdict"]) == (True, "incomplete")
    assert {"latch", "gpu0 THERM_OVERT#"} <= having("skipped", record).keys()
    assert record["counts"]["skipped"] == len(having("skipped", record))
    assert {"gpu0 watts", "input watts", "gpu0 fuse", "faults"} <= having("ok", record).keys()
    (rail,) = next(c["measurements"] for c in record["checks"] if c["subject"] == "gpu1.voltage")
    assert rail["value"] == pytest.approx(line.board.supply.volts, abs=0.02)
    assert (rail["unit"], rail["min"], rail["max"]) == ("V", 11.4, 12.6)
    line.rig.inject("rail-sag")
    line.run(2)
    assert line.job()["result"] == record


def test_a_fault_that_comes_and_goes_during_the_test_fails_it(factory):
    line = factory("passive", on=True)
    events = iter([lambda: None, lambda: line.rig.inject("rail-sag"), line.rig.repair])
    assert problems(line.selftest(lambda: next(events, int)())).keys() == {"input rail-sag"}


@pytest.mark.parametrize(
    ("wrong", "subjects"),
    [
        (("0x41, shunt_mohm: 1", "0x41, shunt_mohm: 2"), {"gpu1 watts"}),
        slow(("0x44, shunt_mohm: 0.5", "0x44, shunt_mohm: 0.25"), {"input watts"}),
    ],
)
def test_a_wrong_shunt_shows_in_the_watts_of_an_idle_board(factory, wrong, subjects):
    assert subjects <= problems(factory("passive", wired=[wrong], on=True).selftest()).keys()


@thorough
def test_an_input_that_reads_too_much_shows_under_load(factory):
    line = factory("passive", wired=[("shunt_mohm: 0.5", "shunt_mohm: 0.68")], on=True)
    line.rig.load(250)
    assert problems(line.selftest()).keys() == {"input watts"}


def test_a_rail_that_is_too_high_fails_though_it_is_no_fault(factory, monkeypatch):
    monkeypatch.setattr("sxmsim.parts._SUPPLY_VOLTS", 12.8)
    line = factory("passive", on=True)
    line.rig.load(100)
    assert "not 11.4 to 12.6 V" in problems(line.selftest())["input.voltage"]


@thorough
@pytest.mark.parametrize(("limits", "result"), [("0.85, 0.95", "ok"), ("0.95, 1.05", "problem")])
def test_the_board_file_gives_the_limits_of_another_rail(factory, limits, result):
    edit = ("  switch_core:\n", f"  switch_core:\n    rail_v: [{limits}]\n")
    assert "switch_core.voltage" in having(result, factory("pex8749", edit, on=True).selftest())


@pytest.mark.parametrize(
    ("wired", "result"),
    [slow((), "ok"), ([("top_ohm: 47000", "top_ohm: 56000")], "problem")],
)
def test_a_divider_is_judged_as_a_rail_and_a_panel_is_left_to_a_person(factory, wired, result):
    parts = ("parts:\n", f"panel: {{led: GP25}}\nparts:\n  input:\n    chips: [{DIVIDER}]\n")
    record = factory("retrofit", parts, wired=wired, on=True).selftest()
    assert "input.voltage" in having(result, record)
    assert (record["ok"], "panel led" in having("skipped", record)) == (result == "ok", True)


@thorough
@pytest.mark.parametrize("profile", ["retrofit", "retrofit-relay"])
def test_a_divider_that_reads_nothing_is_not_taken_for_a_supply_that_is_off(factory, profile):
    line = factory(profile, ("parts:\n", f"parts:\n  input:\n    chips: [{DIVIDER}]\n"), on=True)
    line.rig.inject("divider-open", "input")
    assert "input.voltage" in problems(line.selftest())


@thorough
def test_a_stuck_button_fails_it(factory):
    line = factory("passive", ("parts:\n", "panel: {button: GP22}\nparts:\n"), on=True)
    line.rig.inject("button-stuck")
    assert "board button-stuck" in problems(line.selftest())


def test_no_overt_line_is_pulled_down_under_a_running_gpu(factory):
    line = factory("passive", on=True)
    line.rig.load(200)
    line.selftest()
    assert list(line.rig.state().job.result["overt"].values()) == [[True, None]] * 4


def test_a_misplaced_overt_pin_shows_with_the_power_off(factory):
    line = factory("passive", wired=[("overt: GP18", "overt: GP22")])
    assert problems(line.selftest()).keys() == {"gpu2 THERM_OVERT#"}


def test_a_healthy_relay_board_passes_though_it_has_no_watt_meters(factory):
    record = factory("retrofit-relay", on=True).selftest(relay=True)
    assert (record["verdict"], "relay" in having("ok", record)) == ("passed", True)


# The bring-up


@pytest.mark.parametrize("profile", [slow("pex8749"), "passive"])
def test_a_good_board_is_walked_in_order_and_left_off(factory, profile):
    line = factory(profile)
    changes = watch_enables(line.rig)
    record = line.bring_up()
    assert (problems(record), line.is_off(), line.rig.faults()) == ({}, True, set())
    pins = [step["enable"] for step in edited(profile)["power"]["sequence"]]
    first = changes[: len(pins)]
    assert [(pin, high) for _, pin, high in first] == [(pin, True) for pin in pins]
    assert all(later[0] - earlier[0] >= 2 for earlier, later in itertools.pairwise(first))
    passed = having("ok", record)
    assert {"latch", "fan3", "cooling", "step pwr_en", "gpu3.voltage", "power off"} <= passed.keys()
    assert ("gpu1 THERM_OVERT#" in passed) == (profile == "pex8749")
    assert "step clocks" in having("skipped", record)


@pytest.mark.parametrize(
    ("profile", "fault", "wired", "step", "subject"),
    [
        ("passive", ("rail-sag",), (), "supply", "input.voltage"),
        slow("passive", (), [("pwm: GP9,", "pwm: GP21,")], "cooling", "fan3"),
        slow("passive", ("fan-stall", "fan0"), (), "cooling", "fan0 fan-stall"),
        slow("passive", ("fan-slow", "fan2"), (), "cooling", "fan2"),
        slow("passive", ("fuse-blown", "gpu1"), (), "supply", "gpu1 fuse-blown"),
        slow("passive", ("mains-lost",), (), "supply", "step supply"),
        slow("passive", (), [("overt: GP18", "overt: GP22")], "standby", "gpu2 THERM_OVERT#"),
        slow("passive", (), [("set: GP14", "set: GP21")], "standby", "latch"),
        slow("pex8749", ("fuse-blown", "gpu2"), (), "gpu2", "gpu2 fuse-blown"),
        slow("pex8749", ("overcurrent", "gpu1"), (), "gpu1", "gpu1 overcurrent"),
        slow("pex8749", (), [("address: 0x12", "address: 0x14")], "cooling", "gpu2 lm25066"),
    ],
)
def test_it_stops_at_the_first_failure_before_any_gpu_runs(
    factory, profile, fault, wired, step, subject
):
    line = factory(profile, wired=wired)
    if fault:
        line.rig.inject(*fault)
    record = line.bring_up()
    assert subject in problems(record)
    assert {c["step"] for c in record["checks"] if c["result"] == "problem"} == {step}
    assert (line.is_off(), line.has_run_a_gpu()) == (True, False)
    assert having("skipped", record)["step pwr_en"] == "not reached"
    line.rig.repair()
    line.rig.client.power("clear")
    line.run(3)
    assert line.is_off()


def test_a_fan_with_no_tach_proves_no_cooling(factory):
    line = factory("passive", (", tach: GP12", ""))
    assert "gpu2" in problems(line.bring_up())["cooling"]
    assert (line.is_off(), line.has_run_a_gpu()) == (True, False)


def test_a_board_with_empty_sockets_is_walked_but_proves_no_cooling(factory):
    empty = [(f"  gpu{n}:\n    fuse", f"  gpu{n}:\n    fitted: false\n    fuse") for n in range(4)]
    record = factory("pex8749", *empty).bring_up()
    assert (problems(record), "cooling" in having("skipped", record)) == ({}, True)


@thorough
def test_a_gpu_that_ignores_its_enable_is_found_with_the_supply(factory):
    line = factory("pex8749")
    line.board.parts["gpu1"].damage.add("mosfet-shorted")
    assert "gpu1.voltage off" in problems(line.bring_up())
    assert line.is_off()


@thorough
def test_a_narrow_link_fails_the_running_board(factory):
    line = factory("pex8749")
    line.rig.inject("link-narrow", "gpu3")
    assert ("gpu3 link" in problems(line.bring_up()), line.is_off()) == (True, True)


@thorough
def test_a_blank_eeprom_is_named_as_the_cause_of_the_narrow_links(factory):
    line = factory("pex8749")
    line.rig.inject("blank-eeprom")
    assert "it is not loaded" in problems(line.bring_up())["switch EEPROM"]


@pytest.mark.parametrize("edits", [(), slow([("pwm: GP7,", "pwm: fan0,")])])
def test_a_reversed_fan_that_has_been_rewired_passes(factory, edits):
    line = factory("passive", *edits, on=True)
    for fan in ("fan0", "fan1"):
        line.rig.inject("fan-reversed", fan)
    line.run(20)
    line.rig.client.power("off", force=True)
    line.run(3)
    line.rig.repair()
    assert ("fan1", "fan-reversed") in line.rig.faults()
    assert problems(line.bring_up()) == {}


@thorough
def test_crossed_overt_wires_show_when_each_gpu_runs_alone(factory):
    line = factory("pex8749", wired=CROSSED)
    found = problems(line.bring_up())
    assert found.keys() == {"gpu1 THERM_OVERT#"}
    assert "GP18 (gpu2's) rose" in found["gpu1 THERM_OVERT#"]
    assert (line.is_off(), line.rig.faults()) == (True, set())


def cancel_with_a_failed_write(line):
    line.rig.inject("write-refused")
    line.ask("DELETE")


MISHAPS = {
    "silence": lambda line: line.rig.run(10),
    "reset": lambda line: line.rig.inject("mcu-reset"),
    "cancel": cancel_with_a_failed_write,
    "hang": lambda line: line.rig.inject("mcu-hang"),
    "power on": lambda line: line.rig.client.power("on"),
}


@pytest.mark.parametrize(
    ("mishap", "step"),
    [
        *((mishap, "cooling") for mishap in MISHAPS),
        *(slow(mishap, "running") for mishap in MISHAPS if mishap != "power on"),
    ],
)
def test_whatever_stops_it_the_power_goes_off(factory, mishap, step):
    line = factory("passive", on=True)  # its policy would start it, if anything did
    line.start(power_off=True, force=True).raise_for_status()
    line.walk(until=step)
    assert line.board.supply.up
    MISHAPS[mishap](line)
    line.rig.run(5)
    assert line.is_off()
    assert line.rig.gpus("power_losses") == [2 if step == "running" else 1] * 4
    if mishap not in ("reset", "hang"):
        line.run(1)
        assert "bring-up" in problems(line.job()["result"])


REQUESTS = {
    "power on": lambda client: client.power("on", until="supply"),
    "power clear": lambda client: client.power("clear"),
    "policy": lambda client: client.set_policy("follow-host"),
}


@pytest.mark.parametrize("request_power", REQUESTS.values(), ids=REQUESTS)
def test_a_reset_turns_it_off_whoever_has_asked_for_power(factory, request_power):
    rig = factory("passive").rig
    rig.client.start_bring_up(False, False)
    rig.run(4)
    rig.client.renew_bring_up(2, "step", "supply")
    rig.run(2)
    request_power(rig.client)
    rig.run(0.1)
    rig.reset()
    rig.run(2)
    assert not rig.board.supply.up


def test_a_power_on_after_it_outlasts_a_reset_again(factory):
    rig = factory("passive").rig
    rig.client.start_bring_up(False, False)
    rig.client.stop_job()
    rig.run(1)
    rig.client.power("on")
    rig.run(3)
    rig.reset()
    rig.run(2)
    assert (rig.gpus("powered"), rig.gpus("power_losses")) == ([True] * 4, [0] * 4)


@pytest.mark.parametrize(
    ("edits", "pin", "step"),
    [((), "P10", "supply"), slow([("enable: P02", "enable: P02, good: P13")], "P13", "aux_rails")],
)
def test_a_good_line_that_is_stuck_high_fails_its_step(factory, edits, pin, step):
    line = factory("passive", *edits)
    apply = line.board.expander.apply
    line.board.expander.apply = lambda name, high: apply(name, high or name == pin)
    assert f"{pin} was high before" in problems(line.bring_up())[f"step {step}"]
    assert (line.is_off(), line.has_run_a_gpu()) == (True, False)


def test_a_board_that_someone_turns_off_is_not_turned_on_again(factory):
    line = factory("passive")
    line.start()
    line.walk(until="aux_rails")
    line.run(1)
    line.rig.client.power("off")
    assert (line.walk()["result"]["ok"], line.has_run_a_gpu()) == (False, False)
    assert line.board.supply.starts == 1


def test_the_firmware_itself_does_not_undo_a_power_off(factory):
    rig = factory("passive").rig
    rig.client.start_bring_up(False, False)
    rig.run(4)
    rig.client.renew_bring_up(2, "step", "supply")
    rig.run(2)
    rig.client.power("off")
    rig.run(1)
    rig.client.renew_bring_up(3, "step", "supply")
    rig.run(2)
    assert (rig.state().job.state, rig.board.supply.starts) == ("failed", 1)


LOW_GPU = ("part: gpu1, enable: P05", "part: gpu1, enable: P05, active_low: true")
OWN_PCB = (
    ("enable: P00", "enable: P00, active_low: true"),
    ("enable: P11", "enable: P11, active_low: true"),
    ("policy: off", "policy: follow-host\n  host_power: GP21\n  start_delay_ms: 12000"),
    ("parts:\n", "panel: {led: GP25, button: GP22}\nparts:\n"),
)


@thorough
@pytest.mark.parametrize("mishap", [None, "reset"])
def test_a_pcb_with_active_low_enables_a_delay_and_a_panel(factory, mishap):
    line = factory("passive", *OWN_PCB)
    line.run(20)
    line.start(power_off=True, force=True).raise_for_status()
    job = line.walk(until=mishap and "running")
    if mishap:
        MISHAPS[mishap](line)
    else:
        assert problems(job["result"]) == {}
    line.rig.run(20)
    assert not line.board.supply.up


@thorough
def test_an_enable_of_the_wrong_sense_is_found_before_pwr_en(factory):
    line = factory("pex8749", wired=[LOW_GPU])
    assert "gpu1.voltage off" in problems(line.bring_up())
    assert (line.board.supply.up, line.has_run_a_gpu()) == (False, False)


def test_running_gpus_are_dropped_only_with_consent(factory):
    line = factory("passive", on=True)
    assert line.start(force=True).json()["code"] == "bring-up-needs-consent"
    assert line.start(power_off=True).json()["code"] == "host-running"
    line.run(2)
    assert line.rig.gpus("power_losses") == [0] * 4


def test_the_firmware_itself_starts_nothing_before_the_fans_are_tried(factory):
    line = factory("passive")
    line.rig.client.start_bring_up(False, False)
    line.rig.run(4)
    line.rig.client.renew_bring_up(2, "step", "ready")
    line.rig.run(3)
    assert (line.rig.state().job.state, line.has_run_a_gpu()) == ("failed", False)


@pytest.mark.parametrize(
    ("profile", "edits"), [("retrofit-relay", ()), ("passive", [("rails_good: true, ", "")])]
)
def test_a_board_that_cannot_be_walked_safely_is_refused(factory, profile, edits):
    assert factory(profile, *edits).start(power_off=True, force=True).status_code == 422
