"""The board `host`: GPUs with no Pico, and unbound GPUs beside one."""

import contextlib
import json
import math
import re
import shutil
import sys
from pathlib import Path

import pynvml
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from gpu_rig import DISPLAY, bindings
from no_pico_rig import Machine
from sxmctl.cli import choice
from sxmctl.cli.board_view import draw
from sxmctl.cli.output import console
from sxmctl.errors import ConflictError
from sxmctl.gpus.messages import GpuReading
from sxmctl.gpus.own_levels import own_levels
from sxmctl.mqtt.entities import device_of, discovery
from sxmctl.mqtt.topics import Topics
from sxmctl.state import views
from sxmtest.supply_rig import EVERY_PART

STORED = Path(__file__).parent / "stored"
GEFORCE = DISPLAY | {"max_operating": 93, "slowdown": 95, "shutdown": 98}
IDLE_WATTS = 44.5 + 40.96 + 39.45 + 39.97
LIMITS = ("temperature_limit", "temperature_slowdown", "temperature_shutdown")


@pytest.fixture
def machine(library, tmp_path, monkeypatch):
    monkeypatch.setattr("sxmctl.state.fleet.STALE_AFTER_S", math.inf)
    with contextlib.ExitStack() as stack:
        yield lambda config="": Machine(library, tmp_path, config, stack)


def screen(machine):
    with console.capture() as captured:
        console.print(draw([board.view() for board in machine.fleet.shown()]))
    return " ".join(captured.get().split())


def command_guard(tmp_path):
    script = "import os, sys; print(os.environ['SXMCTL_FAULT_KIND'], file=open(sys.argv[1], 'a'))"
    run = json.dumps([sys.executable, "-Sc", script, str(tmp_path / "ran")])
    return f"guards: {{command: {{run: {run}}}}}\n"


def test_the_gpus_are_a_board_in_every_view(machine, library):
    m = machine()
    assert m.ids() == []
    library.gpus[1]["power"] = 250
    m.run(11)
    watts = IDLE_WATTS - 40.96 + 250
    (board,) = m.get("/boards")
    assert (board["id"], board["health"], list(board["parts"])) == (
        *("host", "ok"),
        ["gpu0", "gpu1", "gpu2", "gpu3"],
    )
    die = board["sensors"]["gpu1.temperature"]
    assert (die["value"], die["levels"]) == (
        40,
        {"warning": 80, "critical": 83, "power_down": None},
    )
    assert board["sensors"]["gpu1.energy"]["value"] == approx(2500)
    assert m.get("/power")["watts"] == approx(watts)
    assert m.get("/boards/host/history?sensor=gpu1")["sensors"]["gpu1.power"]["max"][0] == 250
    assert {
        'sxmctl_temperature_celsius{board="host",part="gpu1"} 40.0',
        f"sxmctl_total_power_watts {watts:.2f}",
    } <= set(m.ask("GET", "/metrics").text.splitlines())
    chassis = "/redfish/v1/Chassis/host"
    assert m.get(f"{chassis}/EnvironmentMetrics")["PowerWatts"]["Reading"] == approx(watts)
    assert list(m.get(f"{chassis}/Sensors/gpu1.temperature")["Thresholds"]) == [
        *("UpperCaution", "UpperCritical")
    ]
    assert re.search(r"total 374 W .* gpu1 40.0 38.0 250.0 300 135 0 00:05.0", screen(m))
    assert [(each["board"], each["part"]) for each in m.get("/gpus")][1] == ("host", "gpu1")
    assert m.agent.problem is None


def test_a_guests_feed_is_accepted_and_its_end_is_a_fault(machine):
    m = machine()
    m.driver_runs = False
    body = {"sender": "vm", "gpus": [{"uuid": "GPU-a", "temperature": 50, "power": 100}]}
    reply = m.ask("PUT", "/feed", json=body).json()
    assert (reply["accepted"], reply["ignored"]) == (1, [])
    m.run(2)
    assert (m.host().sensors["gpu0.power"].value, m.faults()) == (100, set())
    m.run(4)
    assert m.faults() == {("gpu0", "feed-lost")}
    assert {sensor.value for sensor in m.host().sensors.values()} == {None}
    assert (m.get("/power")["watts"], m.get("/power")["partial"]) == (None, True)
    m.ask("PUT", "/feed", json=body)
    m.run(1)
    assert m.faults() == set()
    assert m.host().sensors["gpu0.energy"].value == 0  # nothing is made up for the gap


