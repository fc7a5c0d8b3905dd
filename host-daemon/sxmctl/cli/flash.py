"""`flash`: finds the one Pico that is meant, and gives it a first flash or an update."""

import contextlib
import logging
import os
import shlex
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sxmctl.cli import options
from sxmctl.cli.choice import one_board
from sxmctl.cli.output import print_json
from sxmctl.cli.targets import Targets
from sxmctl.client.api import Api
from sxmctl.client.received import Json
from sxmctl.client.transport import UnreachableError
from sxmctl.errors import BadInputError, BoardAwayError, SxmError
from sxmctl.selection import not_connected
from sxmctl.state.views import Board

if TYPE_CHECKING:
    from collections.abc import Iterator

    from sxmctl.cli.first_flash import FlashOptions

_CONNECT_S = 15.0
_GOES_ON = "the daemon goes on with the update; `sxmctl events` shows its end"
_STOPPED = "the update was stopped, and the board keeps one whole firmware; flash again"
_FIRST_FLASH = "Only for a first flash."


def _connected(api: Api) -> dict[str, Board]:
    """Returns the daemon's boards by their ports. With no daemon, there are none."""
    try:
        boards = api.boards()
    except UnreachableError:
        return {}
    return {
        os.path.realpath(each.device): each for each in boards if each.has_mcu and each.connected
    }


def _the_only_pico(boards: dict[str, Board]) -> tuple[Path | None, str | None]:
    """Returns its drive or its port, as --drive or --device would name it."""
    from sxmctl.cli.flash_check import pico_ports
    from sxmctl.flashing.drives import BOOTSEL, find_drives

    drives, ports = find_drives(), sorted(boards.keys() | set(pico_ports()))
    choices = [("--drive", drive.name) for drive in drives] + [
        ("--board", boards[port].name) if port in boards else ("--device", port) for port in ports
    ]
    if not choices:
        raise SxmError(f"no Pico found; {BOOTSEL}, with a cable that carries data")
    if len(choices) > 1:
        listed = ", ".join(shlex.join(choice) for choice in choices)
        raise BadInputError(f"there are {len(choices)} Picos; choose one of: {listed}")
    return (Path(drives[0].name), None) if drives else (None, ports[0])


@contextlib.contextmanager
def _own_daemon(device: str) -> "Iterator[Api]":
    from sxmctl import daemon, webserver
    from sxmctl.config import Config
    from sxmctl.link.port import slowdown
    from sxmctl.tokens import Scope, Tokens

    logging.getLogger("sxmctl").addHandler(logging.NullHandler())  # the command tells the outcome
    with tempfile.TemporaryDirectory(prefix="sxmctl-") as scratch:
        listener, tokens = webserver.listen("127.0.0.1", 0), Tokens(Path(scratch))
        inputs, folder = daemon.Inputs([device]), Path(scratch)
        with daemon.running(inputs, "127.0.0.1", listener, folder, tokens, Config()) as fleet:
            deadline = time.monotonic() + _CONNECT_S * slowdown(device)
            while not fleet.boards() and time.monotonic() < deadline:
                time.sleep(0.05)
            yield Api(webserver.url_of(listener), tokens.by_scope[Scope.EVERYTHING])


def _update(
    api: Api, board: Board, asked: "FlashOptions", force: bool, if_interrupted: str = _GOES_ON
) -> Json:
    from sxmctl.cli.update import update

    name = board.name
    if asked.board_file:
        raise BadInputError(
            f"{name} already runs sxmctl, and an update keeps its board file; "
            "leave out --profile, and use `sxmctl board apply` to change that"
        )
    if not board.connected:
        raise BoardAwayError(not_connected(name))
    if asked.micropython or asked.model:
        raise BadInputError(
            f"an update keeps {name}'s MicroPython; to replace that, keep the output of "
            "`sxmctl board export`, run `sxmctl board bootloader`, and flash again"
        )
    return update(api, board, force, if_interrupted)


def _flash_a_pico(
    asked: "FlashOptions", drive: Path | None, device: str | None, force: bool
) -> Json:
    from sxmctl.cli.first_flash import flash_drive, flash_micropython
    from sxmctl.flashing.drives import open_drive
    from sxmctl.flashing.repl import runs_sxmctl

    api = Api(asked.url)
    boards = {} if drive else _connected(api)
    if not drive and not device:
        drive, device = _the_only_pico(boards)
    if drive:
        return flash_drive(asked, open_drive(drive), device)
    assert device
    if board := boards.get(os.path.realpath(device)):
        return _update(api, board, asked, force)
    if not runs_sxmctl(device):
        return flash_micropython(asked, device)
    with _own_daemon(device) as own:
        return _update(own, one_board(own, None), asked, force, _STOPPED)


def flash(
    profile: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help=f"The board file. {_FIRST_FLASH}")
    ] = None,
    micropython: Annotated[
        Path | None, typer.Option(metavar="UF2", help=f"Instead of a download. {_FIRST_FLASH}")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="pico|pico-w|pico2", help="By default, the chip's.")
    ] = None,
    device: Annotated[str | None, typer.Option(metavar="PATH", help="The Pico's port.")] = None,
    drive: Annotated[Path | None, typer.Option(metavar="DIR", help="Its bootloader drive.")] = None,
    output: Annotated[Path | None, typer.Option(metavar="UF2", help="Only write this.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Allow the same or an older version, or unsafe wiring.")
    ] = False,
    yes: options.Yes = False,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Put the firmware on a new Pico, or update a board that runs it while its GPUs stay on."""
    from sxmctl.boardfile.compiled import compile_board
    from sxmctl.boardfile.sources import load_source
    from sxmctl.cli.first_flash import FlashOptions, write_image

    if sum(map(bool, (output, board, drive or device))) > 1:
        raise BadInputError("give only one of --output, --board, and --device or --drive")
    board_file = compile_board(load_source(profile, is_new=not force)) if profile else None
    asked = FlashOptions(board_file, micropython, model and model.lower(), yes, url)
    results = []

    def done(result: Json) -> None:
        results.append(result)
        if not as_json:
            typer.echo(result["message"])

    if output:
        done(write_image(asked, output))
    elif board:
        api = Api(url)
        with Targets(api, board) as targets:
            if not (chosen := [each for each in targets.boards if each.has_mcu]):
                raise BadInputError(
                    f"{board} is a switch on this host's own bus, with no Pico to flash"
                )
            # Firmware that has failed on one board is not tried on the next.
            for each in chosen:
                done(_update(api, each, asked, force))
            if as_json:
                print_json(results)
        return
    else:
        done(_flash_a_pico(asked, drive, device, force))
    if as_json:
        print_json(results)
