"""Real Redfish clients, over TLS, against the whole firmware on a simulated clock."""

import contextlib
import json
import math
import os
import re
import subprocess
import sys
import tarfile
from collections import Counter
from xml.etree import ElementTree

import pytest
import sushy
from pytest import approx

from no_pico_rig import Machine
from served_rig import serving
from sxmctl import webserver
from sxmctl.api.access import AccessControl
from sxmctl.api.app import create_app
from sxmctl.api.redfish.schemas import metadata_document
from sxmctl.boardfile.sources import profile_names
from sxmctl.sessions.connection import Connection
from sxmctl.tokens import Scope, Tokens
from sxmtest.harness import HOSTILE_NAME
from sxmtest.rig import make_rig
from sxmtest.service_rig import certify
from sxmtest.supply_rig import EVERY_PART

AIR, WATER, LOST = "a" * 16, "b" * 16, "c" * 16
# The validator has no switch for its Excel report, which takes nine tenths of its time.
VALIDATOR = """
from redfish_service_validator import console_scripts, report
report.xlsx_report = lambda *arguments: None
console_scripts.main()
"""


class Clients:
    def __init__(self, url, ca, token, folder, program):
        self.url, self.ca, self.token = url, str(ca), token
        self.folder, self.program = folder, program
        self.session = sushy.auth.SessionAuth("anyone", token)

    def run(self, name, *arguments, **environment):
        result = subprocess.run(
            [self.program(name), *arguments],
            env=os.environ | {"no_proxy": "*", "HOME": str(self.folder)} | environment,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def sushy(self):
        return sushy.Sushy(f"{self.url}/redfish/v1", auth=self.session, verify=self.ca)

    def redfishtool(self, *arguments):
        where = ("-r", self.url.removeprefix("https://"), "-S", "Always")
        return self.run("redfishtool", *where, "-u", "anyone", "-p", self.token, *arguments)

    def ansible(self, *tasks):
        """Each task is a module, a category and its commands. Returns what each registered."""
        login = {"baseuri": self.url.removeprefix("https://"), "username": "me"}
        steps = [
            {
                f"community.general.redfish_{module}": login
                | {"password": self.token, "category": category, "command": commands},
                "register": f"task{index}",
                "ignore_errors": True,
            }
            for index, (module, category, *commands) in enumerate(tasks)
        ]
        results = "{{ [" + ", ".join(step["register"] for step in steps) + "] | to_json }}"
        steps.append({"copy": {"content": results, "dest": str(self.folder / "results.json")}})
        play = {"hosts": "localhost", "gather_facts": False, "tasks": steps}
        (self.folder / "play.json").write_text(json.dumps([play]))
        self.run("ansible-playbook", "play.json", LC_ALL="C.UTF-8", PYTHONPATH="")
        return json.loads((self.folder / "results.json").read_text())


@pytest.fixture
def clients_of(tmp_path, monkeypatch, program):
    """Serves a daemon's routes as they are beyond loopback, where every read needs a token."""
    monkeypatch.setenv("no_proxy", "*")
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    with contextlib.ExitStack() as stack:

        def serve(context):
            (tls, ca), tokens = certify(tmp_path / "tls"), Tokens(tmp_path)
            listener = webserver.listen("127.0.0.1", 0)
            app = AccessControl(create_app(context), tokens, "127.0.0.1", on_loopback=False)
            stack.enter_context(webserver.serving(app, listener, tls))
            url, token = webserver.url_of(listener, tls), tokens.by_scope[Scope.EVERYTHING]
            clients = Clients(url, ca, token, tmp_path, program)
            stack.callback(clients.session.close)  # or sushy tries once the server has gone
            return clients

        yield serve


@pytest.fixture
def serve(tmp_path, monkeypatch):
    with serving(tmp_path, monkeypatch) as make:
        yield make


@pytest.fixture
def stalled(serve):
    service = serve()
    service.rig.inject("sensor-lost", "inlet")
    service.rig.inject("fan-stall", "fan1")
    service.run(7)
    return service


@pytest.fixture
def host_alone(library, tmp_path, monkeypatch):
    monkeypatch.setattr("sxmctl.state.fleet.STALE_AFTER_S", math.inf)
    with contextlib.ExitStack() as stack:
        machine = Machine(library, tmp_path, "", stack)
        machine.run(2)
        yield machine


@pytest.fixture
def crowd(host_alone, tmp_path):
    """A board in trouble, one with every kind of part, one that was lost, and unbound GPUs."""
    machine = host_alone
    with contextlib.ExitStack() as stack:

        def plug_in(board_id, profile, faults=(), edits=()):
            rig = make_rig(tmp_path / board_id, profile, edits=edits)
            stack.callback(rig.close)
            hello = rig.client.hello().model_copy(update={"id": board_id})
            link = Connection(rig.client, hello, board_id, machine.fleet)
            for fault in faults:
                rig.inject(*fault)
            rig.run_fed(7 if faults else 2)
            link.poll()
            return link.board

        plug_in(LOST, "retrofit")
        machine.restart()
        machine.run(2)
        air = plug_in(AIR, "pex8749", [("sensor-lost", "inlet"), ("fan-stall", "fan1")])
        machine.fleet.rename(air, HOSTILE_NAME)
        plug_in(WATER, "water", [("fan-stall", "pump")], EVERY_PART)
        yield machine


def by_name(members):
    return {member.name: member for member in members}


def health(member):
    return member.status.health and member.status.health.value


@pytest.mark.parametrize("profile", profile_names())
def test_sushy_finds_the_one_system_and_the_readings_of_each_profile(serve, clients_of, profile):
    service = serve(profile)
    service.rig.run_fed(3)
    service.run(0.1)
    truth, view = service.rig.board.truth(), service.board.view()
    system = clients_of(service.context).sushy().get_system()
    assert (system.identity, health(system)) == (view.id, "OK")
    assert [manager.identity for manager in system.managers] == [view.id]
    (chassis,) = system.chassis
    speeds = {name: fan["speed"] for name, fan in truth["fans"].items()}
    readings = {fan.name: fan.reading for fan in chassis.thermal.fans}
    assert readings == {name: view.sensors[f"{name}.speed"].value for name in speeds}
    assert readings == approx(speeds, rel=0.3)  # a tach lags behind a fan that slows
    temperatures = by_name(chassis.thermal.temperatures)
    for name, gpu in truth["gpus"].items():
        die = temperatures[f"{name}.temperature"]
        assert die.reading_celsius == approx(gpu["temperature"], abs=2)
        assert die.upper_threshold_critical == view.sensors[die.name].levels.critical
    watts = chassis.power.json["PowerControl"][0]["PowerConsumedWatts"]
    assert watts == view.total_power.watts >= sum(service.rig.gpus("power")) - 15
    resets = system.json["Actions"] and system.get_allowed_reset_system_values()
    assert len(resets) == (6 if view.power_control else 0)


def test_sushy_sees_a_stalled_fan_and_switches_the_power(stalled, clients_of):
    system = clients_of(stalled.context).sushy().get_system()
    thermal = system.chassis[0].thermal
    fans, inlet = by_name(thermal.fans), by_name(thermal.temperatures)["inlet.temperature"]
    assert [health(each) for each in (system, fans["fan0"], fans["fan1"])] == [
        *("Critical", "OK", "Critical")
    ]
    assert (fans["fan1"].reading, inlet.reading_celsius, health(inlet)) == (0, None, "Warning")
    with pytest.raises(sushy.exceptions.HTTPError, match="would lose its GPUs"):
        system.reset_system(sushy.ResetType.GRACEFUL_SHUTDOWN)
    for reset_type, state in [("ForceOff", "Off"), ("On", "On")]:
        system.reset_system(sushy.ResetType(reset_type))
        stalled.run(4)
        system.refresh()
        assert system.power_state.value == state
        assert stalled.rig.gpus("powered") == [state == "On"] * 4


def test_sushy_reads_the_host_alone(host_alone, library, clients_of):
    system = clients_of(host_alone.context).sushy().get_system()
    (chassis,) = system.chassis
    assert (system.identity, system.power_state, chassis.thermal.fans) == ("host", None, [])
    assert [each.identity for each in system.managers] == ["host"]
    temperatures = by_name(chassis.thermal.temperatures)
    assert temperatures["gpu1.temperature"].reading_celsius == library.gpus[1]["temperature"]
    total, *gpus = (each["PowerConsumedWatts"] for each in chassis.power.json["PowerControl"])
    assert (len(gpus), total) == (4, approx(host_alone.get("/power")["watts"]))
    with pytest.raises(sushy.exceptions.MissingActionError):
        system.reset_system(sushy.ResetType.FORCE_OFF)


def test_sushy_tells_several_boards_apart_and_a_lost_one_has_no_values(crowd, clients_of):
    root = clients_of(crowd.context).sushy()
    systems = {each.identity: each for each in root.get_system_collection().get_members()}
    assert {key: health(each) for key, each in systems.items()} == {
        AIR: "Critical",
        WATER: "Critical",
        LOST: None,
    }
    unwell = [
        (key, fan.name, fan.physical_context)
        for key in (AIR, WATER)
        for fan in systems[key].chassis[0].thermal.fans
        if health(fan) != "OK"
    ]
    assert unwell == [(AIR, "fan1", "Fan"), (WATER, "pump", "Pump")]
    supplies = systems[WATER].chassis[0].power.power_supplies
    assert [(each.name, each.line_input_voltage > 100) for each in supplies] == [
        *(("psu0", True), ("psu1", True))
    ]
    lost = systems[LOST].chassis[0]
    assert {(fan.reading, fan.status.state.value) for fan in lost.thermal.fans} == {
        (None, "UnavailableOffline")
    }
    assert {each.reading_celsius for each in lost.thermal.temperatures} == {None}
    for chassis in (lost, root.get_chassis("/redfish/v1/Chassis/all")):
        assert {each["PowerConsumedWatts"] for each in chassis.power.json["PowerControl"]} == {None}
    crowd.fleet.forget(crowd.fleet.find(LOST))
    total = root.get_chassis("/redfish/v1/Chassis/all").power.json["PowerControl"][0]
    assert total["PowerConsumedWatts"] == approx(crowd.get("/power")["watts"])


def test_redfishtool_reads_thermal_and_power_and_resets_the_system(stalled, clients_of):
    tool = clients_of(stalled.context).redfishtool
    fans = json.loads(tool("Chassis", "-1", "Thermal"))["Fans"]
    assert [fan["Name"] for fan in fans if fan["Status"]["Health"] == "Critical"] == ["fan1"]
    watts = json.loads(tool("Chassis", "-1", "getPowerReading", "consumed"))["PowerConsumedWatts"]
    assert watts == approx(sum(stalled.rig.gpus("power")), abs=15)
    assert re.search(r"^fan1\.speed +0\b", tool("Chassis", "-1", "Sensors"), re.M)
    tool("Systems", "-1", "reset", "ForceOff")
    stalled.run(3)
    assert stalled.rig.gpus("powered") == [False] * 4


def test_ansible_sees_a_stalled_fan_and_its_graceful_commands_cut_nothing(stalled, clients_of):
    info, *graceful = clients_of(stalled.context).ansible(
        ("info", "Chassis", "GetFanInventory", "GetChassisThermals", "GetChassisPower"),
        ("command", "Systems", "PowerGracefulShutdown"),
        ("command", "Systems", "PowerReboot"),
    )
    facts = {key: each["entries"] for key, each in info["redfish_facts"].items()}
    unwell = [fan for fan in facts["fan"] if fan["Status"]["Health"] != "OK"]
    assert [(fan["Name"], fan["Reading"]) for fan in unwell] == [("fan1", 0)]
    unread = [each["Name"] for each in facts["thermals"] if "ReadingCelsius" not in each]
    assert unread == ["inlet.temperature"]
    watts = facts["chassis_power"][0]["PowerConsumedWatts"]
    assert watts == approx(sum(stalled.rig.gpus("power")), abs=15)
    stalled.run(3)
    assert stalled.rig.gpus("power_losses") == [0] * 4
    assert ["would lose its GPUs" in result["msg"] for result in graceful] == [True, True]


@pytest.mark.thorough
def test_ansible_cuts_the_power_by_force(stalled, clients_of):
    (result,) = clients_of(stalled.context).ansible(("command", "Systems", "PowerForceOff"))
    stalled.run(3)
    assert (result["changed"], stalled.rig.gpus("powered")) == (True, [False] * 4)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("fixture", "systems", "stalled_fans", "supplies"),
    [("host_alone", {"host"}, 0, 0), ("crowd", {AIR, WATER, LOST}, 2, 2)],
)
def test_ansible_reads_any_fleet(request, clients_of, fixture, systems, stalled_fans, supplies):
    chassis, system, manager = clients_of(request.getfixturevalue(fixture).context).ansible(
        ("info", "Chassis", "GetFanInventory", "GetPsuInventory", "GetHealthReport"),
        ("info", "Systems", "GetSystemInventory"),
        ("info", "Manager", "GetLogs"),
    )
    facts = chassis["redfish_facts"]
    assert (
        Counter(f["Status"]["Health"] for f in facts["fan"]["entries"])["Critical"] == stalled_fans
    )
    reported = [
        fan for _, each in facts["health_report"]["entries"] for fan in each.get("Fans", ())
    ]
    assert Counter(fan["Status"]["Health"] for fan in reported)["Critical"] == stalled_fans
    assert len(facts["psu"].get("entries", ())) == supplies
    assert {each["Id"] for _, each in system["redfish_facts"]["system"]["entries"]} == systems
    assert manager["redfish_facts"]["log"]["ret"]


