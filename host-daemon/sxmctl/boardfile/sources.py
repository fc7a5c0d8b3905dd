"""Finds a board file: a shipped profile by its name, or the user's by its path."""

from pathlib import Path

from sxmctl.boardfile.loading import load, load_new, read_file
from sxmctl.boardfile.model import BoardFile
from sxmctl.errors import BadInputError
from sxmctl.wording import unknown

PROFILES = Path(__file__).parent.parent / "profiles"


def profile_names() -> list[str]:
    return sorted(path.stem for path in PROFILES.glob("*.yaml"))


def read_source(name_or_path: str) -> bytes:
    """A file in the way wins over a profile of the same name."""
    path = Path(name_or_path)
    if not path.is_file() and name_or_path.lower() in profile_names():
        path = PROFILES / f"{name_or_path.lower()}.yaml"
    if name_or_path.isalnum() and not path.exists():
        raise BadInputError(unknown("profile", name_or_path, profile_names()))
    return read_file(path)


def load_source(name_or_path: str, *, is_new: bool = False) -> BoardFile:
    return (load_new if is_new else load)(read_source(name_or_path), name_or_path)
