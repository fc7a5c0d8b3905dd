"""What the daemon tells a curve's editor: what typed text means, and why the fans differ."""

import pytest

from served_rig import serving
from sxmctl.cli.fan import parse_points
from sxmctl.errors import BadInputError


@pytest.fixture
def serve(tmp_path, monkeypatch):
    with serving(tmp_path, monkeypatch) as make:
        yield make


def check(service, text):
    path = f"/api/v1/boards/{service.board.id}/curve-check"
    return service.ask("GET", path, params={"text": text}).raise_for_status().json()


def run_at(service, die, seconds):
    for _ in range(seconds):
        service.rig.client.feed({f"gpu{n}": [die * 1000, 40_000, 50_000] for n in range(4)})
        service.run(1)


def test_the_route_takes_and_refuses_what_the_command_does(serve):
    service = serve("retrofit")
    for text in ("40:25, 70:60", "40:25% 70:60%", " 40°C:25\t70c:60 "):
        assert check(service, text)["points"] == parse_points([text]) == [[40, 25], [70, 60]]
    for text, cause in (("40:25 70:6O", "'70:6O'"), ("40:50 60:30", "falls"), ("", "2 to 16")):
        with pytest.raises(BadInputError, match=cause) as refusal:
            parse_points([text])
        assert check(service, text) == {
            "points": None,
            "problem": str(refusal.value),
            "warnings": {},
        }


def test_a_curve_is_too_low_by_the_degrees_of_each_zone(serve):
    service = serve("water")
    assert check(service, "32:25 45:100")["warnings"] == {}
    assert check(service, "40:25 80:100")["warnings"] == {
        "coolant": "this curve asks for only 47.5% at 52 °C, so the coolant may overheat"
    }
    assert set(check(service, "40:10 80:20")["warnings"]) == {"coolant", "gpus"}


def test_a_zone_says_why_its_fans_are_off_the_curve(serve):
    service = serve("retrofit")

    def zone():
        return service.view()["zones"]["gpu0"]

    def follow(*points):
        service.write("PUT", "zones/gpu0/curve", json={"points": points}).raise_for_status()
        run_at(service, 50, 6)

    assert (zone()["duty"], zone()["duty_reason"][:8]) == (100, "Failsafe")
    run_at(service, 50, 6)
    follow([60, 60], [80, 100])
    assert (zone()["duty"], zone()["duty_reason"]) == (60, None)
    service.rig.client.limit_fans(40_000)
    run_at(service, 50, 2)
    assert zone()["duty_reason"] == "The curve gives 60%, but the fan limit holds fan0 lower."
    service.rig.client.limit_fans(None)
    follow([60, 0], [80, 100])
    assert f"minimum duty of {zone()['duty']:g}%" in zone()["duty_reason"]
    run_at(service, 78, 8)
    run_at(service, 62, 4)
    assert zone()["duty_reason"].endswith("slow down gradually.")
    service.write("PUT", "fans/fan0/override", json={"duty": 70}).raise_for_status()
    run_at(service, 50, 1)
    assert "fan0 is held" in zone()["duty_reason"]


def test_a_pumps_minimum_is_not_the_zones_duty_and_another_zones_demand_is_named(serve):
    service = serve("water")
    run_at(service, 70, 20)  # past the test that slow fans get once
    zones = service.view()["zones"]
    assert "also serves the zone gpus" in zones["coolant"]["duty_reason"]
    service.write("PUT", "zones/gpus/curve", json={"points": [[75, 25], [80, 100]]})
    run_at(service, 70, 2)
    board = service.view()
    assert board["zones"]["coolant"]["duty"] < board["sensors"]["pump.duty"]["value"] == 50
