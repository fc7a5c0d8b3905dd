"""The very UF2 that `flash --output` makes, on the emulated chip.

The emulator is slower than the chip, so the tests of the pex8749 share one boot.
"""

import itertools
import json

import pytest

from sxmctl.boardfile.compiler import plan_files
from sxmctl.boardfile.sources import read_source
from sxmctl.flashing import archive, bundle, download, image
from sxmctl.link.channel import Channel
from sxmctl.link.client import Client
from sxmsim import damage
from sxmsim.rp2040.bench import EmulatedBench
from sxmsim.rp2040.spi_flash import read_files
from sxmtest import uf2_reader
from sxmtest.harness import Daemon, Lab, Sim, eventually, value
from sxmtest.rig import edited
from sxmtest.update_rig import await_verdict, start_trial
from sxmtest.updating_daemon import UpdatingDaemon

pytestmark = pytest.mark.timeout(900)
one_boot = pytest.mark.xdist_group("pex8749 on the chip")

CURVE = [(20_000, 60_000), (70_000, 100_000)]
HANGS = {"sxmfw/__init__.py": b"", "sxmfw/entry.py": b"import time\ntime.sleep(9)\n"}


class Chip(EmulatedBench):
    def __init__(self, folder, runtime, profile):
        text = read_source(profile).replace(b"policy: off", b"policy: on")
        (folder / "board.yaml").write_bytes(text)
        options = ("--profile", "board.yaml", "--micropython", runtime, "--output", "pico.uf2")
        Lab(folder).run("flash", *options)
        super().__init__(edited(profile), (folder / "pico.uf2").read_bytes())
        self.noise = []
        self.client = Client(Channel(self, self.noise.append, lambda: self.board.time))
        self.state = self.client.state

    def connect(self):
        self.run_until(lambda: self.mcu.usb.connected)
        self.hello = self.client.hello()
        self.channels = [name for name, _ in self.client.describe().channels]

    def sensors(self):
        values = self.client.telemetry(len(self.channels))[2]
        pairs = zip(self.channels, values, strict=True)
        return {name: milli / 1000 for name, milli in pairs if milli is not None}

    def run_until(self, condition, limit=5):
        began = self.board.time
        while not condition():
            assert self.board.time - began < limit, "it never happened"
            self.run(0.01)
        return self.board.time - began

    def truth(self, kind, key):
        return [each[key] for each in self.board.truth()[kind].values()]


class DaemonOnTheChip(UpdatingDaemon):
    def __init__(self, bench, folder):
        bench.to_mcu = bench.mcu.usb.buffers.inbound
        super().__init__(bench, folder)

    def plugged_in(self):
        return {(self._device, self.rig.mcu.boots)} if self.rig.mcu.usb.connected else set()


@pytest.fixture
def asked_for(request):
    if "rp2040" not in (request.config.getoption("target") or ()):
        pytest.skip("takes a minute or more; ask for it with --target rp2040")


@pytest.fixture(scope="module")
def chip(tmp_path_factory, micropython_uf2):
    made = Chip(tmp_path_factory.mktemp("chip"), micropython_uf2, "pex8749")
    for fan in made.board.fans.values():
        fan.rotor.lag_s = 0.05  # so that its speed is steady within the time that can be spared
    made.run_until(lambda: all(made.truth("gpus", "powered")))
    made.connect()
    made.run_until(lambda: made.truth("fans", "duty") == [25] * 4)
    made.run(1.2)
    return made


@one_boot
def test_it_boots_and_starts_the_board(chip):
    assert (chip.hello.id, chip.hello.build) == ("e66038b7134f2a29", bundle.build_id())
    state = chip.state()
    assert (state.power, state.faults, chip.noise, chip.mcu.boots) == ("on", [], [], 1)