def test_a_hot_gpu_is_slowed_and_runs_the_command_once(machine, library, tmp_path):
    m = machine(command_guard(tmp_path))
    library.gpus[2]["temperature"] = 81
    m.run(3)
    assert (m.faults(), m.caps()) == ({("gpu2", "temperature-high")}, [300] * 4)
    library.gpus[2]["temperature"] = 91
    m.run(4)
    assert m.faults() == {("gpu2", "gpu-hot"), ("board", "caps-lowered")}
    assert (m.host().health, m.caps()) == ("critical", [300, 300, 100, 300])
    assert (tmp_path / "ran").read_text() == "gpu-hot\n"
    reason = m.host().gpus["gpu2"].held_reason
    assert "91 °C" in reason and f"gpu2 held back: {reason}" in screen(m)
    assert re.search('gpu_held{board="host",by="guard",part="gpu2"', m.ask("GET", "/metrics").text)
    assert reason in m.get("/redfish/v1/Chassis/host/Sensors/gpu2.power")["Description"]
    library.gpus[2]["temperature"] = 50
    m.run(65)
    assert (m.faults(), m.caps()) == (set(), [300] * 4)
    assert m.get("/boards/host/explanation")["kind"] == "gpu-hot"


def test_another_card_has_its_own_levels_and_is_never_capped(machine, library):
    library.gpus = [dict(GEFORCE, temperature=86), dict(DISPLAY, uuid="GPU-2", temperature=99)]
    m = machine()
    m.run(4)
    assert m.faults() == set()
    assert m.host().sensors["gpu1.temperature"].levels is None
    library.gpus[0]["temperature"] = 94
    m.run(12)
    assert (m.faults(), m.caps()) == ({("gpu0", "gpu-hot")}, [30, 30])


def test_an_sxm_gpu_with_lower_limits_is_slowed_sooner(machine, library):
    del library.gpus[0]["max_operating"]
    library.gpus[0] |= {"slowdown": 82, "shutdown": 85, "temperature": 79}
    library.gpus[1] |= {"max_operating": 140, "slowdown": 0, "shutdown": 2**32 - 7}
    library.gpus[1]["temperature"] = 84
    m = machine()
    m.run(4)
    assert m.caps() == [150, 100, 300, 300]


def test_a_limit_whose_call_fails_once_is_asked_for_again(machine, library):
    library.gpus = [GEFORCE | {"error": pynvml.NVML_ERROR_UNKNOWN}]
    library.gpus[0]["only"] = ["DeviceGetTemperatureThreshold"]
    m = machine()
    m.run(1)
    library.gpus[0]["error"], calls = 0, []
    m.run(1)
    assert m.host().sensors["gpu0.temperature"].levels.critical == 93
    library.before_call = calls.append
    m.run(1)
    assert calls and "DeviceGetTemperatureThreshold" not in calls


@given(st.tuples(*[st.none() | st.floats(-20, 125)] * 3), st.sampled_from(["A100-SXM4", "RTX"]))
def test_no_limit_gives_a_level_that_is_absurd_or_too_late(limits, name):
    reading = GpuReading(name=name, **dict(zip(LIMITS, limits, strict=True)))
    levels = own_levels(reading).get("temperature")
    assert levels or not reading.is_sxm
    if levels:
        assert 70 <= levels.critical <= (92 if reading.is_sxm else 105)
        assert all(levels.critical <= each for each in limits if each and 77 <= each <= 92)


def test_a_lost_gpu_is_a_fault_and_the_others_keep_their_parts(machine, library):
    m = machine()
    m.run(2)
    before, gone = m.parts(), library.gpus.pop(1)
    library.xids.append((library.gpus[2]["uuid"], 48))
    m.run(4)
    assert (m.faults(), m.parts()) == ({("gpu1", "gpu-lost")}, before)
    assert "total at least 124 W; no watts from host gpu1" in screen(m)
    assert m.get("/redfish/v1/Chassis/host/EnvironmentMetrics")["PowerWatts"]["Reading"] is None
    events = {(each["part"], each["kind"]) for each in m.get("/boards/host/events")}
    assert {("gpu3", "gpu-xid"), ("gpu1", "gpu-lost")} <= events

    library.gpus.reverse()
    m.restart()
    m.run(31)
    assert (m.faults(), m.host().health, m.parts()) == ({("gpu1", "feed-lost")}, "warning", before)
    assert m.ask("DELETE", "/boards/host").is_success
    m.run(1)
    assert (m.faults(), list(m.host().parts)) == (set(), ["gpu0", "gpu2", "gpu3"])
    assert m.ask("DELETE", "/boards/host").status_code == 409

    library.gpus += [gone | {"uuid": "GPU-new"}, gone]
    m.restart()
    m.run(1)
    assert m.parts() == before | {"GPU-new": "gpu4"}


