"""A design as a graph, and what follows from its shape: islands, depth and maximum flow."""

from __future__ import annotations

from collections.abc import Iterable

import networkx as nx

from sxmctl.plan.design import Design, Link

_SOURCE, _SINK = "<source>", "<sink>"  # no node can have these names


def build(nodes: Iterable[str], links: Iterable[Link]) -> nx.Graph[str]:
    """Builds the graph. For parallel links, `capacity` is the sum and `width` one transfer's.

    The two differ because NVLinks are bonded, and PCIe and network links are not.
    """
    graph: nx.Graph[str] = nx.Graph()
    graph.add_nodes_from(nodes)
    for link in links:
        if not all(end in graph for end in link.ends):
            continue
        if not graph.has_edge(*link.ends):
            graph.add_edge(*link.ends, capacity=0, width=0, nvlinks=0, bonded=0)
        edge = graph.edges[link.ends]
        edge["capacity"] += link.bytes_s
        if link.nvlinks:
            edge["nvlinks"] += link.nvlinks
            edge["bonded"] += link.bytes_s
        width = edge["bonded"] if link.nvlinks else link.bytes_s
        if width > edge["width"]:
            edge.update(width=width, label=_label(link, edge["nvlinks"]))
    return graph


def _label(link: Link, nvlinks: int) -> str:
    if link.pcie:
        return f"PCIe Gen{link.pcie.generation} x{link.pcie.lanes}"
    return f"NVLink x{nvlinks}" if link.nvlinks else "stated rate"


def whole(design: Design) -> nx.Graph[str]:
    return build(design.nodes, design.links)


def nvlink_only(design: Design) -> nx.Graph[str]:
    return build(design.nodes, (link for link in design.links if link.nvlinks))


def host_side(design: Design) -> nx.Graph[str]:
    """Returns the graph that a CPU reaches: without NVLink, networks and GPU-to-GPU links."""
    gpus = set(design.named("gpu"))
    links = (link for link in design.links if not gpus.issuperset(link.ends))
    return build(design.named("cpu", "switch", "gpu"), links)


def depths(design: Design) -> dict[str, int]:
    """Returns each node's hops from the nearest CPU, if one reaches it."""
    layers = nx.bfs_layers(host_side(design), design.named("cpu"))
    return {name: depth for depth, layer in enumerate(layers) for name in layer}


def islands(design: Design) -> list[list[str]]:
    """Returns the groups that NVLink joins, in the file's order, without unlinked GPUs."""
    gpus = design.named("gpu")
    components = nx.connected_components(nvlink_only(design))
    found = ([gpu for gpu in gpus if gpu in component] for component in components)
    return sorted((each for each in found if len(each) > 1), key=lambda each: gpus.index(each[0]))


def maximum_flow(graph: nx.Graph[str], sources: Iterable[str], sinks: Iterable[str]) -> int:
    """Returns the maximum flow in bytes a second. A link carries its full rate each way."""
    network = graph.to_directed()
    # An edge with no capacity has no limit.
    network.add_edges_from((_SOURCE, name) for name in sources)
    network.add_edges_from((name, _SINK) for name in sinks)
    return int(nx.maximum_flow_value(network, _SOURCE, _SINK))
