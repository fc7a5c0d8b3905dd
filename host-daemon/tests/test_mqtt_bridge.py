"""The bridge between a real broker and the whole firmware, on a simulated clock."""

import contextlib
import json
import logging
import math
import signal
import sys
from types import SimpleNamespace

import pytest
import trustme

from snapshots import B, snapshot
from sxmctl.config import load_config
from sxmctl.errors import SxmError
from sxmctl.mqtt import broker as link
from sxmctl.mqtt import publisher
from sxmctl.mqtt.bridge import publishing
from sxmctl.sessions.connection import Connection
from sxmctl.sessions.operation_lock import OperationLock
from sxmctl.state import fleet, views
from sxmctl.state.host import HostReadings
from sxmctl.state.known_boards import KnownBoards
from sxmctl.state.names import NameStore
from sxmtest.harness import eventually
from sxmtest.mosquitto import PASSWORD, Mosquitto
from sxmtest.rig import make_rig

ID = "e66038b7134f2a29"
COMMAND = f"sxmctl/{ID}/power/set"


class Host:
    """A daemon, less its serial threads and HTTP."""

    def __init__(self, folder, broker, stack):
        self.folder, self.broker, self._stack = folder, broker, stack
        self.fleet = fleet.Fleet(NameStore(folder))

    def plug_in(self, profile="pex8749", **options):
        flash = self.folder / f"flash-{len(list(self.folder.glob('flash-*')))}"
        self.rig = make_rig(flash, profile, **options)
        self._stack.callback(self.rig.close)
        self.connection = Connection(self.rig.client, self.rig.client.hello(), "pico", self.fleet)
        self.board = self.connection.board

    def run(self, seconds):
        self.rig.run(seconds)
        self.connection.poll()

    def publishing(self, **keys):
        (path := self.folder / "config.yaml").write_text(self.broker.section(**keys))
        supervisor = SimpleNamespace(
            connection=lambda board: self.connection, operation_lock=OperationLock()
        )
        context = SimpleNamespace(fleet=self.fleet, supervisor=supervisor, folder=self.folder)
        return publishing(load_config(path).mqtt, context)


@pytest.fixture
def broker(tmp_path, program):
    with contextlib.closing(Mosquitto(tmp_path, program)) as made:
        yield made


@pytest.fixture
def host(tmp_path, broker, monkeypatch, caplog):
    monkeypatch.setattr(fleet, "STALE_AFTER_S", math.inf)
    for name in ("_STEP_S", "_FIRST_RETRY_S", "_LAST_RETRY_S"):
        monkeypatch.setattr(link, name, 0.05)
    monkeypatch.setattr(link, "_FAREWELL_S", 30)
    caplog.set_level(logging.INFO)
    with contextlib.ExitStack() as stack:
        yield Host(tmp_path, broker, stack)
    logged = "".join(record.getMessage() for record in caplog.get_records("call"))
    assert "unexpected" not in logged and PASSWORD not in logged


@pytest.fixture
def home(broker):
    broker.start()
    return broker.watch()