@one_boot
def test_telemetry_matches_the_board(chip):
    sensors, gpu = chip.sensors(), chip.board.truth()["gpus"]["gpu2"]
    assert sensors["gpu2.power"] == pytest.approx(gpu["power"], rel=0.02)
    assert sensors["gpu2.heatsink_temperature"] == pytest.approx(
        gpu["heatsink_temperature"], abs=0.5
    )
    assert (sensors["switch_core.voltage"], sensors["inlet.temperature"]) == (0.9, 25)


@one_boot
def test_the_pio_program_counts_each_fans_pulses(chip):
    sensors = chip.sensors()
    speeds = [sensors[f"fan{number}.speed"] for number in range(4)]
    assert speeds == pytest.approx(chip.truth("fans", "speed"), rel=0.03)
    assert min(speeds) > 3000


@one_boot
def test_pwm_is_at_25_khz_and_inverted_for_the_transistor(chip):
    edges = []
    stop = chip.mcu.mcu.gpio[6].add_listener(lambda now, _: edges.append((chip.mcu.time_ns, now)))
    chip.mcu.pins.make_waveforms(True)
    chip.run(0.005)
    chip.mcu.pins.make_waveforms(False)
    stop()
    spans = [(level, end - start) for (start, level), (end, _) in itertools.pairwise(edges[-41:])]
    assert sum(ns for _, ns in spans) / 20 == pytest.approx(40_000, rel=0.002)
    assert sum(ns for high, ns in spans if high) / 20 == pytest.approx(30_000, rel=0.002)


@one_boot
def test_a_lost_sensor_sends_its_fan_to_full_speed(chip):
    damage.inject(chip.board, chip.mcu, "sensor-lost", "gpu1")
    assert chip.run_until(lambda: chip.truth("fans", "duty") == [25, 100, 25, 25]) < 0.2
    assert "gpu1.heatsink_temperature" not in chip.sensors()
    damage.repair(chip.board, chip.mcu)


@one_boot
@pytest.mark.thorough
def test_a_watchdog_reset_keeps_the_gpus_on_and_a_setting_survives_it(chip):
    before = chip.hello.boot_id
    chip.client.set_curve("gpu0", CURVE)
    chip.mcu.hung = True
    assert 1.8 < chip.run_until(lambda: chip.mcu.boots == 2) < 2.1
    assert chip.truth("fans", "duty") == [100] * 4
    chip.run(1)
    chip.connect()
    state = chip.state()
    assert (state.zones["gpu0"].points, state.power) == (CURVE, "on")
    assert (chip.truth("gpus", "power_losses"), chip.hello.boot_id != before) == ([0] * 4, True)


