"""PCIe errors, from Advanced Error Reporting's latched bits and the kernel's counts."""

import shlex
from collections.abc import Iterator

from sxmctl.doctor.evidence import Evidence
from sxmctl.doctor.findings import Finding, Severity, listing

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


def check(evidence: Evidence) -> Iterator[Finding]:
    for device in evidence.pci.devices:
        severe, mild = (
            {name: count for name, count in errors.items() if name not in _HARMLESS}
            for errors in (device.uncorrectable, device.correctable)
        )
        if not device.answers or not (severe or mild or device.fatal_error):
            continue
        sentences = []
        if severe:
            sentences.append(f"Uncorrectable errors: {_format(severe)}.")
        elif device.fatal_error:
            sentences.append("The device has recorded a fatal error.")
        if mild:
            sentences.append(f"Corrected errors: {_format(mild)}.")
        severity: Severity = "critical" if severe else "warning"
        if not evidence.pci.may_affect_a_gpu(device):
            severity = "note"
            sentences.append("No GPU depends on this device.")
        elif not severe and not device.fatal_error and mild in ({"RxErr": None}, {"RxErr": 1}):
            severity = "note"
            sentences.append("Link training alone can leave this one.")
        fix = _fix(device.address)
        if "ACSViol" in severe:
            fix += " ACSViol is no fault of the link: it comes from the port's ACS settings."
        yield Finding("aer", severity, device.address, " ".join(sentences), fix)


def _format(errors: dict[str, int | None]) -> str:
    return listing(
        name
        + (f" x{count}" if count else "")
        + (f" ({_MEANINGS[name]})" if name in _MEANINGS else "")
        for name, count in errors.items()
    )


def _fix(address: str) -> str:
    return (
        "They may be old. See whether more come under load:\n"
        f"$ sudo dmesg | grep -F {shlex.quote(address)}\n"
        "If so, reseat or shorten this link's cable or riser, check the 12 V supply under load, "
        "or set the slot one PCIe generation lower."
    )
