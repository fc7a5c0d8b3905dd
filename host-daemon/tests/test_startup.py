"""What makes a command start fast must not stay in force while it runs."""

import gc
import sys

import pytest

from sxmctl.cli.main import main


def test_a_running_command_collects_its_garbage_as_usual(monkeypatch):
    usual, seen = gc.get_threshold(), []

    def serve():
        seen.append((gc.isenabled(), gc.get_threshold()))

    monkeypatch.setattr("sxmctl.cli.serve.serve", serve)
    monkeypatch.setattr(sys, "argv", ["sxmctl", "serve"])
    with pytest.raises(SystemExit):
        main()
    assert seen == [(True, usual)]
