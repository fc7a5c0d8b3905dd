"""What a guest with no network is given at each run: the checkout, and wheels for its Python."""

import hashlib
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

CHECKOUT = Path(__file__).parent.parent.parent

# Debian 13's Python and C library. Unlike a real install, pip takes only the tags that it is given.
_PYTHON = "3.13"
_PLATFORMS = ["manylinux1", "manylinux2010", "manylinux2014"]
_PLATFORMS += [f"manylinux_2_{minor}" for minor in range(5, 42)]


def readme_line(words: str) -> str:
    """Returns the README's first command that has these words."""
    lines = (CHECKOUT / "README.md").read_text().splitlines()
    return next(line for line in lines if words in line and "`" not in line)


def pack_checkout(archive: Path) -> Path:
    """Packs what a clone would hold if every change were committed."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=CHECKOUT, text=True).split("\0")
    with tarfile.open(archive, "w") as tar:
        for name in names:
            if (CHECKOUT / name).is_file():
                tar.add(CHECKOUT / name, name)
    return archive


def pack_wheels(cache: Path) -> Path:
    """Returns an archive of what `pip install .` needs. It is made again when that list changes."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    wanted = project["build-system"]["requires"] + project["project"]["dependencies"]
    constraints = CHECKOUT / "constraints.txt"
    key = hashlib.sha256(repr((_PYTHON, wanted, constraints.read_text())).encode()).hexdigest()
    archive = cache / f"wheels-{key[:12]}.tar"
    if not archive.exists():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            wheels, draft = Path(scratch, "wheels"), Path(scratch, "draft")
            command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
            command += [f"--dest={wheels}", f"--constraint={constraints}"]
            command += ["--python-version", _PYTHON]
            command += [f"--platform={each}_x86_64" for each in _PLATFORMS]
            subprocess.run([*command, *wanted], check=True)
            with tarfile.open(draft, "w") as tar:
                tar.add(wheels, ".")
            draft.replace(archive)
    return archive
