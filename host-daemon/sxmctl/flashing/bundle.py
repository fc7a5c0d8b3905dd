"""This release's firmware, as the files that a board stores."""

import functools
import hashlib
import re
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

from sxmctl.errors import SxmError
from sxmctl.flashing.short_names import shorten

Files = dict[str, bytes]

FIRST_SLOT = "a"
_PACKAGES = ("sxmfw", "sxmproto")
_NO_LINE_NUMBERS = "-O3"  # they would take 6 kB of the chip's heap
_LAUNCHER = ("boot.py", "main.py")
# These edits save the chip's heap a name and a look-up for every private constant, and the
# imports that only mypy needs.
_FOR_THE_CHIP = (
    (re.compile(rb"^(_[A-Z0-9_]+) = (-?[0-9]+)$", re.M), rb"\1 = const(\2)"),
    (re.compile(rb"^TYPE_CHECKING = False$", re.M), b""),
    (re.compile(rb"^if TYPE_CHECKING:$", re.M), b"if False:"),
)


def _package_folder(name: str) -> Path:
    spec = find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent


@functools.cache
def _sources() -> Files:
    return {
        f"{package}/{path.relative_to(folder).as_posix()}": path.read_bytes()
        for package in _PACKAGES
        for folder in [_package_folder(package)]
        for path in sorted(folder.rglob("*.py"))
    }


def build_id() -> str:
    """Tells two firmwares apart even if they have one version number."""
    return hashlib.sha256(repr(_sources()).encode()).hexdigest()[:12]


def compile_files(sources: Files) -> Files:
    """To bytecode, because a Pico cannot compile the source within its watchdog's two seconds."""
    import mpy_cross

    compiled = {}
    with tempfile.TemporaryDirectory(prefix="sxmctl-") as scratch:
        source_file = Path(scratch, "module.py")
        for name, source in sources.items():
            for pattern, replacement in _FOR_THE_CHIP:
                source = pattern.sub(replacement, source)
            source_file.write_bytes(source)
            compiler = mpy_cross.run(
                _NO_LINE_NUMBERS, "-s", name, str(source_file), stderr=subprocess.PIPE
            )
            complaint = compiler.communicate()[1]
            if compiler.returncode:
                raise SxmError(f"mpy-cross cannot compile {name}: {complaint.decode()[-200:]!r}")
            compiled[name.removesuffix("py") + "mpy"] = source_file.with_suffix(".mpy").read_bytes()
    return compiled


@functools.cache
def slot_files(compiled: bool) -> Files:
    """What an update replaces. Only the simulator's CPython runtime needs the source."""
    root = "sxmfw/__init__.py"
    stamped = _sources()[root].replace(b'BUILD = ""', f'BUILD = "{build_id()}"'.encode())
    sources = _sources() | {root: stamped}
    return compile_files(shorten(sources)) if compiled else sources


def installed_files(compiled: bool) -> Files:
    """What a first flash writes: the launcher, and the first slot."""
    beside = _package_folder("sxmfw").parent
    in_wheel = beside / "sxmfw-launcher"
    folder = in_wheel if in_wheel.is_dir() else beside
    launcher = {name: (folder / name).read_bytes() for name in _LAUNCHER}
    return launcher | {f"{FIRST_SLOT}/{name}": data for name, data in slot_files(compiled).items()}
