"""The types of node that a topology file can name, and the rate of a PCIe lane.

Sources: the PEX8749's lanes and ports are those of Broadcom's SDK 9.81
(xiallc/broadcom_pci_pcie_sdk @66ed828). Unconfirmed: the rest are the makers' nominal figures,
neither checked against a data sheet nor measured. Rates are for one direction.
"""

from dataclasses import dataclass
from typing import Literal

GIGA = 10**9

Kind = Literal["cpu", "gpu", "switch", "nvswitch", "nic", "network"]


@dataclass(frozen=True)
class Part:
    """Describes a type of node. A limit of None is not known, and so is not checked."""

    kind: Kind
    lanes: int | None = None
    ports: int | None = None
    generation: int | None = None
    nvlinks: int | None = 0
    nvlink_gbyte_s: float | None = None


def _gpu(generation: int | None, nvlinks: int, nvlink_gbyte_s: float | None) -> Part:
    return Part("gpu", 16, 1, generation, nvlinks, nvlink_gbyte_s)


PARTS = {
    "cpu": Part("cpu"),
    "gpu": _gpu(None, 0, None),
    "p100": _gpu(3, 4, 20),
    "v100": _gpu(3, 6, 25),
    "a100": _gpu(4, 12, 25),
    "h100": _gpu(5, 18, 25),
    "blackwell": _gpu(None, 18, 50),
    "switch": Part("switch"),
    "pex8749": Part("switch", lanes=48, ports=18, generation=3),
    "pex8796": Part("switch", lanes=96, generation=3),
    "pex88096": Part("switch", lanes=96, generation=4),
    "pex89104": Part("switch", lanes=104, generation=5),
    "pex89144": Part("switch", lanes=144, generation=5),
    "nvswitch": Part("nvswitch", lanes=0, nvlinks=None),
    "nic": Part("nic"),
    "network": Part("network", lanes=0),
}

# By generation: gigatransfers a second, and the share of them that the line code leaves for data.
PCIE_SIGNALLING = {
    1: (2.5, 8 / 10),
    2: (5, 8 / 10),
    3: (8, 128 / 130),
    4: (16, 128 / 130),
    5: (32, 128 / 130),
}
PCIE_WIDTHS = (1, 2, 4, 8, 16)


def lane_bytes_s(generation: int) -> int:
    """Returns one lane's rate as a whole number, since a maximum flow over floats can be wrong."""
    gigatransfers, efficiency = PCIE_SIGNALLING[generation]
    return round(gigatransfers * GIGA * efficiency / 8)
