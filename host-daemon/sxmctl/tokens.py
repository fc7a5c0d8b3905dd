"""The three access tokens, kept as files in the state folder."""

import contextlib
import enum
import ipaddress
import os
import re
import secrets
from pathlib import Path

from sxmctl.errors import BadInputError
from sxmctl.storage import SERVICE_STATE, write_private


class Scope(enum.IntEnum):
    """Each includes those below it."""

    READ = 1
    FEED = 2
    EVERYTHING = 3


FILES = {Scope.EVERYTHING: "token", Scope.FEED: "token-feed", Scope.READ: "token-read"}
# In the service's state folder: the port that it has on loopback, or nothing.
LOCAL_PORT_FILE = "local-port"


def clean_token(text: str, origin: object) -> str:
    if not re.fullmatch("[!-~]+", text.strip()):
        raise BadInputError(f"{origin} does not hold a token, which is one word of plain ASCII")
    return text.strip()


def read_token(path: Path) -> str:
    return clean_token(path.read_text(encoding="utf-8-sig", errors="replace"), path)


def strongest_token(folder: Path) -> str | None:
    """Returns the token with the widest scope among those that this user may read."""
    readable = (folder / name for name in FILES.values() if os.access(folder / name, os.R_OK))
    return next(map(read_token, readable), None)


def covers_loopback(host: str) -> bool:
    """True for a loopback address, for `localhost`, and for 0.0.0.0 or ::, which include them."""
    with contextlib.suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return host.lower() == "localhost"


def service_folder_at(host: str, port: int) -> Path | None:
    """Returns the service's folder only for its own port: any other may be a tunnel."""
    with contextlib.suppress(OSError, ValueError):
        if covers_loopback(host) and int((SERVICE_STATE / LOCAL_PORT_FILE).read_text()) == port:
            return SERVICE_STATE
    return None


class Tokens:
    def __init__(self, folder: Path) -> None:
        """Makes any that are missing."""
        self.by_scope: dict[Scope, str] = {}
        for scope, name in FILES.items():
            if not (folder / name).exists():
                write_private(folder / name, secrets.token_hex(24) + "\n")
            self.by_scope[scope] = read_token(folder / name)

    def scope_of(self, token: str) -> Scope | None:
        matches = [
            scope
            for scope, known in self.by_scope.items()
            if secrets.compare_digest(token.encode(), known.encode())
        ]
        return min(matches, default=None)
