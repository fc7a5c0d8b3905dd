"""Reads what `nvidia-smi -q`, `--query-gpu` and plain `nvidia-smi` say of each GPU.

Layouts: a capture of driver 550 on V100s, and the tables in NVIDIA/nccl issue 199 and
NVIDIA/k8s-device-plugin issue 243. Indentation does not survive a paste, so a value is known by
its key and the last headings.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from sxmctl.doctor.parsers.text import RULE, command_in, pci_address
from sxmctl.errors import TooLargeError

MAX_GPUS = 1024
UNNAMED = "GPUs"

_ADDRESS = r"((?:[0-9a-f]{4,8}:)[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])"
_HEADING = re.compile(rf"GPU {_ADDRESS}", re.IGNORECASE)
_VALUE = re.compile(r"([A-Z][\w .()/-]{1,50}?) ?: (.{1,80})")
_FIRST_ROW = re.compile(
    rf"\|? ?[0-9]{{1,3}} (.{{1,60}}?)(?: (?:On|Off|TCC|WDDM|ERR!))?"
    rf" ?\| ?{_ADDRESS}[^|]*\| ?([^| ]*)",
    re.IGNORECASE,
)
_SECOND_ROW = re.compile(r"\|? ?(\S+) (?:([0-9]{1,3})C|ERR!|N/A) \S+ [^|]*\|")
_COUNT = re.compile(r"[0-9]{1,20}")
_SLOWDOWNS = (
    "HW Slowdown",
    "HW Thermal Slowdown",
    "HW Power Brake Slowdown",
    "SW Thermal Slowdown",
)
_RECOVERIES = ("Reset", "Reboot", "Drain and Reset")
# Columns of --query-gpu, as the section and the key that -q has for each.
_COLUMNS = {
    "name": ("", "Product Name"),
    "pci.bus_id": ("", "Bus Id"),
    "temperature.gpu": ("", "GPU Current Temp"),
    "pcie.link.width.current": ("Link Width", "Current"),
    "pcie.link.width.max": ("Link Width", "Max"),
    "pcie.link.gen.current": ("PCIe Generation", "Current"),
    "pcie.link.gen.max": ("PCIe Generation", "Max"),
}
_TELLING_COLUMN = re.compile(r"pci\.bus_id|pcie\.link\.|temperature\.gpu")
_SECTIONS = ("Link Width", "PCIe Generation", "Retired Pages", "Remapped Rows", "ECC Errors")
_OPENS_AN_EXCERPT = ("Product Name", "Replays Since Reset", "GPU Current Temp", *_SLOWDOWNS)


@dataclass
class GpuState:
    address: str  # UNNAMED in an excerpt that lacks it
    model: str = ""
    lanes: dict[str, int] = field(default_factory=dict)  # `Max` and `Current`
    generations: dict[str, int] = field(default_factory=dict)  # the same
    replays: int = 0
    slowdowns: list[str] = field(default_factory=list)
    celsius: int | None = None
    max_celsius: int | None = None
    uncorrected: dict[str, int] = field(default_factory=dict)  # `Volatile` and `Aggregate`
    retired_pages: int = 0
    needs_reset: bool = False
    remap_failed: bool = False
    is_lost: bool = False
    unreadable: list[str] = field(default_factory=list)  # the keys whose value is an error


def parse(lines: list[str]) -> list[GpuState]:
    return merged([*_read_table(lines), *_read_query(lines), *_read_csv(lines)])


def merged(gpus: Iterable[GpuState]) -> list[GpuState]:
    """Keeps each GPU's fullest entry, with the errors of all its entries."""
    kept: dict[object, GpuState] = {}
    for at, gpu in enumerate(gpus):
        key = at if gpu.address == UNNAMED else gpu.address
        if earlier := kept.get(key):
            gpu, other = (earlier, gpu) if earlier.lanes and not gpu.lanes else (gpu, earlier)
            gpu.model = gpu.model or other.model
            for period, count in other.uncorrected.items():
                gpu.uncorrected[period] = max(count, gpu.uncorrected.get(period, 0))
            gpu.slowdowns = list(dict.fromkeys(other.slowdowns + gpu.slowdowns))
            gpu.unreadable = list(dict.fromkeys(other.unreadable + gpu.unreadable))
            gpu.celsius = max(filter(None, (gpu.celsius, other.celsius)), default=None)
            gpu.retired_pages = max(gpu.retired_pages, other.retired_pages)
            gpu.needs_reset |= other.needs_reset
            gpu.remap_failed |= other.remap_failed
            gpu.is_lost |= other.is_lost
        kept[key] = gpu
    if len(kept) > MAX_GPUS:
        raise TooLargeError(f"it lists over {MAX_GPUS} GPUs; give one machine's")
    return list(kept.values())


