"""Fits links into blocks of 16 lanes: a host's slots, and a PEX8749's stations."""

from dataclasses import dataclass

from sxmctl.plan import graph
from sxmctl.plan.design import Design, Link
from sxmctl.switch import splits
from sxmproto.switch_chips import family_of

_PEX8749 = family_of("pex8749")
_BLOCK_LANES = 16
_NARROWEST_PORT = min(min(widths) for widths in _PEX8749.splits.values())


@dataclass(frozen=True)
class Port:
    port: int
    lanes: int
    to: str


@dataclass(frozen=True)
class SwitchSetup:
    switch: str
    command: str | None
    ports: list[Port]
    problem: str | None = None  # why there is no command


def _port_lanes(link: Link) -> int:
    return max(link.lanes, _NARROWEST_PORT)


def _pack(links: list[Link]) -> list[list[Link]]:
    """Packs links into blocks, widest first, which leaves no gap: widths are powers of two."""
    blocks: list[list[Link]] = []
    for link in sorted(links, key=_port_lanes, reverse=True):
        if not blocks or sum(map(_port_lanes, blocks[-1])) == _BLOCK_LANES:
            blocks.append([])
        blocks[-1].append(link)
    return blocks


def _split_name(code: int) -> str:
    return splits.name_of(_PEX8749.splits[code])


def _split_code(block: list[Link]) -> int:
    wanted = tuple(map(_port_lanes, block))
    return next(code for code, widths in _PEX8749.splits.items() if widths[: len(wanted)] == wanted)


def _pcie_links(design: Design, name: str) -> list[Link]:
    return [link for link in design.links_of[name] if link.pcie]


def host_slots(design: Design) -> list[str | None]:
    """Returns the bifurcation of each of the fewest x16 slots that hold the CPUs' links."""
    blocks = [block for cpu in design.named("cpu") for block in _pack(_pcie_links(design, cpu))]
    return [_split_name(_split_code(block)) if len(block) > 1 else None for block in blocks]


def switch_setups(design: Design) -> list[SwitchSetup]:
    depths = graph.depths(design)
    switches = [name for name, node in design.nodes.items() if node.type == "pex8749"]
    return [_setup(name, _pcie_links(design, name), depths) for name in switches]


def _setup(switch: str, links: list[Link], depths: dict[str, int]) -> SwitchSetup:
    above = {name for name, depth in depths.items() if depth < depths.get(switch, 0)}
    uplinks = [link for link in links if link.other_end(switch) in above]
    if len(uplinks) != 1:
        problem = f"it has {len(uplinks)} links towards a cpu, and set-widths sets one uplink"
        return SwitchSetup(switch, None, [], problem)
    # The uplink goes as near to port 0 as it can, which is where the shipped profile has it.
    blocks = _pack([*uplinks, *(link for link in links if link not in uplinks)])
    if len(blocks) > _PEX8749.stations:
        needed, there = sum(map(_port_lanes, links)), _PEX8749.stations * _BLOCK_LANES
        problem = (
            f"no known split has a port under x{_NARROWEST_PORT}, "
            f"so its {len(links)} links would take {needed} lanes of {there}"
        )
        return SwitchSetup(switch, None, [], problem)
    blocks.sort(key=lambda block: uplinks[0] not in block)
    blocks += [[] for _ in range(_PEX8749.stations - len(blocks))]
    codes = [_split_code(block) for block in blocks]
    ports = [
        Port(port, link.lanes, link.other_end(switch))
        for station, block in enumerate(blocks)
        for port, link in zip(
            splits.ports_of(_PEX8749, station, codes[station]), block, strict=False
        )
    ]
    command = "sxmctl switch set-widths " + " ".join(_split_name(code) for code in codes)
    upstream = ports[blocks[0].index(uplinks[0])].port
    return SwitchSetup(switch, f"{command} --upstream {upstream}" if upstream else command, ports)
