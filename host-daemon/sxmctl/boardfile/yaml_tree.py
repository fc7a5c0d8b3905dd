"""Reads YAML into plain data, within limits, and remembers the line of everything in it.

Scalars stay text, for the schema to convert. YAML's own guesses would turn `off` into false,
`010` into 8 and the curve point `40:25` into 2425.

ruamel.yaml would not shorten this: it does not limit what aliases expand to, and its loaders give
either line numbers or unconverted text, so this walk over the parser's output would remain.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import yaml
from pydantic import BaseModel

from sxmctl.boardfile.problems import BoardFileError, Location, Problem

MAX_DEPTH = 12
MAX_NODES = 5000

Model = TypeVar("Model", bound=BaseModel)

_LOGIN_KEYS = {"username", "password"}  # `null` is a word like any other there
_FREE_TEXT_KEYS = {"description", "notes", "run", *_LOGIN_KEYS}
_FREE_TEXT_KEYS |= {"password_file", "ca_file", "topic_prefix", "discovery_prefix"}
_FREE_TEXT_KEYS |= {"notify", "currency"}
_NULLS = {"", "~", "null"}
# What comes along when a file is copied from a terminal or a web page. It is blanked, so
# that line numbers hold.
_PROMPT = re.compile(
    r"^(?:\(\S{1,64}\) )?(?:\[?[\w.-]{1,64}@.{0,200}?[$#%]|PS .{0,200}?>|[$%>])(?: .*)?$", re.M
)
_CODE_FENCE = re.compile(r"^```\w*[ \t]*$", re.M)
_COMMENT = re.compile(r"[ \t]*#")


@dataclass
class Node:
    line: int
    value: "str | list[Node] | dict[str, Node] | None"
    size: int = 1  # with aliases expanded
    height: int = 0
    scalar: Any = None  # the parser's event, which knows how it was typed

    def plain(self, free_text: bool = False) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain(key in _FREE_TEXT_KEYS) for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain(free_text) for node in self.value]
        return self.value if free_text or self.value is None else self.value.strip().lower()

    def line_of(self, location: Location) -> int:
        """The line of the deepest part of `location` that exists."""
        node = self
        for step in location:
            if isinstance(node.value, dict) and isinstance(step, str):
                node = node.value.get(step, node)
            elif isinstance(node.value, list) and isinstance(step, int):
                node = node.value[step] if step < len(node.value) else node
        return node.line


def _refuse(line: int, message: str) -> NoReturn:
    raise BoardFileError([Problem(line, message)])


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, Node] = {}
        self._nodes = 0

    def node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                _refuse(line, f"the alias *{event.anchor} has no complete anchor above it")
            target = self._anchors[str(event.anchor)]
            self._admit(line, target.size, depth + target.height)
            return target
        before = self._nodes
        self._admit(line, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.value.lower() in _NULLS
            node = Node(line, None if is_null else event.value, scalar=event)
        else:
            children = [self.node(child, depth + 1) for child in self._until_end()]
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = Node(line, children if is_list else _mapping(children), self._nodes - before)
            node.height = 1 + max((child.height for child in children), default=0)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _admit(self, line: int, size: int, depth: int) -> None:
        self._nodes += size
        if depth > MAX_DEPTH:
            _refuse(line, f"nested more than {MAX_DEPTH} levels deep")
        if self._nodes > MAX_NODES:
            _refuse(line, f"more than {MAX_NODES} keys and values, once aliases are expanded")


def _is_cut_short(scalar: Any) -> bool:
    """Without quotes, YAML drops a leading `!tag` or `&anchor`, and all from ` #` on."""
    end = scalar.end_mark
    commented = not scalar.style and _COMMENT.match(end.buffer, end.pointer)
    return bool(scalar.tag or scalar.anchor or commented)


def _mapping(children: list[Node]) -> dict[str, Node]:
    entries: dict[str, Node] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            _refuse(key.line, "a key must be plain text")
        name = key.value.strip().lower()
        if name in entries:
            _refuse(key.line, f"duplicate key {name!r}, first on line {entries[name].line}")
        entries[name] = Node(key.line, value.value, value.size, value.height)
        if name in _LOGIN_KEYS and value.scalar:
            if name == "password" and _is_cut_short(value.scalar):
                _refuse(key.line, "put the password in single quotes")
            entries[name].value = value.scalar.value or None
    if merge := entries.pop("<<", None):
        for source in merge.value if isinstance(merge.value, list) else [merge]:
            if not isinstance(source.value, dict):
                _refuse(merge.line, "<< must refer to a mapping")
            entries = source.value | entries
    return entries


def _syntax_problem(error: yaml.YAMLError, text: str) -> Problem:
    if isinstance(error, yaml.reader.ReaderError):
        return Problem(text.count("\n", 0, error.position) + 1, "a control character is not text")
    assert isinstance(error, yaml.MarkedYAMLError) and error.problem_mark
    line = error.problem_mark.line + 1
    if text.startswith("\t", error.problem_mark.index):
        return Problem(line, "YAML does not allow a tab here; use spaces")
    start = error.context_mark.line + 1 if error.context_mark else line
    context = f" ({error.context} from line {start})" if start != line else ""
    return Problem(line, f"not valid YAML: {error.problem}{context}")


def parse(text: str) -> Node | None:
    """None if there is nothing but comments and blank lines."""
    text = "\n".join(text.splitlines()).replace("\N{NO-BREAK SPACE}", " ") + "\n"
    text = _PROMPT.sub("", _CODE_FENCE.sub("", text))
    events = yaml.parse(text, Loader=yaml.BaseLoader)
    builder = _Builder(events)
    documents = []
    try:
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                documents.append(builder.node(event, 0))
    except yaml.YAMLError as error:
        raise BoardFileError([_syntax_problem(error, text)]) from None
    documents = [document for document in documents if document.value is not None]
    if len(documents) > 1:
        _refuse(documents[1].line, "a second document starts here; the file may hold only one")
    return documents[0] if documents else None


def shipped(model: type[Model], path: Path) -> Model:
    """Loads one of sxmctl's own data files, which the tests have checked."""
    tree = parse(path.read_text(encoding="utf-8"))
    return model.model_validate(tree and tree.plain())
