"""The path of one transfer.

Switches, CPUs and NICs pass traffic on by themselves. A GPU does so only if software relays through
it, so the usual route crosses as few GPUs as it can, and is the widest of those that are left.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import networkx as nx

from sxmctl.plan import graph as graphs
from sxmctl.plan.design import Design


class Hop(NamedTuple):
    start: str
    end: str
    label: str
    bytes_s: int


@dataclass(frozen=True)
class Route:
    hops: list[Hop]

    @property
    def path(self) -> list[str]:
        return [self.hops[0].start, *(hop.end for hop in self.hops)]

    @property
    def bytes_s(self) -> int:
        return min(hop.bytes_s for hop in self.hops)


def usual(design: Design, start: str, end: str) -> Route:
    """Returns the route taken by default: NVLink within an island, even through a relay."""
    nvlink = graphs.nvlink_only(design)
    graph = nvlink if nx.has_path(nvlink, start, end) else graphs.whole(design)
    return least_relayed(graph, design.named("gpu"), [start], [end])


def widest(design: Design, start: str, end: str) -> Route:
    """Returns the widest route, if any GPU may relay."""
    return least_relayed(graphs.whole(design), [], [start], [end])


def least_relayed(
    graph: nx.Graph[str], relays: Collection[str], starts: Collection[str], ends: Collection[str]
) -> Route:
    """Returns the route with the fewest relays; of those the widest, and then the shortest."""
    costly = set(relays).difference(ends)
    relayed = nx.multi_source_dijkstra_path_length(
        graph, set(starts), weight=lambda _, entered, __: int(entered in costly)
    )
    fewest = min(relayed[end] for end in ends if end in relayed)
    ends = [end for end in ends if relayed.get(end) == fewest]
    # Every path along these steps has the fewest relays.
    steps = [
        (left, entered, edge["width"])
        for left in relayed
        for entered, edge in graph[left].items()
        if relayed[entered] == relayed[left] + (entered in costly)
    ]
    path = _widest_path(steps, starts, ends)
    edges = ((pair, graph.edges[pair]) for pair in itertools.pairwise(path))
    return Route([Hop(*pair, edge["label"], edge["width"]) for pair, edge in edges])


def _widest_path(
    steps: list[tuple[str, str, int]], starts: Collection[str], ends: Collection[str]
) -> list[str]:
    """Finds the widest path by admitting ever narrower steps, until a start reaches an end."""
    backwards: nx.DiGraph[str] = nx.DiGraph()
    backwards.add_nodes_from(ends)
    hops_left: dict[str, int] = {}
    widest_first = sorted(steps, key=lambda step: -step[2])
    for width, admitted in itertools.groupby(widest_first, key=lambda step: step[2]):
        backwards.add_edges_from(((entered, left) for left, entered, _ in admitted), width=width)
        layers = nx.bfs_layers(backwards, list(ends))
        hops_left = {name: hops for hops, layer in enumerate(layers) for name in layer}
        if any(start in hops_left for start in starts):
            break
    path = [min((start for start in starts if start in hops_left), key=hops_left.__getitem__)]
    while hops := hops_left[path[-1]]:
        # Of equal routes, the one that takes its fast links first: NVLink to the right rail.
        onward = backwards.pred[path[-1]]
        nearer = [name for name in onward if hops_left.get(name) == hops - 1]
        path.append(max(nearer, key=lambda name: onward[name]["width"]))
    return path
