"""Puts each constant's value where it is used, which saves the chip a name and a look-up.

A constant is an UPPER_CASE global that is bound once, to an integer. The catalogue lends its
strings and tuples too.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sxmctl.flashing.linker.program import LinkerError, Program, bound_name
from sxmctl.flashing.linker.stripping import Editor

# The globals of each module that lends the firmware its values, and never reaches the chip.
Catalogue = Mapping[str, Mapping[str, object]]

_SCOPES = (
    *(ast.FunctionDef, ast.Lambda, ast.ClassDef),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)
_PURE_FUNCTIONS = {function.__name__: function for function in (len, max, min, ord, range)}


@dataclass(frozen=True)
class _Module:
    name: str


@dataclass(frozen=True)
class _Import:
    module: str
    name: str


@dataclass(frozen=True)
class _Assignment:
    value: ast.expr
    index: int | None = None  # in a tuple of targets


_Binding = _Module | _Import | _Assignment | None  # None is any other
_Scope = dict[str, _Binding]


def _outer_parts(scope: ast.AST) -> list[ast.expr]:
    """The parts of a scope that the scope around it evaluates."""
    match scope:
        case ast.FunctionDef(args=arguments) | ast.Lambda(args=arguments):
            decorators = scope.decorator_list if isinstance(scope, ast.FunctionDef) else []
            return [*arguments.defaults, *filter(None, arguments.kw_defaults), *decorators]
        case ast.ClassDef():
            return [*scope.bases, *scope.decorator_list]
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            return [scope.generators[0].iter]
    return []


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Leaves out the insides of nested scopes, but for a := there, which may bind in this one."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, _SCOPES):
            yield from _own_nodes(child)
        elif isinstance(child, ast.expr):
            yield from (each.target for each in ast.walk(child) if isinstance(each, ast.NamedExpr))


def _scope_of(scope: ast.AST) -> _Scope:
    known: dict[ast.AST, _Binding] = {}
    for statement in scope.body if isinstance(scope, ast.Module) else ():
        match statement:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=value):
                if all(isinstance(each, ast.Name) for each in targets):
                    known |= {each: _Assignment(value, n) for n, each in enumerate(targets)}
            case ast.Assign(targets=[target], value=value):
                known[target] = _Assignment(value)
    bindings = defaultdict(set)
    for node in _own_nodes(scope):
        if isinstance(node, ast.ImportFrom):
            known |= {each: _Import(str(node.module), each.name) for each in node.names}
        elif isinstance(node, ast.Import):
            known |= {each: _Module(each.name) for each in node.names}
        elif name := bound_name(node):
            bindings[name].add(known.get(node))
    return {name: each.pop() if len(each) == 1 else None for name, each in bindings.items()}


def _is_literal(value: object) -> bool:
    return all(map(_is_literal, value)) if type(value) is tuple else type(value) in (int, str)


class _Values:
    """Works out what names stand for: a module, a value, or None for what only the chip knows."""

    def __init__(self, program: Program, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._members: dict[tuple[str, str], object] = {}
        self.globals = {name: _scope_of(tree) for name, tree in program.items()}
        for name, tree in program.items():
            for node in ast.walk(tree):
                if isinstance(node, ast.Global):
                    self.globals[name] |= dict.fromkeys(node.names)

    def of(self, node: ast.AST, module: str, scopes: list[_Scope]) -> object:
        """`scopes` are those inside the module, the innermost first."""
        if isinstance(node, ast.Attribute):
            owner = self.of(node.value, module, scopes)
            return self._member(owner.name, node.attr) if isinstance(owner, _Module) else None
        if not isinstance(node, ast.Name):
            return None
        for scope in scopes:
            if node.id in scope:
                return self._follow(scope[node.id], module)
        return self._member(module, node.id) if node.id in self.globals[module] else None

    def _member(self, module: str, name: str) -> object:
        if (module, name) not in self._members:
            self._members[module, name] = None  # ends a circle
            self._members[module, name] = self._find(module, name)
        return self._members[module, name]

    def _find(self, module: str, name: str) -> object:
        if name in self.globals.get(module, ()):
            binding = self.globals[module][name]
            is_variable = isinstance(binding, _Assignment) and not name.isupper()
            return None if is_variable else self._follow(binding, module)
        if (child := f"{module}.{name}") in self.globals or child in self._catalogue:
            return _Module(child)
        value = self._catalogue.get(module, {}).get(name)
        if module in self._catalogue and not _is_literal(value):
            raise LinkerError(module, f"has no number, string or tuple named {name}")
        return value

    def _follow(self, binding: _Binding, module: str) -> object:
        if isinstance(binding, _Import):
            return self._member(binding.module, binding.name)
        if isinstance(binding, _Assignment):
            return self._evaluate(binding, module)
        return binding

    def _evaluate(self, assignment: _Assignment, module: str) -> int | None:
        # The inliner edits a tree in place, so it gets a copy.
        tree = ast.parse(ast.unparse(assignment.value), mode="eval")
        _Inliner(self, module).visit(tree)
        functions = _PURE_FUNCTIONS.keys() - self.globals[module].keys()
        if any(isinstance(node, ast.Name) and node.id not in functions for node in ast.walk(tree)):
            return None
        value = eval(ast.unparse(tree), {"__builtins__": _PURE_FUNCTIONS})
        if assignment.index is not None:
            value = list(value)[assignment.index]
        return value if type(value) is int else None


class _Inliner(Editor):
    def __init__(self, values: _Values, module: str) -> None:
        self._values, self._module = values, module
        self._scopes: list[_Scope] = []
        self._scopes_for_nested: list[_Scope] = []  # a class's scope is not among them
        self._outer_scopes: dict[ast.AST, tuple[list[_Scope], list[_Scope]]] = {}

    def visit(self, node: ast.AST) -> ast.AST:
        before = self._scopes, self._scopes_for_nested
        self._scopes, self._scopes_for_nested = around = self._outer_scopes.get(node, before)
        if isinstance(node, _SCOPES):
            self._outer_scopes |= dict.fromkeys(_outer_parts(node), around)
            self._scopes = [_scope_of(node), *self._scopes_for_nested]
            if not isinstance(node, ast.ClassDef):
                self._scopes_for_nested = self._scopes
        node = self._literal(node) or self.generic_visit(node)
        self._scopes, self._scopes_for_nested = before
        return node

    def _literal(self, node: ast.AST) -> ast.expr | None:
        value = self._values.of(node, self._module, self._scopes)
        if isinstance(node, ast.Attribute) and isinstance(value, _Module):
            raise LinkerError(self._module, f"uses {ast.unparse(node)} without importing it")
        if not isinstance(node, ast.Name | ast.Attribute) or not _is_literal(value):
            return None
        if isinstance(node.ctx, ast.Load):
            return ast.parse(repr(value), mode="eval").body
        if isinstance(node, ast.Attribute):
            raise LinkerError(self._module, f"changes the constant {ast.unparse(node)}")
        return None


def inline_constants(program: Program, catalogue: Catalogue) -> None:
    values = _Values(program, catalogue)
    for name, tree in program.items():
        _Inliner(values, name).visit(tree)
