"""PCIe errors, from Advanced Error Reporting's latched bits, and the kernel's counts and log."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from sxmctl.doctor.evidence import WHOLE_LISTING, Evidence
from sxmctl.doctor.findings import Finding, Severity
from sxmctl.doctor.parsers.kernel import Kind
from sxmctl.wording import counted, listing

_UNNAMED = "lspci"
_MANY_REPLAYS = 1000  # a judgement: a sound link counts a few as it changes speed
_MAY_BE_A_GPUS = (None, "pcieport", "vfio-pci", "snd_hda_intel", "nouveau", "dpc")
_REPORTS = {
    Kind.CORRECTED: "corrected error",
    Kind.UNCORRECTED: "uncorrectable error",
    Kind.FATAL: "fatal error",
}
_REPAIR = (
    "Reseat or shorten this link's cable or riser, check the 12 V supply under load, or set the "
    "slot one PCIe generation lower."
)

# Probing for absent devices at boot sets these on healthy machines.
_HARMLESS = {"UnsupReq", "NonFatalErr", "AdvNonFatalErr"}
_MEANINGS = {
    "RxErr": "receiver error",
    "BadTLP": "corrupt packet",
    "BadDLLP": "corrupt link packet",
    "Rollover": "repeated replays",
    "Timeout": "replay timeout",
    "DLP": "link protocol error",
    "SDES": "the link went down",
    "TLP": "poisoned packet",
    "FCP": "flow control error",
    "CmpltTO": "a request got no answer",
    "CmpltAbrt": "a request was aborted",
    "UnxCmplt": "unexpected answer",
    "RxOF": "receiver overflow",
    "MalfTLP": "malformed packet",
    "ECRC": "end-to-end CRC error",
    "ACSViol": "blocked by ACS",
}


@dataclass
class _Errors:
    """One device's errors by name. A count is None where only a latched bit is known."""

    severe: dict[str, int | None] = field(default_factory=dict)
    mild: dict[str, int | None] = field(default_factory=dict)
    is_fatal: bool = False
    reports: dict[Kind, int] = field(default_factory=dict)  # how many the kernel has logged


def check(evidence: Evidence) -> Iterator[Finding]:
    for address, errors in _collect(evidence).items():
        if finding := _judge(address, errors, _bears_on_a_gpu(evidence, address)):
            yield finding
    for gpu in evidence.states:
        if gpu.replays:
            message = f"It has had to send {counted(gpu.replays, 'PCIe packet')} again."
            severity: Severity = "warning" if gpu.replays >= _MANY_REPLAYS else "note"
            fix = f"See whether `nvidia-smi -q` counts more under load. {_REPAIR}"
            yield Finding("aer", severity, gpu.address, message, fix)


def _collect(evidence: Evidence) -> dict[str, _Errors]:
    found: dict[str, _Errors] = defaultdict(_Errors)
    for device in (*evidence.pci.devices, *evidence.unnamed):
        if device.answers:
            errors = found[device.address or _UNNAMED]
            errors.severe |= device.uncorrectable
            errors.mild |= device.correctable
            errors.is_fatal |= device.fatal_error
    for event in evidence.log.of(Kind.CORRECTED, Kind.UNCORRECTED, Kind.FATAL):
        errors, count = found[event.subject], evidence.log.counts[event]
        named = errors.mild if event.kind == Kind.CORRECTED else errors.severe
        if event.detail:
            named[event.detail] = max(count, named.get(event.detail) or 0)
        else:
            errors.reports[event.kind] = count
    return found


def _bears_on_a_gpu(evidence: Evidence, address: str) -> bool | None:
    """Returns None if nothing shows what the device is, or what is behind it."""
    if device := evidence.pci.find(address):
        return evidence.pci.may_affect_a_gpu(device)
    logged = evidence.logged_pci
    device = logged.find(address)
    if evidence.is_gpu(address):
        return True
    if device and logged.gpus and (device.name or device.secondary_bus):
        return logged.may_affect_a_gpu(device)
    return False if device and device.driver not in _MAY_BE_A_GPUS else None


def _judge(address: str, errors: _Errors, matters: bool | None) -> Finding | None:
    severe, mild = (
        {name: count for name, count in each.items() if name not in _HARMLESS}
        for each in (errors.severe, errors.mild)
    )
    # A report whose details were cut off may be of any error.
    is_severe = bool(severe) or Kind.FATAL in errors.reports
    is_severe |= Kind.UNCORRECTED in errors.reports and not errors.severe
    if not (is_severe or mild or errors.is_fatal or errors.reports):
        return None
    sentences = []
    if errors.reports:
        logged = (counted(count, _REPORTS[kind]) for kind, count in errors.reports.items())
        sentences.append(f"The kernel logged {listing(logged)} in this boot.")
    if severe:
        sentences.append(f"Uncorrectable errors: {_format(severe)}.")
    elif errors.is_fatal:
        sentences.append("The device has recorded a fatal error.")
    if mild:
        sentences.append(f"Corrected errors: {_format(mild)}.")
    severity: Severity = "critical" if is_severe else "warning"
    is_lone = mild in ({}, {"RxErr": None}, {"RxErr": 1}) and sum(errors.reports.values()) < 2
    if matters is False:
        severity = "note"
        sentences.append("No GPU depends on this device.")
    elif not is_severe and not errors.is_fatal and is_lone:
        severity = "note"
        sentences.append("Link training alone can leave this one.")
    fix = _REPAIR if errors.reports else _look_again(address)
    if "ACSViol" in severe:
        fix += " ACSViol is no fault of the link: it comes from the port's ACS settings."
    if matters is None:
        fix += f" What is on this link was not seen. {WHOLE_LISTING}"
    return Finding("aer", severity, address, " ".join(sentences), fix)


def _format(errors: dict[str, int | None]) -> str:
    return listing(
        name
        + (f" x{count}" if count else "")
        + (f" ({_MEANINGS[name]})" if name in _MEANINGS else "")
        for name, count in errors.items()
    )


def _look_again(address: str) -> str:
    wanted = "AER" if address == _UNNAMED else shlex.quote(address)
    return (
        "They may be old. See whether more come under load:\n"
        f"$ sudo dmesg | grep -F {wanted}\nIf so: {_REPAIR}"
    )
