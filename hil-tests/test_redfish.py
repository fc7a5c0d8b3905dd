"""DMTF's utilities against a running daemon with two boards."""

import json
import re
import subprocess

import pytest

from sxmtest.harness import HOSTILE_NAME, Daemon, Lab, Sim, eventually
from sxmtest.rig import edited_text
from sxmtest.supply_rig import EVERY_PART

pytestmark = pytest.mark.xdist_group("redfish")


class Bmc:
    """One board, with a stalled fan and a missing sensor; and a second, with water and supplies."""

    def __init__(self, lab, program):
        self.lab, self.program = lab, program
        self.sim = Sim.start(lab, "cpython")
        (lab.folder / "water.yaml").write_text(edited_text("water", EVERY_PART))
        water = Sim.start(lab, "cpython", "--profile", lab.folder / "water.yaml", name="water")
        self.daemon = Daemon.start(lab, self.sim.link, water.link)
        self.daemon.board(lambda board: board["leaks"])
        self.id = self.daemon.board(lambda board: board["profile"] == "pex8749")["id"]
        self.daemon.http.put(f"/api/v1/boards/{self.id}/name", json={"name": HOSTILE_NAME})
        self.sim.inject("sensor-lost", "inlet")
        self.sim.inject("fan-stall", "fan1")
        self.daemon.board(lambda board: {"inlet", "fan1"} <= {f["part"] for f in board["faults"]})

    def run(self, name, *arguments, token="token", works=True):
        password = (self.lab.folder / "state" / token).read_text().strip()
        url = self.daemon.url
        where = (
            ("-r", url[len("http://") :], "-S", "Never") if name == "redfishtool" else ("-r", url)
        )
        result = subprocess.run(
            [self.program(name), *where, "-u", "anyone", "-p", password, *arguments],
            env=self.lab.environment | {"no_proxy": "*"},
            cwd=self.lab.folder,
            capture_output=True,
            text=True,
        )
        assert (result.returncode == 0) == works, result.stdout + result.stderr
        return result.stdout + result.stderr


@pytest.fixture(scope="module")
def bmc(tmp_path_factory, program):
    lab = Lab(tmp_path_factory.mktemp("redfish"))
    try:
        yield Bmc(lab, program)
    finally:
        lab.close()


def test_the_utilities_list_sensors_and_the_log(bmc):
    def listed():  # a starved daemon may count the board as away for a moment
        output = bmc.run("rf_sensor_list.py", token="token-read")
        return re.search(r"gpu0\.voltage +\| 12\.\d+ V +\| OK", output) and output

    sensors = eventually(listed)
    assert f"Chassis '{HOSTILE_NAME}'" in sensors
    assert re.search(r"inlet\.temperature +\| UnavailableOffline \| Warning", sensors)
    assert re.search(r"fan1 State +\| Enabled +\| Critical", sensors)
    log = bmc.run(
        "rf_logs.py", "-m", bmc.id, "--details", "--starttime", "2020-01-01T00:00:00+01:00"
    )
    assert "fan1 has stalled" in log
    assert "MessageId: fan-stall" in log
    assert bmc.daemon.http.get("/redfish/v1/SessionService/Sessions").json()["Members"] == []


@pytest.mark.parametrize("auth", ["Basic", "Session"])
def test_redfishtool_switches_the_power(bmc, auth):
    def reset(reset_type, **options):
        target = f"/redfish/v1/Chassis/{bmc.id}/Actions/Chassis.Reset"
        body = json.dumps({"ResetType": reset_type})
        return bmc.run("redfishtool", "-A", auth, "raw", "POST", target, "-d", body, **options)

    assert "403" in reset("ForceOff", token="token-read", works=False)
    for reset_type, state in [("ForceOff", "Off"), ("On", "On")]:
        reset(reset_type)
        bmc.daemon.board(
            lambda board, state=state: (board["id"], board["power"]) == (bmc.id, state.lower())
        )
        assert {gpu["powered"] for gpu in bmc.sim.truth()["gpus"].values()} == {state == "On"}
        shown = bmc.run("redfishtool", "-A", auth, "Chassis", "-I", bmc.id, "-P", "PowerState")
        assert json.loads(shown) == {"PowerState": state}


def test_serve_lets_in_a_proxys_name_with_a_token(tmp_path):
    lab = Lab(tmp_path)
    try:
        options = ("--port", 0, "--device", tmp_path / "none", "--allow-host", "Rig.Example")
        http = Daemon(lab, lab.start("serve", *options)).http
        assert json.loads(lab.run("board", "list", "--json")) == []  # it finds the token itself
        for headers, status in [
            ({"Host": "rig.example"}, 200),
            ({"Host": "rig.example", "Authorization": ""}, 401),
            ({"Host": "other.example"}, 403),
        ]:
            assert http.get("/redfish/v1/Systems", headers=headers).status_code == status
    finally:
        lab.close()
