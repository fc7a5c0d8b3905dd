"""What peer-to-peer traffic depends on, wherever it must cross PCIe.

That CUDA does not support it through a translating IOMMU, and `iommu=pt`: NVIDIA's page "PCIe
Multi-GPU Systems". Hangs with redirect on AMD's root ports: NVIDIA/nccl issue 606.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from sxmctl.doctor.checks.nvlink import SOCKETS
from sxmctl.doctor.evidence import WHOLE_LISTING, Evidence
from sxmctl.doctor.findings import Finding, Gap, Severity, short_listing
from sxmctl.doctor.parsers.device import Device, is_v100_module
from sxmctl.doctor.parsers.kernel import Kind
from sxmctl.doctor.parsers.topo import PeerTable
from sxmctl.wording import counted, listing

_PASS_THROUGH = (
    "Boot with iommu=pt, or disable the IOMMU (VT-d, AMD-Vi) and ACS in the BIOS; keep it on if "
    "you pass devices to guests. A hang that NCCL_P2P_DISABLE=1 ends has this cause."
)
_SHOW_IOMMU = "$ sudo dmesg | grep -i iommu"
_SWITCH, _CPU = "a PCIe switch", "the CPU's root ports"
_REFUSALS = {
    "CNS": "the chipset is not supported",
    "GNS": "the GPU does not support it",
    "TNS": "the path between them is not supported",
    "DR": "a driver option turns it off",
    "NS": "it is not supported",
    "U": "its support is unknown",
}


def check(evidence: Evidence) -> Iterator[Finding]:
    yield from _check_faults(evidence)
    for table in evidence.peers:
        yield from _check_table(table)
    if evidence.pci.is_all_passed_through:
        return
    if not (ways := crossings(evidence)):
        yield from _check_nics(evidence)
        return
    depends = (
        f"traffic between GPUs{' that NVLink does not join' * _may_have_nvlink(evidence)} crosses "
        f"{listing(ways)}, so it depends on ACS there and on the IOMMU"
    )
    ports = _redirecting_root_ports(evidence) if _CPU in ways else []
    translates = _iommu_translates(evidence)
    if translates or ports:
        state = {True: "translates addresses", False: "is off or passes through", None: "may be on"}
        message = f"Peer-to-peer {depends}. The IOMMU {state[translates]}"
        if ports:
            message += f", and redirect is on at {short_listing(port.address for port in ports)}"
        harm = "" if translates is False else " A translating IOMMU slows or hangs such copies."
        is_certain = translates and (evidence.islands or not _may_have_nvlink(evidence))
        models = evidence.driver_models or [gpu.name for gpu in _gpus(evidence)]
        # Most GeForce cards have no peer-to-peer access over PCIe.
        is_used = not models or not all("GeForce" in model for model in models)
        severity: Severity = "warning" if is_certain and is_used else "note"
        fix = f"If copies between GPUs hang or are slow: {_PASS_THROUGH}"
        yield Finding("acs", severity, "GPUs", f"{message}.{harm}", fix)
    elif not any(device.acs is not None for device in evidence.pci.devices):
        fix = f"{WHOLE_LISTING}\n{_SHOW_IOMMU}\nIf they are on: {_PASS_THROUGH}"
        yield Gap("note", "GPUs", f"peer-to-peer {depends}", fix).finding("acs")
    elif _CPU in ways or evidence.islands:
        message = f"Peer-to-peer {depends}. Nothing that was seen of the IOMMU stands in its way."
        fix = "Nothing. Only a test shows that the chipset carries it:\n$ nvidia-smi topo -p2p r"
        yield Finding("acs", "note", "GPUs", message, fix)
    if translates is None and ports:
        reason = "whether the IOMMU translates addresses was not seen"
        fix = f"Add the kernel log, or:\n{_SHOW_IOMMU}"
        yield Gap("note", "dmesg", reason, fix).finding("acs")


def _check_nics(evidence: Evidence) -> Iterator[Finding]:
    pci = evidence.pci
    above_gpus = {port.address for gpu in _gpus(evidence) for port in pci.ancestors(gpu)}
    nics = [each for each in pci.workers if each.is_rdma_nic]
    shares = any(port.address in above_gpus for nic in nics for port in pci.ancestors(nic))
    if shares and all(device.acs is None for device in pci.devices):
        reason = f"traffic between a GPU and a NIC crosses {_SWITCH}, so it depends on ACS there"
        yield Gap("note", "GPUs", reason, WHOLE_LISTING).finding("acs")


def _gpus(evidence: Evidence) -> list[Device]:
    return [each for each in evidence.pci.workers if each.is_gpu and not each.is_passed_through]


def _may_have_nvlink(evidence: Evidence) -> bool:
    modules = (is_v100_module(gpu.name) or "SXM" in gpu.name for gpu in _gpus(evidence))
    return evidence.has_nvlink or (not evidence.topology and any(modules))


def crossings(evidence: Evidence) -> list[str]:
    """Returns the kinds of port that lie between GPUs which NVLink is not known to join."""
    if topology := evidence.topology:
        islands = _without_the_screen(evidence.islands)
        cells = {
            topology.cells[gpu, peer]
            for one, other in combinations(islands, 2)
            for gpu in one
            for peer in other
        }
        found = {_SWITCH: cells & {"PIX", "PXB"}, _CPU: cells - {"PIX", "PXB"}}
        return [way for way, held in found.items() if held]
    if _is_one_island(evidence):
        return []
    tops = _tops(evidence)
    apart = len({top.address for top in tops})
    if not tops[1:] or not any(top.secondary_bus for top in tops):
        return ["PCIe"] if tops[1:] or evidence.peers or evidence.islands[1:] else []
    return [_SWITCH] * (apart < len(tops)) + [_CPU] * (apart > 1)


def _without_the_screen(islands: list[list[str]]) -> list[list[str]]:
    """One card beside the islands is most likely there for the screen."""
    linked = [island for island in islands if island[1:]]
    return linked if linked and len(islands) == len(linked) + 1 else islands


def _is_one_island(evidence: Evidence) -> bool:
    """Two boards have every link up as well, so more GPUs than one holds need their far ends."""
    if evidence.islands:
        return not _without_the_screen(evidence.islands)[1:]
    gpus = evidence.nvlinks
    modules = sum(is_v100_module(gpu.model) for gpu in gpus)
    are_up = all(gpu.gigabytes and not gpu.inactive for gpu in gpus)
    return bool(gpus) and are_up and modules <= SOCKETS


def _tops(evidence: Evidence) -> list[Device]:
    """Returns each GPU's root port, or the GPU itself if the listing has none."""
    return [[gpu, *evidence.pci.ancestors(gpu)][-1] for gpu in _gpus(evidence)]


