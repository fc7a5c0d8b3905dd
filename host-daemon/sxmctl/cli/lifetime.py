"""What the long-running commands share: logging, and stopping cleanly on a signal."""

import logging
import signal
import time

from sxmctl.log_limit import LogLimit


class StopSignal:
    """Catches Ctrl-C, SIGTERM and a closed terminal from now on, for an orderly stop."""

    def __init__(self) -> None:
        self._received = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._receive)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, self._receive)

    def _receive(self, number: int, frame: object) -> None:
        # A plain flag: setting a threading.Event here could deadlock with the thread's own wait.
        self._received = True

    def wait(self, seconds: float) -> bool:
        """Waits so long, and returns True as soon as a stop has been asked for."""
        deadline = time.monotonic() + seconds
        while not self._received and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))
        return self._received


def end_as_on_ctrl_c() -> None:
    """Makes SIGTERM and a closed terminal raise KeyboardInterrupt, unless they are ignored."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


def log_to_stderr(level: int = logging.INFO) -> None:
    """`level` is for the terminal. The daemon's log file gets INFO and above all the same."""
    handler = logging.StreamHandler()
    handler.setLevel(level if level > logging.INFO else logging.NOTSET)
    handler.addFilter(LogLimit())
    logging.basicConfig(format="sxmctl: %(message)s", handlers=[handler])
    logging.getLogger("sxmctl").setLevel(min(level, logging.INFO))
