"""Shortens the firmware's private names, which frees about 15 kB of the chip's heap.

MicroPython keeps each distinct name in memory for good. So a private name that only one module
uses becomes `_0`, `_1` and so on, which all the modules share. Line numbers stay as they are.
"""

import ast
import re
from collections import Counter

# A driver inherits from another module's class, whose short names would clash with its own.
_INHERITING = "sxmfw/drivers/"
_WORD = re.compile(rb"""(?<![\w"'])_[A-Za-z]\w*""")


def _private_names(source: bytes) -> set[bytes]:
    fields = ("id", "attr", "name", "arg")
    nodes = ast.walk(ast.parse(source))
    names = {str(getattr(node, field, "")).encode() for node in nodes for field in fields}
    return set(filter(_WORD.fullmatch, names))


def _renamed(source: bytes, names: list[bytes]) -> bytes:
    short = {name: b"_%d" % number for number, name in enumerate(names)}
    return _WORD.sub(lambda word: short.get(word[0], word[0]), source)


def shorten(sources: dict[str, bytes]) -> dict[str, bytes]:
    private = {path: _private_names(source) for path, source in sources.items()}
    users = Counter(name for names in private.values() for name in names)
    return {
        path: source
        if path.startswith(_INHERITING)
        else _renamed(source, sorted(name for name in private[path] if users[name] == 1))
        for path, source in sources.items()
    }
