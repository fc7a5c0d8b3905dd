"""Finds the MicroPython runtime: a file that the user names, or the official release."""

import contextlib
import hashlib
import os
import time
from collections.abc import Callable
from pathlib import Path

import httpx
import platformdirs

from sxmctl.errors import SxmError
from sxmctl.flashing.models import Model, model_named
from sxmctl.flashing.runtime import MAX_SIZE, BadRuntimeError, Runtime, check_runtime, load_runtime
from sxmctl.storage import write_private
from sxmctl.tokens import covers_loopback

_OFFICIAL = "https://micropython.org/resources/firmware"
_RELEASE = "20250415-v1.25.0"
# By file name. The Pico's is that of two unrelated copies of the release, on GitHub in
# BrianPugh/hdiffpatch-python (892771b) and bpatwal/Nozzle_Probe_RP2040_and_HX711 (9f18943).
# We know of no source for the other models' checksums.
SHA256 = {
    "RPI_PICO-20250415-v1.25.0.uf2": (
        "e0c40eacf1afc550a6add74888c48bb981b28788a6d75a62a0e2444e997b9864"
    ),
}
_SILENCE_S = 20
_DOWNLOAD_S = 300


class _DownloadError(Exception):
    pass


def _require_https(request: httpx.Request) -> None:
    """With no checksum, only TLS keeps the network from changing the file."""
    if request.url.scheme != "https" and not covers_loopback(request.url.host):
        raise _DownloadError(f"no checksum is known for it, and {request.url} is not HTTPS")


def _fetch(url: str, has_checksum: bool) -> bytes:
    hooks = {"request": [] if has_checksum else [_require_https]}  # run at each redirect too
    deadline, data = time.monotonic() + _DOWNLOAD_S, bytearray()
    try:
        with (
            httpx.Client(timeout=_SILENCE_S, follow_redirects=True, event_hooks=hooks) as client,
            client.stream("GET", url) as response,
        ):
            if not response.is_success:
                raise _DownloadError(f"HTTP {response.status_code}")
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > MAX_SIZE:
                    break  # the check says so
                if time.monotonic() > deadline:
                    raise _DownloadError(f"not done after {_DOWNLOAD_S} s")
    # The last three come from a bad host name, or the environment's proxy or certificates.
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, ImportError, OSError) as error:
        raise _DownloadError(str(error) or type(error).__name__) from None
    return bytes(data)


def _checked(data: bytes, model: Model, cached: Path) -> Runtime:
    try:
        runtime = check_runtime(data, cached)
    except BadRuntimeError as error:
        raise _DownloadError(f"what came {error.problem}") from None
    if runtime.model != model:
        raise _DownloadError(f"what came is for the {runtime.board}")
    found = hashlib.sha256(data).hexdigest()
    if found != SHA256.get(cached.name, found):
        raise _DownloadError(f"what came is not the official file: its SHA-256 is {found}")
    return runtime


def _official(model: Model, cached: Path, tell: Callable[[str], None]) -> Runtime:
    with contextlib.suppress(OSError, _DownloadError), cached.open("rb") as file:
        return _checked(file.read(MAX_SIZE + 1), model, cached)
    url = f"{(os.environ.get('SXMCTL_MICROPYTHON_URL') or _OFFICIAL).rstrip('/')}/{cached.name}"
    tell(f"downloading {url}")
    checksum = SHA256.get(cached.name)
    try:
        runtime = _checked(data := _fetch(url, bool(checksum)), model, cached)
    except _DownloadError as error:
        check = f", check that its SHA-256 is {checksum}" if checksum else ""
        raise SxmError(
            f"cannot download MicroPython: {error}\n"
            f"fetch {url} some other way{check}, and pass the file with --micropython"
        ) from None
    with contextlib.suppress(OSError):  # without a cache it is fetched each time
        write_private(cached, data)
    return runtime


def find_runtime(
    given: Path | None, model: str, tell: Callable[[str], None] = lambda line: None
) -> Runtime:
    """`model` only chooses the download: a named file may be for any board that we know."""
    wanted = model_named(model)
    if named := given or os.environ.get("SXMCTL_MICROPYTHON_UF2"):
        return load_runtime(Path(named))
    name = f"{wanted.build}-{_RELEASE}.uf2"
    runtime = _official(wanted, platformdirs.user_cache_path("sxmctl") / name, tell)
    if name not in SHA256:
        tell(f"no checksum is known for {name}, so only its structure and board were checked")
    return runtime
