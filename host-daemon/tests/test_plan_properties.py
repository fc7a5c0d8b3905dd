"""Seeded random designs, against methods that are slow and plainly right."""

import itertools
import json
import random

import pytest

from sxmctl.plan import files, graph, lanes, names, parallel, report, routes
from sxmctl.switch import splits
from sxmctl.switch.image import Image
from sxmproto.switch_chips import family_of

PEX8749 = family_of("pex8749")

GPUS = ["gpu0", "gpu1", "gpu2", "gpu3"]
NODES = [*GPUS, "sw0", "sw1", "sw2"]


def load(nodes, links):
    return files.load(json.dumps({"version": 1, "nodes": nodes, "links": links}).encode())


def random_design(seed):
    chance = random.Random(seed)
    order = chance.sample(NODES, len(NODES))
    tree = [(name, chance.choice(order[:at])) for at, name in enumerate(order) if at]
    pairs = tree + [chance.sample(NODES, 2) for _ in range(chance.randrange(7))]
    links = [{"between": pair, "gbyte_s": chance.randint(1, 6)} for pair in pairs]
    return load({"gpu0-3": "gpu", "sw0-2": "switch"}, links)


def every_path(design, path, width=float("inf")):
    yield path, width
    for link in design.links_of[path[-1]]:
        if (onward := link.other_end(path[-1])) not in path:
            yield from every_path(design, [*path, onward], min(width, link.bytes_s))


@pytest.mark.parametrize("seed", range(40))
def test_flow_is_the_smallest_cut_and_routes_are_the_best_of_all_paths(seed):
    design = random_design(seed)
    free = NODES[3:]
    sides = (
        {"gpu0", "gpu1", *chosen}
        for size in range(len(free) + 1)
        for chosen in itertools.combinations(free, size)
    )
    cuts = (
        sum(link.bytes_s for link in design.links if len(side.intersection(link.ends)) == 1)
        for side in sides
    )
    assert graph.maximum_flow(graph.whole(design), GPUS[:2], ["gpu2"]) == min(cuts)

    def rank(path, width):
        return sum(name in GPUS for name in path[1:-1]), -width, len(path)

    paths = [each for each in every_path(design, ["gpu0"]) if each[0][-1] == "gpu1"]
    usual = routes.usual(design, "gpu0", "gpu1")
    assert (usual.path, usual.bytes_s) in paths
    assert rank(usual.path, usual.bytes_s) == min(rank(*each) for each in paths)
    assert routes.widest(design, "gpu0", "gpu1").bytes_s == max(width for _, width in paths)


def behind_a_pex8749(uplink, widths):
    links = [{"between": ["host", "sw"], "pcie": f"gen3 x{uplink}"}]
    links += [{"between": ["sw", f"gpu{n}"], "pcie": f"gen3 x{w}"} for n, w in enumerate(widths)]
    return load({"host": "cpu", "sw": "pex8749", f"gpu0-{len(widths) - 1}": "v100"}, links)


@pytest.mark.parametrize("seed", range(30))
def test_every_set_widths_line_gives_each_link_a_port_of_its_width(seed):
    chance = random.Random(seed)
    widths = chance.choices([4, 8, 16], k=chance.randint(2, 12))
    while sum(widths) > 48:
        widths.pop()
    (setup,) = lanes.switch_setups(behind_a_pex8749(widths[0], widths[1:]))
    words = setup.command.split()[3:]
    codes, upstream = splits.parse(PEX8749, words[:3]), int(words[4]) if words[3:] else 0
    splits.require_uplink(PEX8749, splits.with_splits(PEX8749, Image(), codes, None), upstream)
    offered = {}
    for station, code in enumerate(codes):
        offered |= splits.ports_of(PEX8749, station, code)
    wanted = dict(zip(["host", *(f"gpu{n}" for n in range(12))], widths, strict=False))
    assert {each.to: offered.pop(each.port) for each in setup.ports} == wanted
    assert [each.port for each in setup.ports if each.to == "host"] == [upstream]


def test_ports_that_no_known_split_gives_have_no_line():
    (setup,) = lanes.switch_setups(behind_a_pex8749(16, [2] * 9))
    assert setup.command is None
    assert "52 lanes of 48" in setup.problem


@pytest.mark.parametrize(
    ("widths", "slots", "bifurcation"),
    [
        ([8], 1, "none"),
        ([4, 8], 1, "x8x4x4"),
        ([4, 16, 8, 4, 8], 3, "x8x8, x4x4x4x4"),
        ([1] * 5, 2, "x4x4x4x4"),
    ],
)
def test_links_share_slots(widths, slots, bifurcation):
    links = [{"between": ["host", f"gpu{n}"], "pcie": f"gen3 x{w}"} for n, w in enumerate(widths)]
    found = report.figures("mine", load({"host": "cpu", f"gpu0-{len(widths) - 1}": "gpu"}, links))
    assert (found.host_slots, found.bifurcation) == (slots, bifurcation)


@pytest.mark.parametrize(
    ("sizes", "tensor", "pipeline", "spare"),
    [
        ([4, 4, 1], 4, 2, 1),
        ([4, 2], 2, 3, 0),
        ([72], 8, 9, 0),
        ([3, 3], 2, 2, 2),
        ([1, 1], 1, 2, 0),
    ],
)
def test_a_stage_stays_within_an_island(sizes, tensor, pipeline, spare):
    boards = [[f"b{board}gpu{n}" for n in range(size)] for board, size in enumerate(sizes)]
    gpus = list(itertools.chain(*boards))
    layout = parallel.suggest(gpus, [board for board in boards if len(board) > 1])
    assert (layout.tensor, layout.pipeline, len(layout.spare)) == (tensor, pipeline, spare)
    assert all(any(set(stage) <= set(board) for board in boards) for stage in layout.stages)
    assert sorted(itertools.chain(layout.spare, *layout.stages)) == sorted(gpus)


def test_abridged_names_expand_to_the_same():
    chance = random.Random(0)
    pool = names.expand("host gpu0-11 n0gpu0-2 n1gpu0-2 pad08-11 x998-999 x1000 x1001")
    for _ in range(200):
        chosen = [name for name in pool if chance.random() < 0.7]
        assert names.expand(names.abridge(chosen)) == chosen
