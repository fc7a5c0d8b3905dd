"""The errors that the driver and its tools print about themselves and their GPUs.

The 60 retired pages are NVIDIA's limit for a return ("Dynamic Page Retirement").
"""

from collections import defaultdict
from collections.abc import Iterator

from sxmctl.doctor.evidence import INSTALL_DRIVER, Evidence, losses_in
from sxmctl.doctor.findings import Finding, Severity, short_listing
from sxmctl.doctor.parsers.device import is_volta
from sxmctl.doctor.parsers.kernel import Event, Kind
from sxmctl.doctor.parsers.smi import GpuState
from sxmctl.wording import counted, listing

_MOST_RETIRED_PAGES = 60
_V100_MAX_CELSIUS = 83  # its `GPU Max Operating Temp`, which the plain table leaves out
_QUOTED = 3
# Healthy GPUs fail to give others: a guest's has no `Host Max`, and many have no fan.
_VITAL = (
    "Product Name",
    "GPU Current Temp",
    "Temp/Perf/Pwr",
    "Performance State",
    "State",
    "GPU UUID",
)

_RESET = "Cut the power and start again."
_LOGGED: dict[Kind, tuple[Severity, str, str]] = {
    Kind.NO_POWER: ("critical", "The GPU lacks its power.", "Check its supply and power cables."),
    Kind.UNSUPPORTED: (
        "critical",
        "This driver cannot run the GPU.",
        f"For a V100: {INSTALL_DRIVER}",
    ),
    Kind.MISMATCH: (
        "critical",
        "The kernel module and the libraries are of different versions.",
        "Reboot. If it stays, remove all but one version of the driver.",
    ),
    Kind.NOT_STARTED: (
        "critical",
        "The driver failed to start.",
        "Fix any `bar` finding first. Otherwise cut the power and start again, check the GPU's "
        "supply and seating, and swap modules to see whether the failure follows this one.",
    ),
    Kind.TAKEN: (
        "warning",
        "Another driver held a GPU first.",
        "Nothing, if it is passed through. Otherwise boot with modprobe.blacklist=nouveau.",
    ),
    Kind.TRACE: (
        "warning",
        "The kernel printed a stack trace in the driver, which crashed, hung or warned.",
        "The lines before the trace say which. Fix any other finding first, and reboot. If it "
        "comes back, try another version of the driver.",
    ),
    Kind.COMPLAINT: (
        "warning",
        "The driver printed errors.",
        "Fix any other finding first, since these often follow from one. If they stay, try "
        "another version of the driver.",
    ),
    Kind.REMARK: (
        "note",
        "The driver printed errors that sound machines have too.",
        "Nothing, unless they came when something failed.",
    ),
}


def check(evidence: Evidence, skipped: list[Kind]) -> Iterator[Finding]:
    """`skipped` are the kinds of logged error that another finding has explained."""
    yield from _check_log(evidence, [kind for kind in _LOGGED if kind not in skipped])
    if said := evidence.driver.complaints:
        fix = f"{_RESET} If it stays, the kernel log may say why:\n$ sudo dmesg | grep NVRM"
        yield Finding(
            "driver", "warning", "nvidia-smi", f"The driver's tools say: {_quote(said)}.", fix
        )
    for gpu in evidence.states:
        for severity, message, fix in (*_check_memory(gpu), *_check_state(gpu)):
            yield Finding("driver", severity, gpu.address, message, fix)


def _quote(lines: list[str]) -> str:
    return short_listing((f'"{line}"' for line in lines), _QUOTED)


def _check_log(evidence: Evidence, kinds: list[Kind]) -> Iterator[Finding]:
    lost = {gpu for gpu, _, _ in losses_in(evidence.log)}
    for kind in kinds:
        severity, words, fix = _LOGGED[kind]
        by_subject: dict[str, list[Event]] = defaultdict(list)
        for event in evidence.log.of(kind):
            by_subject[event.subject].append(event)
        if kind != Kind.COMPLAINT and len(by_subject) > 1:
            by_subject.pop("nvidia", None)  # its summary of the same
        is_meant = any(gpu.is_passed_through for gpu in evidence.pci.gpus) and kind == Kind.TAKEN
        for subject, events in by_subject.items():
            message = f"{words} The kernel log says: {_quote([each.detail for each in events])}."
            follows_a_loss = kind == Kind.COMPLAINT and lost and subject in {*lost, "nvidia"}
            is_note = is_meant or follows_a_loss
            yield Finding("driver", "note" if is_note else severity, subject, message, fix)


def _check_memory(gpu: GpuState) -> Iterator[tuple[Severity, str, str]]:
    replace = "If more come, replace the GPU."
    if count := gpu.uncorrected.get("Volatile"):
        errors = counted(count, "uncorrected memory error")
        message = f"It has had {errors} since the driver was loaded, so results may be wrong."
        yield "critical", message, f"Reboot, which retires the bad pages. {replace}"
    elif count := gpu.uncorrected.get("Aggregate"):
        errors = counted(count, "uncorrected memory error")
        yield "note", f"It has had {errors} in its life, and none in this boot.", replace
    if gpu.remap_failed or gpu.retired_pages >= _MOST_RETIRED_PAGES:
        yield "critical", "It has no room left to retire bad memory.", "Replace the GPU."
    elif gpu.retired_pages:
        yield "note", f"It has retired {counted(gpu.retired_pages, 'page')} of memory.", replace
    if gpu.needs_reset:
        yield "warning", "The driver says that it needs a reset.", _RESET


def _check_state(gpu: GpuState) -> Iterator[tuple[Severity, str, str]]:
    cool = "Give it more air, check the heatsink's seating, or lower its power cap."
    limit = gpu.max_celsius or (_V100_MAX_CELSIUS if is_volta(gpu.model) else None)
    if gpu.slowdowns:
        fix = f"{cool} A power brake, or a slowdown while it is cool, comes from the supply."
        yield "warning", f"It is slowing itself down: {listing(gpu.slowdowns)}.", fix
    elif limit and gpu.celsius and gpu.celsius >= limit:
        yield "warning", f"It is at {gpu.celsius} °C, and slows down from {limit} °C.", cool
    if gpu.unreadable and not gpu.is_lost:
        message = f"nvidia-smi gives an error for {short_listing(gpu.unreadable)}."
        if set(gpu.unreadable) & set(_VITAL):
            yield "warning", message, f"{_RESET} Look for Xids first:\n$ sudo dmesg | grep Xid"
        else:
            yield "note", message, "Nothing, if the GPU works."
