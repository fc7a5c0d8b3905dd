"""The functions in the firmware's .mpy files, under their names in the source.

The format is that of MicroPython's docs/reference/mpyfiles.rst, and the prelude that of py/bc.h.
"""

import functools
import io
from collections.abc import Iterator
from dataclasses import dataclass, replace

from sxmctl.flashing import bundle
from sxmctl.flashing.linker.merging import MERGED, SEPARATOR

STACK_FRAME_WORDS = 11  # a larger frame is taken from the heap (py/objfun.c)
_TUPLE, _TEXTS, _WITH_A_LENGTH = 10, (5, 6), range(5, 10)


@dataclass(frozen=True)
class Function:
    name: str  # such as "sxmfw.hal.Stopwatch.lap_ms"
    bytecode: bytes
    frame_words: int
    is_generator: bool

    @property
    def has_heap_frame(self) -> bool:
        return self.frame_words > STACK_FRAME_WORDS and not self.is_generator


class _Stream(io.BytesIO):
    def groups(self) -> list[int]:
        """The bytes of a variable-length field."""
        found = [self.read(1)[0]]
        while found[-1] & 0x80:
            found.append(self.read(1)[0])
        return found

    def number(self) -> int:
        return functools.reduce(lambda total, byte: total << 7 | byte & 0x7F, self.groups(), 0)

    def qstr(self) -> str | int:
        """The text, or the number of one that every runtime has."""
        length, is_built_in = divmod(self.number(), 2)
        return length if is_built_in else self.read(length + 1)[:-1].decode()

    def skip_constant(self) -> None:
        kind = self.read(1)[0]
        if kind == _TUPLE:
            for _ in range(self.number()):
                self.skip_constant()
        elif kind in _WITH_A_LENGTH:
            self.read(self.number() + (kind in _TEXTS))

    def functions(self, qstrs: list[str], scope: str) -> Iterator[Function]:
        header = self.number()
        prelude = _Stream(bytecode := self.read(header >> 3))
        first, *more = prelude.groups()
        slots, handlers = first >> 3 & 15, first >> 2 & 1
        for n, byte in enumerate(more):
            slots |= (byte & 0x30) << 2 * n
            handlers |= (byte & 2) << n
        prelude.groups()
        own = qstrs[prelude.number()]
        name = f"{scope}.{own}" if scope else qstrs[0]
        yield Function(name, bytecode, slots + 1 + 3 * handlers, bool(more and more[0] & 0x40))
        for _ in range(self.number() if header & 4 else 0):
            yield from self.functions(qstrs, name)


def _parse(mpy: bytes, built_in: dict[int, str]) -> list[Function]:
    stream = _Stream(mpy[4:])
    qstr_count, constant_count = stream.number(), stream.number()
    qstrs = [stream.qstr() for _ in range(qstr_count)]
    for _ in range(constant_count):
        stream.skip_constant()
    return list(stream.functions([q if isinstance(q, str) else built_in[q] for q in qstrs], ""))


def _name_in_source(name: str) -> str:
    own, dot, inner = name.removeprefix(f"{MERGED}.").partition(".")
    return own.replace(SEPARATOR, ".") + dot + inner if SEPARATOR in own else name


def firmware_functions(built_in: dict[int, str]) -> dict[str, list[Function]]:
    """By module. The bytecode is the chip's, and the names are from a build that keeps them."""
    named, found = bundle.compile_files(bundle.linked_sources(short_names=False)), {}
    for path, mpy in bundle.slot_files(compiled=True).items():
        pairs = zip(_parse(mpy, built_in), _parse(named[path], built_in), strict=True)
        functions = [replace(short, name=_name_in_source(full.name)) for short, full in pairs]
        found[functions[0].name] = functions
    return found