def unpack_schemas(archive_path, folder):
    """Only those that $metadata names: the validator searches all that it has, for each value."""
    with tarfile.open(archive_path) as archive:
        files = {
            m.name.rpartition("/")[2]: archive.extractfile(m).read() for m in archive if m.isfile()
        }
    for reference in ElementTree.fromstring(metadata_document()).findall("{*}Reference"):
        name = reference.get("Uri").rpartition("/")[2]
        (folder / name).write_bytes(files[name])
        for include in reference:  # with --skipschema the validator does not read $metadata
            assert f'Namespace="{include.get("Namespace")}"' in files[name].decode()


@pytest.mark.parametrize(("fixture", "least_passes"), [("host_alone", 400), ("crowd", 3000)])
def test_the_service_validator_passes(
    request, clients_of, reference_path, tmp_path, fixture, least_passes
):
    clients = clients_of(request.getfixturevalue(fixture).context)
    (schemas := tmp_path / "schemas").mkdir()
    unpack_schemas(reference_path("redfish/csdl-2025.4.tar.gz"), schemas)
    output = clients.run(
        *(sys.executable, "-c", VALIDATOR),
        *("-r", clients.url, "-u", "anyone", "-p", clients.token, "--authtype", "Session"),
        *("--collectionlimit", "LogEntry", "4"),
        *("--skipschema", "--schema_directory", schemas, "--logdir", tmp_path / "logs"),
    )
    summary = re.sub(r"\x1b\[\d+m", "", output).rpartition("NOT TESTED")[2]
    passes, warnings, failures = map(int, re.findall(r"\d+", summary)[:3])
    assert (failures, passes > least_passes) == (0, True), summary
    # The only warnings say that Thermal and Power are deprecated.
    (log,) = tmp_path.glob("logs/*/*.log")
    deprecated = r"WARN - .*/(Thermal|Power)\]?\): Deprecated (Property|URI) Warning"
    assert warnings == len(re.findall(deprecated, log.read_text()))
