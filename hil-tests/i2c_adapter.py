"""`sxmctl` with a simulated switch where the kernel's i2c-dev would be, under the real smbus2.

    python i2c_adapter.py ARGUMENTS...

The device file holds the chip between commands, pickled. SWITCH_DIES_AFTER ends the process after
that many EEPROM writes, and SWITCH_SIGNAL has it sent that signal then instead.
"""

import ctypes
import errno
import os
import pickle
import signal
import time
from pathlib import Path

from smbus2 import smbus2

from sxmsim.chips.base import NackError
from sxmsim.chips.pex87xx import Pex87xx

_STATE = ("_registers", "_override", "_crc_error", "_width", "_load_result", "_control", "_status")


def load(path):
    chip = Pex87xx({"chip": "pex8749", "address": 0x38, "address_width": 1}, time.monotonic)
    chip.set_lines(True, False)
    chip.probed = set()
    chip.supplies = {}  # by address: the data that each has been sent
    if path.exists():
        facts, memory = pickle.loads(path.read_bytes())
        vars(chip).update(facts)
        chip.eeprom.load(memory)
    return chip


def store(path, chip):
    keys = (*_STATE, "widths", "running", "address", "wrong_lane_table", "probed", "supplies")
    path.write_bytes(
        pickle.dumps(({key: getattr(chip, key) for key in keys}, chip.eeprom.contents))
    )


def main():
    from sxmctl.cli.main import main as sxmctl

    path = Path(os.environ["SWITCH_DEVICE"])
    chip, dies_after = load(path), int(os.environ.get("SWITCH_DIES_AFTER", -1))
    signals = [int(each) for each in os.environ.get("SWITCH_SIGNAL", "").split()]
    chip.trains_at = lambda first_lane: 16

    def ioctl(fd, request, argument):
        if request == smbus2.I2C_FUNCS:
            argument.value = smbus2.I2cFunc.I2C
        if request != smbus2.I2C_RDWR:
            return
        first, last = argument.msgs[0], argument.msgs[argument.nmsgs - 1]
        assert (first.addr, first.flags if argument.nmsgs > 1 else 0) == (last.addr, 0)
        written = b"" if first.flags else bytes(first)
        chip.probed.add(first.addr)
        try:
            if first.addr in chip.supplies and last.flags:
                chip.supplies[first.addr] += written[1:]
                reply = b"\0" * (2 if written == b"\x79" else 1)
                ctypes.memmove(last.buf, reply.ljust(last.len, b"\xff"), last.len)
            elif first.addr != chip.address or not chip.answers:
                raise NackError
            elif last.flags == smbus2.I2C_M_RD:
                ctypes.memmove(last.buf, chip.read(written), last.len)
            else:
                chip.write(written)
        except NackError:
            raise OSError(errno.EREMOTEIO, "Remote I/O error") from None
        time.sleep(0.0007)  # the wire, at 100 kHz
        if chip.eeprom.writes == dies_after and signals:
            signal.raise_signal(signals.pop())
        elif chip.eeprom.writes == dies_after and "SWITCH_SIGNAL" not in os.environ:
            store(path, chip)
            os._exit(9)

    smbus2.ioctl = ioctl
    try:
        sxmctl()
    finally:
        store(path, chip)


if __name__ == "__main__":
    main()
