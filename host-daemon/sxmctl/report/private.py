"""The values that must stay out of a report."""

import contextlib
import os
import pwd
import re
import socket
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import SecretStr

from sxmctl.report.matching import is_ordinary
from sxmctl.tokens import covers_loopback

SECRET, HOST, USER = "<secret>", "<host>", "<user>"

# Names that every machine has. Replacing them would hide nothing, and garble the report.
_COMMON_NAME = re.compile(r"localhost(\.localdomain)?|root|host|sxmctl|(gpu|fan)\d?", re.IGNORECASE)
_SYSTEM_PROGRAM = re.compile(r"((/usr)?/s?bin/)?[\w.-]+")
_SHORTEST_PART = 6
_MAX_PASSWORD_FILE = 4096


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


@dataclass
class Private:
    secrets: set[str] = field(default_factory=set)
    hosts: set[str] = field(default_factory=set)
    users: set[str] = field(default_factory=set)
    uuids: set[str] = field(default_factory=set)

    def update(self, other: "Private") -> None:
        for kind, values in vars(other).items():
            getattr(self, kind).update(values)

    def add_host(self, name: str) -> None:
        if name and not covers_loopback(name):
            self.hosts.add(name)
            first = name.partition(".")[0]
            if not first.isdigit() and not is_ordinary(first):
                self.hosts.add(first)

    def add_this_machine(self) -> None:
        self.add_host(socket.gethostname())
        self.users |= {os.environ.get(name, "") for name in ("USER", "LOGNAME", "SUDO_USER")}
        with contextlib.suppress(KeyError):
            self.users.add(pwd.getpwuid(os.getuid()).pw_name)
        if not is_ordinary(home := Path(os.environ.get("HOME", "/")).name):
            self.users.add(home)

    def add_with_parts(self, text: str) -> None:
        """Adds a URL or an argument, and each part that could be a key or a topic.

        A URL's host counts as a secret, since some services have their key in that place.
        """
        address = text.rpartition("://")[2]
        for part in (address, *re.split(r"""[\s/:@?&=#,;'"\[\]]+""", address)):
            if len(part) >= _SHORTEST_PART and not is_ordinary(part):
                self.secrets.add(part)
        for login, host in re.findall(r"://(?:([^/\s]*)@)?([^/:?\s]*)", text):
            self.secrets.update(login.split(":"), [host])

    def add_config(self, settings: object, folder: Path) -> None:
        """Takes a config file's keys at any depth, so that it need not be valid."""
        if isinstance(settings, list):
            for each in settings:
                self.add_config(each, folder)
        for key, value in settings.items() if isinstance(settings, dict) else ():
            self._add_setting(str(key).lower(), list(_texts(value)), folder)
            self.add_config(value, folder)

    def _add_setting(self, key: str, texts: list[str], folder: Path) -> None:
        if key == "run" and texts and _SYSTEM_PROGRAM.fullmatch(texts[0]):
            texts = texts[1:]
        for text in texts:
            if key == "run" or key.startswith("notif"):
                self.add_with_parts(text)
            elif key == "password":
                self.secrets.add(text)
            elif key == "password_file":
                path = folder / os.path.expanduser(text)  # noqa: PTH111
                with contextlib.suppress(OSError, ValueError), path.open("rb") as file:
                    content = file.read(_MAX_PASSWORD_FILE).decode("utf-8-sig", "replace")
                    self.secrets.update(content.splitlines())
            elif key == "host":
                self.add_host(text)
            elif key == "username":
                self.users.add(text)
            elif key == "uuid":
                self.uuids.add(text)

    def labels(self) -> dict[str, str]:
        """Returns each value's replacement. The UUIDs are left to the caller, to number."""
        names = dict.fromkeys(sorted(self.users), USER) | dict.fromkeys(sorted(self.hosts), HOST)
        rare = {name: label for name, label in names.items() if not _COMMON_NAME.fullmatch(name)}
        secrets = sorted(each for each in self.secrets if not covers_loopback(each))
        return dict.fromkeys(secrets, SECRET) | rare
