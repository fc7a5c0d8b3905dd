"""The pin table, the address table and the parts list of a wiring."""

import csv
import io
import itertools
from dataclasses import asdict, dataclass

from sxmctl.wiring.model import MCU, Address, Block, Component, Pin, Pull, Series, Stage, Wiring
from sxmctl.wording import as_cell


@dataclass(frozen=True)
class PinRow:
    chip: str  # MCU, expander, or a fan controller's name
    pin: str
    number: int | None  # on the Pico's edge, or on the RP2040's package
    signal: str
    through: list[str]
    fitted: bool

    @property
    def name(self) -> str:
        return self.pin if self.chip == MCU else f"{self.chip} {self.pin}"


@dataclass(frozen=True)
class PartRow:
    quantity: int
    part: str
    value: str
    fit: str
    references: list[str]
    uses: list[str]


def printable(text: str) -> str:
    """Returns the text on one line, without control characters."""
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())


def marked(text: str, fitted: bool) -> str:
    return text if fitted else f"{text} (not fitted)"


def address_cells(row: Address) -> list[str]:
    channel = "" if row.channel is None else str(row.channel)
    return [row.bus, channel, f"0x{row.address:02x}", row.chip, marked(row.use, row.fitted)]


def _in_words(stage: Stage) -> str:
    words = stage.name if isinstance(stage, Block) else stage.component.value
    if isinstance(stage, Pull):
        words += f" to {stage.rail}"
    elif isinstance(stage, Series):
        words += " in series"
    return f"{words} (optional)" if stage.component.fit == "optional" else words


def pin_rows(wiring: Wiring) -> list[PinRow]:
    """The MCU's pins come first, in the order of their numbers."""
    rows = [
        PinRow(
            wire.start.chip,
            wire.start.name,
            wire.start.number,
            wire.signal,
            [_in_words(stage) for stage in wire.stages],
            wire.is_needed(device),
        )
        for device, wire in wiring.wires()
        if wire.signal and isinstance(wire.start, Pin)
    ]
    return sorted(rows, key=lambda row: (row.chip != MCU, row.chip, row.number or 0, row.pin))


def part_rows(wiring: Wiring) -> list[PartRow]:
    """Components that are alike share a row."""

    def kind(each: Component) -> tuple[bool, str, str, str, str]:
        letter = each.reference.rpartition(".")[2][0]
        return each.fit == "no", letter, printable(each.part), each.value, each.fit

    rows = []
    for (*_, part, value, fit), group in itertools.groupby(
        sorted(wiring.components, key=kind), kind
    ):
        alike = list(group)
        references, uses = [each.reference for each in alike], [each.use for each in alike]
        rows.append(PartRow(len(alike), part, value, fit, references, uses))
    return rows


def as_document(wiring: Wiring) -> dict[str, object]:
    return {
        "name": wiring.name,
        "mcu": wiring.pinout.name.lower(),
        "pins": [asdict(row) for row in pin_rows(wiring)],
        "addresses": [asdict(row) for row in wiring.addresses],
        "parts": [asdict(row) for row in part_rows(wiring)],
    }


def parts_csv(wiring: Wiring) -> bytes:
    """It starts with a byte order mark, without which Excel misreads Ω."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["Quantity", "Part", "Value", "Fit", "References", "Used for"])
    for row in part_rows(wiring):
        cells = [row.part, row.value, row.fit, " ".join(row.references), " / ".join(row.uses)]
        # Some spreadsheets split at a semicolon, and a formula could start there.
        writer.writerow([row.quantity, *(as_cell(cell.replace(";", ",")) for cell in cells)])
    return text.getvalue().encode("utf-8-sig")
