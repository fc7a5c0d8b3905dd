"""A switch's registers, in BAR0 of its upstream port. Each access is one word of a named register.

Sources: Broadcom's SDK 9.81 (xiallc/broadcom_pci_pcie_sdk @66ed828: Source.PlxSvc/ChipFunc.c),
which also has offsets that must never be touched on early revisions, so nothing sweeps the BAR.
Mapping sysfs's resource0 is how hsadok/pex8747 @0abd781 and snailbrainx/pex88096-x16 @ac4825d
reach real chips.
Unconfirmed: no physical switch has run this.
"""

import contextlib
import errno
import fcntl
import mmap
import os
import subprocess
import sys
from typing import Protocol

from sxmctl.switch import bar0_worker
from sxmctl.switch.sysfs import Card, CardError, locked_down
from sxmproto.switch_chips import Family, family_of_id

NO_ANSWER = 0xFFFFFFFF
CARD_HAS_GONE = "the card has gone from the PCI bus"

_PACKET_WRITE = 3

# The ids and revisions, the link, the bad TLP and DLLP counts, and the latched errors.
_OF_EACH_PORT = (0x000, 0x008, 0xB78, 0xB7C, 0x074, 0x078, 0xFAC, 0xFB0, 0xFB8, 0xFC4)
_EEPROM_CONTROLLER = (0x260, 0x264, 0x26C)  # only these are ever written
# The splits, the enabled ports and the uplink, where any family has them.
_OF_PORT_0 = (*_EEPROM_CONTROLLER, *range(0x300, 0x318, 4), 0x360, 0xF4C)


class Registers(Protocol):
    """A BAR, by the offsets of its 32-bit words."""

    def is_present(self) -> bool: ...

    def read(self, at: int) -> int: ...

    def write(self, at: int, value: int) -> None: ...


def _explain(card: Card, error: OSError, is_mapping: bool) -> CardError:
    if error.errno == errno.EPERM and is_mapping:
        return locked_down(card, "seems to be in lockdown")
    match error.errno:
        case errno.EACCES | errno.EPERM if os.geteuid():
            why = "only root may map the switch's registers; run this with sudo"
        case errno.EACCES | errno.EPERM | errno.EROFS:
            why = (
                "a sandbox or a container keeps sysfs from being written; run this on the host, "
                "or install the service again with --pci"
            )
        case errno.EAGAIN:
            why = "in use by another sxmctl; leave out --pci to go through it"
        case errno.EINVAL:
            why = "a driver has claimed its BAR0; unload PlxSvc or the like, and leave pcieport"
        case _:
            why = f"cannot map {card.bar0}: {error.strerror}; see what `dmesg` says of it"
    return CardError(f"{card.address}: {why}")


def _little_endian(word: int) -> int:
    return int.from_bytes(word.to_bytes(4, sys.byteorder), "little")


