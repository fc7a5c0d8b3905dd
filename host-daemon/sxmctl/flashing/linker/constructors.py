"""Frees the constructors of classes whose objects are all made at the boot.

The boot's code is `startup` and each layer's `build` modules. A class qualifies if nothing names it
but plain calls in that code, or in the constructors of other classes that qualify.
"""

import ast
from collections import defaultdict

from sxmctl.flashing.linker.merging import MERGED
from sxmctl.flashing.linker.program import Program

_STARTUP, _START = "sxmfw.startup", "start"
_BOOT, _LATER = "the boot", "later"  # no class has these names


def _runs_at_the_boot(module: str) -> bool:
    return module == _STARTUP or module.rpartition(".")[2].startswith("build")


class _Users(ast.NodeVisitor):
    """Notes for each name what uses it: the boot, later code, or a class to make its objects."""

    def __init__(self) -> None:
        self.of: dict[str, set[str]] = defaultdict(set)
        self._user = _LATER
        self._in_function = False

    def add(self, module: str, tree: ast.Module) -> None:
        self._user = _BOOT if _runs_at_the_boot(module) else _LATER
        self.visit(tree)

    def _visit_as(self, user: str, function: ast.AST) -> None:
        outer = self._user, self._in_function
        # A function that is made inside another can be kept, and called at any time.
        self._user, self._in_function = _LATER if self._in_function else user, True
        self.generic_visit(function)
        self._user, self._in_function = outer

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        self._visit_as(self._user, node)

    def visit_Lambda(self, node: ast.Lambda) -> None:
        self._visit_as(_LATER, node)

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        for base in node.bases:
            self.of[ast.unparse(base)].add(node.name)
        for member in node.body:
            if isinstance(member, ast.FunctionDef) and member.name == "__init__":
                self._visit_as(node.name, member)
            else:
                self.visit(member)

    def visit_Call(self, node: ast.Call) -> None:
        if isinstance(node.func, ast.Name):
            self.of[node.func.id].add(self._user)
        else:
            self.visit(node.func)
        for argument in (*node.args, *node.keywords):
            self.visit(argument)

    def visit_Name(self, node: ast.Name) -> None:
        self.of[node.id].add(_LATER)

    def visit_alias(self, node: ast.alias) -> None:
        if node.asname:
            self.of[node.name].add(_LATER)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        self.of[node.attr].add(_LATER)  # it may be a class of a module that is not merged
        # A method, or a class's own constant, makes no object.
        if not isinstance(node.value, ast.Name) or node.attr == "__init__":
            self.visit(node.value)


def _made_only_at_the_boot(program: Program) -> list[ast.ClassDef]:
    users = _Users()
    for module, tree in program.items():
        users.add(module, tree)
    # Those of other modules count too, since one may extend a merged class.
    nodes = (node for tree in program.values() for node in tree.body)
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    while True:
        allowed = {_BOOT, *(each.name for each in classes)}
        remaining = [each for each in classes if users.of[each.name] <= allowed]
        if remaining == classes:
            return [each for each in classes if each in program[MERGED].body]
        classes = remaining


def free_constructors(program: Program) -> None:
    """Makes `startup.start` let go of them as it returns. Call it on the merged program."""
    names = [
        each.name
        for each in _made_only_at_the_boot(program)
        if any(getattr(member, "name", None) == "__init__" for member in each.body)
    ]
    for node in program[_STARTUP].body if names and _STARTUP in program else ():
        if isinstance(node, ast.FunctionDef) and node.name == _START:
            # `del` would free nothing: MicroPython keeps the value of a class's deleted attribute.
            freeing = ast.parse("\n".join(f"{name}.__init__ = None" for name in names)).body
            node.body = [ast.Try(node.body, [], [], freeing)]
            program[_STARTUP].body.insert(0, ast.ImportFrom(MERGED, [*map(ast.alias, names)], 0))
            return
