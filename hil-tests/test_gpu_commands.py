"""`serve` and `gpu ...` over the NVML stand-in, and `demo` over the simulated GPUs."""

import json
import subprocess
import sys

import pytest

from sxmtest import nvml_standin
from sxmtest.harness import Daemon, Lab, Sim, eventually, value

pytestmark = pytest.mark.only_on("cpython")


class Machine(Lab):
    """One with GPUs."""

    def __init__(self, folder, gpus):
        super().__init__(folder, [sys.executable, nvml_standin.__file__])
        self._file = folder / "nvml.json"
        self.environment["NVML_STANDIN"] = str(self._file)
        self.gpus = gpus
        self.change()

    def change(self, **state):
        draft = self._file.with_suffix(".draft")
        draft.write_text(json.dumps({"gpus": self.gpus} | state))
        draft.replace(self._file)

    def caps(self):
        return list(json.loads(self._file.with_suffix(".json.caps").read_text()).values())


@pytest.fixture
def machine(tmp_path):
    gpus = nvml_standin.idle_v100s()[:4]
    for gpu, temperature in zip(gpus, (50, 55, 60, 65), strict=True):
        gpu["temperature"] = temperature
    made = Machine(tmp_path, gpus)
    yield made
    made.close()


def fed(daemon):
    return [value(daemon.board(), f"gpu{number}.temperature") for number in range(4)]


def duties(sim):
    return [fan["duty"] for fan in sim.truth()["fans"].values()]


def follows_the_hottest(sim):
    return duties(sim) == [71.9] * 4  # the shipped curve at 65 °C


def test_the_lines_that_gpu_list_prints_bind_the_gpus(machine, runtime, program):
    sim = Sim.start(machine, runtime, "--profile", "retrofit")
    daemon = Daemon.start(machine, sim.link)
    eventually(lambda: follows_the_hottest(sim))
    listing = machine.run("gpu", "list")
    assert (listing.count("hottest"), fed(daemon)) == (4, [None] * 4)
    config = machine.folder / "config" / "sxmctl" / "config.yaml"
    config.parent.mkdir(parents=True)
    config.write_text(listing[listing.index("version: 1") :])
    daemon.process.terminate()
    daemon.process.wait()
    daemon = Daemon.start(machine, sim.link)
    eventually(lambda: fed(daemon) == [50, 55, 60, 65])
    machine.run("board", "rename", "rig")
    assert "gpus:" not in machine.run("gpu", "list")
    assert daemon.metric("sxmctl_gpu_power_limit_watts", part="gpu2") == [300]
    metrics = daemon.http.get("/metrics").content
    subprocess.run([program("promtool"), "check", "metrics"], input=metrics, check=True)


def test_a_hung_driver_holds_up_no_request_and_no_shutdown(machine, runtime):
    sim = Sim.start(machine, runtime, "--profile", "retrofit")
    daemon = Daemon.start(machine, sim.link)
    eventually(lambda: follows_the_hottest(sim))
    machine.change(hang=True)
    eventually(lambda: duties(sim) == [100] * 4)
    assert daemon.metric("sxmctl_up") == [1, 1]  # the Pico, and `host` with its unbound GPUs
    eventually(lambda: "silent" in machine.run("gpu", "list"))
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0


def test_a_guest_feeds_with_its_token_and_applies_the_caps(lab, machine, runtime):
    (lab.folder / "host.yaml").write_text("nvml: false\n")
    sim = Sim.start(lab, runtime, "--profile", "retrofit")
    daemon = Daemon(
        lab, lab.start("serve", "--port", 0, "--device", sim.link, "--config", "host.yaml")
    )
    machine.environment |= {"SXMCTL_URL": daemon.url, "SXMCTL_STATE": str(lab.folder / "guest")}
    assert "token" in machine.run("gpu", "feed", expect=1)
    machine.environment["SXMCTL_TOKEN"] = (lab.folder / "state" / "token-feed").read_text().strip()
    guest = machine.start("gpu", "feed")
    eventually(lambda: follows_the_hottest(sim))
    assert "may not" in machine.run("gpu", "limit", "--watts", 200, expect=1)
    assert "150 to 300 W" in lab.run("gpu", "limit", "--watts", 50, expect=2)
    assert lab.run("gpu", "limit", "--watts", 200, "--clock", 1005).count("200 W, 1005 MHz") == 8
    assert machine.caps() == [{"watts": 200, "clock": 1005}] * 4
    lab.run("gpu", "limit", "--reset")
    assert machine.caps() == [{"watts": 300, "clock": None}] * 4
    machine.change(may_set=False)
    eventually(lambda: "needs root" in lab.run("gpu", "limit", "--clock", 900, expect=1))
    guest.terminate()
    assert guest.wait(30) == 0
    del machine.gpus[2:]
    machine.change()
    machine.start("gpu", "feed")
    eventually(lambda: "only 2 of 4" in lab.run("gpu", "list"))
    eventually(lambda: duties(sim) == [100] * 4)
    assert ("gpu-lost", True) not in daemon.events()


