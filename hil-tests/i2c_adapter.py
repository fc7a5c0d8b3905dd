"""`sxmctl` with a simulated switch where the kernel's i2c-dev would be, under the real smbus2.

    python i2c_adapter.py ARGUMENTS...

The device file holds the chip between commands, pickled. SWITCH_DIES_AFTER ends the process after
that many EEPROM writes.
"""

import ctypes
import errno
import os
import pickle
import time
from pathlib import Path

from smbus2 import smbus2

from sxmsim.chips.base import NackError
from sxmsim.chips.pex87xx import Pex87xx

_STATE = ("_registers", "_override", "_crc_error", "_width", "_load_result", "_control", "_status")


def load(path):
    chip = Pex87xx({"chip": "pex8749", "address": 0x38}, time.monotonic)
    chip.set_lines(True, False)
    chip.probed = set()
    if path.exists():
        facts, memory = pickle.loads(path.read_bytes())
        vars(chip).update(facts)
        chip.eeprom.load(memory)
    return chip


def store(path, chip):
    keys = (*_STATE, "widths", "running", "address", "wrong_lane_table", "probed")
    path.write_bytes(
        pickle.dumps(({key: getattr(chip, key) for key in keys}, chip.eeprom.contents))
    )


def main():
    from sxmctl.cli.main import main as sxmctl

    path = Path(os.environ["SWITCH_DEVICE"])
    chip, dies_after = load(path), int(os.environ.get("SWITCH_DIES_AFTER", -1))
    chip.trains_at = lambda first_lane: 16

    def ioctl(fd, request, argument):
        if request != smbus2.I2C_RDWR:
            return
        first, *reads = argument.msgs[: argument.nmsgs]
        chip.probed.add(first.addr)
        try:
            if first.addr != chip.address or not chip.answers:
                raise NackError
            for message in reads:
                assert (message.addr, message.flags, first.flags) == (
                    first.addr,
                    smbus2.I2C_M_RD,
                    0,
                )
                ctypes.memmove(message.buf, chip.read(bytes(first)), message.len)
            if not reads:
                chip.write(bytes(first))
        except NackError:
            raise OSError(errno.EREMOTEIO, "Remote I/O error") from None
        time.sleep(0.0007)  # the wire, at 100 kHz
        if chip.eeprom.writes == dies_after:
            store(path, chip)
            os._exit(9)

    smbus2.ioctl = ioctl
    try:
        sxmctl()
    finally:
        store(path, chip)


if __name__ == "__main__":
    main()
