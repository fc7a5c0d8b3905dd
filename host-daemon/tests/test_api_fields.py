"""What the API says so that no client has to work it out: kinds, levels, states, ends and codes."""

import contextlib
import dataclasses
import json
import sqlite3
from pathlib import Path

import pytest

from served_rig import serving
from snapshots import A, snapshot
from sxmctl.boardfile.sources import read_source
from sxmctl.history import records
from sxmctl.link import replies
from sxmctl.state import known_boards
from sxmctl.state.fleet import Fleet
from sxmctl.state.names import NameStore

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def serve(tmp_path, monkeypatch):
    with serving(tmp_path, monkeypatch) as make:
        yield make


def feed(service, **dies):
    for _ in range(2):
        readings = {f"gpu{n}": [dies.get(f"gpu{n}", 40) * 1000, 40_000, 50_000] for n in range(4)}
        service.rig.client.feed(readings)
        service.run(1)


def test_each_part_has_its_kind_and_its_fans(serve):
    parts = serve(edits=[("  gpu3:\n    fuse", "  gpu3:\n    fitted: false\n    fuse")]).view()[
        "parts"
    ]
    kinds = {
        "gpu0": "gpu",
        "inlet": "inlet",
        "input": "supply",
        "switch_core": "other",
        "fan0": "fan",
    }
    assert {name: parts[name]["kind"] for name in kinds} == kinds
    assert parts["gpu1"] == {"kind": "gpu", "fitted": True, "fans": ["fan1"], "water_cooled": False}
    assert (parts["gpu3"]["kind"], parts["gpu3"]["fitted"]) == ("gpu", False)


def test_a_sensors_state_goes_by_the_levels_at_which_the_firmware_acts(serve):
    stated = ("{sensor: gpu1.temperature}", "{sensor: gpu1.temperature, critical: 70}")
    service = serve("retrofit", edits=[stated])
    assert service.view()["sensors"]["gpu0.temperature"]["state"] is None  # nothing is fed yet
    feed(service, gpu0=79, gpu1=70, gpu2=80)
    board = service.view()
    sensors = [board["sensors"][f"gpu{n}.temperature"] for n in range(3)]
    assert [each["state"] for each in sensors] == ["normal", "critical", "warning"]
    assert sensors[0]["levels"] == {"warning": 80, "critical": 83, "power_down": 88}
    assert sensors[1]["levels"] == {"warning": 67, "critical": 70, "power_down": 88}
    hot = {fault["kind"]: fault["sensors"] for fault in board["faults"] if fault["sensors"]}
    assert hot == {
        "overtemperature": ["gpu1.temperature"],
        "temperature-high": ["gpu2.temperature"],
    }
    inlet = board["sensors"]["inlet.temperature"]
    assert (inlet["quantity"], inlet["levels"], inlet["state"]) == ("temperature", None, "normal")


def test_the_metrics_have_the_kinds_the_levels_and_the_zones_temperatures(serve, monkeypatch):
    monkeypatch.setattr("sxmctl.api.metrics.list_gpus", lambda service: [])
    service = serve("retrofit")
    assert service.view()["zones"]["gpu0"]["temperature"] is None
    assert "zone_temperature" not in service.ask("GET", "/metrics").text
    feed(service, gpu0=70)
    degrees = service.view()["zones"]["gpu0"]["temperature"]
    assert degrees == pytest.approx(70, abs=2)
    board = f'board="{service.board.name}"'
    assert {
        f'sxmctl_part_info{{{board},kind="gpu",part="gpu0"}} 1.0',
        f'sxmctl_sensor_level{{{board},level="critical",part="gpu0",quantity="temperature"}} 83.0',
        f'sxmctl_zone_temperature_celsius{{{board},zone="gpu0"}} {degrees}',
    } <= set(service.ask("GET", "/metrics").text.splitlines())


def test_the_duty_of_a_fan_whose_controller_is_lost_is_missing(serve):
    def duties():
        sensors = service.view()["sensors"]
        return [sensors[f"fan{n}.duty"]["value"] for n in range(4)]

    service = serve("openfan")
    assert None not in duties()
    service.rig.inject("fan-controller-lost")
    service.run(2)
    assert duties() == [None] * 4
    service.rig.repair()
    service.run(8)
    assert None not in duties()


def test_a_cut_is_clearable_and_a_lost_sensor_is_not(serve):
    service = serve()
    service.rig.inject("sensor-lost", "inlet")
    service.rig.inject("overcurrent", "gpu2")
    service.run(2)
    clearable = {fault["kind"]: fault["clearable"] for fault in service.view()["faults"]}
    assert clearable == {"sensor-lost": False, "overcurrent": True}


def test_a_board_that_0_3_1_remembered_has_kinds_and_no_states(tmp_path):
    (tmp_path / "boards.json").write_bytes((STORED / "boards-1.json").read_bytes())
    fleet = Fleet(NameStore(tmp_path))
    fleet.remember(known_boards.KnownBoards(tmp_path))
    view = fleet.listed()[0].view()
    assert {name: part.kind for name, part in view.parts.items()} == {"gpu0": "gpu"}
    assert {sensor.state for sensor in view.sensors.values()} == {None}


