"""Evidence from saved files alone. Nothing here asks the local machine."""

import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from sxmctl.doctor.evidence import COMMANDS, Evidence, typed
from sxmctl.doctor.findings import Gap
from sxmctl.doctor.parsers import driver, lspci, nvlink, topo
from sxmctl.doctor.parsers.text import count_lines, plain_lines, printable
from sxmctl.doctor.tree import PciTree
from sxmctl.errors import BadInputError, TooLargeError

MAX_FILE_SIZE = 8_000_000
MAX_LINES = 200_000

_LOOKALIKES = {
    r"NVSMI LOG": "`nvidia-smi -q`",
    r"\| NVIDIA-SMI [0-9]": "plain `nvidia-smi`",
    r"\[[0-9a-f]{4}:[0-9a-f]{2}\]-": "`lspci -t`",
    r'^[0-9a-f:]{5,10}\.[0-7] "|^Slot: ': "`lspci -m`",
    r"^(LnkSta|LnkCap|ACSCtl):": "lspci with its device names filtered out",
    r"^GPU [0-9]+: .*UUID": "a list of GPUs with no link's status",
}


@dataclass
class _File:
    name: str
    lines: list[str]
    devices: list[lspci.Device]
    topology: topo.Topology | None
    nvlinks: list[nvlink.GpuLinks]

    @property
    def kinds(self) -> list[str]:
        has_links = any(gpu.has_status for gpu in self.nvlinks)
        held = {"lspci": self.devices, "topo": self.topology, "nvlink": has_links}
        return [kind for kind in COMMANDS if held[kind]]


def gather(paths: dict[str, str]) -> Evidence:
    """Reads the files, given by the keys of COMMANDS. One file may hold several outputs."""
    files = {path: _load(path) for path in dict.fromkeys(paths.values())}
    chosen = {kind: file for file in files.values() for kind in file.kinds}
    for kind, path in paths.items():
        if kind in files[path].kinds:
            chosen[kind] = files[path]
        elif kind == "lspci" or not _holds_failure(files[path]):
            raise BadInputError(_explain_mismatch(kind, files[path]))
    evidence = Evidence(
        pci=PciTree(chosen["lspci"].devices if "lspci" in chosen else []),
        topology=chosen["topo"].topology if "topo" in chosen else None,
        nvlinks=chosen["nvlink"].nvlinks if "nvlink" in chosen else [],
        driver=driver.parse([line for file in files.values() for line in file.lines]),
        is_live=False,
    )
    for kind in COMMANDS.keys() - chosen.keys():
        reason = "failed" if kind in paths else "was not given"
        evidence.gaps[kind] = Gap(
            "note",
            COMMANDS[kind][0],
            f"`{typed(kind)}` {reason}",
            f"Save its output on that machine, and add --{kind} FILE.",
        )
    return evidence


def _holds_failure(file: _File) -> bool:
    """True if the file holds an error message of nvidia-smi, which is evidence too."""
    state = driver.parse(file.lines)
    return bool(state.failure or state.lost_gpus)


def _load(path: str) -> _File:
    name = "standard input" if path == "-" else shlex.quote(printable(path))
    try:
        lines = plain_lines(_read(path))
        return _File(name, lines, lspci.parse(lines), topo.parse(lines), nvlink.parse(lines))
    except OSError as error:
        raise BadInputError(f"cannot read {name}: {error.strerror}") from None
    except BadInputError as error:
        raise type(error)(f"{name}: {error}") from None


def _read(path: str) -> bytes:
    if path == "-":
        data = sys.stdin.buffer.read(MAX_FILE_SIZE + 1)
    else:
        with Path(path).open("rb") as file:
            data = file.read(MAX_FILE_SIZE + 1)
    if len(data) > MAX_FILE_SIZE or count_lines(data) > MAX_LINES:
        raise TooLargeError(
            f"over {MAX_FILE_SIZE // 1_000_000} MB or {MAX_LINES:,} lines; "
            "give only the output of lspci and nvidia-smi"
        )
    return data


def _explain_mismatch(kind: str, file: _File) -> str:
    wanted = f"--{kind} takes the output of `{typed(kind)}`"
    if file.kinds:
        held = file.kinds[0]
        return f"{file.name} holds `{typed(held)}`, so give it as --{held}; {wanted}"
    text = "\n".join(file.lines)
    if not text.strip():
        return f"{file.name} is empty; {wanted}"
    for pattern, what in _LOOKALIKES.items():
        if re.search(pattern, text, re.MULTILINE):
            return f"{file.name} looks like {what}; {wanted}"
    return f"{file.name} starts with {text.strip().splitlines()[0][:60]!r}; {wanted}, as plain text"