def test_what_a_board_looks_like(host, home):
    host.plug_in()
    host.rig.load(300, "gpu0")
    host.run(3)
    with host.publishing():
        home.sees(ID, "health", "ok")
        configs, sensors = home.configs(), host.board.view().sensors
        assert home.shown(ID, "gpu0-power") == pytest.approx(300, abs=5)
        joules = sensors["gpu0.energy"].value
        assert joules > 500
        assert home.shown(ID, "gpu0-energy") == pytest.approx(joules / 3.6e6, abs=1e-6)
        assert [home.shown(ID, each) for each in ("power_state", "problem", "fault", "power")] == [
            *("on", "OFF", "No faults", "absent")
        ]
    keys = ("device_class", "state_class", "unit_of_measurement")
    for entity, expected in {
        "sensor/gpu0-memory_temperature": ("temperature", "measurement", "°C"),
        "sensor/gpu0-voltage": ("voltage", "measurement", "V"),
        "sensor/gpu0-current": ("current", "measurement", "A"),
        "sensor/gpu0-power": ("power", "measurement", "W"),
        "sensor/gpu0-energy": ("energy", "total_increasing", "kWh"),
        "sensor/fan0-speed": (None, "measurement", "rpm"),
        "sensor/fan0-duty": (None, "measurement", "%"),
        "sensor/health": ("enum", None, None),
        "binary_sensor/problem": ("problem", None, None),
        "binary_sensor/gpu0-fuse_problem": ("problem", None, None),
        "binary_sensor/fan0-problem": ("problem", None, None),
    }.items():
        config = configs[entity.replace("/", f"/sxmctl_{ID}/")]
        assert tuple(map(config.get, keys)) == expected
        assert config["expire_after"] == 8
    assert len({each["unique_id"] for each in configs.values()}) == len(configs) > len(sensors)
    assert len({json.dumps(each["device"]) for each in configs.values()}) == 1

    later = host.broker.watch()
    assert later.configs() == configs and f"sxmctl/{ID}/state" not in later.latest
    assert [word for topic, word in later.latest.items() if "avail" in topic] == ["offline"] * 2


def test_faults_and_losses_do_not_wait_for_the_interval(host, home, monkeypatch, caplog):
    monkeypatch.setattr(publisher, "_REPEAT_AFTER_S", math.inf)
    host.plug_in()
    with host.publishing(interval_s=3600, power_switch=True):
        home.sees(ID, "problem", "OFF")
        host.rig.inject("sensor-lost", "inlet")
        host.run(3)
        home.sees(ID, "inlet-temperature", "unknown")
        host.rig.inject("fuse-blown", "gpu2")
        host.rig.inject("fan-stall", "fan0")
        host.rig.inject("fan-stall", "fan1")
        host.run(6)
        home.sees(ID, "gpu2-fuse_problem", "ON")
        flags = ("problem", "fan0-problem", "fan3-problem", "gpu3-fuse_problem", "power")
        assert [home.shown(ID, each) for each in flags] == ["ON", "ON", "OFF", "OFF", "ON"]
        assert sum(len(fault.message) for fault in host.board.view().faults) > 255
        assert home.shown(ID, "fault").startswith("gpu2's fuse has blown")
        assert len(home.shown(ID, "fault")) <= 255
        host.board.linked = False
        home.sees(ID, "gpu0-power", "unavailable")
        host.board.linked = True
        home.sees(ID, "health", "critical")
    assert caplog.text.count("is connected") == 1


def test_a_birth_message_gets_everything_again_and_the_values_twice(host, home, monkeypatch):
    monkeypatch.setattr(publisher, "_REPEAT_AFTER_S", 0.1)
    host.plug_in("retrofit")
    state = f"Lab/Rig/{ID}/state"
    with host.publishing(interval_s=3600, topic_prefix="Lab/Rig/", discovery_prefix="HA"):
        eventually(lambda: [topic for topic, _ in home.messages].count(state) == 2)
        before, home.messages = sorted(home.messages[1:]), []
        assert all(topic.startswith(("HA/", "Lab/Rig/")) for topic, _ in before)
        home.publish("HA/status", "online")
        eventually(lambda: sorted(home.messages[1:]) == before)


def test_a_new_board_file_removes_what_is_gone_but_a_lost_one_does_not(host, home):
    host.plug_in()
    with host.publishing(power_switch=True):
        home.sees(ID, "power", "ON")
        before = home.configs()
        host.plug_in(files={"board.json": b"{"})
        home.sees(ID, "gpu0-voltage", "unknown")
        assert home.configs().keys() == before.keys()
        host.plug_in("retrofit", edits=[(", tach: GP13", "")])
        home.sees(ID, "power_state", "unmanaged")
        for gone in ("gpu0-voltage", "gpu0-fuse_problem", "power", "fan3-speed", "fan3-problem"):
            assert home.shown(ID, gone) == "absent"
        assert home.shown(ID, "fan2-problem") == "OFF"


