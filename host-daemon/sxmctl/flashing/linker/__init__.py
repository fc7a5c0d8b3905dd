"""Turns the firmware's source into the smaller source that is compiled for the chip.

Each step keeps the program's meaning. Code for which that cannot be known raises LinkerError.
"""

import ast
from collections.abc import Mapping

from sxmctl.flashing.linker.constants import Catalogue, inline_constants
from sxmctl.flashing.linker.constructors import free_constructors
from sxmctl.flashing.linker.merging import MERGED, merge_resident_modules
from sxmctl.flashing.linker.program import check_static, module_name, to_source
from sxmctl.flashing.linker.short_names import names_in, shorten_names
from sxmctl.flashing.linker.stripping import strip
from sxmctl.flashing.linker.tuning import tune
from sxmctl.flashing.linker.unused import drop_unused_code, imported_for_effect


def link(
    sources: Mapping[str, bytes],
    catalogue: Catalogue,
    launcher: bytes,
    short_names: bool = True,
    merge: bool = True,
) -> dict[str, bytes]:
    """Takes and gives modules by path. The names in the launcher's source stay as they are."""
    program = {
        name: ast.parse(source, path)
        for path, source in sources.items()
        if (name := module_name(path)) not in catalogue
    }
    for_effect = {name: imported_for_effect(tree) for name, tree in program.items()}
    shared = names_in(ast.parse(launcher))
    for tree in program.values():
        strip(tree)
    inline_constants(program, catalogue)
    program = drop_unused_code(program, {*program, *catalogue}, shared, for_effect)
    check_static(program)
    paths = {module_name(path): path for path in sources} | {
        MERGED: MERGED.replace(".", "/") + ".py"
    }
    if merge:
        program = merge_resident_modules(program)
        free_constructors(program)
        check_static(program)
    if short_names:
        shorten_names(program, shared)
    if merge:
        tune(program[MERGED])
    return {path: to_source(program[name]) for name, path in paths.items() if name in program}
