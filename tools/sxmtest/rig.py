"""The whole firmware on a simulated board and clock, with the daemon's client as its host."""

import functools
import json
import os

from sxmctl.boardfile.compiled import to_document
from sxmctl.boardfile.compiler import plan_files
from sxmctl.boardfile.loading import load
from sxmctl.boardfile.sources import read_source
from sxmctl.flashing import bundle
from sxmctl.link.channel import Channel
from sxmctl.link.client import Client
from sxmproto.messages import FEED_QUANTITIES
from sxmproto.telemetry import to_milli
from sxmsim import damage, flash
from sxmsim.bench import Bench

SEQUENCE = ["P00", "P01", "P02", "P03", "P04", "P05", "P06", "P07", "P11", "P12"]

# Edits that make other boards of a profile.
SHARED_BLOWERS = (
    *((f"fans: [fan{n}]", "fans: [fan1, fan0]") for n in (0, 1)),
    *((f"fans: [fan{n}]", "fans: [fan3, fan2]") for n in (2, 3)),
)
ONE_WIRE = (("fan1: {pwm: GP7,", "fan1: {pwm: fan0,"),)
ONLY_FED = (  # of `passive`
    ("      - {chip: tmp1075", "      # "),
    ("      - {sensor: gpu0.heatsink", "      # "),
    ("      - {sensor: gpu1.heatsink", "      # "),
    ("      - {sensor: gpu2.heatsink", "      # "),
    ("      - {sensor: gpu3.heatsink", "      # "),
    (".temperature, required: false", ".temperature"),
)


class Rig(Bench):
    def __init__(self, document, folder):
        if not any(folder.glob("?/plan-*")):
            flash.compile_stored_board(folder, plan_files)
        super().__init__(document, folder)
        self.noise = []
        self.bindings = {}  # by GPU: the part that the host takes it for, if not its own
        self.channel = Channel(self, self.noise.append, lambda: self.board.time)
        self.client = Client(self.channel)

    def connect(self):
        self.client.hello()
        self.channels = self.client.describe().channels

    def reset(self):
        self.mcu.reset_requested = True
        self.run(1)
        self.connect()

    def apply(self, source, **options):
        """Sends a board file and its plan, as the daemon does."""
        (plan,) = plan_files(source).values()
        self.client.store_board(source, plan, **options)

    def put_board_file(self, source):
        """Replaces the stored board file and its plan, for the next boot."""
        (self.flash / "board.json").write_bytes(source)
        flash.compile_stored_board(self.flash, plan_files)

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

    def inject(self, kind, part=None):
        damage.inject(self.board, self.mcu, kind, part)

    def repair(self):
        damage.repair(self.board, self.mcu)

    def state(self):
        return self.client.state()

    def events(self):
        found = []
        while batch := self.client.events(found[-1].number if found else 0).events:
            found += batch
        return found

    def load(self, watts, *gpus):
        self.board.settle()
        for name in gpus or self.board.gpus:
            self.board.gpus[name].load_watts = watts

    def set_host(self, up):
        self.board.switching.host_up = up
        self.board.propagate()

    def feed(self):
        """Plays the host's part, once."""
        readings = self.board.host_readings()
        self.client.feed(
            {
                self.bindings.get(gpu["part"], gpu["part"]): [
                    to_milli(gpu[key]) for key in FEED_QUANTITIES
                ]
                for gpu in readings
            }
        )

    def run_fed(self, seconds):
        for _ in range(seconds):
            self.feed()
            self.run(1)

    def time_until(self, condition, limit=10, step=0.01):
        """In simulated seconds."""
        start = self.board.time
        while not condition():
            assert self.board.time - start < limit, "it never happened"
            self.run(step)
        return self.board.time - start

    def stored(self, name):
        return (self.flash / name).exists() and json.loads((self.flash / name).read_text())

    def power_cut(self):
        self.inject("power-cut")
        self.run(2)
        self.repair()
        self.run(5)
        self.connect()


def edited_text(profile, edits):
    text = read_source(profile).decode()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return text


@functools.cache
def edited(profile, edits=()):
    return to_document(load(edited_text(profile, edits).encode()))


def install(folder):
    """The firmware's source; under `pytest --linked`, the source of the chip's bytecode."""
    slot = bundle.linked_sources() if os.environ.get("SXMTEST_LINKED") else bundle.slot_files(False)
    flash.write_files(folder, bundle.with_launcher(slot))


def make_rig(folder, profile="pex8749", *, edits=(), files=None, seconds=4):
    """A running board. `edits` change the profile's text; `files` replace those in flash."""
    document = edited(profile, tuple(edits))
    flash.write_board_file(folder, document)
    install(folder)
    for name, content in (files or {}).items():
        (folder / name).unlink(missing_ok=True)
        if content is not None:
            (folder / name).write_bytes(content)
    rig = Rig(document, folder)
    if seconds:
        rig.run(seconds)
        rig.connect()
    return rig


def watch_enables(board):
    """Each change of an enable line: time, pin and level."""
    expander, changes = board.board.expander, []
    write = expander.write

    def watching(data):
        before = {pin: expander.drives_high(pin) for pin in SEQUENCE}
        write(data)
        for pin in SEQUENCE:
            if expander.drives_high(pin) != before[pin]:
                changes.append((board.board.time, pin, not before[pin]))

    expander.write = watching
    return changes