def test_the_switch_obeys_only_plain_fresh_commands(host, home):
    host.plug_in()
    host.rig.set_host(False)
    host.run(1)

    def answer(payload, expected, retain=False):
        home.publish(COMMAND, payload, retain)
        eventually(lambda: home.shown(ID, "power_request").startswith(expected))
        host.run(3)
        return all(host.rig.gpus("powered"))

    home.publish(COMMAND, "OFF", retain=True)
    with host.publishing(power_switch=True):
        eventually(lambda: "OFF refused: it is retained" in home.shown(ID, "power_request"))
        for _ in range(5):
            home.publish(COMMAND, "")  # as when a retained one is cleared
            home.publish(COMMAND, b"\xff cycle")
        assert answer("OFF", "OFF refused: it is retained", retain=True)
        assert not answer("off\n", "OFF accepted")
        home.sees(ID, "power", "OFF")
        assert answer("ON", "ON accepted")
    kinds = [event.kind for event in host.board.timeline.log.after(0) if "power-" in event.kind]
    assert (kinds.count("power-refused"), kinds.count("power-command")) == (3, 2)


def test_only_with_both_keys_is_power_cut_under_a_running_host(host, home):
    host.plug_in()
    with host.publishing(force_power_off=True):
        home.sees(ID, "health", "ok")
        home.publish(COMMAND, "OFF")
        home.messages = []
        home.publish("homeassistant/status", "online")  # its answer comes after the command's
        eventually(lambda: any(topic.endswith("/config") for topic, _ in home.messages))
    host.run(3)
    assert all(host.rig.gpus("powered"))
    with host.publishing(power_switch=True, force_power_off=True):
        home.sees(ID, "power", "ON")
        home.publish(COMMAND, "OFF")
        home.sees(ID, "power_request", "OFF accepted")
    host.run(3)
    assert not any(host.rig.gpus("powered"))


def test_a_board_moves_between_two_daemons(host, home, caplog):
    host.plug_in()
    with contextlib.ExitStack() as stack, contextlib.ExitStack() as first:
        first.enter_context(host.publishing(power_switch=True))
        home.sees(ID, "health", "ok")
        first_config = home.config(ID, "health")
        host.board.linked = False
        home.sees(ID, "health", "unavailable")
        (folder := host.folder / "other").mkdir()
        other = Host(folder, host.broker, stack)
        other.plug_in()
        stack.enter_context(other.publishing(power_switch=True))
        home.sees(ID, "health", "ok")
        home.publish(COMMAND, "ON")
        home.sees(ID, "power_request", "ON accepted")
        _, of_board = (each["topic"] for each in first_config["availability"])
        host.fleet.forget(host.board)
        eventually(lambda: home.latest[of_board] == "")
        host.fleet.publish(snapshot(B))  # the first daemon goes on, past the broker's answer
        home.sees(B, "health", "ok")
        first.close()
        assert host.broker.watch().shown(ID, "health") not in ("unavailable", "absent")
    assert not any("power-" in event.kind for event in host.board.timeline.log.after(0))
    assert "out of reach" not in caplog.text


def test_a_board_of_an_earlier_run_is_offline_until_it_is_forgotten(host, home):
    known = KnownBoards(host.folder)
    known.add_from({B: "attic"})
    host.fleet.remember(known)
    with host.publishing():
        (topic,) = eventually(lambda: [each for each in home.latest if B in each])
        assert home.latest[topic] == "offline"
        board = host.fleet.publish(snapshot(B))
        home.sees(B, "health", "ok")
        board.linked = False
        home.sees(B, "health", "unavailable")
        host.fleet.forget(board)
        eventually(lambda: not home.configs())
    assert not [each for each in host.broker.watch().latest if B in each]


@pytest.mark.parametrize("extra", ["x", " "])
def test_a_refused_login_is_logged_once(host, home, caplog, extra):
    with host.publishing(password=PASSWORD + extra):
        eventually(lambda: host.broker.log().count("not authorised") > 3)
    assert len(caplog.records) == 1 and "check `username` and `password`" in caplog.text
    assert ("ends with a space" in caplog.text) == (extra == " ")


