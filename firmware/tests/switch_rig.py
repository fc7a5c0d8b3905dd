"""The daemon's switch operations on a rig, and so on its clock."""

import contextlib

from sxmctl.switch.operations import Operations, Restore, SetWidths
from sxmctl.switch.status import status_of


class SwitchRig:
    def __init__(self, board, folder):
        self.board, self.chip = board, board.board.pcie_switch
        self.eeprom = self.chip.eeprom
        links = board.board.document["switch"]["links"]
        self.operations = Operations(
            lambda: contextlib.nullcontext(board.client), links, folder / "backup", board.run
        )

    def status(self):
        return status_of(self.board.state().switch)

    def finish(self):
        self.board.time_until(lambda: self.status().writing is None, limit=200, step=0.1)

    def set_widths(self, words, finish=True, **options):
        plan = self.operations.set_widths(SetWidths(widths=words.split(), **options))
        self.finish() if finish else None
        return plan

    def restore(self, image, **options):
        plan = self.operations.restore(Restore(image=image.hex(), **options))
        self.finish()
        return plan

    def warm_reset(self, seconds=3):
        self.board.set_host(False)
        self.board.run(0.3)
        self.board.set_host(True)
        self.board.run(seconds)

    def cycle(self, seconds=9):
        self.board.client.power("cycle", force=True)
        self.board.run(seconds)

    def boot_with(self, image):
        self.eeprom.load(image)
        self.warm_reset()
