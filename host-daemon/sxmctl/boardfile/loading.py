"""From the bytes of a board file, or another YAML file of ours, to a checked model."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sxmctl.boardfile import yaml_tree
from sxmctl.boardfile.compiled import compile_board
from sxmctl.boardfile.model import BoardFile
from sxmctl.boardfile.problems import BoardFileError, LineOf, Problem
from sxmctl.errors import BadInputError
from sxmctl.wording import unknown, validation_message
from sxmproto.messages import MAX_BOARD_SIZE, MAX_PLAN_SIZE

MAX_FILE_SIZE = 256_000
_VERSION = 1  # of every kind of file, so far
_PASSWORD = re.compile(r"""\bpassword["']?\s*[:=]""", re.IGNORECASE)
_NOT_SHOWN = (
    "a mistake at or near a password, which is never shown; write password: '...' in single "
    "quotes, on a line of its own, indented like its neighbours"
)

Model = TypeVar("Model", bound=BaseModel)


class EmptyFileError(BoardFileError):
    def __init__(self, origin: str) -> None:
        message = "the file is empty; start from `sxmctl profile show retrofit`"
        super().__init__([Problem(1, message)], origin)


def read_file(path: Path) -> bytes:
    """No more than it takes to see that a file is too large."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from None


def load(data: bytes, origin: str = "board file") -> BoardFile:
    return load_model(BoardFile, data, origin, _check_board)


def load_new(data: bytes, origin: str) -> BoardFile:
    """Also refuses what is only tolerated on a board that already runs it."""
    return load_model(BoardFile, data, origin, _check_new_board)


def load_model(
    model: type[Model], data: bytes, source: str, check: Callable[[Model, LineOf], list[Problem]]
) -> Model:
    """`check` finds what the types cannot. Every scalar arrives as text."""
    text = _decode(data, source)
    try:
        tree = yaml_tree.parse(text)
        found = _validate(model, tree) if tree else None
    except BoardFileError as error:
        raise BoardFileError(_without_passwords(error.problems, text), source) from None
    if tree is None or found is None:
        raise EmptyFileError(source)
    if problems := check(found, tree.line_of):
        raise BoardFileError(problems, source)
    return found


def _without_passwords(problems: list[Problem], text: str) -> list[Problem]:
    """A password that YAML has misread would be quoted: as a key, an alias or another's value."""
    secret = {number for number, line in enumerate(text.splitlines(), 1) if _PASSWORD.search(line)}
    return [
        Problem(each.line, _NOT_SHOWN)
        if each.line in secret or _PASSWORD.search(each.message)
        else each
        for each in problems
    ]


def _check_board(board: BoardFile, line_of: LineOf) -> list[Problem]:
    # The daemon reads its config through this module, and seldom a board file.
    from sxmctl.boardfile import checks
    from sxmctl.boardfile.compiler import compile_plan

    if problems := checks.find_problems(board, line_of):
        return problems
    for compile_it, limit in ((compile_board, MAX_BOARD_SIZE), (compile_plan, MAX_PLAN_SIZE)):
        if len(compile_it(board)) > limit:
            return [Problem(1, f"too much for the MCU: it compiles to over {limit} bytes")]
    return []


def _check_new_board(board: BoardFile, line_of: LineOf) -> list[Problem]:
    from sxmctl.boardfile.checks import find_hazards

    return _check_board(board, line_of) or [
        Problem(line_of(at), message) for at, message in find_hazards(board)
    ]


def _decode(data: bytes, source: str) -> str:
    if len(data) > MAX_FILE_SIZE:
        raise BoardFileError([Problem(1, f"the file is over {MAX_FILE_SIZE // 1000} kB")], source)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        problem = Problem(line, "not UTF-8 text; save the file as UTF-8")
        raise BoardFileError([problem], source) from None


def _validate(model: type[Model], tree: yaml_tree.Node) -> Model:
    document = tree.plain()
    # First, because a later version's keys would otherwise be reported as typing mistakes.
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, str) and version.isdecimal() and version != str(_VERSION):
        message = (
            f"this sxmctl reads version {_VERSION}, not {version[:9]}; fix it or upgrade sxmctl"
        )
        raise BoardFileError([Problem(tree.line_of(("version",)), message)])
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise BoardFileError([_explain(each, tree) for each in error.errors()]) from None


def _explain(error: Any, tree: yaml_tree.Node) -> Problem:
    location, context = error["loc"], error.get("ctx", {})
    keys = [step for step in location if isinstance(step, str) and step != "[key]"]
    key = keys[-1] if keys else "the file"
    match error["type"]:
        case "located":
            location, message = (*location, *context["at"]), context["text"]
        case "missing":
            message = f"the key {key!r} is missing"
        case "literal_error":
            choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            message = unknown("name" if location[-1] == "[key]" else key, error["input"], choices)
        case "list_type" | "tuple_type":
            message = f"{key}: expected a list, in [brackets] or with a dash before each entry"
        case "value_error":
            message = f"{key}: {validation_message(error)}"
        case _:
            found = f", not {error['input'][:40]!r}" if isinstance(error["input"], str) else ""
            message = f"{key}: {validation_message(error).split(', unable')[0]}{found}"
    return Problem(tree.line_of(location), message)
