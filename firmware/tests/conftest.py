"""The whole firmware on a simulated board and clock, with the daemon's client as its host."""

import pytest

from sxmctl.boardfile.compiled import to_document
from sxmctl.boardfile.loading import load
from sxmctl.boardfile.sources import read_source
from sxmctl.link.channel import Channel
from sxmctl.link.client import Client
from sxmsim import damage, flash
from sxmsim.bench import Bench


class Rig(Bench):
    def __init__(self, document, folder):
        super().__init__(document, folder)
        self.noise = []
        self.channel = Channel(self, self.noise.append, lambda: self.board.time)
        self.client = Client(self.channel)

    def write(self, data):
        self.to_mcu += data

    def read(self, timeout_s):
        self.run(min(timeout_s, 0.005))
        data = bytes(self.from_mcu)
        self.from_mcu.clear()
        return data

    def connect(self):
        self.client.hello()
        self.channels = self.client.describe().channels

    def reset(self):
        self.mcu.reset_requested = True
        self.run(1)
        self.connect()

    def sensors(self):
        found = {}
        values = self.client.telemetry(len(self.channels))[2]
        for (name, _), value in zip(self.channels, values, strict=True):
            if found.get(name) is None:
                found[name] = None if value is None else value / 1000
        return found

    def faults(self):
        return {(fault.part, fault.kind) for fault in self.client.state().faults}

    def duties(self):
        return [fan["duty"] for fan in self.board.truth()["fans"].values()]

    def gpus(self, key):
        return [gpu[key] for gpu in self.board.truth()["gpus"].values()]

    def inject(self, kind, part):
        damage.break_part(self.board, kind, part)

    def repair(self):
        damage.repair(self.board)


@pytest.fixture
def rig(tmp_path):
    """Makes a running board. `edits` change the profile's text; `files` replace those in flash."""
    made = []

    def make(profile="pex8749", *, edits=(), files=None, seconds=3):
        text = read_source(profile).decode()
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        document, folder = to_document(load(text.encode())), tmp_path / str(len(made))
        flash.write_board_file(folder, document)
        for name, content in (files or {}).items():
            (folder / name).unlink(missing_ok=True)
            if content is not None:
                (folder / name).write_bytes(content)
        made.append(Rig(document, folder))
        if seconds:
            made[-1].run(seconds)
            made[-1].connect()
        return made[-1]

    yield make
    for each in made:
        each.close()
