"""One entry in the catalogue is all that a quantity or a fault needs, and the manual lists each."""

import re
from pathlib import Path

import httpx
import pytest

from sxmctl.cli import status
from sxmctl.cli.output import console
from sxmctl.client.api import Api
from sxmctl.mqtt.entities import entities_of
from sxmctl.state import trends
from sxmctl.state.recordings import Recording, Trigger
from sxmproto import recording
from sxmproto.catalogue import faults, quantities
from sxmtest import made_up
from sxmtest.harness import eventually

DOCS = Path(__file__).parents[2] / "docs"
BOARD = f"/api/v1/boards/{made_up.BOARD_ID}"
CHASSIS = f"/redfish/v1/Chassis/{made_up.BOARD_ID}"
MESSAGE = "gpu0's seal has burst. Fetch a towel."


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with (
        pytest.MonkeyPatch.context() as monkeypatch,
        made_up.serving(tmp_path_factory.mktemp("made-up"), monkeypatch) as daemon,
        httpx.Client(base_url=daemon.url, trust_env=False, timeout=30) as http,
    ):
        daemon.get = lambda path: http.get(path).raise_for_status()
        yield daemon


def test_new_entries_show_in_the_rest_api(served):
    board = served.get(BOARD).json()
    sensor, (fault,) = board["sensors"]["gpu0.pressure"], board["faults"]
    assert (sensor["value"], sensor["unit"], sensor["quantity"]) == (123.46, "kPa", "pressure")
    assert (fault["kind"], fault["message"], board["health"]) == ("seal-burst", MESSAGE, "warning")
    assert served.get("/api/v1/quantities").json()["pressure"]["dashboard"]["label"] == "Coolant"


def test_new_entries_show_in_the_metrics(served):
    assert {
        "# HELP sxmctl_pressure_bars Pressure in the cold plate.",
        'sxmctl_pressure_bars{board="wet-cccc",part="gpu0"} 1.2346',
        'sxmctl_fault{board="wet-cccc",kind="seal-burst",part="gpu0",severity="warning"} 1.0',
    } <= set(served.get("/metrics").text.splitlines())


def test_new_entries_show_in_redfish(served):
    def health(path):
        return served.get(f"{CHASSIS}/{path}").json()["Status"]["Health"]

    sensor = served.get(f"{CHASSIS}/Sensors/gpu0.pressure").json()
    shown = [sensor[key] for key in ("Reading", "ReadingType", "ReadingUnits", "PhysicalContext")]
    assert shown == [123.46, "PressurekPa", "kPa", "GPU"]
    assert health("Sensors/gpu0.pressure") == health("ThermalSubsystem") == "Warning"
    assert health("Sensors/gpu0.temperature") == health("PowerSubsystem") == "OK"
    log = f"/redfish/v1/Managers/{made_up.BOARD_ID}/LogServices/EventLog/Entries"
    entry = served.get(log).json()["Members"][-1]
    assert (entry["MessageId"], entry["Severity"]) == ("seal-burst", "Warning")


def test_new_entries_show_in_home_assistant(served):
    entities = {each.key: each for each in entities_of(served.board.view(), False, None)}
    assert (entities["gpu0.pressure"].value, entities["fault"].value) == (123.46, MESSAGE)
    assert entities["gpu0.pressure"].options == {
        "state_class": "measurement",
        "unit_of_measurement": "kPa",
        "suggested_display_precision": 1,
        "device_class": "pressure",
    }


def test_new_entries_show_in_the_history(served):
    def series():
        found = served.get(f"{BOARD}/history?sensor=*.pressure&since=5m").json()["sensors"]
        return found["gpu0.pressure"]["mean"] and found["gpu0.pressure"]

    assert eventually(series) == {"unit": "kPa"} | {key: [123.46] for key in ("mean", "min", "max")}
    assert served.get(f"{BOARD}/events?before=99").json()[0]["message"] == MESSAGE


def test_new_entries_show_in_the_status_command(served):
    with console.capture() as captured:
        console.print(status.screen(Api(served.url), None))
    assert re.search(r"Kilopascals.*gpu0 +50\.0 +123\.46", captured.get(), re.DOTALL)
    assert "warning seal-burst: gpu0's seal has burst.\n  Fetch a towel." in captured.get()


def test_a_new_quantity_shows_in_an_explanation(served):
    fault = Trigger(sequence=1, uptime=1, part="gpu0", kind="seal-burst", severity="", detail="")
    samples = {"uptimes": [0, 1], "sensors": {"gpu0.pressure": [100, 130]}}
    recorded = Recording(id=1, boot_id="", events=[fault], chip_status={}, **samples)
    expected = "gpu0's pressure had risen from 100 to 130 kPa in the 1.0 s before"
    assert trends.Trends(recorded, fault).all_changes() == [expected]


def real(entries):
    """Leaves out the made-up entries, which are there while the fixture lasts."""
    return [each for each in entries.values() if each not in (made_up.PRESSURE, made_up.SEAL_BURST)]


def table_rows(page):
    lines = (DOCS / page).read_text().splitlines()
    return [[cell.strip() for cell in line.split("|")[1:]] for line in lines if line[:2] == "| "]


def test_the_manual_has_each_fault_with_its_severity_and_no_other():
    documented = {
        (name, row[1])
        for row in table_rows("faults.md")
        if row[1] in (faults.WARNING, faults.CRITICAL)
        for name in re.findall("`(.+?)`", row[0])
    }
    assert documented == {(kind.name, kind.severity) for kind in real(faults.BY_NAME)}


def test_the_manual_has_each_quantity_with_its_unit_and_its_metric():
    rows = {tuple(row[:3]) for row in table_rows("api.md")}
    for each in real(quantities.BY_NAME):
        assert (f"`{each.name}`", each.unit, f"`sxmctl_{each.prometheus.name}`") in rows


def test_faults_bear_on_real_quantities_and_no_two_quantities_share_a_metric():
    borne_on = {name for kind in faults.BY_NAME.values() for name in kind.scope.quantities}
    assert borne_on <= quantities.BY_NAME.keys()
    metrics = [each.prometheus.name for each in quantities.BY_NAME.values()]
    assert len(set(metrics)) == len(metrics)


def test_a_recording_holds_the_largest_values_that_a_board_gives():
    largest = {"°C": 150, "V": 60, "A": 300, "W": 3000, "rpm": 30_000, "%": 100}
    for each in quantities.BY_NAME.values():
        assert each.step * recording.LARGEST >= largest.get(each.unit, 0) * 1000, each.name
