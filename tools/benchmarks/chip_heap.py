"""Which module each allocation on the emulated chip's heap belongs to."""

import bisect
from collections import Counter, deque

from sxmsim.rp2040.interpreter import Interpreter

Owner = tuple[str, str]  # a module, and "code" or "objects"
_QSTRS, _OTHER = ("(qstrs)", "code"), ("(other)", "objects")


def _plain_owners(interpreter: Interpreter, sizes: dict[int, int]) -> dict[int, Owner]:
    """Functions, modules, classes and their instances, and the interned strings."""
    owners, starts = {}, sorted(sizes)
    for pool in interpreter.heap_pools():
        for at in (pool, *interpreter.texts_of(pool)):
            owners[starts[bisect.bisect(starts, at) - 1]] = _QSTRS
    for at in sizes:
        if interpreter.word(at) == interpreter.function_type:
            module = interpreter.module_of(at)
            owners[at] = owners[module] = interpreter.name_of(module), "code"
    type_type = interpreter.word(interpreter.function_type)
    for kind in [at for at in sizes if interpreter.word(at) == type_type]:
        if methods := [owners[each] for each in interpreter.members_of(kind) if each in owners]:
            owners[kind] = methods[0]
            instances = (at for at in sizes if interpreter.word(at) == kind)
            owners |= dict.fromkeys(instances, (methods[0][0], "objects"))
    return {at: owner for at, owner in owners.items() if at in sizes}


def heap_by_owner(interpreter: Interpreter) -> Counter[Owner]:
    """In bytes, right after a collection. Other data goes to its nearest referrer."""
    sizes = interpreter.allocations()
    owners = _plain_owners(interpreter, sizes)
    waiting = deque(at for at, owner in owners.items() if owner != _QSTRS)
    while waiting:
        at = waiting.popleft()
        for each in memoryview(interpreter.read(at, sizes[at])).cast("I"):
            if each in sizes and each not in owners:
                owners[each] = owners[at]
                waiting.append(each)
    totals: Counter[Owner] = Counter()
    for at, size in sizes.items():
        totals[owners.get(at, _OTHER)] += size
    return totals
