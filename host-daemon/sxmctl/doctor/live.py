"""Evidence from the local machine."""

import re
from collections.abc import Callable
from typing import TypeVar

from sxmctl.doctor import sysfs
from sxmctl.doctor.checks.driver import LAST_VOLTA_BRANCH
from sxmctl.doctor.evidence import COMMANDS, PASSED_THROUGH, Evidence
from sxmctl.doctor.findings import Gap
from sxmctl.doctor.parsers import driver, lspci, nvlink, topo
from sxmctl.doctor.programs import Run, run
from sxmctl.doctor.tree import PciTree
from sxmctl.errors import BadInputError

Parsed = TypeVar("Parsed")

_INSTALL = {
    "lspci": "Install the package pciutils.",
    "nvidia-smi": (
        f"Install NVIDIA's proprietary driver, branch {LAST_VOLTA_BRANCH} or older, "
        "with its utilities."
    ),
}


def gather() -> Evidence:
    runs = {kind: run(COMMANDS[kind]) for kind in ("lspci", "topo")}
    # A second call would only hang as well.
    runs["nvlink"] = runs["topo"] if runs["topo"].hung else run(COMMANDS["nvlink"])
    devices = _parse(lspci.parse, runs["lspci"])
    topology = _parse(topo.parse, runs["topo"])
    nvlinks = _parse(nvlink.parse, runs["nvlink"])
    pci = PciTree(devices or sysfs.gpus())
    for device in pci.devices:
        sysfs.add_error_counts(device)
    state = _driver([runs["topo"], runs["nvlink"]])
    evidence = Evidence(pci, topology, nvlinks or [], state, is_live=True)
    for kind, found in (("lspci", devices), ("topo", topology), ("nvlink", nvlinks)):
        if not found:
            evidence.gaps[kind] = _gap(kind, runs[kind], pci)
    return evidence


def _parse(parse: Callable[[list[str]], Parsed], result: Run) -> Parsed | None:
    try:
        return parse(result.output)
    except BadInputError as error:
        result.problem = result.problem or f"printed an unknown layout ({str(error).split(';')[0]})"
        return None


def _gap(kind: str, result: Run, pci: PciTree) -> Gap:
    if kind != "lspci" and pci.is_all_passed_through:
        return PASSED_THROUGH
    program = COMMANDS[kind][0]
    if result.missing:
        return Gap("warning", program, f"{program} {result.problem}", _INSTALL[program])
    fix = f"Run {program} by hand, and see what `sudo dmesg` says."
    if result.problem:
        return Gap("warning", program, f"{program} {result.problem}", fix)
    # Cards without NVLink may have nothing to list.
    reason = f"`{' '.join(COMMANDS[kind])}` listed nothing"
    return Gap("note" if kind == "nvlink" else "warning", program, reason, fix)


def _driver(nvidia_smi: list[Run]) -> driver.Driver:
    said = [line for result in nvidia_smi for line in result.output + result.errors]
    state = driver.parse(sysfs.loaded_driver() + said)
    state.hung = any(result.hung for result in nvidia_smi)
    if not state.version and not any(result.problem for result in nvidia_smi):
        query = run(("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"))
        state.version = driver.parse([f"Driver Version: {line}" for line in query.output]).version
    if not state.version:
        # A driver that supports none of the GPUs does not stay loaded: ask the file on disk.
        module = "\n".join(run(("modinfo", "nvidia")).output)
        if version := re.search(r"^version: ([0-9]{3,4}\.[0-9.]{1,8})$", module, re.MULTILINE):
            state.version = version[1]
            state.is_open_module = "license: Dual MIT/GPL" in module
    return state