@pytest.mark.parametrize("text", [None, "{", '{"version": 2}'])
def test_no_gpu_gets_anothers_history_when_the_numbers_are_lost(machine, library, tmp_path, text):
    m = machine()
    m.run(2)
    path = tmp_path / "host-gpus.json"
    path.write_text(text) if text else path.unlink()
    del library.gpus[0]
    m.restart()
    m.run(2)
    assert list(m.host().parts) == ["gpu4", "gpu5", "gpu6"]
    is_newer = text is not None and "version" in text
    assert m.faults() == ({("board", "boards-unreadable")} if is_newer else set())


def test_the_stored_numbers_of_version_1_are_read(machine, tmp_path):
    shutil.copy(STORED / "host-gpus-1.json", tmp_path / "host-gpus.json")
    m = machine()
    m.run(1)
    assert m.parts()["GPU-bf428e1d-f221-55de-a77f-a61755a4d727"] == "gpu2"
    assert list(m.host().parts) == ["gpu2", "gpu6", "gpu7", "gpu8"]


def test_what_needs_an_mcu_is_refused_with_its_cause(machine):
    m = machine()
    m.run(1)
    for method, route, body in [
        ("POST", "power", {"action": "off"}),
        ("PUT", "fans/fan0/override", {"duty": 50, "seconds": 10}),
        ("GET", "config", None),
        ("GET", "firmware", None),
        ("POST", "job", {"name": "scan"}),
    ]:
        reply = m.ask(method, f"/boards/host/{route}", json=body)
        assert (reply.status_code, reply.json()["code"]) == (409, "no-controller")
    reset = "/redfish/v1/Chassis/host/Actions/Chassis.Reset"
    assert "needs a Pico" in m.ask("POST", reset, json={"ResetType": "On"}).text
    with pytest.raises(ConflictError, match="needs a Pico"):
        choice.chosen_boards(Client(m), None)
    assert m.ask("PUT", "/gpus/limits", json={"gpus": ["gpu1"], "watts": 200}).is_success
    m.run(1)
    assert m.caps() == [300, 200, 300, 300]


class Client:
    def __init__(self, machine):
        self.ports, self._machine = machine.ports, machine

    def shown_boards(self):
        return [views.Board(**each) for each in self._machine.get("/boards?host=true")]


def test_a_board_that_is_yet_to_answer_is_not_taken_for_none(machine):
    m = machine()
    m.fleet.awaits_a_board = lambda: True
    m.run(2)
    assert m.ids() == []
    m.fleet.report_absent()
    m.run(1)
    assert m.ids() == ["host"]


@pytest.mark.parametrize("questions", range(1, 9))
def test_the_gpus_are_numbered_in_order_whenever_the_wait_for_a_board_ends(
    machine, library, questions
):
    m = machine()
    answers = iter([True] * questions)  # another thread ends the wait, at any moment
    m.fleet.awaits_a_board = lambda: next(answers, False)
    m.run(questions + 1)
    assert m.parts() == {gpu["uuid"]: f"gpu{n}" for n, gpu in enumerate(library.gpus)}


def test_a_pico_comes_is_lost_and_is_forgotten(machine, library, tmp_path):
    library.gpus.append(dict(GEFORCE))
    m = machine(bindings(library.gpus[:2]) + command_guard(tmp_path))
    m.run(2)
    m.plug_in("retrofit")
    library.gpus[4]["temperature"] = 99  # beside a Pico, such a card raises nothing
    m.run(4)
    pico = m.pico.id
    assert (m.ids(), m.ids("?host=true")) == ([pico], [pico, "host"])
    assert (list(m.pico.view().gpus), list(m.host().gpus)) == (
        ["gpu0", "gpu1"],
        ["gpu2", "gpu3", "gpu4"],
    )
    total = m.get("/power")
    assert (total["watts"], total["partial"]) == (approx(IDLE_WATTS + 8, abs=0.2), False)
    everything = m.get("/redfish/v1/Chassis/all/EnvironmentMetrics")
    assert everything["PowerWatts"]["Reading"] == total["watts"]
    assert m.get("/redfish/v1/Managers")["Members@odata.count"] == 1
    assert [each.id for each in choice.chosen_boards(Client(m), None)] == [pico]
    assert [each.id for each in choice.chosen_boards(Client(m), "all")] == [pico]
    assert m.faults() == set() and not (tmp_path / "ran").exists()

    m.restart()
    library.gpus[0]["temperature"] = 91
    m.run(4)
    assert [(each["id"], each["connected"]) for each in m.get("/boards")] == [(pico, False)]
    assert "lost: not connected" in screen(m) and "gpu0 is too hot" in screen(m)
    assert m.get("/power")["partial"] and (tmp_path / "ran").read_text() == "gpu-hot\n"

    assert m.ask("DELETE", f"/boards/{pico}").is_success
    m.run(1)
    assert (m.ids(), m.get("/power")["partial"]) == (["host"], False)
    assert list(m.host().gpus) == [f"gpu{number}" for number in range(5)]


