"""The form that the MCU stores: the same document as compact JSON, with defaults filled in."""

import json
from typing import Any

import yaml

from sxmctl.boardfile.model import BoardFile

Document = dict[str, Any]


def _tidy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tidy(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_tidy(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def to_document(board: BoardFile) -> Document:
    document: Document = _tidy(board.model_dump(exclude_none=True))
    return document


def compile_board(board: BoardFile) -> bytes:
    return json.dumps(to_document(board), separators=(",", ":"), ensure_ascii=False).encode()


class _Dumper(yaml.SafeDumper):
    def represent_mapping(self, tag: str, mapping: Any, flow_style: Any = None) -> yaml.MappingNode:
        node = super().represent_mapping(tag, mapping, flow_style)
        for key, value in node.value:
            if key.value == "address" and isinstance(value, yaml.ScalarNode):
                value.value = f"0x{int(value.value):02x}"
        return node


def to_yaml(document: Document) -> str:
    return yaml.dump(
        document,
        Dumper=_Dumper,
        sort_keys=False,
        default_flow_style=None,
        allow_unicode=True,
        width=120,
    )
