"""Printing. Text from users and boards is never read as markup."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

console = Console(markup=False, highlight=False, emoji=False)

SEVERITY_STYLES = {"ok": "green", "info": "", "warning": "yellow", "critical": "bold red"}


def _received_json(answer: Any) -> object:
    from sxmctl.client.received import json_of  # commands with no daemon need no pydantic

    return json_of(answer)


def print_json(document: object, *, one_line: bool = False) -> None:
    """An answer of the daemon, also within a list, is printed as the JSON that was received."""
    indent = None if one_line else 2
    typer.echo(json.dumps(document, indent=indent, ensure_ascii=False, default=_received_json))


def format_time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S}Z"


def format_whole(value: float | None) -> str:
    return "--" if value is None else f"{value:.0f}"


def table(*headings: str, numeric: Iterable[str] = ()) -> Table:
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        justify = "right" if heading in numeric else "left"
        result.add_column(heading, justify=justify, overflow="fold")  # type: ignore[arg-type]
    return result


def show_progress(name: str, percents: Iterator[int]) -> None:
    from rich.progress import Progress

    stderr = Console(stderr=True)
    with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        task, logged = bar.add_task(name), 0
        for percent in percents:
            bar.update(task, completed=percent)
            if not stderr.is_terminal and percent // 20 > logged:
                logged = percent // 20
                typer.echo(f"{name}: {percent}%", err=True)
