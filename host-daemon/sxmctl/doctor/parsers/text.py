"""Makes plain lines that are safe to print out of text from a terminal or a forum."""

import html
import re

_MAX_LINE = 1000
_DECORATION = re.compile(
    r"""\x1b\[[0-9;?]{0,20}[A-Za-z]             # colours, underlining, cursor movement
      | \x1b\][^\x07\x1b\n]{0,200}(?:\x07|\x1b\\)  # a window title
      | (?:\^\[|␛)?\[[0-9;]{1,20}m              # colours whose escape character a paste lost
      | `+ | \[/?(?i:code)\] | </?(?:pre|code)> | <br\ ?/?>""",
    re.VERBOSE,
)


def count_lines(data: bytes) -> int:
    """Counts the line ends that `splitlines` would find, without building the lines."""
    text = _decoded(data)
    return sum(map(text.count, "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029")) - text.count("\r\n")


def _decoded(data: bytes) -> str:
    # The tools write ASCII, so NULs and undecodable bytes carry nothing.
    return data.decode("utf-8-sig", errors="replace").replace("\0", "")


def plain_lines(data: bytes) -> list[str]:
    """Returns every line without indentation or quoting, with single spaces between words."""
    return [_plain(line[:_MAX_LINE]) if line else "" for line in _decoded(data).splitlines()]


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _plain(line: str) -> str:
    line = _DECORATION.sub("", html.unescape(line)).replace("\ufffd", " ").replace("\t", " ")
    return " ".join(printable(line).split()).lstrip("> ")
