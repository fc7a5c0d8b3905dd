"""Runs `sxmctl` in a fork that has its slow imports done, which saves a second a start."""

import multiprocessing
import os
import subprocess
import sys

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(
    [
        *("httpx", "rich.live", "rich.table", "typer"),
        *("sxmctl.daemon", "sxmsim.control", "sxmsim.interpreted", "sxmtest.built_firmware"),
    ]
)


def _run(arguments, environment, folder, out, errors):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in ((1, out), (2, errors)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), number)
    sys.stdout, sys.stderr = os.fdopen(1, "w"), os.fdopen(2, "w", 1, errors="backslashreplace")
    sys.argv[1:], sys.dont_write_bytecode = arguments, False
    from sxmctl.cli.main import main

    main()


class Forked:
    """As much of Popen as the tests use. `stdout` and `stderr` are named files."""

    def __init__(self, arguments, env, cwd, stdout, stderr):
        self.args = arguments
        self._child = _SERVER.Process(
            target=_run, args=(arguments, env, cwd, stdout.name, stderr.name)
        )
        self._child.start()
        self.pid, self.kill = self._child.pid, self._child.kill
        self.terminate = self._child.terminate

    def poll(self):
        return self._child.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._child.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)
