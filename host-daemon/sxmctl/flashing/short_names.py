"""Shortens the names that no other module can see, which frees heap on the chip.

MicroPython keeps each distinct name in memory for good, a parameter's too. So private names and
parameters become `_0`, `_1` and so on, which all the modules share.
"""

import ast
import builtins
from collections.abc import Iterable

# A driver inherits from another module's class, so the drivers are renamed as one.
_DRIVERS = "sxmfw/sensing/drivers/"
_NAME_FIELDS = {
    ast.Name: "id",
    ast.Attribute: "attr",
    ast.FunctionDef: "name",
    ast.ClassDef: "name",
    ast.arg: "arg",
}


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def _nodes(trees: Iterable[ast.Module]) -> list[ast.AST]:
    return [node for tree in trees for node in ast.walk(tree)]


def _kept(trees: Iterable[ast.Module]) -> set[str]:
    """The names that are passed by keyword, imported, built in, or bound in another way."""
    kept = {*dir(builtins), "self"}
    for node in _nodes(trees):
        match node:
            case ast.keyword(arg=str(name)) | ast.ExceptHandler(name=str(name)):
                kept.add(name)
            case ast.alias(name=name):
                kept.add(name)
            case ast.Global(names=names) | ast.Nonlocal(names=names):
                kept.update(names)
    return kept


def _public_bindings(trees: Iterable[ast.Module]) -> set[str]:
    """What a module or a class defines, which a parameter of the same name must not take along."""
    found = set()
    for scope in _nodes(trees):
        for statement in scope.body if isinstance(scope, ast.Module | ast.ClassDef) else ():
            if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
                found |= {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        if isinstance(scope, ast.FunctionDef | ast.ClassDef):
            found.add(scope.name)
    return found


def _rename(trees: list[ast.Module], kept: set[str]) -> None:
    nodes = [node for node in _nodes(trees) if type(node) in _NAME_FIELDS]
    parameters = {node.arg for node in nodes if isinstance(node, ast.arg)} - _public_bindings(trees)
    short: dict[str, str] = {}
    for node in nodes:
        name = getattr(node, _NAME_FIELDS[type(node)])
        is_parameter = name in parameters and isinstance(node, ast.Name | ast.arg)
        if (is_parameter or _is_private(name)) and name not in kept:
            setattr(node, _NAME_FIELDS[type(node)], short.setdefault(name, f"_{len(short)}"))


def shorten(sources: dict[str, bytes]) -> dict[str, bytes]:
    """No module but a driver may use another's private names."""
    trees = {path: ast.parse(source) for path, source in sources.items()}
    kept = _kept(trees.values())
    drivers = [tree for path, tree in trees.items() if path.startswith(_DRIVERS)]
    for group in (drivers, *([tree] for tree in trees.values() if tree not in drivers)):
        _rename(group, kept)
    return {path: ast.unparse(tree).encode() for path, tree in trees.items()}
