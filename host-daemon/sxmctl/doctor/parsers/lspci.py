"""Reads `lspci`, at any verbosity, with or without -D, -n, -nn and -x.

Layouts: the format strings of pciutils 3.9, and a capture from 2019. Indentation does not survive
a paste, so a field is known by its label and runs on until the next one.
Volta's device ids: pci.ids of 2023-04-11.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from sxmctl.errors import BadInputError, TooLargeError

MAX_DEVICES = 4096

_HEADING = re.compile(
    r"(?:(?P<domain>[0-9a-f]{4,8}):)?(?P<slot>[0-9a-f]{2}:[01][0-9a-f]\.[0-7]) "
    r"(?P<category>[^:]{1,60}): (?P<name>.+)",
    re.IGNORECASE,
)
_LABEL = re.compile(r"([A-Za-z0-9][\w /]{1,40}):(?: |$)|(?=(?:\[virtual\] )?Memory at |!!! )")
_ROLE = re.compile(r"Express (?:\(v\d\) )?(Root Port|Upstream Port|Downstream Port)")
_VOLTA = re.compile(r"V100|TITAN V\b|PG50[03]|(?:Device |10de:)1d(?:81|b[1-8ae]|f[0256])\b")
# PG503 is the module's board. PG500 (1df0) is the PCIe card's: akash-network/provider-configs 90.
_SXM2 = re.compile(r"V100.SXM2|PG503|(?:Device |10de:)1d(?:b[15]|f[25])\b")


def is_volta(name: str) -> bool:
    return bool(_VOLTA.search(name))


def is_v100_module(name: str) -> bool:
    return bool(_SXM2.search(name))


@dataclass(frozen=True)
class Link:
    gigatransfers: float | None
    lanes: int

    def __str__(self) -> str:
        return f"x{self.lanes}" + (f" {self.gigatransfers:g} GT/s" if self.gigatransfers else "")


@dataclass
class Device:
    address: str
    category: str
    name: str
    has_details: bool = False
    access_denied: bool = False
    has_extended_capabilities: bool = False
    answers: bool = True
    role: str | None = None
    secondary_bus: int | None = None
    numa_node: int | None = None
    driver: str | None = None
    # The driver comes last in an entry, so one that was cut short names none either.
    is_whole: bool = field(default=False, compare=False)
    capable: Link | None = None
    running: Link | None = None
    link_active: bool = False
    target_gigatransfers: float | None = None
    aspm_l1: bool | None = None
    acs: frozenset[str] | None = None
    fatal_error: bool = False
    # By lspci's names. A count is None where only the latched bit is known.
    correctable: dict[str, int | None] = field(default_factory=dict)
    uncorrectable: dict[str, int | None] = field(default_factory=dict)
    has_aer: bool = False
    bars: dict[str, bool] = field(default_factory=dict)  # whether each has an address

    @property
    def bus(self) -> tuple[str, int]:
        domain, bus, _ = self.address.split(":")
        return domain, int(bus, 16)

    @property
    def is_display(self) -> bool:
        return bool(re.match(r"VGA|3D|Display|(Class )?03\w\w$", self.category))

    @property
    def is_gpu(self) -> bool:
        return self.is_display and bool(re.search(r"NVIDIA|10de:", self.name, re.IGNORECASE))

    @property
    def is_compute_gpu(self) -> bool:
        """True for a GPU, unless it is a card that may be there only for the screen."""
        headless = bool(re.match(r"3D|(Class )?0302$", self.category))
        return self.is_gpu and (headless or is_volta(self.name))

    @property
    def is_rdma_nic(self) -> bool:
        network = re.match(r"Ethernet|Network|Infiniband|(Class )?02\w\w$", self.category)
        return bool(network and re.search(r"Mellanox|15b3:|Infiniband", self.name + self.category))

    @property
    def is_passed_through(self) -> bool:
        return self.driver in ("vfio-pci", "pci-stub", "pciback")

    @property
    def is_unbound(self) -> bool:
        return self.is_whole and not self.driver

    @property
    def is_switch_port(self) -> bool:
        return self.role in ("Upstream Port", "Downstream Port")

    @property
    def faces_down(self) -> bool:
        return self.role in ("Root Port", "Downstream Port")


def parse(lines: list[str]) -> list[Device]:
    devices: dict[str, Device] = {}
    for number, heading, body in _entries(lines):
        device = _read_device(number, heading, body)
        earlier = devices.get(device.address)
        if earlier and earlier.capable and device.capable and earlier != device:
            raise BadInputError(
                f"line {number}: {device.address} is listed again, with other values; "
                "keep one run of lspci in the file"
            )
        # A paste often has a short listing as well as the long one.
        if not earlier or _depth(device) > _depth(earlier):
            devices[device.address] = device
        if len(devices) > MAX_DEVICES:
            raise TooLargeError(f"it lists over {MAX_DEVICES} PCI devices; give one machine's")
    return [devices[address] for address in sorted(devices)]


def _depth(device: Device) -> tuple[bool, bool, bool]:
    return device.capable is not None, bool(device.bars), device.has_details


def _entries(lines: list[str]) -> Iterator[tuple[int, re.Match[str], list[str]]]:
    starts = [(at, match) for at, line in enumerate(lines) if (match := _HEADING.match(line))]
    # Blank lines at the very end do not show that the last entry is whole.
    last = max((at for at, line in enumerate(lines) if line), default=0)
    ends = [at for at, _ in starts[1:]] + [last + 1]
    for (start, heading), end in zip(starts, ends, strict=False):
        yield start + 1, heading, lines[start + 1 : end]


def _fields(body: list[str]) -> list[tuple[str, str]]:
    fields: list[tuple[str, list[str]]] = []
    for line in filter(None, body):
        if label := _LABEL.match(line):
            fields.append((label[1] or "", [line[label.end() :]]))
        elif fields:
            fields[-1][1].append(line)
    return [(label, " ".join(parts).strip()) for label, parts in fields]


def _read_device(number: int, heading: re.Match[str], body: list[str]) -> Device:
    address = f"{int(heading['domain'] or '0', 16):04x}:{heading['slot'].lower()}"
    device = Device(address, heading["category"], heading["name"][:200])
    device.answers = "(rev ff)" not in heading["name"]
    fields = _fields(body)
    labels = [label for label, _ in fields]
    if repeated := [each for each in ("LnkCap", "LnkSta", "ACSCtl") if labels.count(each) > 1]:
        raise BadInputError(
            f"line {number}: {address} has a second {repeated[0]} line, so device names were "
            "filtered out; save the whole of `sudo lspci -vvv`, without grep"
        )
    # Regions further down belong to SR-IOV functions, which need no address.
    own = fields[: labels.index("Capabilities")] if "Capabilities" in labels else fields
    _read_bars(device, own)
    for label, value in fields:
        _read_field(device, label, value)
    ends_in_a_gap = body[-1:] == [""]
    device.is_whole = "Kernel modules" in labels or (
        ends_in_a_gap and (device.has_aer or device.access_denied)
    )
    # An unassigned 32-bit BAR reads as zero, and lspci leaves it out.
    if device.is_gpu and {"Control", "Status", "Capabilities"} <= set(labels):
        device.bars.setdefault("BAR 0", False)
    return device


def _read_bars(device: Device, fields: list[tuple[str, str]]) -> None:
    for label, value in fields:
        memory = re.match(r"(?:\[virtual\] )?Memory at (\S+)", value)
        if memory and (not label or label.startswith("Region ")):
            name = label.replace("Region", "BAR") or "a BAR"
            assigned = bool(re.fullmatch(r"0*[1-9a-f][0-9a-f]*", memory[1]))
            device.bars[name] = assigned and device.bars.get(name, True)


def _read_field(device: Device, label: str, value: str) -> None:
    match label:
        case "":
            device.answers &= not value.startswith("!!! Unknown header type 7f")
        case "Control" | "Flags":
            device.has_details = True
        case "Capabilities":
            device.has_details = True
            # A web page swallows "<access denied>" as a tag.
            device.access_denied |= not value or value.startswith("<access denied")
            device.has_extended_capabilities |= bool(re.match(r"\[[0-9a-f]{3}\b", value))
            if role := _ROLE.search(value):
                device.role = role[1]
        case "Bus" if bus := re.search(r"secondary=([0-9a-f]{2})\b", value):
            device.secondary_bus = int(bus[1], 16)
        case "NUMA node" if node := re.match(r"[0-9]{1,4}\b", value):
            device.numa_node = int(node[0])
        case "Kernel driver in use" if value:
            device.driver = value.split()[0][:40]
        case "LnkCap":
            device.capable = _link(value)
        case "LnkSta":
            # Only a line that goes on past the width shows that "x1" is not "x16" cut short.
            device.running = None if value.endswith("Width x1") else _link(value)
            device.link_active = "DLActive" in _flags_set(value)
        case "LnkCtl" if aspm := re.match(r"ASPM ([\w ]+);", value):
            device.aspm_l1 = "L1" in aspm[1]
        case "LnkCtl2":
            device.target_gigatransfers = _speed(value)
        case "ACSCtl" if "CmpltRedir" in value:
            device.acs = frozenset(_flags_set(value))
        case "DevSta":
            device.fatal_error = "FatalErr" in _flags_set(value)
        case "UESta":
            device.has_aer = True
            device.uncorrectable = dict.fromkeys(_flags_set(value))
        case "CESta":
            device.correctable = dict.fromkeys(_flags_set(value))


def _flags_set(value: str) -> list[str]:
    return [word[:-1] for word in value.split() if word.endswith("+")]


def _speed(value: str) -> float | None:
    speed = re.search(r"Speed:? ([0-9]{1,3}(?:\.[0-9])?) ?GT/s", value)
    return float(speed[1]) if speed else None


def _link(value: str) -> Link | None:
    width = re.search(r"Width x([0-9]{1,2})\b", value)
    return Link(_speed(value), int(width[1])) if width else None
