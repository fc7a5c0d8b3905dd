"""Finds and reads a topology file: a shipped one by its name, or the user's by its path."""

import re
from pathlib import Path

from sxmctl.boardfile.loading import EmptyFileError, load_model, read_file
from sxmctl.boardfile.problems import LineOf, Problem
from sxmctl.errors import BadInputError
from sxmctl.plan import checks
from sxmctl.plan.design import Design, DesignError, expand
from sxmctl.plan.model import TopologyFile
from sxmctl.wording import unknown

TOPOLOGIES = Path(__file__).parent / "topologies"
TWO_BOARD_OPTIONS = ("passive-x4", "pex8749", "passive-x8", "passive-x16", "pex8796", "pex88096")


def shipped_names() -> list[str]:
    others = {path.stem for path in TOPOLOGIES.glob("*.yaml")}.difference(TWO_BOARD_OPTIONS)
    return [*TWO_BOARD_OPTIONS, *sorted(others)]


def shipped_path(name: str) -> Path:
    return TOPOLOGIES / f"{name}.yaml"


def find(name_or_path: str) -> Path:
    """Returns a topology's path. A user's file wins over a shipped design of the same name."""
    path = Path(name_or_path)
    try:
        if not path.is_file() and name_or_path.lower() in shipped_names():
            return shipped_path(name_or_path.lower())
        if re.fullmatch(r"[\w-]*", name_or_path) and not path.exists():
            raise BadInputError(unknown("design", name_or_path, shipped_names()))
    except OSError as error:
        raise BadInputError(f"cannot read {name_or_path}: {error.strerror}") from None
    return path


def load(data: bytes, origin: str = "topology file") -> Design:
    try:
        return expand(load_model(TopologyFile, data, origin, _find_problems))
    except EmptyFileError:
        raise BadInputError(f"{origin} is empty; start from `sxmctl plan --show pex8749`") from None


def load_path(path: Path) -> Design:
    return load(read_file(path), str(path))


def _find_problems(file: TopologyFile, line_of: LineOf) -> list[Problem]:
    try:
        checks.check(expand(file))
    except DesignError as error:
        return [Problem(line_of(error.location), str(error))]
    return []
