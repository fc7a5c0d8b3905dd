"""Which module each allocation on the emulated chip's heap belongs to."""

import bisect
from collections import Counter, deque

from benchmarks.chip_trace import Trace
from sxmctl.flashing import bundle
from sxmctl.flashing.linker.program import module_name

Owner = tuple[str, str]  # a module, and "code" or "objects"
_QSTRS, _OTHER = ("(qstrs)", "code"), ("(other)", "objects")


def _module_in_source(function_name: str) -> str:
    paths = bundle.slot_files(compiled=False)
    modules = (each for each in map(module_name, paths) if function_name.startswith(each + "."))
    return max(modules, key=len, default=function_name)


def _plain_owners(trace: Trace, sizes: dict[int, int]) -> dict[int, Owner]:
    """Functions, modules, classes and their instances, and the interned strings."""
    interpreter, owners, starts = trace.interpreter, {}, sorted(sizes)
    for pool in interpreter.heap_pools():
        for at in (pool, *interpreter.texts_of(pool)):
            owners[starts[bisect.bisect(starts, at) - 1]] = _QSTRS
    for at in sizes:
        if interpreter.word(at) == interpreter.function_type:
            module = interpreter.module_of(at)
            owners[module] = interpreter.name_of(module), "code"
            owners[at] = _module_in_source(trace.name_of(at)), "code"
    type_type = interpreter.word(interpreter.function_type)
    for kind in [at for at in sizes if interpreter.word(at) == type_type]:
        if methods := [owners[each] for each in interpreter.members_of(kind) if each in owners]:
            owners[kind] = methods[0]
            instances = (at for at in sizes if interpreter.word(at) == kind)
            owners |= dict.fromkeys(instances, (methods[0][0], "objects"))
    return {at: owner for at, owner in owners.items() if at in sizes}


def heap_by_owner(trace: Trace) -> Counter[Owner]:
    """In bytes, right after a collection. Other data goes to its nearest referrer."""
    interpreter = trace.interpreter
    sizes = interpreter.allocations()
    owners = _plain_owners(trace, sizes)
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
