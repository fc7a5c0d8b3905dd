"""A guest's installation: `gpu feed`, with its token in a private file."""

import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from sxmctl.errors import BadInputError
from sxmctl.service import units
from sxmctl.service.files import ManagedFile
from sxmctl.service.installation import Installation
from sxmctl.service.machine import Machine
from sxmctl.storage import write_private
from sxmctl.tls import trusting
from sxmctl.tokens import FILES, Scope, read_token

# Given the URL, the token and the certificate to trust: raises a refusal, or returns notes.
Probe = Callable[[str, str, Path | None], list[str]]


def _checked_url(text: str) -> str:
    url = text if "://" in text else f"http://{text}"
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable or any(sign in url for sign in "@?# "):  # the unit is no place for a secret
        raise BadInputError("--feed takes only the daemon's address, such as http://10.0.0.2:8749")
    return url


class FeedInstallation(Installation):
    def __init__(
        self,
        machine: Machine,
        url: str,
        ca: Path | None,
        get_token: Callable[[str | None], str],
        probe: Probe,
    ) -> None:
        """`get_token` is given the stored token, if there is one."""
        self._url, self._get_token, self._probe = _checked_url(url), get_token, probe
        self._token_file = machine.path(units.FEED_STATE / FILES[Scope.FEED])
        self._ca_file = machine.path(units.FEED_CA)
        if ca:
            trusting(ca, "--ca")
            if urlsplit(self._url).scheme != "https":
                raise BadInputError("--ca goes with a --feed that starts with https://")
        self._ca = ca or (self._ca_file if os.access(self._ca_file, os.R_OK) else None)
        self._token = ""
        unit = units.feed_unit(self._url, bool(self._ca))
        super().__init__(machine, ManagedFile(machine.path(units.FEED_UNIT), unit))

    def _check(self) -> list[str]:
        stored = read_token(self._token_file) if self._token_file.exists() else None
        self._token = self._get_token(stored)
        return self._probe(self._url, self._token, self._ca) if self._machine.is_live else []

    def _store(self) -> list[str]:
        write_private(self._token_file, self._token + "\n")
        if self._ca:
            write_private(self._ca_file, self._ca.read_bytes())
        return [f"The token is in {self._token_file}"]

    def _confirm_start(self) -> list[str]:
        return [f"Feeding {self._url} after each boot; `journalctl -u sxmctl-feed` has its log"]
