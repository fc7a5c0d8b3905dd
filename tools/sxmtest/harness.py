"""Starts sxmctl's commands, each in a process of its own."""

import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import NamedTemporaryFile

import httpx
from prometheus_client.parser import text_string_to_metric_families

from sxmtest.forked import Forked

HOSTILE_NAME = '<img src=x onerror=alert(1)> "a/b#+"'
SXMCTL = (sys.executable, "-m", "sxmctl")

slowdown = 1  # while a test runs on the emulated chip
forking = True  # unless a lab names its command


def eventually(check, seconds=90):
    """The first true result. The limit only ends a test that has failed; it asserts no speed."""
    deadline, pause = time.monotonic() + seconds * slowdown, 0.02
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
        pause = min(0.1, pause * 1.2)
    return result


def children_of(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [int(child) for task in tasks for child in (task / "children").read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Lab:
    """One state folder, and everything that a test started."""

    def __init__(self, folder, command=None):
        self.folder = folder
        self.command = command
        inherited = {
            key: value
            for key, value in os.environ.items()
            if "SXMCTL" not in key or key == "SXMCTL_MICROPYTHON_UF2"
        }
        self.environment = inherited | {
            "SXMCTL_STATE": str(folder / "state"),
            "COLUMNS": "200",
            "XDG_CONFIG_HOME": str(folder / "config"),
        }
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)  # it doubles the time of each start
        self._processes = []

    def _spawn(self, arguments, environment, **outputs):
        words = list(map(str, arguments))
        options = {"env": self.environment | environment, "cwd": self.folder, **outputs}
        if self.command is None and forking:
            return Forked(words, **options)
        return subprocess.Popen(
            [*(self.command or SXMCTL), *words], stdin=subprocess.DEVNULL, **options
        )

    def run(self, *arguments, expect=0, **environment):
        with NamedTemporaryFile("r") as out, NamedTemporaryFile("r") as errors:
            process = self._spawn(arguments, environment, stdout=out, stderr=errors)
            try:
                code = process.wait(180 * slowdown)
            finally:
                process.kill()
            said, complaint = Path(out.name).read_text(), Path(errors.name).read_text()
        assert code == expect, complaint
        if expect:
            assert 1 <= len(complaint.splitlines()) <= 2, complaint
        return complaint if expect else said

    def closed_port(self):
        """Ours, and so nobody's server."""
        self._bound = socket.socket()
        self._bound.bind(("127.0.0.1", 0))
        return self._bound.getsockname()[1]

    def start(self, *arguments):
        log = self.folder / f"{len(list(self.folder.glob('*.log')))}-{arguments[0]}.log"
        with log.open("w") as file:
            process = self._spawn(arguments, {}, stdout=file, stderr=file)
        process.log = log.read_text
        self._processes.append(process)
        return process

    def close(self):
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            try:
                process.wait(15)
            finally:
                process.kill()
        for process in self._processes:
            assert not re.search("^Traceback", process.log(), re.M)  # a board's is quoted
            assert "unexpected" not in process.log()


def _url(process, pattern):
    def announced():
        assert process.poll() is None, process.log()
        return re.search(pattern, process.log())

    return eventually(announced)[1]


class Sim:
    def __init__(self, process, link=None):
        self.process, self.link = process, link
        url = _url(process, r"(?:controls on|PUT) (http://[\d.:]+)")
        self.http = httpx.Client(base_url=url, trust_env=False)

    @classmethod
    def start(cls, lab, runtime, *arguments, name="pico", warm=True):
        link = lab.folder / name
        options = ("--link", link, "--sim-port", 0, "--runtime", runtime)
        sim = cls(lab.start("sim", *options, *arguments), link)
        eventually(lambda: not warm or sim.truth()["time"] >= 4)  # the emulated chip starts cold
        return sim

    def truth(self):
        return self.http.get("/truth").json()

    def load(self, **watts):
        self.http.put("/load", json=watts).raise_for_status()

    def inject(self, kind, part=None):
        self.http.post("/faults", json={"kind": kind, "part": part}).raise_for_status()

    def repair(self):
        self.http.delete("/faults").raise_for_status()


class Daemon:
    def __init__(self, lab, process):
        self.process = process
        self.url = lab.environment["SXMCTL_URL"] = _url(process, r"Serving .*?(http://[\d.:]+\d)")
        token = (lab.folder / "state" / "token").read_text().strip()
        headers = {"Authorization": f"Bearer {token}"}
        self.http = httpx.Client(
            base_url=self.url, headers=headers, trust_env=False, timeout=90 * slowdown
        )

    @classmethod
    def start(cls, lab, *devices):
        options = [word for device in devices for word in ("--device", device)]
        return cls(lab, lab.start("serve", "--port", 0, *options))

    def boards(self):
        return self.http.get("/api/v1/boards").json()

    def board(self, where=lambda board: board["connected"]):
        """The first board to fit, as soon as one does."""
        return eventually(lambda: next(filter(where, self.boards()), None))

    def path(self, rest=""):
        return f"/api/v1/boards/{self.boards()[0]['id']}/{rest}".rstrip("/")

    def events(self):
        return [
            (each["kind"], each["active"]) for each in self.http.get(self.path("events")).json()
        ]

    def series(self):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        samples = [sample for sample in self.series() if sample.name == name]
        return [sample.value for sample in samples if labels.items() <= sample.labels.items()]


def value(board, sensor):
    return board["sensors"][sensor]["value"]
