"""Host names, in the one form in which a Host header is compared with `--allow-host`."""

import contextlib
import ipaddress
import re

from sxmctl.errors import BadInputError

_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_MAX_LENGTH = 253


def name_in_header(host: str) -> str:
    """Returns the name in lower case, with no port, brackets or final dot."""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return name.lower().removesuffix(".")


def allowed_name(text: str) -> str:
    """Checks a value of `--allow-host`. A port in it is dropped, since every port is allowed."""
    given = text.strip()
    with contextlib.suppress(ValueError):
        return str(ipaddress.ip_address(given))
    if found := re.fullmatch(r"(?:\[(.*)\]|([^:]*))(?::[0-9]{1,5})?", given):
        with contextlib.suppress(ValueError):
            if found[1] is not None:
                return str(ipaddress.IPv6Address(found[1]))
            name = name_in_header(found[2][: _MAX_LENGTH + 2].encode("idna").decode())
            if len(name) <= _MAX_LENGTH and _NAME.fullmatch(name):
                return name
    raise BadInputError(
        f"--allow-host {text[:64]!r} is not a host name; give the name in the proxy's URL, "
        "such as gpus.example.org, with no scheme, path or wildcard"
    )
