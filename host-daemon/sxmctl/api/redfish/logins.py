"""Redfish sessions, kept in memory, and the credentials that only Redfish takes."""

import base64
import secrets
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from starlette.datastructures import Headers

from sxmctl.api.redfish.replies import RedfishError
from sxmctl.tokens import Scope, Tokens

TIMEOUT_S = 1800
# Counted by token, so that a monitor which never logs out cannot lock out the owner.
MAX_PER_TOKEN = 32
_MAX_USER_NAME = 64


@dataclass
class Login:
    user_name: str
    scope: Scope
    last_used: float
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    secret: str = field(default_factory=lambda: secrets.token_hex(24))
    created: datetime = field(default_factory=lambda: datetime.now(UTC))


def _basic_password(encoded: str) -> str:
    try:
        return base64.b64decode(encoded).partition(b":")[2].decode()
    except ValueError:
        return ""


class Logins:
    """Only the event loop uses it, so it has no lock."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._by_id: dict[str, Login] = {}

    def current(self) -> dict[str, Login]:
        oldest = time.monotonic() - TIMEOUT_S
        self._by_id = {key: each for key, each in self._by_id.items() if each.last_used > oldest}
        return self._by_id

    def open(self, user_name: str, password: str) -> Login:
        scope = self._tokens.scope_of(password.strip())
        if scope is None:
            raise RedfishError(401, "wrong password; it is a token in the daemon's state folder")
        if sum(each.scope == scope for each in self.current().values()) >= MAX_PER_TOKEN:
            text = f"this token has {MAX_PER_TOKEN} sessions; delete one, or use Basic auth"
            raise RedfishError(503, text, "SessionLimitExceeded")
        login = Login(user_name[:_MAX_USER_NAME], scope, time.monotonic())
        self._by_id[login.id] = login
        return login

    def close(self, login: Login) -> None:
        del self._by_id[login.id]

    def scope_of(self, headers: Headers) -> Scope | None:
        if secret := headers.get("x-auth-token"):
            return self._resume(secret)
        scheme, _, value = headers.get("authorization", "").partition(" ")
        token = {"basic": _basic_password(value), "bearer": value}.get(scheme.lower(), "")
        return self._tokens.scope_of(token.strip())

    def _resume(self, secret: str) -> Scope | None:
        for login in self.current().values():
            if secrets.compare_digest(secret.encode(), login.secret.encode()):
                login.last_used = time.monotonic()
                return login.scope
        return None


class Caller(NamedTuple):
    """What AccessControl hands to the routes, under the ASGI key `CALLER`."""

    logins: Logins
    scope: Scope | None


CALLER = "sxmctl.redfish.caller"