def _redirecting_root_ports(evidence: Evidence) -> list[Device]:
    tops = _tops(evidence)
    return list({top.address: top for top in tops if top.redirects and not top.is_gpu}.values())


def _iommu_translates(evidence: Evidence) -> bool | None:
    """The kernel names its default mode even on a machine that has no IOMMU."""
    log = evidence.log
    is_on = log.has_iommu or any(device.has_iommu_group for device in evidence.pci.devices)
    if log.iommu_translates and not is_on:
        return False if "log" not in evidence.gaps else None
    return log.iommu_translates


def _check_faults(evidence: Evidence) -> Iterator[Finding]:
    for event in evidence.log.of(Kind.IOMMU_FAULT):
        is_gpu = evidence.is_gpu(event.subject)
        message = f"The IOMMU blocked {counted(evidence.log.counts[event], 'transfer')} of it"
        message += {
            True: ", as it does peer-to-peer copies that ACS sends to it.",
            None: ". If it is a GPU, those may be peer-to-peer copies.",
            False: ". It is no GPU.",
        }[is_gpu]
        severity: Severity = "note" if is_gpu is False else "warning"
        yield Finding("acs", severity, event.subject, message, _PASS_THROUGH)


def _check_table(table: PeerTable) -> Iterator[Finding]:
    """Most machines lack NVLink (`n`) or atomics (`a`) between some GPUs."""
    if table.capability and not set(table.capability) & set("rw"):
        return
    refused: dict[str, list[str]] = defaultdict(list)
    for pair, status in table.statuses.items():
        if status != "OK":
            refused[status].append("-".join(pair))
    for status, pairs in refused.items():
        # Some pairs only are refused on any machine with two CPUs, and NS may be of `-p2p n`.
        is_general = "OK" not in table.statuses.values() and (table.capability or status != "NS")
        message = (
            f"The driver allows no peer-to-peer access for {short_listing(pairs)}: "
            f"{_REFUSALS[status]} ({status}). Their traffic goes through the host's memory."
        )
        fix = (
            "Keep each tensor-parallel group to GPUs that show OK. GeForce cards have it only over "
            "NVLink. Others need one switch or CPU between them, "
            "and in a guest a host that allows it."
        )
        yield Finding("acs", "warning" if is_general else "note", "GPUs", message, fix)
