"""The daemon's process, a simulated board and a real broker."""

import contextlib
import signal
import sys

import pytest

from sxmtest.harness import HOSTILE_NAME, Daemon, Sim, eventually
from sxmtest.mosquitto import PASSWORD, Mosquitto

pytestmark = pytest.mark.only_on("cpython")


@pytest.fixture
def broker(tmp_path, program):
    with contextlib.closing(Mosquitto(tmp_path, program)) as made:
        yield made


def serve(lab, device, config):
    (lab.folder / "mqtt.yaml").write_text(config)
    return Daemon(lab, lab.start("serve", "--port", 0, "--device", device, "--config", "mqtt.yaml"))


def test_a_board_in_home_assistant_through_outages(lab, runtime, broker):
    sim = Sim.start(lab, runtime)
    daemon = serve(lab, sim.link, broker.section(power_switch=True))
    board = daemon.board()["id"]  # with the broker still down
    eventually(lambda: "out of reach" in daemon.process.log())
    broker.start()
    home = broker.watch()
    home.sees(board, "power", "ON")

    daemon.http.put(daemon.path("name"), json={"name": HOSTILE_NAME}).raise_for_status()
    eventually(lambda: {c["device"]["name"] for c in home.configs().values()} == {HOSTILE_NAME})
    assert not any("img" in topic for topic in home.latest)

    home.publish(home.config(board, "power")["command_topic"], "OFF")
    eventually(lambda: "OFF refused: the host is running" in home.shown(board, "power_request"))
    assert ("power-refused", False) in daemon.events()
    assert sim.truth()["gpus"]["gpu0"]["power_losses"] == 0

    announced = home.configs()
    broker.kill()
    broker.start()
    home = broker.watch()
    home.sees(board, "power", "ON")
    assert home.configs() == announced

    daemon.process.kill()
    home.sees(board, "health", "unavailable")
    assert PASSWORD not in daemon.process.log()

    # The killed run has left the board online, and it is not there when the next one starts.
    link, start = lab.folder / "later", len(home.messages)
    daemon = serve(lab, link, broker.section())
    of_daemon, of_board = (each["topic"] for each in home.config(board, "health")["availability"])
    eventually(lambda: home.latest[of_daemon] == "online")
    assert home.messages[start:] == [(of_board, "offline"), (of_daemon, "online")]
    link.symlink_to(sim.link)
    home.sees(board, "health", "ok")
    eventually(lambda: len(home.configs()) == len(announced) - 2)
    assert home.shown(board, "power") == home.shown(board, "power_request") == "absent"

    daemon.process.terminate()
    assert daemon.process.wait(30) == 0
    assert broker.watch().latest[of_daemon] == "offline"


def test_a_broker_stuck_in_the_handshake_does_not_hold_the_daemon(lab, target, broker):
    """The handshake's own limit is put out of reach, so that only not waiting can pass."""
    patient = "import sxmctl.mqtt.broker as b, sxmctl.cli.main as m; b._KEEPALIVE_S = 999; m.main()"
    lab.command = (sys.executable, "-c", patient)
    broker.start()
    broker.process.send_signal(signal.SIGSTOP)
    daemon = serve(lab, lab.folder / "no-board", broker.section(tls=True))
    eventually(broker.has_a_caller)
    assert daemon.http.get("/healthz").is_success
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0
