"""Starting, stopping, and what users are told when they get it wrong."""

import json
import signal
import socket

import pytest

from sxmtest.harness import SXMCTL, Daemon, Sim, children_of, eventually, is_running


@pytest.fixture
def lab(lab):
    lab.command = SXMCTL  # from a cold start
    return lab


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_the_demo_leaves_no_child(lab, runtime, stop):
    lab.environment["TMPDIR"] = str(lab.folder)
    process = lab.start("demo", "--port", 0, "--sim-port", 0, "--runtime", runtime)
    daemon = Daemon(lab, process)
    (child,) = children_of(process.pid)
    with daemon.http.stream("GET", daemon.path("stream")):
        process.send_signal(stop)
        code = process.wait(15)
    if stop == signal.SIGKILL:
        eventually(lambda: not is_running(child))
    else:
        assert (code, is_running(child), list(lab.folder.glob("sxmctl-*"))) == (0, False, [])


def test_the_daemon_starts_with_no_board_and_finds_it_later(lab, runtime):
    daemon = Daemon.start(lab, lab.folder / "pico")
    assert (daemon.boards(), daemon.series(), lab.run("status", "--json")) == ([], [], "[]\n")
    assert daemon.http.get("/healthz").status_code == 200
    assert "no such port" in lab.run("status")
    assert "no board yet" in lab.run("fan", "auto", expect=1)
    Sim.start(lab, runtime)
    assert daemon.board(lambda board: board["power"] == "on")["connected"]


def test_a_wrong_token_says_where_the_right_one_is(lab, daemon):
    assert "SXMCTL_STATE" in lab.run("fan", "auto", expect=1, SXMCTL_TOKEN="wrong")
    read_only = (lab.folder / "state" / "token-read").read_text()
    assert "may not" in lab.run("fan", "auto", expect=1, SXMCTL_TOKEN=read_only)


def test_the_simulator_refuses_what_cannot_happen(sim):
    for route, body in [
        ("PUT /load", {"gpu9": 300}),
        ("PUT /load", {"gpu0": -1}),
        ("PUT /host", {"up": "no"}),
        ("POST /faults", {"kind": "rail-sag", "part": "gpu0"}),
        ("POST /faults", {"kind": "fan-stall", "part": "gpu0"}),
        ("POST /faults", {"kind": "gremlins"}),
        ("POST /faults", {"kind": "fuse-blown"}),
        ("POST /faults", {"kind": "fuse-blown", "part": "inlet"}),
    ]:
        assert sim.http.request(*route.split(), json=body).status_code == 422


def test_profiles_need_no_daemon(lab):
    names = [each["name"] for each in json.loads(lab.run("profile", "list", "--json"))]
    assert names == ["openfan", "passive", "pex8749", "retrofit", "retrofit-relay", "water"]
    text, file = lab.run("profile", "show", "passive"), lab.folder / "my.yaml"
    file.write_text(text)
    assert "is ok" in lab.run("profile", "check", file)
    file.write_text(text.replace("name:", "nmae:", 1))
    message = "sxmctl: my.yaml, line 3: unknown key 'nmae'; did you mean 'name'?\n"
    assert lab.run("profile", "check", "my.yaml", expect=2) == message


def test_the_help_gives_flags_no_value(lab):
    text = lab.run("power", "off", "--help")
    assert ("Even under a running host" in text, "<bool>" in text) == (True, False)


@pytest.mark.parametrize(
    ("command", "code", "cause"),
    [
        ("status --url 127.0.0.1:{closed}", 1, "start `sxmctl serve`"),
        ("profile check ~nobody-here/x.yaml", 2, "No such file"),
        ("status --bogus", 2, "--bogus"),
        ("fan set fan0 150", 2, "0 to 100"),
        ("profile show pasive", 2, "did you mean 'passive'?"),
        ("profile check none.yaml", 2, "No such file"),
        ("serve --port {taken} --device pico", 1, "the port is in use"),
        ("serve --port 0 --device plain", 1, "not a serial port"),
        ("serve --port 0 --device pico --state plain/state", 1, "plain/state"),
        ("demo --port 0 --sim-port {taken}", 1, "--sim-port"),
        ("sim --link plain --sim-port 0", 1, "plain exists"),
        ("sim --link pico --id 12", 2, "16 hex digits"),
        ("sim --link pico --speed nan", 2, "--speed"),
    ],
)
def test_an_error_is_a_line_with_its_cause(lab, command, code, cause):
    (lab.folder / "plain").write_text("precious")
    with socket.create_server(("127.0.0.1", 0)) as taken, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        words = command.format(taken=taken.getsockname()[1], closed=closed.getsockname()[1])
        assert cause in lab.run(*words.split(), expect=code)
    assert (lab.folder / "plain").read_text() == "precious"


def test_mixing_up_the_simulator_and_the_daemon_is_explained(lab, sim):
    assert "another simulator" in lab.run("sim", "--link", sim.link, "--sim-port", 0, expect=1)
    assert "not an sxmctl daemon" in lab.run("status", "--url", sim.http.base_url, expect=1)
    assert sim.link.exists()