def test_a_newer_list_of_boards_is_a_fault(tmp_path):
    (tmp_path / "boards.json").write_text('{"version": 2}')
    fleet = Fleet(NameStore(tmp_path))
    fleet.remember(known_boards.KnownBoards(tmp_path))
    (fault,) = fleet.publish(snapshot(A)).view().faults
    assert (fault.kind, fault.severity) == ("boards-unreadable", "warning")
    assert "boards.json is from a newer sxmctl" in fault.message


def test_no_total_counts_a_supplys_input_power(serve):
    service = serve("retrofit")
    channels = [("gpu0.power", "host"), ("gpu1.power", "host"), ("psu0.input_power", "pmbus")]
    now = service.board.snapshot
    identity = dataclasses.replace(now.identity, description=replies.Description(channels=channels))
    state = now.status.state.model_copy(update={"fans": {}})
    status = dataclasses.replace(now.status, state=state)
    values = [300_000, 250_000, 700_000]
    service.board.snapshot = dataclasses.replace(
        now, identity=identity, status=status, values=values
    )
    assert service.get(f"{service.chassis}/Sensors/psu0.input_power")["Reading"] == 700
    assert service.get(f"{service.chassis}/EnvironmentMetrics")["PowerWatts"] == {"Reading": 550}


def test_the_events_that_0_3_1_stored_tell_an_end_from_a_note():
    later = [
        ("gpu2", "fuse-blown", False, "gpu2: fuse-blown is no longer seen; returns not logged: 2"),
        ("fan0", "fan-stall", False, "fan0: fan-stall was reset by the daemon's restart"),
        ("board", "board-lost", True, "lost the board: the port went away"),
        ("board", "board-lost", False, "the board is back, on /dev/ttyACM0"),
        ("board", "mcu-reset", False, "the controller restarted"),
    ]
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.executescript((STORED / "history-1.sql").read_text())
        first = json.loads(db.execute("SELECT json FROM events").fetchone()[0])
        for number, row in enumerate(later, 4):
            event = first | dict(zip(("part", "kind", "active", "message"), row, strict=True))
            text = json.dumps(event | {"id": number})
            db.execute("INSERT INTO events VALUES (1, ?, ?)", [number, text])
        events = records.read_events(db, "3692664726e84549", 100)[::-1]
    phases = ["began" if each.active else "ended" if each.ended else "note" for each in events]
    assert phases == ["note", "began", "note", "ended", "ended", "began", "ended", "note"]


def refusal(reply):
    assert reply.json().keys() == {"detail", "code", "force"}
    return reply.status_code, reply.json()["code"], reply.json()["force"]


def test_an_error_has_a_code_and_says_whether_force_overrides_it(serve):
    service = serve()
    off = {"action": "off"}
    assert refusal(service.write("POST", "power", json=off)) == (409, "host-running", True)
    moved = read_source("pex8749").replace(b"pwm: GP6", b"pwm: GP21")
    applied = service.write("PUT", "config", content=moved)
    assert refusal(applied) == (409, "gpus-may-be-running", True)
    with service.operation_lock.hold(service.board, "trying a board file"):
        cycled = service.write("POST", "power", json={"action": "cycle"})
    assert refusal(cycled) == (409, "busy", False)
    assert refusal(service.write("POST", "power", json={})) == (422, "invalid", False)
    assert refusal(service.write("DELETE", "fans/fan9/override")) == (404, "not-found", False)
    assert refusal(service.write("PUT", "power")) == (405, "method-not-allowed", False)
    assert refusal(service.ask("PUT", "/api/v1/feed")) == (401, "unauthorized", False)
    assert service.write("POST", "power", json=off | {"force": True}).is_success


def test_a_board_file_that_only_a_newer_sxmctl_can_read_is_not_replaced_under_running_gpus(serve):
    service = serve()
    now = service.board.snapshot
    newer = dataclasses.replace(now.identity, document=now.identity.document | {"pump": {}})
    service.board.snapshot = dataclasses.replace(now, identity=newer)
    assert service.view()["sensors"]["gpu0.power"]["value"] > 0
    assert "pump" in service.get(f"/api/v1/boards/{service.board.id}/config")
    applied = service.write("PUT", "config", content=read_source("pex8749"))
    assert refusal(applied) == (409, "gpus-may-be-running", True)


def test_the_schema_keeps_the_released_name_of_a_switch_proposal(serve):
    paths = serve().get("/openapi.json")["paths"]
    for route in ("widths", "eeprom"):
        reply = paths[f"/api/v1/boards/{{id}}/switch/{route}"]["put"]["responses"]["200"]
        assert reply["content"]["application/json"]["schema"]["$ref"] == "#/components/schemas/Plan"


def test_a_zone_of_coolant_refuses_a_target_that_suits_a_die(serve):
    service = serve("water")
    refused = service.write("PUT", "zones/coolant/target", json={"target": 75})
    assert (refused.status_code, "52 °C" in refused.text) == (422, True)
    assert service.write("PUT", "zones/coolant/target", json={"target": 40}).is_success
    assert service.write("PUT", "zones/gpus/target", json={"target": 75}).is_success
    assert [zone["target"] for _, zone in sorted(service.view()["zones"].items())] == [40, 75]
