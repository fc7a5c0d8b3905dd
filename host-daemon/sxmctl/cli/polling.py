"""Repeats a request for `--watch` and `--follow`, across a restart of the daemon."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

import typer

from sxmctl.client.api import Api
from sxmctl.client.transport import UnreachableError
from sxmctl.errors import SxmError

Result = TypeVar("Result")
Wait = Callable[[float], bool]  # waits for so many seconds, and returns True to stop


def pause(seconds: float) -> bool:
    time.sleep(seconds)
    return False


def _to_stderr(line: str) -> None:
    typer.echo(f"sxmctl: {line}", err=True)


def polling(
    api: Api,
    read: Callable[[], Result],
    period_s: float,
    wait: Wait = pause,
    tell: Callable[[str], None] = _to_stderr,
) -> Iterator[Result]:
    """Yields each result of `read`. Only the first read raises; a later failure is told once."""
    yield read()
    told = None
    while not wait(period_s):
        try:
            result = read()
        except SxmError as error:  # a daemon that restarts may not have found the board yet
            gone = isinstance(error, UnreachableError)
            cause = f"no answer from the daemon at {api.url}" if gone else str(error)
            if cause != told:
                tell(f"{cause}; still trying")
            told = cause
        else:
            told = None
            yield result
