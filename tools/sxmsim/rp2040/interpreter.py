"""Reads the state of MicroPython from the emulated chip's memory, with no probe in the firmware.

A UF2 has no symbols, so each structure is found by its shape. The layouts are those of
MicroPython 1.25: py/qstr.h, py/mpstate.h, py/obj.h, py/objfun.h and py/bc.h.
"""

import collections
import functools
from collections.abc import Iterator

from rp2040py.rp2040 import RP2040

from sxmsim.errors import SimulatorError

BLOCK = 16  # the heap's unit, in bytes
TRUE = 0x1E
_FLASH, _RUNTIME_SIZE, _RAM = 0x10000000, 0xA0000, 0x20000000
_POOL_HEADER_WORDS = 6
_BLOCKS_A_TABLE_BYTE = 4
_FREE, _HEAD, _TAIL = range(3)
_ALLOCATED_WORD = 41  # gc_alloc_amount, counted from the start of the heap's description
_CALL_SLOT, _MEMBERS_SLOT = 10, 19  # in a type: the bytes that say where each is
_STATES = [[byte >> shift & 3 for shift in (0, 2, 4, 6)] for byte in range(256)]
_FREE_BLOCKS = bytes(states.count(_FREE) for states in _STATES)


class Interpreter:
    """MicroPython must have started."""

    def __init__(self, mcu: RP2040) -> None:
        self._mcu = mcu
        self._flash_words = memoryview(mcu.flash)[:_RUNTIME_SIZE].cast("I")
        self._ram_words = memoryview(mcu.sram).cast("I")
        self.rom_qstrs = self._qstrs_in(self._rom_pools())
        self._qstrs = dict(self.rom_qstrs)
        words = self._ram_words
        for at in range(len(words) - _ALLOCATED_WORD):
            table, size, _, start, end = words[at : at + 5]
            if size and _RAM < table < start and end - start == size * BLOCK * _BLOCKS_A_TABLE_BYTE:
                self._heap_at, self._heap_start = at, start
                self._table = mcu.sram[table - _RAM : table - _RAM + size]
                return
        raise SimulatorError("MicroPython's heap was not found")

    def forget_heap(self) -> None:
        """Call it after a reset."""
        self._qstrs = dict(self.rom_qstrs)

    def word(self, address: int, index: int = 0) -> int:
        return int(self._mcu.read_uint32(address + 4 * index))

    def read(self, address: int, size: int) -> bytes:
        memory, start = (self._mcu.sram, _RAM) if address >= _RAM else (self._mcu.flash, _FLASH)
        return bytes(memory[address - start : address - start + size])

    def free_bytes(self) -> int:
        return sum(bytes(self._table).translate(_FREE_BLOCKS)) * BLOCK

    def allocated_bytes(self) -> int:
        """Since the last collection. What has been freed since counts too."""
        return int(self._ram_words[self._heap_at + _ALLOCATED_WORD]) * BLOCK

    def allocations(self) -> dict[int, int]:
        """The size of each, by its address."""
        sizes, head = {}, 0
        states = (state for byte in self._table for state in _STATES[byte])
        for block, state in enumerate(states):
            if state & _HEAD:  # also a head that a collection has marked
                sizes[head := self._heap_start + block * BLOCK] = BLOCK
            elif state == _TAIL:
                sizes[head] += BLOCK
        return sizes

    def _rom_pools(self) -> list[int]:
        words, found = self._flash_words, []
        for at in range(len(words) - _POOL_HEADER_WORDS):
            count, hashes, lengths = words[at + 3], words[at + 4], words[at + 5]
            if count > 100 and _FLASH < lengths == hashes - count:
                found.append(_FLASH + 4 * at)
        return found

    def heap_pools(self) -> list[int]:
        """The tables of the strings that have been interned since the start."""
        return list(filter(self._is_pool, self.allocations()))

    def _is_pool(self, at: int) -> bool:
        room, count, hashes, lengths = (self.word(at, index) for index in range(2, 6))
        return 0 < count <= room == lengths - hashes and hashes == at + 4 * (
            _POOL_HEADER_WORDS + room
        )

    def texts_of(self, pool: int) -> list[int]:
        """The address of each of its strings."""
        return [self.word(pool, _POOL_HEADER_WORDS + each) for each in range(self.word(pool, 3))]

    def _qstrs_in(self, pools: list[int]) -> dict[int, str]:
        found = {}
        for pool in pools:
            first, texts = self.word(pool, 1) & 0x7FFFFFFF, self.texts_of(pool)
            lengths = self.read(self.word(pool, 5), len(texts))
            for number, (text, length) in enumerate(zip(texts, lengths, strict=True), first):
                found[number] = self.read(text, length).decode(errors="replace")
        return found

    def _rom_qstr(self, text: str) -> int:
        return next(number for number, each in self.rom_qstrs.items() if each == text)

    def _find_in_flash(self, value: int, mask: int = 0xFFFFFFFF) -> Iterator[int]:
        return (_FLASH + 4 * n for n, word in enumerate(self._flash_words) if word & mask == value)

    def _slot(self, kind: int, which: int) -> int:
        return self.word(kind, 4 + self.read(kind + which, 1)[0])

    @functools.cached_property
    def collector(self) -> int:
        """The address of gc_collect, which is the first call in the code of `gc.collect`."""
        key = next(self._find_in_flash(self._rom_qstr("collect") << 3 | 2))
        at = self.word(self.word(key, 1), 1) & ~1
        while (first := self._mcu.read_uint16(at)) >> 11 != 0b11110:
            at += 2
        offset = (first & 0x7FF) << 12 | (self._mcu.read_uint16(at + 2) & 0x7FF) << 1
        return at + 4 + int(offset - (offset & 1 << 22) * 2)

    @functools.cached_property
    def function_type(self) -> int:
        """That of functions in bytecode. Several have its name, but no other is on the heap."""
        names = self._find_in_flash(self._rom_qstr("function") << 16, 0xFFFF0000)
        kinds = {name - 4 for name in names}
        firsts = (self.word(at) for at in self.allocations())
        return collections.Counter(each for each in firsts if each in kinds).most_common(1)[0][0]

    @property
    def function_caller(self) -> int:
        """The address of fun_bc_call, whose first argument is the function."""
        return self._slot(self.function_type, _CALL_SLOT)

    def members_of(self, kind: int) -> list[int]:
        """The values that a class holds."""
        members = self._slot(kind, _MEMBERS_SLOT)
        return [self.word(self.word(members, 3), 2 * n + 1) for n in range(self.word(members, 2))]

    def module_of(self, function: int) -> int:
        return self.word(function, 1)

    def bytecode_of(self, function: int) -> int:
        return self.word(function, 3)

    def name_of(self, module: int) -> str:
        """The name that mpy-cross was given for it."""
        number = int.from_bytes(self.read(self.word(module, 2), 2), "little")
        if number not in self._qstrs:
            self._qstrs |= self._qstrs_in(self.heap_pools())
        return self._qstrs[number]