def _read_table(lines: list[str]) -> list[GpuState]:
    gpus: list[GpuState] = []
    awaits_values = False
    for line in filter(None, lines):
        if "|" in line and (row := _FIRST_ROW.match(line)):
            gpus.append(GpuState(pci_address(row[2]), row[1]))
            if _COUNT.fullmatch(row[3]):
                gpus[-1].uncorrected["Volatile"] = int(row[3])
            gpus[-1].unreadable += ["State"] * ("ERR!" in line)
            awaits_values = True
            continue
        if awaits_values and (row := _SECOND_ROW.match(line)):
            gpus[-1].celsius = int(row[2]) if row[2] else None
            gpus[-1].unreadable += ["Fan Speed"] * (row[1] == "ERR!")
            gpus[-1].unreadable += ["Temp/Perf/Pwr"] * ("ERR!" in line[row.end(1) :])
        awaits_values = False
    return gpus


def _is_header(cells: list[str]) -> bool:
    """A temperature tells nothing without the GPU's model, which gives its limit."""
    known = _COLUMNS.keys() & cells
    return any(name.startswith("pci") for name in known) or known >= {"name", "temperature.gpu"}


def _read_csv(lines: list[str]) -> list[GpuState]:
    gpus: list[GpuState] = []
    columns: list[str] = []
    for line in filter(None, lines):
        may_be_header = _TELLING_COLUMN.search(line) and "=" not in line  # a command lists them too
        cells = [cell.strip(' "') for cell in line.split(",")] if columns or may_be_header else []
        if may_be_header and _is_header(cells):
            columns = cells
        elif columns and len(cells) == len(columns) and re.search("[0-9]", line):
            gpus.append(GpuState(UNNAMED))
            for column, cell in zip(columns, cells, strict=True):
                section, key = _COLUMNS.get(column, ("", column[:40]))
                _read_value(gpus[-1], section, "", key, cell.strip("[]")[:80])
        else:
            columns = []
    return gpus


def _read_query(lines: list[str]) -> list[GpuState]:
    gpus: list[GpuState] = []
    gpu: GpuState | None = None
    section = period = ""
    seen: set[str] = set()
    for line in filter(None, lines):
        value = _VALUE.fullmatch(line)
        key = value[1] if value else line
        heading = _HEADING.fullmatch(line)
        # dmidecode has a `Product Name` too, but with no space before its colon.
        opens = (key in _OPENS_AN_EXCERPT and " : " in line) or line in _SECTIONS
        if heading or (opens and (not gpu or (gpu.address == UNNAMED and key in seen))):
            gpu = GpuState(pci_address(heading[1]) if heading else UNNAMED)
            gpus.append(gpu)
            section, period, seen = "", "", set()
        if opens:
            seen.add(key)
        if line.startswith(RULE) or command_in(line):
            gpu = None
        elif gpu and value:
            _read_value(gpu, section, period, key, value[2])
        elif line in ("Volatile", "Aggregate"):
            section, period = "", line
        else:
            section = line
            period = period if line in ("Single Bit", "Double Bit") else ""
    return gpus


def _read_value(gpu: GpuState, section: str, period: str, key: str, value: str) -> None:
    number = int(found[0]) if (found := _COUNT.match(value)) else None
    if value == "GPU is lost":
        gpu.is_lost = True
    elif value == "GPU requires reset" or (key == "GPU Recovery Action" and value in _RECOVERIES):
        gpu.needs_reset = True
    elif value in ("Unknown Error", "ERR!"):
        gpu.unreadable += [key] * (key not in gpu.unreadable and len(gpu.unreadable) < 100)
    elif key == "Product Name":
        gpu.model = value
    elif key == "Bus Id" and re.fullmatch(_ADDRESS, value, re.IGNORECASE):
        gpu.address = pci_address(value)
    elif key in _SLOWDOWNS and value == "Active":
        gpu.slowdowns.append(key)
    elif value == "Yes":
        gpu.needs_reset |= key in ("Reset Required", "Pending Page Blacklist", "Pending")
        gpu.remap_failed |= key == "Remapping Failure Occurred"
    elif number is None:
        return
    elif section == "Link Width" and key in ("Max", "Current"):
        gpu.lanes[key] = number
    elif section == "PCIe Generation" and key in ("Max", "Current"):
        gpu.generations[key] = number
    elif key == "Replays Since Reset":
        gpu.replays = number
    elif key == "GPU Current Temp":
        gpu.celsius = number
    elif key == "GPU Max Operating Temp":
        gpu.max_celsius = number
    elif period and ((section, key) == ("Double Bit", "Total") or "RAM Uncorrectable" in key):
        gpu.uncorrected[period] = gpu.uncorrected.get(period, 0) + number
    elif section == "Retired Pages":
        gpu.retired_pages += number
