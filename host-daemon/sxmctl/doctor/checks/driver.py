"""A driver that cannot run a V100, or does not run at all.

580 as Volta's last branch rests on downstream reports (Azure/AgentBaker issue 8810,
NixOS/nixos-hardware issue 1880). The open kernel module needs the GSP, which came with Turing
(the driver's README, "Open Linux Kernel Modules").
"""

from collections.abc import Iterator

from sxmctl.doctor.evidence import PASSED_THROUGH, Evidence
from sxmctl.doctor.findings import Finding, Gap
from sxmctl.doctor.parsers.lspci import is_volta

LAST_VOLTA_BRANCH = 580

_INSTALL = (
    f"Install the proprietary driver of branch {LAST_VOLTA_BRANCH} or older, not an -open package, "
    "hold it at that branch, and reboot."
)
_KERNEL_LOG = "$ sudo dmesg | grep -E 'NVRM|Xid'"


def check(evidence: Evidence) -> Iterator[Finding]:
    state = evidence.driver
    if state.hung:
        message = "nvidia-smi hangs, as it does when a GPU has stopped answering the driver."
        fix = f"Read the kernel log, then cut the power and start again:\n{_KERNEL_LOG}"
        yield Finding("driver", "critical", "nvidia-smi", message, fix)
    if evidence.pci.is_all_passed_through:
        yield PASSED_THROUGH.finding("driver")
    else:
        causes = list(_check_version(evidence)) or list(_check_binding(evidence))
        yield from causes or _find_gap(evidence)


def _has_volta(evidence: Evidence) -> bool:
    names = [gpu.name for gpu in evidence.pci.gpus if not gpu.is_passed_through]
    return any(map(is_volta, names + [gpu.model for gpu in evidence.nvlinks]))


def _check_version(evidence: Evidence) -> Iterator[Finding]:
    state = evidence.driver
    if state.version and int(state.version.split(".")[0]) > LAST_VOLTA_BRANCH:
        message = f"Driver {state.version} is too new for the V100: branch "
        message += f"{LAST_VOLTA_BRANCH} is the last that supports Volta."
    elif state.is_open_module:
        message = "This is the open kernel module, which supports no GPU before Turing: no V100."
    else:
        return
    if _has_volta(evidence):
        yield Finding("driver", "critical", "nvidia", message, _INSTALL)
    elif not evidence.pci.gpus and not evidence.nvlinks:
        message += " No GPU's model was seen."
        yield Finding("driver", "warning", "nvidia", message, f"Nothing, without V100s. {_INSTALL}")


def _check_binding(evidence: Evidence) -> Iterator[Finding]:
    gpus = [gpu for gpu in evidence.pci.gpus if gpu.is_compute_gpu and not gpu.is_passed_through]
    failure = evidence.driver.failure
    none_bound = any(gpu.is_unbound for gpu in gpus) and not any(gpu.driver for gpu in gpus)
    if taken := [gpu for gpu in gpus if gpu.driver == "nouveau"]:
        message = "nouveau holds this GPU, so NVIDIA's driver and CUDA cannot."
        fix = "Boot with modprobe.blacklist=nouveau, with NVIDIA's proprietary driver installed."
        yield from (Finding("driver", "critical", gpu.address, message, fix) for gpu in taken)
    elif failure and "mismatch" in failure:
        message = "The driver was updated, and the old kernel module is still loaded."
        yield Finding("driver", "critical", "nvidia-smi", message, "Reboot.")
    elif failure or (evidence.shows_drivers and none_bound):
        message = f"nvidia-smi says: {failure}." if failure else "No driver holds any of the GPUs."
        fix = (
            f"The kernel log says why:\n{_KERNEL_LOG}\nFix any `bar` finding first. With Secure "
            f"Boot, the module must be signed. It may also be absent, too new or open. {_INSTALL}"
        )
        yield Finding("driver", "critical", "nvidia", message, fix)


def _find_gap(evidence: Evidence) -> Iterator[Finding]:
    # A driver that lists or holds a V100 supports it, whatever its version.
    held = [gpu.name for gpu in evidence.pci.gpus if gpu.driver == "nvidia"]
    proven = any(map(is_volta, held + [gpu.model for gpu in evidence.nvlinks]))
    if not (evidence.driver.version or evidence.driver.hung or proven):
        fix = "Add the output of `cat /proc/driver/nvidia/version` to any of the files."
        if evidence.is_live:
            fix = f"There may be none. {_INSTALL}"
        yield Gap("note", "nvidia", "the driver's version was not seen", fix).finding("driver")
