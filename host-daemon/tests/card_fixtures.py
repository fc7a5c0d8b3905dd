"""The command line over a made-up sysfs, for the tests of a switch card."""

import signal

import pytest

from sxmtest.card_rig import Sysfs
from sxmtest.service_rig import command_line


@pytest.fixture
def sxmctl(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(signal, "signal", lambda number, handler: None)  # pytest keeps its own
    return command_line(tmp_path, monkeypatch, capsys)


@pytest.fixture
def sysfs(tmp_path, monkeypatch):
    monkeypatch.setenv("SXMCTL_SYSFS", str(tmp_path / "sys"))
    return Sysfs(tmp_path / "sys")
