"""A schematic sheet, which draws its parts and knows how the drawing connects them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal
from xml.etree import ElementTree

import networkx
import schemdraw
from schemdraw import elements, logic

from sxmctl.wiring.values import STANDBY_3V3, farads, ohms

Point = tuple[float, float]
ChipPin = tuple[str, int | None]  # its name and its number
Kind = Literal["resistor", "capacitor", "diode", "npn", "chip", "logic"]
Align = Literal["left", "center", "right"]

GROUND = "GND"
LOGIC_SUPPLY = STANDBY_3V3
_GATE_SCALE = 1.6  # which leaves room for pin numbers between three inputs
_NET_COLOUR = "#0550ae"
_NOTE_COLOUR = "#57606a"


@dataclass(frozen=True)
class Part:
    """`logic` is a chip whose supply pins are not drawn: they go to LOGIC_SUPPLY and ground."""

    ref: str
    kind: Kind
    value: float | str
    pins: tuple[Point, ...]  # in the order of its SPICE model

    @property
    def marking(self) -> str:
        if isinstance(self.value, str):
            return self.value
        return ohms(self.value) if self.kind == "resistor" else farads(self.value)


class Sheet:
    """Wires join where one ends or bends on another, and never where they only cross."""

    def __init__(self, name: str, title: str) -> None:
        self.name = name
        self.title = title
        self.parts: list[Part] = []
        self._segments: list[tuple[Point, Point]] = []
        self._names: list[tuple[Point, str]] = []
        self._spare: list[Point] = []
        self._drawing = schemdraw.Drawing(canvas="svg", show=False, fontsize=12, lw=1.5)

    def wire(self, *points: Point) -> None:
        for start, end in pairwise(points):
            if start[0] != end[0] and start[1] != end[1]:
                raise ValueError(f"{self.name}: the wire from {start} to {end} is slanted")
            self._segments.append((start, end))
            self._line(start, end)

    def port(self, net: str, at: Point, note: str = "", *, right: bool = False) -> None:
        """Names a net that leaves the sheet. Nets of one name are joined, also across sheets."""
        self._names.append((at, net))
        self._drawing.add(elements.Dot(open=True, radius=0.1).at(at))
        x = at[0] + (0.25 if right else -0.25)
        align: Align = "left" if right else "right"
        self._text(net, (x, at[1]), align, colour=_NET_COLOUR)
        if note:
            self._text(note, (x, at[1] - 0.45), align, size=10, colour=_NOTE_COLOUR)

    def label(self, net: str, at: Point) -> None:
        """Names a net inside the sheet, left of a corner of its wire."""
        self._names.append((at, net))
        self._text(net, (at[0] - 0.25, at[1]), "right", colour=_NET_COLOUR)

    def rail(self, net: str, at: Point) -> None:
        self._names.append((at, net))
        self._line((at[0] - 0.3, at[1]), (at[0] + 0.3, at[1]))
        self._text(net, (at[0], at[1] + 0.35), "center", colour=_NET_COLOUR)

    def ground(self, at: Point) -> None:
        self._names.append((at, GROUND))
        self._drawing.add(elements.Ground().right().at(at))

    def leave_open(self, at: Point) -> None:
        self._spare.append(at)
        for rise in (0.15, -0.15):
            self._line((at[0] - 0.15, at[1] - rise), (at[0] + 0.15, at[1] + rise))

    def note(self, at: Point, *lines: str) -> None:
        for row, line in enumerate(lines):
            self._text(line, (at[0], at[1] - row / 2), "left", size=11, colour=_NOTE_COLOUR)

    def resistor(self, ref: str, value: float, start: Point, end: Point) -> None:
        self._between(Part(ref, "resistor", value, (start, end)), elements.ResistorIEC())

    def capacitor(self, ref: str, value: float, start: Point, end: Point) -> None:
        self._between(Part(ref, "capacitor", value, (start, end)), elements.Capacitor())

    def diode(
        self, ref: str, name: str, anode: Point, cathode: Point, *, schottky: bool = False
    ) -> None:
        symbol = elements.Schottky() if schottky else elements.Diode()
        self._between(Part(ref, "diode", name, (anode, cathode)), symbol)

    def pull_down(self, ref: str, value: float, at: Point) -> None:
        """Draws a resistor from that point down to ground."""
        self.resistor(ref, value, at, (at[0], at[1] - 2))
        self.ground((at[0], at[1] - 2))

    def pull_up(self, ref: str, value: float, at: Point, rail: str = LOGIC_SUPPLY) -> None:
        """Draws a resistor from that point up to a rail."""
        self.resistor(ref, value, at, (at[0], at[1] + 2))
        self.rail(rail, (at[0], at[1] + 2))

    def bypass(self, ref: str, value: float, at: Point) -> None:
        """Draws a capacitor from that point down to ground."""
        self.capacitor(ref, value, at, (at[0], at[1] - 2))
        self.ground((at[0], at[1] - 2))

    def npn(self, ref: str, name: str, base: Point) -> Point:
        """Draws a transistor with its emitter grounded, and returns its collector."""
        x, y = base
        collector, emitter = (x + 0.75, y + 1), (x + 0.75, y - 2)
        self.parts.append(Part(ref, "npn", name, (collector, base, emitter)))
        self._drawing.add(elements.BjtNpn(circle=True).right().anchor("base").at(base))
        self._line((x + 0.75, y + 0.69), collector)
        self._line((x + 0.75, y - 0.69), emitter)
        self.ground(emitter)
        self._text(ref, (x + 1.35, y + 0.22), "left")
        self._text(name, (x + 1.35, y - 0.22), "left")
        for leg, at in (("B", (-0.15, 0.25)), ("C", (0.98, 0.8)), ("E", (0.98, -0.8))):
            self._small(leg, (x + at[0], y + at[1]))
        return collector

    def schmitt(
        self, ref: str, name: str, start: Point, numbers: tuple[int, int], *, inverts: bool = True
    ) -> Point:
        """Draws a Schmitt trigger, and returns its output."""
        x, y = start
        part = Part(ref, "logic", name, (start, (x + 3, y)))
        self._between(part, logic.SchmittNot() if inverts else logic.Schmitt(), clearance=0.75)
        self._small(str(numbers[0]), (x + 0.7, y + 0.22))
        self._small(str(numbers[1]), (x + 2.4, y + 0.22))
        return part.pins[1]

    def gate(
        self, ref: str, name: str, at: Point, numbers: Sequence[int], *, inverts: bool
    ) -> tuple[Point, ...]:
        """Draws an AND or a NAND. The numbers and the result are its inputs, then its output."""
        x, y = at
        count = len(numbers) - 1
        symbol = logic.And(inputs=count, nand=inverts)
        rises = [symbol.anchors[f"in{index + 1}"][1] * _GATE_SCALE for index in range(count)]
        pins = (*((x, round(y + rise, 2)) for rise in rises), (x + 3, y))
        self.parts.append(Part(ref, "logic", name, pins))
        self._drawing.add(symbol.right().scale(_GATE_SCALE).at(at))
        self._line((x + symbol.anchors["out"][0] * _GATE_SCALE, y), pins[-1])
        for number, pin in zip(numbers, pins, strict=True):
            self._small(str(number), (min(pin[0], x + 2.8) + 0.2, pin[1] + 0.16))
        self._text(_caption(ref, name), (x + 0.2, y - 1.25), "left")
        return pins

    def chip(
        self,
        ref: str,
        name: str,
        corner: Point,
        left: Sequence[ChipPin | None],
        right: Sequence[ChipPin | None],
        kind: Kind = "chip",
    ) -> dict[str, Point]:
        """Draws a box down from its top left corner, with a pin or a gap in each row."""
        x, y = corner
        far, bottom = x + 3.5, y - max(len(left), len(right)) - 0.6
        for edge in pairwise([(x, y - 0.4), (far, y - 0.4), (far, bottom), (x, bottom)]):
            self._line(*edge)
        self._line((x, bottom), (x, y - 0.4))
        self._text(_caption(ref, name), (x + 1.75, y), "center")
        found: list[tuple[int, str, Point]] = []
        for side, edge_x, outward in ((left, x, -1), (right, far, 1)):
            for row, pin in enumerate(side, 1):
                if pin is None:
                    continue
                label, number = pin
                end = (edge_x + outward, y - row)
                self._line((edge_x, y - row), end)
                align: Align = "left" if outward < 0 else "right"
                self._text(label, (edge_x - outward * 0.15, y - row), align, size=11)
                if number:
                    self._small(str(number), (edge_x + outward * 0.35, y - row + 0.22))
                found.append((number or 0, label, end))
        self.parts.append(Part(ref, kind, name, tuple(end for _, _, end in sorted(found))))
        return {label: end for _, label, end in found}

    def nets(self) -> dict[Point, str]:
        """Returns the net at each pin. It refuses a loose end, and two names on one net."""
        loose = [at for at, count in self._branches().items() if count < 2]
        named = {at for at, _ in self._names}
        if loose := [at for at in loose if at not in named and at not in self._spare]:
            raise ValueError(f"{self.name}: nothing is connected at {loose}")
        ends = self._ends()
        graph: networkx.Graph[Point] = networkx.Graph()
        graph.add_nodes_from(ends)
        for segment in self._segments:
            graph.add_edges_from((segment[0], at) for at in ends if _lies_on(at, segment))
        nets: dict[Point, str] = {}
        for index, points in enumerate(networkx.connected_components(graph)):
            names = {name for at, name in self._names if at in points}
            if len(names) > 1:
                raise ValueError(f"{self.name}: {sorted(names)} are shorted")
            nets |= dict.fromkeys(points, names.pop() if names else f"{self.name}_{index}")
        if stray := named - nets.keys():
            raise ValueError(f"{self.name}: nothing is connected at {sorted(stray)}")
        return nets

    def svg(self) -> str:
        """Returns the drawing, on a white card so that it can be read on a dark page."""
        for at, count in self._branches().items():
            if count > 2:
                self._drawing.add(elements.Dot(radius=0.09).at(at))
        root = ElementTree.fromstring(self._drawing.get_imagedata("svg"))
        x, y, width, height = (round(float(number)) for number in root.attrib["viewBox"].split())
        box = {"x": x - 28, "y": y - 16, "width": width + 56, "height": height + 32}
        root.set("viewBox", " ".join(map(str, box.values())))
        root.set("width", f"{box['width']}pt")
        root.set("height", f"{box['height']}pt")
        card = {key: str(number) for key, number in box.items()}
        root.insert(0, ElementTree.Element("rect", card, fill="#fff", rx="8"))
        root.insert(0, title := ElementTree.Element("title"))
        title.text = self.title
        ElementTree.register_namespace("", "http://www.w3.org/2000/svg")
        for element in root:
            element.tail = "\n"
        return ElementTree.tostring(root, encoding="unicode") + "\n"

    def _ends(self) -> list[Point]:
        pins = [pin for part in self.parts for pin in part.pins]
        return pins + [end for segment in self._segments for end in segment]

    def _branches(self) -> Counter[Point]:
        """Counts the pins and wires that leave each point."""
        branches = Counter(self._ends())
        for at in branches:
            branches[at] += 2 * sum(_lies_on(at, s) and at not in s for s in self._segments)
        return branches

    def _between(self, part: Part, symbol: elements.Element2Term, clearance: float = 0.55) -> None:
        start, end = part.pins
        self.parts.append(part)
        self._drawing.add(symbol.endpoints(start, end))
        x, y = (start[0] + end[0]) / 2, (start[1] + end[1]) / 2
        if start[1] == end[1]:
            self._text(_caption(part.ref, part.marking), (x, y + clearance), "center")
        else:
            self._text(part.ref, (x + 0.4, y + 0.22), "left")
            self._text(part.marking, (x + 0.4, y - 0.22), "left")

    def _line(self, start: Point, end: Point) -> None:
        self._drawing.add(elements.Line().endpoints(start, end))

    def _small(self, text: str, at: Point) -> None:
        self._text(text, at, "center", size=9, colour=_NOTE_COLOUR)

    def _text(
        self, text: str, at: Point, align: Align, size: float = 12, colour: str = "black"
    ) -> None:
        label = elements.Element()
        label.segments.append(
            schemdraw.SegmentText(
                (0, 0), text, align=(align, "center"), fontsize=size, color=colour
            )
        )
        self._drawing.add(label.right().at(at))


def _caption(ref: str, marking: str) -> str:
    return f"{ref}: {marking}" if ref else marking


def _lies_on(point: Point, segment: tuple[Point, Point]) -> bool:
    return all(min(a, b) <= p <= max(a, b) for p, a, b in zip(point, *segment, strict=True))