def test_gpus_that_a_board_has_turned_off_are_not_lost_when_it_goes(machine, library):
    m = machine()
    m.plug_in("pex8749")
    m.run(1)
    m.rig.client.power("off", True, None, None)
    m.run(2)
    library.gpus = []
    m.run(3)
    m.unplug()
    m.run(15)
    assert m.faults() == set()


def test_a_board_with_its_own_meters_has_the_unbound_gpus_watts_and_energy(machine, library):
    library.gpus.append(dict(DISPLAY))
    m = machine()
    m.plug_in("pex8749")
    m.run(4)
    assert m.host().sensors["gpu0.power"].value == 44.5
    feed = sum(s.value for s in m.pico.view().sensors.values() if s.quantity == "power")
    assert m.get("/power")["watts"] == approx(feed + 8) and not m.get("/power")["partial"]
    counted = [(each["board_id"], each["part"]) for each in m.get("/energy")["gpus"]]
    assert sorted(counted) == [(m.pico.id, f"gpu{n}") for n in range(4)] + [("host", "gpu4")]

    library.gpus.append(library.gpus[0] | {"uuid": "GPU-fifth"})
    m.run(32)
    assert m.get("/power")["partial"]  # one of the five is not on the board


def test_the_total_is_at_the_wall_where_supplies_report_it(machine):
    m = machine()
    m.plug_in("water", edits=EVERY_PART)
    m.run(4)
    wall = sum(each.input_watts for each in m.rig.board.supplies.values())
    total = m.get("/power")
    assert (total["watts"], total["at_the_wall"]) == (approx(wall, abs=4), True)
    assert "at the wall" in screen(m)
    report = m.get("/energy")
    assert [each["part"] for each in report["supplies"]] == ["psu0", "psu1"]
    assert report["kwh"] == approx(3 * IDLE_WATTS / 3.6e6, abs=1e-6)
    m.rig.inject("sensor-lost", "psu1")
    m.run(4)
    assert m.get("/power")["boards"][0]["missing"] == ["psu1.input_power"]


def test_energy_goes_on_across_a_restart_and_has_its_cost(machine, library):
    library.gpus = [library.gpus[0] | {"power": 360}, library.gpus[1] | {"power": 180}]
    m = machine("energy: {price_per_kwh: 0.5, currency: EUR}")
    assert (m.get("/energy")["kwh"], m.get("/energy")["cost"]) == (None, None)
    m.run(51)
    m.restart()
    m.run(51)
    report = m.get("/energy?since=1h")
    assert [(each["part"], each["kwh"]) for each in report["gpus"]] == [
        ("gpu0", 0.01),
        ("gpu1", 0.005),
    ]
    assert (report["kwh"], report["cost"], report["currency"]) == (0.015, 0.0075, "EUR")
    assert m.get("/energy?since=1w&until=1d")["kwh"] is None
    assert "only 30 days" in m.get("/energy?since=90d")["notes"][0]
    assert m.ask("GET", "/energy?since=1d&until=2d").status_code == 422


def test_two_daemons_hosts_are_two_devices_at_one_broker(machine):
    m = machine()
    m.run(1)
    device = device_of(m.host(), True, None)
    values = {each.key: each.value for each in device.entities}
    assert (values["total_power"], values["gpu0.held_back"]) == (approx(IDLE_WATTS), "No")
    first, second = (
        discovery(device.entities[0], device, Topics("sxmctl", "ha", daemon), 10)
        for daemon in ("a" * 12, "b" * 12)
    )
    assert all(first[key] != second[key] for key in ("unique_id", "state_topic", "device"))
