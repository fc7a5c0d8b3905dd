"""Finds out what runs on a serial port, and sends plain MicroPython to its bootloader.

The raw REPL is as in MicroPython's shared/runtime/pyexec.c. mpremote's transport is not used,
since it sends Ctrl-C before it can tell whether a program runs, and so before the user has agreed.
"""

import contextlib
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

from sxmctl.errors import SxmError
from sxmctl.flashing.drives import BOOTSEL
from sxmctl.link.channel import Channel, LinkError, SilentError
from sxmctl.link.client import Client
from sxmctl.link.port import Port, PortError, PortMissingError, slowdown
from sxmctl.reasons import RefusedError

_RAW, _FRIENDLY, _INTERRUPT, _END, _CLEAR_LINE = b"\x01", b"\x02", b"\x03", b"\x04", b"\x15"
_RAW_PROMPT = b"raw REPL; CTRL-B to exit\r\n>"
_PROMPT_S = 1.0
_ANSWER_S = 5.0
_INTERRUPTS = 3  # a program may catch one, to tidy up
_MOST_OUTPUT = 1 << 18
_SURVEY = b"import os,json;print(json.dumps([os.uname().machine,os.listdir('/')]))"


@dataclass(frozen=True)
class Survey:
    machine: str  # such as "Raspberry Pi Pico W with RP2040"
    files: list[str]

    @property
    def chip(self) -> str | None:
        found = re.search(r"\bRP(2040|2350)", self.machine)
        return found[0] if found else None


def client_on(port: Port, device: str) -> Client:
    factor = slowdown(device)
    return Client(Channel(port, lambda _noise: None, lambda: time.monotonic() / factor))


@contextlib.contextmanager
def _opened(device: str) -> Iterator[Port]:
    try:
        with contextlib.closing(Port(device)) as port:
            yield port
    except PortMissingError:
        raise SxmError(f"{device} is not there, or went away; {BOOTSEL}, and flash again") from None
    except PortError as error:
        raise SxmError(f"{device}: {error}") from None


def runs_sxmctl(device: str) -> bool:
    """True for any version. Another program sees some lines of text, and no control character."""
    with _opened(device) as port:
        try:
            client_on(port, device).hello()
        except SilentError:
            return False
        except (LinkError, RefusedError):
            pass
        return True


class Repl:
    def __init__(self, port: Port, device: str) -> None:
        self._port = port
        self._device = device
        self._slowdown = slowdown(device)
        self._on_leaving = b""

    def _exchange(self, data: bytes, ending: bytes, timeout_s: float) -> bytes | None:
        self._port.write(data)
        deadline, heard = time.monotonic() + timeout_s * self._slowdown, b""
        while (left := deadline - time.monotonic()) > 0:
            heard = heard[-_MOST_OUTPUT:] + self._port.read(left)
            if ending in heard:
                return heard.partition(ending)[0]
        return None

    def enter_if_idle(self) -> bool:
        """Enters the raw REPL, unless a program runs. It stops none."""
        idle = self._exchange(_CLEAR_LINE + _RAW, _RAW_PROMPT, _PROMPT_S) is not None
        self._on_leaving = _FRIENDLY if idle else b""
        return idle

    def interrupt(self) -> None:
        for _ in range(_INTERRUPTS):
            if self._exchange(_INTERRUPT * 2 + _RAW, _RAW_PROMPT, _PROMPT_S) is not None:
                self._on_leaving = _FRIENDLY + _END  # a soft reset, which runs main.py again
                return
        raise SxmError(
            f"{self._device} is not MicroPython, or its program does not stop\n"
            f"if it is a Pico, {BOOTSEL}, and flash again"
        )

    def survey(self) -> Survey:
        answer = self._exchange(_SURVEY + _END, _END + b">", _ANSWER_S) or b""
        with contextlib.suppress(ValueError, RecursionError):
            match json.loads(
                answer.partition(b"OK")[2].partition(_END)[0].decode("utf-8", "replace")
            ):
                case [str(machine), list(files)]:
                    return Survey(machine, sorted(map(str, files)))
        raise SxmError(
            f"MicroPython on {self._device} does not say what it holds; {BOOTSEL}, and flash again"
        )

    def start_bootloader(self) -> None:
        self._on_leaving = b""
        with contextlib.suppress(PortMissingError):
            self._exchange(b"import machine;machine.bootloader()" + _END, b"OK", _PROMPT_S)

    def leave(self) -> None:
        if self._on_leaving:
            with contextlib.suppress(PortError):
                ending = b"soft reboot" if _END in self._on_leaving else b">>> "
                self._exchange(self._on_leaving, ending, _PROMPT_S)  # closing drops unsent bytes


@contextlib.contextmanager
def open_repl(device: str) -> Iterator[Repl]:
    """A board that is not sent to its bootloader is left as it was, its program restarted."""
    with _opened(device) as port:
        repl = Repl(port, device)
        try:
            yield repl
        finally:
            repl.leave()