class Mapping:
    """sysfs's resource0, which is read-only until `allow_writes` or the first write.

    One program has it at a time: two would mix their EEPROM commands. A child process makes the
    accesses, so that a card which is removed ends only that. They then raise OSError.
    """

    def __init__(self, card: Card) -> None:
        self._card = card
        self._files = contextlib.ExitStack()
        self._worker: subprocess.Popen[bytes] | None = None  # started by the first access
        self._open(mmap.ACCESS_READ)

    def _open(self, access: int) -> None:
        """Tries the map here, which touches no register, so that a refusal has its cause."""
        card, is_mapping, writable = self._card, False, access == mmap.ACCESS_WRITE
        try:
            with contextlib.ExitStack() as stack:
                file = stack.enter_context(card.bar0.open("r+b" if writable else "rb", buffering=0))
                found = os.fstat(file.fileno())
                if not writable:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    self._inode = found.st_ino
                if found.st_size < _family(card.identity).bar_size or found.st_size % 4:
                    raise CardError(
                        f"{card.address}: its BAR0 has {found.st_size} bytes, too few for a "
                        f"{card.chip}'s registers; use --i2c"
                    )
                is_mapping = True
                mmap.mmap(file.fileno(), found.st_size, access=access).close()
                self._files.push(stack.pop_all())
        except OSError as error:
            raise _explain(card, error, is_mapping) from None
        self._stop_worker()
        self._descriptor, self._access = file.fileno(), access

    def allow_writes(self) -> None:
        if self._access != mmap.ACCESS_WRITE:
            self._open(mmap.ACCESS_WRITE)

    def is_present(self) -> bool:
        """False once the kernel has removed the device, or the child has ended."""
        if self._worker and self._worker.poll() is not None:
            return False
        try:
            return self._card.bar0.stat().st_ino == self._inode
        except OSError:
            return False

    def read(self, at: int) -> int:
        return self._transfer(False, at, 0)

    def write(self, at: int, value: int) -> None:
        self.allow_writes()
        self._transfer(True, at, value)

    def _transfer(self, is_write: bool, at: int, value: int) -> int:
        worker = self._worker = self._worker or self._start_worker()
        assert worker.stdin and worker.stdout
        try:
            with contextlib.suppress(BrokenPipeError):
                worker.stdin.write(bar0_worker.REQUEST.pack(is_write, at, _little_endian(value)))
            reply = worker.stdout.read(bar0_worker.REPLY.size)
        except KeyboardInterrupt:  # the reply that is on its way must not answer the next access
            self._stop_worker()
            raise
        if not reply:
            worker.wait()
            raise OSError(errno.ENODEV, CARD_HAS_GONE)
        return _little_endian(*bar0_worker.REPLY.unpack(reply))

    def _start_worker(self) -> "subprocess.Popen[bytes]":
        script = [bar0_worker.__file__, str(self._descriptor), str(self._access)]
        return subprocess.Popen(
            [sys.executable, "-I", "-S", *script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            pass_fds=[self._descriptor],
            start_new_session=True,  # out of the reach of Ctrl-C
        )

    def _stop_worker(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.communicate()

    def close(self) -> None:
        self._stop_worker()
        self._files.close()


def _family(identity: int) -> Family:
    if not (family := family_of_id(identity)):
        raise CardError(f"the id {identity:#010x} is of no switch that sxmctl knows")
    return family


def require_an_answer(card: Card, registers: Registers) -> None:
    """Raises CardError unless the BAR shows the chip that the kernel says is there."""
    try:
        found = registers.read(_family(card.identity).bar_offset(0, 0))
    except OSError as error:
        raise CardError(f"{card.address}: cannot read its BAR0: {error.strerror}") from None
    if found == card.identity:
        return
    if found != NO_ANSWER:
        why = f"its BAR0 gives the id {found:#010x}, which is not a {card.chip}'s; use --i2c"
    elif card.is_asleep():
        why = f"the switch is asleep; wake it: echo on | sudo tee {card.folder}/power/control"
    else:
        why = "the switch does not answer in its BAR0; see what `dmesg` says of it, and reboot"
    raise CardError(f"{card.address}: {why}")


class Bar0:
    """Raises OSError for a register that is not named here, and if the switch does not answer."""

    def __init__(self, registers: Registers, identity: int) -> None:
        """`identity` is the id by which the kernel knows the chip."""
        self._registers = registers
        self._identity = identity
        self._family = _family(identity)

    def _identity_now(self) -> int:
        return self._registers.read(self._family.bar_offset(0, 0))

    def read(self, offset: int, port: int = 0) -> int:
        if offset not in _OF_EACH_PORT and (port or offset not in _OF_PORT_0):
            raise OSError(errno.EPERM, f"register {offset:#x} of port {port} is not a named one")
        value = self._registers.read(self._family.bar_offset(port, offset))
        # A device that has gone reads as all ones, but so may an erased word or a disabled port.
        if value == NO_ANSWER and self._identity_now() == NO_ANSWER:
            raise OSError(errno.EIO, "the switch does not answer")
        return value

    def write(self, offset: int, value: int, port: int = 0) -> None:
        if port or offset not in _EEPROM_CONTROLLER or not self._family.has_eeprom:
            raise OSError(errno.EPERM, f"register {offset:#x} of port {port} is never written")
        if self._identity_now() != self._identity:
            raise OSError(errno.ENODEV, "another chip answers")
        self._registers.write(self._family.bar_offset(0, offset), value)

    def read_into(self, command: bytes | bytearray, reply: bytes | bytearray) -> None:
        """Carries out a packet that was made for the switch's I2C slave."""
        word = int.from_bytes(command[:4])
        port, offset = self._family.port_of(word >> 15 & 0x1FF), (word & 0x3FF) * 4
        if port is None:
            raise OSError(errno.ENXIO, "the switch has no such port")
        if word >> 24 == _PACKET_WRITE:
            self.write(offset, int.from_bytes(command[4:]), port)
        else:
            memoryview(reply)[:] = self.read(offset, port).to_bytes(4)