def test_a_new_pico_is_flashed_answers_and_goes_back_from_firmware_that_hangs(
    asked_for, lab, micropython_uf2, patience
):
    options = ("flash", "--profile", "retrofit", "--micropython", micropython_uf2)
    lab.run(*options, "--output", "pico.uf2")
    written, drive = (lab.folder / "pico.uf2").read_bytes(), lab.folder / "RPI-RP2"
    stored = uf2_reader.files_in(written)
    source = stored.pop("board.json")
    assert json.loads(source)["name"] == "retrofit"
    assert stored == bundle.installed_files(compiled=True) | plan_files(source, "a/")

    drive.mkdir()
    (drive / "INFO_UF2.TXT").write_text("Board-ID: RPI-RP2\n")
    nobody = f"http://127.0.0.1:{lab.closed_port()}"
    flashing = lab.start(*options, "--drive", drive, "--device", "pico", "--yes", "--url", nobody)
    eventually(lambda: [path.read_bytes() for path in drive.glob("*.uf2")] == [written])
    sim = Sim.start(lab, "rp2040", "--profile", "retrofit", "--uf2", "pico.uf2", warm=False)
    assert (flashing.wait(), "with retrofit" in flashing.log()) == (0, True)

    daemon = Daemon.start(lab, sim.link)
    board = daemon.board(lambda board: value(board, "inlet.temperature"))
    assert value(board, "inlet.temperature") == pytest.approx(25, abs=0.2)
    path = daemon.path("firmware")
    daemon.http.put(path, content=archive.pack(HANGS)).raise_for_status()
    eventually(lambda: daemon.http.get(path).json()["update"]["reason"])
    status = daemon.http.get(path).json()
    assert (status["slot"], status["rolled_back"]) == ("a", "firmware: it hung, or lost its power")


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("outcome", ["done", "rolled-back"])
def test_0_3_1_is_upgraded_with_its_gpus_running(
    asked_for, tmp_path, micropython_uf2, old_release, outcome
):
    document = old_release.document("pex8749")
    settings = {"version": 1, "curves": {"gpu0": CURVE}, "policy": "on"}
    stored = {"board.json": document, "settings.json": settings}
    stored = {name: json.dumps(each).encode() for name, each in stored.items()}
    files = old_release.firmware(compiled=True) | stored
    bench = EmulatedBench(
        document, image.bake(download.find_runtime(micropython_uf2, "pico"), files)
    )
    gpus = bench.board.gpus.values()
    bench.run(4)
    for gpu in gpus:
        gpu.load_watts = 300
    damage.inject(bench.board, bench.mcu, "overcurrent", "gpu3")

    def spoil_the_trial():
        if daemon.version != "0.3.1":
            daemon.on_poll = lambda: None
            damage.inject(bench.board, bench.mcu, "overcurrent", "gpu2")
            daemon.run(1)
            damage.inject(bench.board, bench.mcu, "sensor-lost", "gpu1")

    with DaemonOnTheChip(bench, tmp_path) as daemon:
        stored = read_files(bench.mcu.flash.filesystem)
        assert (daemon.version, "cut.1.rec" in stored) == ("0.3.1", True)
        if outcome == "rolled-back":
            daemon.on_poll = spoil_the_trial
        state, reason = daemon.update(bundle.slot_files(compiled=True))
        assert state == outcome, reason
        daemon.run(1)
        view, losses = daemon.board.view(), [gpu.power_losses for gpu in gpus]
    if outcome == "done":
        assert (view.power_control.latched, losses) == (["gpu3"], [0, 0, 0, 1])
        assert view.sensors["gpu0.power"].value == pytest.approx(300, rel=0.02)
    else:
        assert (view.firmware.version, reason.startswith("sensor-lost on gpu1")) == ("0.3.1", True)
        assert (view.power_control.latched, losses) == (["gpu2", "gpu3"], [0, 0, 1, 1])
        del stored["latches.json"]
    assert view.zones["gpu0"].points == [(20, 60), (70, 100)]
    assert stored.items() <= read_files(bench.mcu.flash.filesystem).items()


@pytest.mark.timeout(7200)
def test_littlefs_holds_one_whole_version_after_every_flash_write_of_an_update(
    asked_for, tmp_path, micropython_uf2
):
    chip, old, slots = Chip(tmp_path, micropython_uf2, "retrofit"), bundle.slot_files(True), []
    new = old | {"sxmfw/added.mpy": b"unused"}

    def boot_from_here():
        files = read_files(chip.mcu.flash.filesystem)
        record = json.loads(files.get("boot.json", '{"slot": "a"}'))
        trial = record.get("trial")
        slots.append(trial["slot"] if trial and "reason" not in trial else record["slot"])
        code = {name: data for name, data in files.items() if name.endswith(".mpy")}
        held = {name[2:]: data for name, data in code.items() if name.startswith(slots[-1] + "/")}
        assert held == {"a": old, "b": new}[slots[-1]]

    chip.mcu.flash.after_write = boot_from_here
    chip.run(1.5)
    chip.connect()
    start_trial(chip, new)
    assert (await_verdict(chip), chip.hello.slot) == (None, "b")
    pages = sum(map(len, new.values())) // 256
    assert (len(slots) > pages, slots[0], slots[-1]) == (True, "a", "b")
