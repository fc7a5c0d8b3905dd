"""Where the resources are, and which of them need less than the usual token."""

import re

ROOT = "/redfish/v1"
CHASSIS = f"{ROOT}/Chassis"
SYSTEMS = f"{ROOT}/Systems"
MANAGERS = f"{ROOT}/Managers"
SESSION_SERVICE = f"{ROOT}/SessionService"
SESSIONS = f"{SESSION_SERVICE}/Sessions"
METADATA = f"{ROOT}/$metadata"
ODATA = f"{ROOT}/odata"

# DSP0266 has clients read these before they log in. None holds anything about a board.
OPEN = ("/redfish", ROOT, METADATA, ODATA)


def is_redfish(path: str) -> bool:
    return path == "/redfish" or path.startswith("/redfish/")


def is_login(method: str, path: str) -> bool:
    return method == "POST" and path in (SESSIONS, f"{SESSIONS}/Members")


def is_logout(method: str, path: str) -> bool:
    return method == "DELETE" and re.fullmatch(f"{SESSIONS}/[^/]+", path) is not None
