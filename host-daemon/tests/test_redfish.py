"""Redfish over the whole firmware, on a simulated clock."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from served_rig import SESSIONS, serving
from sxmctl.api.redfish import logins
from sxmctl.switch.messages import Reading, Restore
from sxmctl.switch.operations import Operations
from sxmctl.tokens import Scope


@pytest.fixture
def serve(tmp_path, monkeypatch):
    with serving(tmp_path, monkeypatch) as make:
        yield make


def refusal(reply):
    error = reply.json()["error"]
    assert reply.headers["OData-Version"] == "4.0"
    assert error["@Message.ExtendedInfo"][0]["MessageId"] == error["code"]
    return reply.status_code, error["code"].rpartition(".")[2]


def using(login):
    return {"X-Auth-Token": login.headers["X-Auth-Token"]}


def test_health_follows_the_faults_and_a_board_that_is_away_has_no_readings(serve):
    service = serve()
    environment = f"{service.chassis}/EnvironmentMetrics"
    assert (service.status(), service.unwell()) == (("Enabled", "OK"), {})
    watts = service.get(environment)["PowerWatts"]["Reading"]
    assert watts == pytest.approx(sum(service.rig.gpus("power")), abs=15)

    service.rig.inject("sensor-lost", "inlet")
    service.rig.inject("overcurrent", "gpu2")
    service.run(1)
    assert service.status("ThermalSubsystem") == ("Enabled", "OK")
    service.rig.inject("fan-stall", "fan1")
    service.run(7)
    assert service.unwell() == {
        "inlet.temperature": "Warning",
        "gpu2.current": "Critical",
        "fan1.speed": "Critical",
    }
    assert service.status("Sensors/inlet.temperature") == ("UnavailableOffline", "Warning")
    assert service.get(environment)["TemperatureCelsius"]["Reading"] is None
    parts = ("", "PowerSubsystem", "ThermalSubsystem", "ThermalSubsystem/Fans/fan1")
    assert {service.status(part) for part in parts} == {("Enabled", "Critical")}
    assert service.status("ThermalSubsystem/Fans/fan0") == ("Enabled", "OK")
    assert service.get(service.chassis)["PowerState"] == "On"

    service.board.linked = False
    parts += ("Sensors/gpu0.power",)
    assert {service.status(part) for part in parts} == {("UnavailableOffline", None)}
    assert service.get(service.chassis)["PowerState"] is None
    assert service.get(service.manager)["Status"]["Health"] == "Warning"
    metrics = service.get(environment)
    fan = metrics["FanSpeedsPercent"][0]
    assert (metrics["PowerWatts"]["Reading"], fan["Reading"], fan["SpeedRPM"]) == (None,) * 3
    thermal, power = (service.get(f"{service.chassis}/{each}") for each in ("Thermal", "Power"))
    for members, reading in [
        (thermal["Fans"], "Reading"),
        (thermal["Temperatures"], "ReadingCelsius"),
        (power["PowerControl"], "PowerConsumedWatts"),
        (power["Voltages"], "ReadingVolts"),
    ]:
        assert {(each[reading], each["Status"]["Health"]) for each in members} == {(None, None)}
    for of in ("chassis", "system"):
        assert service.reset(of, json={"ResetType": "On"}).status_code == 503


def test_heat_marks_only_the_sensors_that_are_hot(serve):
    service = serve("retrofit")
    for memory, hot in [(60, ["temperature"]), (86, ["memory_temperature", "temperature"])]:
        for _ in range(2):
            cool = {f"gpu{n}": [40_000, 40_000, 50_000] for n in range(4)}
            service.rig.client.feed(cool | {"gpu0": [84_000, memory * 1000, 50_000]})
            service.run(1)
        assert service.unwell() == {f"gpu0.{quantity}": "Critical" for quantity in hot}
    limits = service.get(f"{service.chassis}/Sensors/gpu0.temperature")["Thresholds"]
    levels = {"UpperCaution": 80, "UpperCritical": 83, "UpperFatal": 88}
    assert limits == {key: {"Reading": level} for key, level in levels.items()}


def test_each_reset_type_acts_under_a_running_host(serve):
    service = serve("passive")
    action = service.get(service.chassis)["Actions"]["#Chassis.Reset"]
    outcomes = {"ForceOff": (False, 1), "On": (True, 1), "PowerCycle": (True, 2)}
    outcomes["ForceRestart"] = (True, 3)
    assert set(action["ResetType@Redfish.AllowableValues"]) == set(outcomes)
    for reset_type, (powered, losses) in outcomes.items():
        assert service.reset(json={"ResetType": reset_type}).status_code == 204
        service.run(7)
        assert service.rig.gpus("powered") == [powered] * 4
        assert service.rig.gpus("power_losses") == [losses] * 4
        assert service.get(service.chassis)["PowerState"] == ("On" if powered else "Off")
    service.rig.inject("fuse-blown", "gpu0")
    service.run(2)
    assert service.get(service.chassis)["PowerState"] == "Off"
    assert refusal(service.reset(json={"ResetType": "On"})) == (409, "GeneralError")


@pytest.mark.parametrize("profile", ["pex8749", "passive", "retrofit-relay"])
def test_a_graceful_reset_never_cuts_under_a_host_that_may_run(serve, profile):
    service = serve(profile)
    for reset_type in ("GracefulShutdown", "GracefulRestart"):
        reply = service.reset("system", json={"ResetType": reset_type})
        assert refusal(reply) == (409, "ResourceInUse")
        assert "ForceOff" in reply.text
    service.run(2)
    assert service.rig.gpus("power_losses") == [0] * 4


def test_a_graceful_shutdown_acts_once_the_host_is_down(serve):
    service = serve()
    service.rig.set_host(False)
    service.run(1)
    assert service.reset("system", json={"ResetType": "GracefulShutdown"}).status_code == 204
    service.run(2)
    assert service.rig.gpus("powered") == [False] * 4
    assert service.get(service.system)["PowerState"] == "Off"


def test_a_reset_that_is_refused_cuts_nothing(serve, tmp_path):
    service = serve()
    for body, message in [
        (b"", "ActionParameterMissing"),
        (b'{"ResetType": "GracefulShutdown"}', "ActionParameterValueNotInList"),
        (b'\xef\xbb\xbf{"ResetType": ["ForceOff"]}\r\n', "ActionParameterValueNotInList"),
        (b'{"ResetType": "ForceOff", "Delay": 5}', "ActionParameterUnknown"),
        (b'{"ResetType": "\\ud800"}', "MalformedJSON"),
        (b"[" * 100_000, "MalformedJSON"),
        (b'"ForceOff"', "MalformedJSON"),
    ]:
        reply = service.reset(content=body, headers={"Content-Type": "application/json"})
        assert refusal(reply) == (400, message)
    switch = Operations(service.link.command, [], tmp_path / "backup", service.rig.run)
    long_image = switch.read(Reading()).image + "5a" * 400
    switch.restore(Restore(image=long_image, force=True))
    for of in ("chassis", "system"):
        assert refusal(service.reset(of, json={"ResetType": "ForceOff"})) == (409, "ResourceInUse")
    assert refusal(service.reset("system", json={})) == (400, "ActionParameterMissing")
    service.rig.set_host(False)
    service.run(0.3)
    assert service.reset("system", json={"ResetType": "GracefulShutdown"}).status_code == 409
    service.run(2)
    assert service.rig.gpus("power_losses") == [0] * 4


def test_a_board_without_power_control_offers_no_reset(serve):
    service = serve("retrofit")
    for of in ("chassis", "system"):
        shown = service.get(getattr(service, of))
        assert (shown["Actions"], shown["PowerState"]) == ({}, None)
        assert refusal(service.reset(of, json={"ResetType": "On"})) == (400, "ActionNotSupported")


def test_sessions_are_bounded_by_token_and_end(serve, monkeypatch):
    service, clock = serve("retrofit"), SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(logins, "time", clock)
    readers = [service.log_in(Scope.READ) for _ in range(logins.MAX_PER_TOKEN)]
    assert refusal(service.log_in(Scope.READ)) == (503, "SessionLimitExceeded")
    owner, reader = service.log_in(Scope.EVERYTHING), readers[0]
    assert owner.headers["X-Auth-Token"] not in service.ask("GET", owner.headers["Location"]).text

    def delete(session, by):
        return service.ask("DELETE", session.headers["Location"], headers=using(by)).status_code

    assert [delete(owner, reader), delete(reader, reader), delete(reader, reader)] == [
        403,
        204,
        401,
    ]
    assert [delete(readers[1], owner), delete(readers[1], owner)] == [204, 404]
    for now in (logins.TIMEOUT_S - 1, logins.TIMEOUT_S + 1):
        clock.monotonic = lambda now=now: now
        listed = service.ask("GET", SESSIONS, headers=using(owner)).json()["Members"]
    assert listed == [{"@odata.id": owner.headers["Location"]}]
    assert refusal(service.ask("GET", SESSIONS, headers=using(readers[2])))[0] == 401
    assert service.log_in(Scope.READ, headers=using(readers[2])).status_code == 201
    for body in ({"UserName": "x"}, {"UserName": 1, "Password": "x"}):
        assert refusal(service.ask("POST", SESSIONS, json=body)) == (400, "PropertyMissing")


def test_the_log_is_paged_without_a_gap_while_it_wraps(serve):
    service = serve("retrofit")
    log, start = service.board.timeline.log, datetime(2025, 1, 1, 0, 0, 0, 500, UTC)
    for second in range(1200):
        log.add("board", "note", "info", "text", time=start + timedelta(seconds=second))

    def ids(query, meanwhile=0):
        found, uri = [], service.entries + query
        while uri:
            page = service.get(uri)
            assert len(page["Members"]) <= 100
            found += [int(entry["Id"]) for entry in page["Members"]]
            uri = page.get("Members@odata.nextLink")
            for _ in range(meanwhile if uri else 0):
                log.add("board", "note", "info", "text")
        return found

    kept = [event.id for event in log.after(0)]
    assert ids("?$skip=5&$top=250") == kept[5:255]
    span = "Created ge '2025-01-01T01:05:00+01:00' and Created le '2025-01-01T00:07:00'"
    assert ids(f"?$filter={span}") == kept[100:221]
    assert ids("", meanwhile=3) == list(range(kept[0], log.last_id + 1))
    for query, expected in [
        ("?$top=-1", 400),
        ("?$skip=" + "9" * 5000, 400),
        ("?$filter=Created ge 'soon'", 400),
        ("?$filter=Severity eq 'OK'", 501),
        ("?$expand=.", 501),
        (f"/{kept[0]}", 404),
    ]:
        assert refusal(service.ask("GET", service.entries + query))[0] == expected


def test_the_end_of_a_fault_is_ok_but_a_note_keeps_its_severity(serve):
    service = serve()
    service.rig.inject("sensor-lost", "inlet")
    service.run(1)
    service.rig.repair()
    service.run(3)
    service.board.timeline.left("unplugged")
    service.board.timeline.arrived("0" * 8, "pico")
    entries = service.get(service.entries)["Members"]
    assert [(entry["MessageId"], entry["Severity"]) for entry in entries] == [
        ("board-found", "OK"),
        ("sensor-lost", "Warning"),
        ("sensor-lost.ended", "OK"),
        ("board-lost", "Warning"),
        ("board-lost.ended", "OK"),
        ("mcu-reset", "Warning"),
    ]
    assert service.get(entries[1]["@odata.id"]) == entries[1]


def test_a_warning_that_turns_critical_does_not_end_as_ok(serve):
    service = serve("retrofit")
    cool = {f"gpu{n}": [40_000, 40_000, 50_000] for n in range(4)}
    for celsius in [81] * 3 + [40] * 4 + [81] * 3 + [85] * 4:
        service.rig.client.feed(cool | {"gpu0": [celsius * 1000, 40_000, 50_000]})
        service.run(1)
    entries = service.get(service.entries)["Members"]
    ends = [each["Severity"] for each in entries if each["MessageId"] == "temperature-high.ended"]
    assert ends == ["OK", "Warning"]


def test_slashes_errors_and_head(serve):
    service = serve("retrofit")
    for path in ("/redfish", "/redfish/v1", service.chassis, service.entries):
        assert service.get(f"{path}/") == service.get(path)
    missing = ["/redfish/v2", "/redfish/v1/Systems/x/", "/redfish/v1/Chassis/x/Sensors"]
    missing += [f"{service.chassis}/{each}/x" for each in ("Sensors", "ThermalSubsystem/Fans")]
    for path in missing:
        assert refusal(service.ask("GET", path)) == (404, "ResourceMissingAtURI")
    owner = using(service.log_in(Scope.EVERYTHING))
    for method, path, allowed in [
        ("PATCH", service.chassis, "GET, HEAD"),
        ("PUT", SESSIONS, "GET, HEAD, POST"),
        ("GET", f"{service.chassis}/Actions/Chassis.Reset", "POST"),
    ]:
        reply = service.ask(method, path, headers=owner)
        assert (*refusal(reply), reply.headers["Allow"]) == (405, "OperationNotAllowed", allowed)
    assert "redfish" not in service.ask("GET", "/openapi.json").text.lower()
    stream = service.ask("HEAD", f"/api/v1/boards/{service.board.id}/stream")
    assert stream.headers["Content-Type"].startswith("text/event-stream")
    assert service.context.stream_clients == 0