def test_caps_that_the_guard_lowered_return_after_the_daemon_is_killed(lab, runtime):
    (lab.folder / "host.yaml").write_text("nvml: false\nguards: {caps: {hold_s: 1}}\n")
    sim = Sim.start(lab, runtime, "--profile", "retrofit")

    def start():
        options = ("--port", 0, "--device", sim.link, "--config", "host.yaml")
        daemon = Daemon(lab, lab.start("serve", *options))
        daemon.board()
        return daemon

    def feed():
        """Plays a GPU that its user has limited to 262.5 W. Returns its limit afterwards."""
        reply = daemon.http.put("/api/v1/feed", json={"gpus": [gpu]}).json()
        gpu["power_limit"] = next((each["watts"] for each in reply["caps"]), gpu["power_limit"])
        return gpu["power_limit"]

    gpu = {"uuid": "GPU-1", "temperature": 50, "power_limit": 262.5, "power_limit_min": 150}
    daemon = start()
    sim.inject("fan-stall", "fan0")
    eventually(lambda: feed() == 150)
    daemon.process.kill()
    daemon.process.wait()
    sim.repair()
    daemon = start()
    assert eventually(lambda: feed() > 150 and feed()) == 262.5


def test_the_demo_feeds_and_caps_its_simulated_gpus(lab, runtime):
    options = ("--profile", "retrofit", "--port", 0, "--sim-port", 0, "--speed", 5)
    process = lab.start("demo", *options)
    daemon, sim = Daemon(lab, process), Sim(process)
    sim.load(gpu1=300)
    daemon.board(lambda board: value(board, "gpu1.power") == 300)
    lab.run("gpu", "limit", "gpu1", "--watts", 180)
    assert sim.truth()["gpus"]["gpu1"]["power"] == 180
    sim.inject("fuse-blown", "gpu3")
    eventually(lambda: ("gpu-lost", True) in daemon.events())
    assert "lost gpu3" in lab.run("explain")


@pytest.mark.parametrize("bound", [True, False])
def test_the_demo_feeds_a_board_with_sensors_of_its_own(lab, runtime, bound):
    process = lab.start("demo", "--port", 0, "--sim-port", 0, *["--unbound"] * (not bound))
    daemon, sim = Daemon(lab, process), Sim(process)
    sim.load(gpu0=200, gpu1=200)
    sim.inject("fan-stall", "fan1")
    eventually(lambda: sim.truth()["gpus"]["gpu1"]["power"] == 150)
    gpus = daemon.http.get("/api/v1/gpus").json()
    assert [gpu["use"] for gpu in gpus] == ["bound" if bound else "hottest"] * 4
    assert [bool(gpu["guard"]) for gpu in gpus] == [not bound, True, not bound, not bound]


def test_the_demos_guard_keeps_to_the_simulated_clock(lab, runtime):
    """On the wall clock, the guard would hold on for 600 simulated seconds."""
    options = ("--profile", "retrofit", "--port", 0, "--sim-port", 0, "--speed", 10)
    process = lab.start("demo", *options)
    daemon, sim = Daemon(lab, process), Sim(process)

    def powers():
        return [gpu["power"] for gpu in sim.truth()["gpus"].values()][:2]

    sim.load(gpu0=300, gpu1=300)
    daemon.board(lambda board: value(board, "gpu1.power") == 300)
    sim.inject("fan-stall", "fan1")
    eventually(lambda: powers() == [300, 150])
    sim.repair()
    repaired_at = sim.truth()["time"]
    eventually(lambda: powers() == [300, 300])
    assert 60 <= sim.truth()["time"] - repaired_at < 300


def test_under_a_budget_a_lower_cap_is_in_force_when_the_command_returns(lab, runtime):
    process = lab.start("demo", "--profile", "host", "--port", 0, "--sim-port", 0)
    daemon = Daemon(lab, process)
    Sim(process).load(gpu0=300, gpu1=300, gpu2=300, gpu3=300)
    eventually(lambda: daemon.http.get("/api/v1/gpus").json())

    def limits(*options):
        listed = json.loads(lab.run("gpu", "limit", *options, "--json"))
        return [gpu["power_limit"] for gpu in listed]

    assert sum(limits("--total", 800)) <= 800
    assert limits("gpu0", "--watts", 160)[0] == 160
    assert limits("gpu1", "--watts", 290)[1] < 290
    assert limits("--reset") == [300] * 4
