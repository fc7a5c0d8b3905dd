"""What can be checked of every page without running it: its links, and its commands' names."""

import re
import subprocess
from itertools import pairwise

import pytest
import typer

from sxmctl.cli.main import build_app
from sxmtest.manual import PAGES, ROOT, tokens

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# From `sxmctl`, as the first word of a command, to a comment or the next command.
COMMAND = re.compile(r"(?:^\s*|\bsudo |/bin/|[$|;&(] ?)sxmctl +((?:(?! [#|>]|[;&)\n]).)*)", re.M)


def anchors(page):
    pairs = pairwise(tokens(page))
    headings = (title.content for start, title in pairs if start.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


def links(page):
    targets = (each.attrs.get("href") or each.attrs.get("src") for each in tokens(page))
    return [each for each in targets if each and "://" not in each]


def is_broken(folder, link):
    name, _, anchor = link.partition("#")
    target = folder / name
    return not target.exists() or (anchor and anchor not in anchors(target))


@each_page
def test_every_link_leads_somewhere(page):
    whole = (page.name + link if link.startswith("#") else link for link in links(page))
    assert [link for link in whole if is_broken(page.parent, link)] == []


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert set(PAGES[1:]) <= linked


def test_every_page_that_the_code_names_exists():
    search = ["git", "grep", "-ohE", r"(^|[ (\"])docs/[a-z-]+\.md(#[a-z-]+)?", "--", ":!*.md"]
    found = subprocess.run(search, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    named = set(re.findall(r"docs/\S+", found)) - {"docs/multi-gpu.md"}  # that is llama.cpp's
    assert sorted(link for link in named if is_broken(ROOT, link)) == []


@pytest.fixture(scope="module")
def cli():
    return typer.main.get_command(build_app([]))


def unknown_words(command, line):
    """The subcommand or the options in the line that the command does not have."""
    words = line.split()
    while words and hasattr(command, "commands") and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        if words[0] not in command.commands:
            return words[:1]
        command = command.commands[words.pop(0)]
    known = {"--help"}
    for each in (command, *getattr(command, "commands", {}).values()):
        known.update(*(option.opts + option.secondary_opts for option in each.params))
    return [word for word in re.findall(r"(?<![\w-])--[a-z0-9-]+", line) if word not in known]


@each_page
def test_every_command_and_option_that_a_page_shows_exists(page, cli):
    kinds = ("fence", "code_block", "code_inline")
    code = (each.content for each in tokens(page) if each.type in kinds and each.info != "text")
    lines = [line for each in code for line in COMMAND.findall(each.replace("\\\n", ""))]
    assert {line: words for line in lines if (words := unknown_words(cli, line))} == {}


@pytest.mark.parametrize(
    ("text", "unknown"),
    [
        ("sudo .venv/bin/sxmctl service instal", ["instal"]),
        ("  sxmctl fan limit 45 --betwen 22:00-07:00  # --quiet", ["--betwen"]),
        ("sxmctl status --json | jq --raw-output .", []),
    ],
)
def test_a_misspelt_word_would_be_found(cli, text, unknown):
    (line,) = COMMAND.findall(text)
    assert unknown_words(cli, line) == unknown
