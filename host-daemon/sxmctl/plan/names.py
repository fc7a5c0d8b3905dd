"""Lists of nodes as people write them: `gpu0-3 gpu6`."""

import re
from collections import Counter
from collections.abc import Iterable

from sxmctl.boardfile.fields import NAME_PATTERN

MAX_NODES = 256
_MAX_TEXT = 2000

_THROUGH = re.compile(r" ?(?:-|\.\.|\N{EN DASH}) ?")
_RANGE = re.compile(r"([a-z](?:[a-z0-9_]{0,11}[a-z_])?)([0-9]{1,3})-(?:\1)?([0-9]{1,3})")
_NUMBERED = re.compile(r"(.*[^0-9])(0|[1-9][0-9]{0,2})")


def expand(text: str) -> list[str]:
    if len(text) > _MAX_TEXT:
        raise ValueError(f"a list of names is over {_MAX_TEXT} characters; use a range, as gpu0-7")
    names: list[str] = []
    for word in _THROUGH.sub("-", " ".join(text.replace(",", " ").split())).split():
        names += _expand_word(word)
        if len(names) > MAX_NODES:
            raise ValueError(f"more than {MAX_NODES} nodes, the most that a design can have")
    if not names:
        raise ValueError("a name is missing")
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise ValueError(f"{name} is named twice")
    return names


def _expand_word(word: str) -> list[str]:
    if re.fullmatch(NAME_PATTERN, word):
        return [word]
    match = _RANGE.fullmatch(word)
    if not match:
        raise ValueError(
            f"{word[:40]!r} is neither a name (a letter, then up to 15 letters, digits or _) "
            "nor a range such as gpu0-3"
        )
    stem, first, last = match.groups()
    if int(first) > int(last):
        raise ValueError(f"{word} counts down; write {stem}{last}-{first}")
    return [f"{stem}{number:0{len(first)}}" for number in range(int(first), int(last) + 1)]


def abridge(names: Iterable[str]) -> str:
    """Shortens a list of names to ranges, which is the reverse of `expand`."""
    runs: list[list[str]] = []
    following = None
    for name in names:
        match = _NUMBERED.fullmatch(name)
        if match and name == following:
            runs[-1][1:] = [match[2]]
        else:
            runs.append([name])
        following = f"{match[1]}{int(match[2]) + 1}" if match else None
    return " ".join("-".join(run) for run in runs)
