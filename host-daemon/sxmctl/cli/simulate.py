"""`sim` and `demo`: the only commands that import the simulator."""

import contextlib
import enum
import hashlib
import logging
import re
import shlex
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sxmctl.cli import options
from sxmctl.cli.client import Api
from sxmctl.cli.lifetime import StopSignal, log_to_stderr
from sxmctl.cli.output import console
from sxmctl.cli.status import screen, watch
from sxmctl.errors import BadInputError, SxmError
from sxmctl.storage import state_folder
from sxmctl.tokens import Scope, Tokens

if TYPE_CHECKING:
    from sxmsim.simulator import Simulator

_DEMO_ID = "e66038b7134f2a29"
_SIM_PORT = 8750
_LOOPBACK = "127.0.0.1"


class Runtime(enum.StrEnum):
    CPYTHON = "cpython"
    MICROPYTHON = "micropython"


Profile = Annotated[str, typer.Option(metavar="NAME|FILE", help="The board to simulate.")]
SimPort = Annotated[int, typer.Option(min=0, max=65535, help="For /truth, /load and /faults.")]
RuntimeOption = Annotated[Runtime, typer.Option(case_sensitive=False, help="Runs the firmware.")]
Speed = Annotated[float, typer.Option(help="Simulated seconds a second, 0.5 to 1000.")]


@dataclass
class _Running:
    simulator: "Simulator"
    document: dict[str, Any]
    folder: Path
    link: Path
    url: str
    stop: StopSignal

    def wait(self, seconds: float) -> bool:
        if self.simulator.failure:
            raise SxmError(f"the simulator stopped: {self.simulator.failure}")
        return self.stop.wait(seconds)


@contextlib.contextmanager
def _simulating(
    profile: str, link: Path | None, state: Path | None, port: int, speed: float, **settings: str
) -> Iterator[_Running]:
    stop = StopSignal()
    from sxmctl import webserver
    from sxmctl.boardfile.compiled import to_document
    from sxmctl.boardfile.sources import load_source
    from sxmsim.control import create_app
    from sxmsim.errors import SimulatorError
    from sxmsim.simulator import Simulator

    if not 0.5 <= speed <= 1000:
        raise BadInputError("--speed goes from 0.5 to 1000")
    document = to_document(load_source(profile))
    listener = webserver.listen(_LOOPBACK, port, "--sim-port")
    with tempfile.TemporaryDirectory(prefix="sxmctl-") as scratch:
        folder, link = state or Path(scratch), link or Path(scratch, "pico")
        try:
            simulator = Simulator(document, link=link, state=folder, speed=speed, **settings)
            with simulator.running(), webserver.serving(create_app(simulator), listener):
                yield _Running(simulator, document, folder, link, webserver.url_of(listener), stop)
        except SimulatorError as error:
            raise SxmError(str(error)) from None


def sim(
    link: Annotated[Path, typer.Option(help="Made a symlink to the board's serial port.")],
    profile: Profile = "pex8749",
    board_id: Annotated[
        str | None, typer.Option("--id", metavar="HEX", help="16 digits; by default, from --link.")
    ] = None,
    sim_port: SimPort = _SIM_PORT,
    state: options.State = None,
    runtime: RuntimeOption = Runtime.CPYTHON,
    speed: Speed = 1,
) -> None:
    """Run the firmware on a simulated board, behind a serial port."""
    board_id = (board_id or hashlib.sha256(bytes(link.absolute())).hexdigest()[:16]).lower()
    if not re.fullmatch("[0-9a-f]{16}", board_id):
        raise BadInputError(f"--id takes 16 hex digits, such as {_DEMO_ID}")
    with _simulating(
        profile, link, state, sim_port, speed, board_id=board_id, runtime=runtime
    ) as running:
        typer.echo(f"Simulated board {board_id} on {link}; controls on {running.url}")
        while not running.wait(1):
            pass


def _feeding_wait(running: _Running, api: Api, speed: float) -> Callable[[float], bool]:
    """A wait that plays the host's part, for GPUs that have no sensor of their own."""
    parts = running.document["parts"]
    fed = [name for name in parts if [chip["chip"] for chip in parts[name]["chips"]] == ["host"]]
    period = max(0.01, min(1, 1 / speed))

    def wait(seconds: float) -> bool:
        for _ in range(max(1, round(seconds / period))):
            gpus = [gpu for gpu in running.simulator.host_readings() if gpu["part"] in fed]
            with contextlib.suppress(SxmError):  # the board may be unplugged
                api.call("PUT", "/feed", json={"gpus": gpus})
            if running.wait(period):
                return True
        return False

    return wait if fed else running.wait


def _demo_hints(url: str, sim_url: str, state: Path | None) -> str:
    settings = [f"SXMCTL_URL={url}"] if url != options.DEFAULT_URL else []
    settings += [f"SXMCTL_STATE={shlex.quote(str(state.absolute()))}"] if state else []
    lines = [f"export {' '.join(settings)}"] if settings else []
    lines += [
        f"""curl -X PUT {sim_url}/load -d '{{"gpu0": 300}}'""",
        f"""curl {sim_url}/faults -d '{{"kind": "fuse-blown", "part": "gpu2"}}'""",
        f"curl {url}/metrics",
    ]
    head = f"Serving a simulated board on {url}. Ctrl-C stops it. In another terminal:"
    return "\n  ".join([head, *lines]) + "\n"


def demo(
    profile: Profile = "pex8749",
    port: options.Port = options.DEFAULT_PORT,
    sim_port: SimPort = _SIM_PORT,
    state: options.State = None,
    runtime: RuntimeOption = Runtime.CPYTHON,
    speed: Speed = 1,
) -> None:
    """Run a simulated board and the daemon together, and show its readings."""
    from sxmctl import daemon, webserver

    log_to_stderr(logging.ERROR if console.is_terminal else logging.WARNING)
    listener = webserver.listen(_LOOPBACK, port)
    url = webserver.url_of(listener)
    tokens = Tokens(state_folder(state))  # where the other commands look, even with no --state
    with (
        _simulating(
            profile, None, state, sim_port, speed, board_id=_DEMO_ID, runtime=runtime
        ) as running,
        daemon.running([str(running.link)], _LOOPBACK, listener, running.folder, tokens) as fleet,
    ):
        api = Api(url, tokens.by_scope[Scope.FEED])
        wait = _feeding_wait(running, api, speed)
        while not fleet.boards() and not running.wait(0.05):
            pass
        typer.echo(_demo_hints(url, running.url, state))
        if console.is_terminal:
            watch(api, None, wait)
        elif not wait(1):  # a log file gets the table once
            console.print(screen(api, None))
            while not wait(1):
                pass
