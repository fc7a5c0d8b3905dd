"""Root's own copy of sxmctl: a virtual environment that no other user can change."""

import contextlib
import os
import re
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from sxmctl.errors import SxmError
from sxmctl.service import units
from sxmctl.service.machine import Machine, require_importable

_PYTHON = "python{}.{}".format(*sys.version_info)
_OUR_PACKAGES = ("sxmctl", "sxmproto", "sxmfw")
_UNUSED_EXTRA = re.compile(r"extra *== *(?!['\"]mqtt)['\"]")

Files = Iterator[tuple[Path, Path]]  # where each is, and its place among the packages


def _distributions() -> list[metadata.Distribution]:
    """Returns sxmctl and those of the daemon's dependencies that are installed."""
    found: dict[str, metadata.Distribution] = {}
    names = ["sxmctl"]
    while names:
        with contextlib.suppress(metadata.PackageNotFoundError):
            each = metadata.distribution(names.pop())
            if found.setdefault(each.name, each) is each:
                needed = (line for line in each.requires or () if not _UNUSED_EXTRA.search(line))
                names += [re.split(r"[^\w.-]", line)[0] for line in needed]
    return list(found.values())


def _our_files() -> Files:
    """Yields our files from where they are imported, which may be the source tree."""
    for name in _OUR_PACKAGES:
        spec = find_spec(name)
        assert spec and spec.origin
        folder = Path(spec.origin).parent
        yield from ((path, path.relative_to(folder.parent)) for path in folder.rglob("*"))


def _compiled(source: Path) -> Path:
    return source.parent / "__pycache__" / f"{source.stem}.{sys.implementation.cache_tag}.pyc"


def _installed_files() -> Files:
    """Yields the packages' files, less scripts and the .pth files that name a user's folders."""
    for each in _distributions():
        listed = set(map(Path, files := each.files or ()))
        for file in files:
            if not file.is_absolute() and ".." not in file.parts and file.suffix != ".pth":
                source = Path(str(file.locate()))
                yield source, Path(file)
                # uv compiles nothing as it installs, and the service cannot keep what it compiles.
                if file.suffix == ".py" and (compiled := _compiled(Path(file))) not in listed:
                    yield _compiled(source), compiled


def _roots_python(machine: Machine) -> Path:
    """Returns the Python that this one was made from, or else the system's of that version."""
    ours = Path(sys.base_prefix, "bin", _PYTHON), Path(sysconfig.get_path("stdlib"))
    if not any(map(machine.ownership.weak_point, ours)):
        return ours[0].resolve()
    system = shutil.which(_PYTHON, path=units.SYSTEMD_PATH)
    if system and not machine.ownership.weak_point(Path(system)):
        return Path(system).resolve()
    raise SxmError(
        f"the service runs as root, and another user can change {ours[0]}\n"
        f"install your distribution's {_PYTHON}, or make the virtual environment with its python3"
    )


class CodeCopy:
    """Each installation makes a new folder, and one link then switches the service over to it."""

    def __init__(self, machine: Machine, unit: Path) -> None:
        self._machine = machine
        self._name = unit.stem
        self.link = machine.path(units.code_of(unit))

    @contextlib.contextmanager
    def replacing(self) -> Iterator[None]:
        """Makes a copy on entering. It replaces the old one only if the block succeeds."""
        if weak := self._machine.ownership.weak_point(self.link.parent):
            raise SxmError(
                f"the service runs as root from {self.link}, and another user can change {weak}\n"
                "give that to root, and let nobody else write to it"
            )
        python = _roots_python(self._machine)
        self.link.parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f"{self._name}.", dir=self.link.parent))
        try:
            self._fill(folder, python)
            yield
            (draft := folder / "link").symlink_to(folder.name)
            draft.replace(self.link)
        except BaseException:
            shutil.rmtree(folder)
            raise

    def _fill(self, folder: Path, python: Path) -> None:
        packages = folder / sys.platlibdir / _PYTHON / "site-packages"
        for source, place in [*_installed_files(), *_our_files()]:
            if source.is_file():
                (copy := packages / place).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, copy)
                status = source.stat()  # its time keeps the compiled files valid
                os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        (folder / "bin").mkdir()
        (folder / "bin/python").symlink_to(python)
        settings = f"home = {python.parent}\ninclude-system-site-packages = false\n"
        (folder / "pyvenv.cfg").write_text(settings)
        folder.chmod(0o755)
        if self._machine.is_live:
            require_importable(folder / "bin/python")
        os.sync()  # a power cut must not leave the link on empty files

    def remove_unused(self) -> None:
        """Removes the copies that the link does not lead to."""
        for folder in self.link.parent.glob(f"{self._name}.*"):
            if folder.resolve() != self.link.resolve():
                shutil.rmtree(folder)

    def remove(self) -> None:
        self.link.unlink(missing_ok=True)
        self.remove_unused()
        with contextlib.suppress(OSError):  # the other service's copy may be there
            self.link.parent.rmdir()
