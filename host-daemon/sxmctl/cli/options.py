"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_PORT = 8749
DEFAULT_URL = f"http://127.0.0.1:{DEFAULT_PORT}"

Url = Annotated[str, Option("--url", envvar="SXMCTL_URL", help="The daemon's address.")]
Board = Annotated[
    str | None,
    Option("--board", metavar="ID|NAME|all", help="Needed only with several boards."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Port = Annotated[int, Option(min=0, max=65535, help="The daemon's port; 0 takes a free one.")]
State = Annotated[
    Path | None, Option("--state", metavar="DIR", help="Where to keep data between runs.")
]
Yes = Annotated[bool, Option("--yes", help="Do not ask first.")]
