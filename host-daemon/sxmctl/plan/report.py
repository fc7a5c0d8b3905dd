"""The figures of a design and of a pair, in the shape that `--json` prints."""

import itertools
from dataclasses import dataclass

from sxmctl.errors import BadInputError
from sxmctl.plan import graph, lanes, parallel, routes
from sxmctl.plan.design import Design, unknown_node
from sxmctl.plan.parts import GIGA

BASIS = "link-rate ceiling, one way, before protocol overhead"
_GIB = 2**30


@dataclass(frozen=True)
class LaneBudget:
    node: str
    used: int
    lanes: int


@dataclass(frozen=True)
class Figures:
    name: str
    aggregate_gb_s: float | None
    single_gb_s: float | None
    host_gb_s: float | None
    nvlink_gb_s: float | None
    host_slots: int | None
    cables: int
    bifurcation: str | None
    lanes_free: int | None
    notes: list[str]
    description: str
    groups: list[list[str]]
    islands: list[list[str]]
    parallel: parallel.Layout
    lane_budgets: list[LaneBudget]
    switches: list[lanes.SwitchSetup]
    basis: str = BASIS


@dataclass(frozen=True)
class Step:
    link: str
    gb_s: float


@dataclass(frozen=True)
class Transfer:
    name: str
    bottleneck_gb_s: float
    hops: int
    ms_per_gib: float
    path: list[str]
    links: list[Step]
    relays: list[str]
    widest_gb_s: float
    widest_path: list[str]
    basis: str = BASIS


def gb_s(bytes_s: int) -> float:
    """Converts to GB/s, with the digits that such rates are quoted with: 0.985, 7.88, 31.5."""
    rate = bytes_s / GIGA
    return round(rate, 3 if rate < 1 else 2 if rate < 20 else 1)


def figures(name: str, design: Design) -> Figures:
    cpus, gpus, islands = design.named("cpu"), design.named("gpu"), graph.islands(design)
    groups = design.groups or _groups_by_nvlink(gpus, islands)
    aggregate, single = _between(design, groups)
    host = graph.maximum_flow(graph.host_side(design), cpus, gpus) if cpus else None
    slots = lanes.host_slots(design)
    budgets = _lane_budgets(design)
    free = [budget.lanes - budget.used for budget in budgets if budget.node in cpus]
    bifurcation = ", ".join(dict.fromkeys(filter(None, slots))) or "none"
    return Figures(
        name=name,
        aggregate_gb_s=aggregate,
        single_gb_s=single,
        host_gb_s=None if host is None else gb_s(host),
        nvlink_gb_s=_least_nvlink(design),
        host_slots=len(slots) if cpus else None,
        cables=sum(link.cables for link in design.links),
        bifurcation=bifurcation if cpus else None,
        lanes_free=sum(free) if cpus and len(free) == len(cpus) else None,
        notes=design.notes,
        description=design.description,
        groups=groups,
        islands=islands,
        parallel=parallel.suggest(gpus, islands),
        lane_budgets=budgets,
        switches=lanes.switch_setups(design),
    )


def _groups_by_nvlink(gpus: list[str], islands: list[list[str]]) -> list[list[str]]:
    """Returns the islands. If there is only one, the GPUs outside it form a second group."""
    if len(islands) != 1:
        return islands
    outside = [gpu for gpu in gpus if gpu not in islands[0]]
    return [islands[0], outside] if outside else []


def _between(design: Design, groups: list[list[str]]) -> tuple[float | None, float | None]:
    """Returns the aggregate and the single-transfer rate between groups.

    With several groups, each is the worst from one to the next, as in a pipeline.
    """
    if not groups:
        return None, None
    whole, gpus = graph.whole(design), design.named("gpu")
    neighbours = list(itertools.pairwise(groups))
    aggregate = min(graph.maximum_flow(whole, *pair) for pair in neighbours)
    single = min(routes.least_relayed(whole, gpus, *pair).bytes_s for pair in neighbours)
    return gb_s(aggregate), gb_s(single)


def _least_nvlink(design: Design) -> float | None:
    totals = [
        sum(link.bytes_s for link in design.links_of[gpu] if link.nvlinks)
        for gpu in design.named("gpu")
    ]
    return gb_s(min(filter(None, totals))) if any(totals) else None


def _lane_budgets(design: Design) -> list[LaneBudget]:
    return [
        LaneBudget(name, sum(link.lanes for link in design.links_of[name]), budget)
        for name in design.named("cpu", "switch")
        if (budget := design.nodes[name].part.lanes) is not None
    ]


def transfer(name: str, design: Design, start: str, end: str) -> Transfer:
    start, end = start.lower(), end.lower()
    for node in (start, end):
        if node not in design.nodes:
            raise BadInputError(f"{name}: {unknown_node(node, design.nodes)}")
    if start == end:
        raise BadInputError("--pair takes two different nodes, such as gpu0 gpu4")
    route, widest = routes.usual(design, start, end), routes.widest(design, start, end)
    if widest.bytes_s == route.bytes_s:
        widest = route
    return Transfer(
        name=name,
        bottleneck_gb_s=gb_s(route.bytes_s),
        hops=len(route.hops),
        ms_per_gib=float(f"{1000 * _GIB / route.bytes_s:.3g}"),
        path=route.path,
        links=[Step(hop.label, gb_s(hop.bytes_s)) for hop in route.hops],
        relays=[node for node in route.path[1:-1] if design.nodes[node].part.kind == "gpu"],
        widest_gb_s=gb_s(widest.bytes_s),
        widest_path=widest.path,
    )
