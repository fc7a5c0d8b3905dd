"""GPUs that are missing: from the bus, or only from the driver."""

from collections.abc import Iterator

from sxmctl.doctor.checks.nvlink import SOCKETS, is_of_a_board
from sxmctl.doctor.evidence import Evidence, losses_in
from sxmctl.doctor.findings import Finding, Gap, Severity
from sxmctl.doctor.parsers.device import Device, is_v100_module
from sxmctl.wording import counted, listing

_RECOVER = (
    "Cut the power and start again; a reboot may not bring it back. If it drops under load, check "
    "the 12 V supply and its connectors, cooling, and any `aspm` or `aer` finding."
)
_FIND = (
    "Power the board before the host, and check the missing GPU's supply, fuse, PCIe cable and "
    "seating, and the slot's bifurcation."
)
_WHY_NOT_STARTED = (
    "Fix any `bar` or `driver` finding first. The kernel log says why:\n$ sudo dmesg | grep NVRM"
)


def _finding(severity: Severity, subject: str, message: str, fix: str) -> Finding:
    return Finding("gpu-count", severity, subject, message, fix)


def check(evidence: Evidence) -> Iterator[Finding]:
    lost = list(_check_each(evidence))
    yield from lost
    if all(finding.severity == "note" for finding in lost):
        yield from list(_check_total(evidence)) or _compare_with_driver(evidence)


def _is_off_the_bus(evidence: Evidence, gpu: Device) -> bool:
    port = evidence.pci.parent(gpu)
    link_down = port and port.running and not port.running.lanes and not gpu.running
    return not gpu.answers or bool(link_down)


def _check_each(evidence: Evidence) -> Iterator[Finding]:
    gpus = evidence.pci.gpus
    fallen = [gpu.address for gpu in gpus if _is_off_the_bus(evidence, gpu)]
    told = [gpu.address for gpu in evidence.states if gpu.is_lost]
    told += [gpu for gpu, _, _ in losses_in(evidence.log)]
    for subject in dict.fromkeys(fallen + evidence.driver.lost_gpus + told):
        message = "It was found at boot and no longer answers: it has fallen off the bus."
        yield _finding("critical", subject, message, _RECOVER)
    driver_works = any(gpu.driver == "nvidia" and gpu.is_compute_gpu for gpu in gpus)
    for gpu in gpus:
        if gpu.address in fallen:
            continue
        if gpu.is_passed_through:
            message = (
                f"Bound to {gpu.driver} for a virtual machine, so this host's nvidia-smi does not "
                "list it. It is not missing."
            )
            yield _finding("note", gpu.address, message, "Run `sxmctl doctor` in the guest too.")
        elif driver_works and gpu.is_compute_gpu and gpu.is_unbound:
            message = "It is on the bus, but the driver that holds the others did not take it."
            yield _finding("critical", gpu.address, message, _WHY_NOT_STARTED)


def _check_total(evidence: Evidence) -> Iterator[Finding]:
    found = max(len(evidence.pci.gpus), len(evidence.driver_gpus))
    if not found and not _is_whole_listing(evidence):
        return
    fitted = evidence.fitted_gpus
    if fitted and found < fitted:
        message = f"Found {counted(found, 'NVIDIA GPU')} of the {fitted} fitted."
        yield _finding("critical", "GPUs", message + _empty_ports(evidence), _FIND)
    elif not found:
        # A saved listing may be a part of one.
        message = "lspci lists no NVIDIA GPU." + _empty_ports(evidence)
        severity: Severity = "critical" if evidence.is_live else "note"
        yield _finding(severity, "GPUs", message, f"Nothing, if none is fitted. {_FIND}")
    elif not fitted and (modules := _count_modules(evidence)) % SOCKETS == SOCKETS - 1:
        message = f"Found {modules} modules, one short of a full board." + _empty_ports(evidence)
        fix = f"{_FIND} If a socket is empty on purpose, add --gpus {found}."
        yield _finding("warning", "GPUs", message, fix)
    elif not fitted and modules % SOCKETS:  # many boards are only part filled
        reason = f"{counted(modules, 'module')} would not fill a board, and the rest leave no trace"
        fix = f"Say how many GPUs are fitted, with --gpus N.{_empty_ports(evidence)}"
        unsure = Gap("note", "GPUs", reason, fix).finding("gpu-count")
        yield from list(_compare_with_driver(evidence)) or [unsure]


def _is_whole_listing(evidence: Evidence) -> bool:
    """A tree without -v names no device, and grep mostly leaves none of the first bus."""
    named = [each for each in evidence.pci.devices if each.name]
    return "lspci" not in evidence.gaps and any(evidence.is_live or not d.bus[1] for d in named)


def _count_modules(evidence: Evidence) -> int:
    on_bus = sum(is_v100_module(gpu.name) for gpu in evidence.pci.gpus)
    by_name = sum(map(is_v100_module, evidence.driver_models))
    if not (topology := evidence.topology):
        return max(on_bus, by_name)
    islands = topology.islands()
    # A GPU outside the islands may be a module with dead links, which `nvlink` reports.
    linked = sum(map(len, islands)) if all(island[1:] for island in islands) else 0
    if linked < SOCKETS and not all(is_of_a_board(topology, island) for island in islands):
        linked = 0
    return max(on_bus, by_name, linked)


def _empty_ports(evidence: Evidence) -> str:
    ports = [port.address for port in evidence.pci.devices if evidence.pci.is_beside_a_gpu(port)]
    return f" Switch ports with nothing behind them: {listing(ports)}." if ports else ""


def _compare_with_driver(evidence: Evidence) -> Iterator[Finding]:
    gpus, listed = evidence.pci.gpus, len(evidence.driver_gpus)
    on_host = [gpu for gpu in gpus if not gpu.is_passed_through]
    expected = sum(gpu.driver == "nvidia" or gpu.is_compute_gpu for gpu in on_host)
    if listed and listed < expected:
        message = f"lspci lists {counted(expected, 'GPU')} for this host, and nvidia-smi {listed}."
        fix = f"Nothing, in a container that was given fewer. {_WHY_NOT_STARTED}"
        yield _finding("critical", "GPUs", message, fix)
    elif not gpus and (gap := evidence.gaps.get("lspci")):
        yield gap.finding("gpu-count")
    elif not gpus:
        reason = "the lspci listing names no NVIDIA GPU"
        fix = "Give the whole of `sudo lspci -vvv`, from the same machine."
        yield Gap("note", "lspci", reason, fix).finding("gpu-count")
    elif not listed and on_host and (gap := evidence.gaps.get("topo")):
        yield gap.finding("gpu-count")
