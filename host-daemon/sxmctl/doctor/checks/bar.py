"""Memory regions (BARs) that were given no address.

The virtual machine's case and its QEMU option: canonical/lxd issue 14381.
"""

from collections import defaultdict
from collections.abc import Iterator

from sxmctl.doctor.evidence import WHOLE_LISTING, Evidence
from sxmctl.doctor.findings import Finding, Severity
from sxmctl.doctor.parsers.kernel import Kind
from sxmctl.wording import listing

_FIX = (
    "In the BIOS, enable Above 4G Decoding, boot by UEFI with CSM off, and raise the high MMIO "
    "size if there is such a setting. If that is not enough, boot with pci=realloc. In a virtual "
    "machine, use OVMF and give QEMU -fw_cfg name=opt/ovmf/X-PciMmio64Mb,string=N, with N above "
    "the MiB that all the GPUs' BARs take (262144 for four 32 GB modules)."
)
_CANNOT_START = "so the driver cannot start this device. The address space is too small."


def check(evidence: Evidence) -> Iterator[Finding]:
    listed = list(_check_listing(evidence))
    told = {finding.subject for finding in listed}
    yield from listed
    yield from (finding for finding in _check_log(evidence) if finding.subject not in told)
    if any(not assigned for device in evidence.unnamed for assigned in device.bars.values()):
        message = "A memory region has no address. These lines do not show whether it is a GPU's."
        yield Finding("bar", "warning", "lspci", message, f"{WHOLE_LISTING}\nIf it is: {_FIX}")


def _check_log(evidence: Evidence) -> Iterator[Finding]:
    by_driver = {event.subject for event in evidence.log.of(Kind.NO_BAR)}
    bars: dict[str, dict[str, None]] = defaultdict(dict)
    for event in evidence.log.of(Kind.NO_BAR, Kind.UNASSIGNED):
        bars[event.subject][event.detail] = None
    if by_driver - {"nvidia"}:
        bars.pop("nvidia", None)  # the first line of the same message
    for address, names in bars.items():
        is_gpu = address in by_driver or evidence.is_gpu(address)
        device = evidence.pci.find(address)
        if is_gpu is False or (address not in by_driver and device and device.bars):
            continue
        message = f"The kernel log says that {listing(names)} got no address"
        message += (
            f", {_CANNOT_START}" if is_gpu else ". If it is a GPU, the driver cannot start it."
        )
        severity: Severity = "critical" if is_gpu else "warning"
        yield Finding("bar", severity, address, message, _FIX)


def _check_listing(evidence: Evidence) -> Iterator[Finding]:
    for device in evidence.pci.devices:
        unassigned = sorted(name for name, assigned in device.bars.items() if not assigned)
        if not unassigned or not device.answers:
            continue
        message = f"No address was found for {listing(unassigned)}"
        if device.is_gpu or device.is_rdma_nic:
            message += f", {_CANNOT_START}"
            yield Finding("bar", "critical", device.address, message, _FIX)
        else:
            # Chipsets hide some of their own.
            yield Finding(
                "bar",
                "note",
                device.address,
                f"{message}. It is no GPU, so this matters only if the device does not work.",
                "If it does not, enable Above 4G Decoding in the BIOS, or boot with pci=realloc.",
            )
