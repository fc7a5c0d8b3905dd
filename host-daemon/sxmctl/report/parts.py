"""Collects a report's parts, so that one that fails or hangs costs only itself."""

import functools
import re
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, TypeVar

from sxmctl.errors import SxmError
from sxmctl.link.channel import LinkError
from sxmctl.link.port import PortError
from sxmctl.reasons import RefusedError

Result = TypeVar("Result")

PATIENCE_S = 25.0  # the daemon waits 20 s for a recording that is being copied
_POLL_S = 0.2


def _started(work: Callable[[], Result]) -> "Future[Result]":
    """Runs the work in a daemon thread, since Python's exit would wait for an executor's."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _in_words(error: BaseException) -> str:
    if isinstance(error, PermissionError):
        return f"{error.filename}: {error.strerror}; run the report with sudo"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    known = SxmError | LinkError | PortError | RefusedError | OSError
    return str(error) if isinstance(error, known) else f"unexpected {error!r}"


def board_folder(board_id: str) -> str:
    return "boards/" + re.sub("[^0-9a-z]", "_", board_id.lower())[:32]


def wait_for(answer: Callable[[], Result | None], slowdown: float = 1) -> Result:
    deadline = time.monotonic() + PATIENCE_S * slowdown
    while (result := answer()) is None:
        if time.monotonic() > deadline:
            raise SxmError("it did not end")
        time.sleep(_POLL_S)
    return result


class Parts:
    """A file's content is text, or else a JSON document."""

    def __init__(self) -> None:
        self.files: dict[str, Any] = {}
        self.sources: dict[str, str] = {}  # by file
        self.problems: list[tuple[str, str]] = []  # what is missing, and why

    def attempt(self, name: str, work: Callable[[], Result], slowdown: float = 1) -> Result | None:
        """Returns None, and notes why, if the work fails or takes too long."""
        future, patience_s = _started(work), PATIENCE_S * slowdown
        try:
            error = future.exception(patience_s)
        except TimeoutError:
            error = SxmError(f"no answer within {patience_s:g} s")
        if error:
            self.problems.append((name, _in_words(error)))
            return None
        return future.result()

    def together(self, works: Iterable[Callable[[], object]]) -> None:
        """Runs them at once, and waits for all. Each must limit its own time, with `attempt`."""
        for future in [_started(work) for work in works]:
            if error := future.exception():  # as for an answer of a shape that nothing expects
                self.problems.append(("further parts", _in_words(error)))

    def put(self, name: str, source: str, content: Any) -> None:
        if content is not None:
            self.sources[name], self.files[name] = source, content

    def add(self, name: str, source: str, work: Callable[[], Any], slowdown: float = 1) -> None:
        """Work that returns None has found that there is no such part."""
        self.put(name, source, self.attempt(name, work, slowdown))

    def add_all(self, source: str, works: dict[str, Callable[[], Any]]) -> None:
        self.together(functools.partial(self.add, at, source, work) for at, work in works.items())
