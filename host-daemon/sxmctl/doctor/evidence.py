"""What is known of a machine, and why the rest is not."""

from dataclasses import dataclass, field

from sxmctl.doctor.findings import Gap
from sxmctl.doctor.parsers.driver import Driver
from sxmctl.doctor.parsers.nvlink import GpuLinks
from sxmctl.doctor.parsers.topo import Topology
from sxmctl.doctor.tree import PciTree

COMMANDS = {
    "lspci": ("lspci", "-vvv"),
    "topo": ("nvidia-smi", "topo", "-m"),
    "nvlink": ("nvidia-smi", "nvlink", "-s"),
}
PASSED_THROUGH = Gap(
    "note",
    "nvidia-smi",
    "every GPU is passed through, so this host's driver has none",
    "Run `sxmctl doctor` in the guest as well.",
)


@dataclass
class Evidence:
    pci: PciTree
    topology: Topology | None
    nvlinks: list[GpuLinks]
    driver: Driver
    is_live: bool
    gaps: dict[str, Gap] = field(default_factory=dict)  # by the keys of COMMANDS
    fitted_gpus: int | None = None

    @property
    def shows_drivers(self) -> bool:
        """True if the listing names drivers, so that a device without one really has none."""
        return self.is_live or any(device.driver for device in self.pci.devices)

    @property
    def driver_gpus(self) -> list[str]:
        """Returns the GPUs that nvidia-smi lists."""
        in_table = self.topology.gpus if self.topology else []
        return list(dict.fromkeys([*in_table, *(gpu.label for gpu in self.nvlinks)]))


def typed(kind: str) -> str:
    """Returns the command for a key of COMMANDS, as a user types it."""
    return ("sudo " if kind == "lspci" else "") + " ".join(COMMANDS[kind])
