"""Damages a real sample a little, so that most of a parser still runs on it."""

import random
import re

_WORD = re.compile(rb'"[^"\n]{0,40}"|[\w.+-]+')
_EXTREMES = [b"0", b"-1", b"1.5", b"255", b"65536", b"1" + b"0" * 18, b"9" * 400, b"1e308"]
_EXTREMES += [b"NaN", b"-Infinity", b"null", b"true", b"[]", b"{}", b"[[]]", b'""', b'"x"', b""]
_EXTREMES += [b'"a.b.c"', "\N{SUPERSCRIPT TWO}".encode(), b"*a", b"&a", b"[/b]", b"\0", b"\xff"]


def _change_a_word(data, chance):
    words = list(_WORD.finditer(data))
    if not words:
        return data
    word, new = chance.choice(words), chance.choice([*_EXTREMES, *[None] * 12])
    new = chance.choice(words)[0] if new is None else new
    return data[: word.start()] + new + data[word.end() :]


def _move_lines(data, chance):
    lines = data.split(b"\n")
    start, to = (chance.randrange(len(lines)) for _ in range(2))
    lines[to : to + chance.randint(0, 2)] = lines[start : start + chance.randint(0, 3)]
    return b"\n".join(lines)


def _change_bytes(data, chance):
    at, size = chance.randint(0, len(data)), chance.choice([1, 1, 2, 4])
    new = chance.choice([chance.randbytes(size), bytes(size), b"\xff" * size])
    return data[:at] + new + data[at + size :]


def _cut(data, chance):
    return data[: chance.randint(0, len(data))]


def mutate(data, chance):
    changes = [_change_a_word, _move_lines, _change_bytes, _cut]
    weights = [2, 1, 20, 1] if b"\0" in data[:64] else [20, 4, 2, 1]
    for change in chance.choices(changes, weights, k=chance.choice([1, 1, 1, 2, 4])):
        data = change(data, chance)
    return data


def mutants(samples, count, seed=0):
    chance = random.Random(seed)
    return (mutate(chance.choice(samples), chance) for _ in range(count))