def test_a_connection_that_comes_and_goes_is_logged_once(host, broker, caplog):
    with host.publishing():
        for _ in range(8):
            broker.start()
            home = broker.watch()
            eventually(lambda: "online" in home.latest.values())  # noqa: B023
            broker.kill()
    failures = [each.message for each in caplog.records if each.levelno == logging.WARNING]
    assert len(set(failures)) == len(failures) > 0


def test_it_gives_up_on_a_broker_that_hangs_and_comes_back(host, home, monkeypatch, caplog):
    monkeypatch.setattr(link, "_ANSWER_S", 1)
    host.plug_in("retrofit")
    with host.publishing():
        home.sees(ID, "power_state", "unmanaged")
        host.broker.process.send_signal(signal.SIGSTOP)
        try:
            eventually(lambda: "timed out" in caplog.text)
        finally:
            host.broker.process.send_signal(signal.SIGCONT)
        host.fleet.rename(host.board, "back")
        eventually(lambda: home.config(ID, "health")["device"]["name"] == "back")
        home.sees(ID, "power_state", "unmanaged")


def test_tls_with_a_private_ca_and_a_password_file(host, broker, tmp_path, caplog):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "CA.pem")
    server = tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(server)
    port = broker.add_listener(f"certfile {server}", f"keyfile {server}")
    broker.start()
    (tmp_path / "Login").write_bytes(f"\ufeff{PASSWORD}\r\n  \r\n".encode())
    keys = {"port": port, "tls": True, "password": None, "password_file": "Login"}
    with host.publishing(**keys):
        eventually(lambda: "certificate verify failed" in caplog.text)
    with host.publishing(**keys, ca_file="CA.pem"):
        eventually(lambda: "is connected" in caplog.text)


@pytest.mark.parametrize(
    ("keys", "content", "cause"),
    [
        ({"password_file": "missing"}, b"", "cannot read"),
        ({"password_file": "file"}, b"", "the password alone"),
        ({"password_file": "file"}, b"user\nhunter2\n", "the password alone"),
        ({"password_file": "file"}, b"hunter2\xff", "the password alone"),
        ({"password_file": "file"}, b"hunter2" * 200, "the password alone"),
        ({"tls": True, "ca_file": "missing"}, b"", "cannot read"),
        ({"tls": True, "ca_file": "file"}, b"hunter2", "no certificate"),
    ],
    ids=range(7),
)
def test_a_bad_file_stops_the_start(host, keys, content, cause):
    (host.folder / "file").write_bytes(content)
    with pytest.raises(SxmError, match=cause) as caught, host.publishing(password=None, **keys):
        pass
    assert "hunter2" not in str(caught.value)


def test_without_the_extra_it_says_how_to_install_it(host, monkeypatch):
    monkeypatch.setitem(sys.modules, "aiomqtt", None)
    with pytest.raises(SxmError, match=r'pip install "\.\[mqtt\]"'), host.publishing():
        pass


def test_the_hosts_gpus_and_the_total_are_devices_until_a_board_binds_them(host, home):
    host.plug_in()
    gpu = views.Gpu(status="ok", power=200, held_by="budget", held_reason="a budget of 900 W")
    total = views.TotalPower(watts=200, basis="parts")
    power = views.Sensor(value=200, unit="W", status="ok", source="host", quantity="power")
    host.fleet.publish_host(HostReadings({"gpu0": gpu}, {"gpu0.power": power}, total))
    with host.publishing():
        home.sees(r"host-\w+", "gpu0-held_back", "a budget of 900 W")
        watts = round(host.board.view().total_power.watts + 200, 3)
        home.sees(r"all-\w+", "total_power", watts)
        host.fleet.publish_host(HostReadings())
        home.sees(r"host-\w+", "gpu0-power", "unavailable")
        host.fleet.host.is_retired = True
        home.sees(r"host-\w+", "gpu0-power", "absent")
        home.sees(r"all-\w+", "total_power", "absent")
        assert home.shown(ID, "health") == "ok"
