"""Printing. Text from users and boards is never read as markup."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

console = Console(markup=False, highlight=False, emoji=False)

SEVERITY_STYLES = {"ok": "green", "info": "", "warning": "yellow", "critical": "bold red"}


def print_json(document: object, *, one_line: bool = False) -> None:
    typer.echo(json.dumps(document, indent=None if one_line else 2, ensure_ascii=False))


def table(*headings: str, numeric: Iterable[str] = ()) -> Table:
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        justify = "right" if heading in numeric else "left"
        result.add_column(heading, justify=justify, overflow="fold")  # type: ignore[arg-type]
    return result


def format_curve(points: list[list[float]]) -> str:
    return " ".join(f"{temperature:g}:{duty:g}" for temperature, duty in points)


def format_law(zone: dict[str, Any]) -> str:
    target = zone.get("target")
    return f"curve {format_curve(zone['points'])}" if target is None else f"target {target:g} °C"


def report(results: list[tuple[dict[str, Any], str]], as_json: bool) -> None:
    """What a command did to each board: in words, or as the boards then are."""
    if as_json:
        print_json(list({board["id"]: board for board, _ in results}.values()))
    else:
        for board, line in results:
            typer.echo(f"{board['name']}: {line}")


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
