"""Reads the README and the pages under docs/."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]

_COMMAND = re.compile(r"^[^\n]*<<'?(\w+)'?\n.*?^\1$|^[^#\s](?:\\\n|[^\n])*", re.M | re.S)


def tokens(page):
    """Every block of a page, each followed by its inline tokens."""
    for block in MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8")):
        yield block
        yield from block.children or ()


def commands_to_run(page):
    """The commands of the page's `sh` fences. A here-document is part of its command."""
    fences = (each.content for each in tokens(page) if each.type == "fence" and each.info == "sh")
    return [command[0] for fence in fences for command in _COMMAND.finditer(fence)]
