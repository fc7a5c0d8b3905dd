"""Topology files: what is read, and what is refused."""

import re
from dataclasses import asdict
from pathlib import Path

import pytest

from sxmctl.errors import BadInputError
from sxmctl.plan import files, report

DOCS = (Path(__file__).parents[2] / "docs" / "plan.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```yaml\n(.*?)```", DOCS, re.S)[1]

# Users have files like this one. Never edit it: every release must read it, with these figures.
VERSION_1 = """\
version: 1
description: Every key of Version 1
nodes:
  cpu0-1: {type: cpu, lanes: 40}
  sw: {type: switch, lanes: 64}
  gpu0-3: v100
  card0 card1: {type: gpu, nvlinks: 4, nvlink_gbyte_s: 14}
  nic: nic
  lan: network
links:
  - {between: [cpu0, cpu1], gbyte_s: 20}
  - {between: [cpu0, sw], pcie: gen3 x8, count: 2, cables: 1}
  - {between: [sw, gpu0-3], pcie: gen3 x8}
  - {between: [cpu1, card0-1], pcie: gen4 x4}
  - {between: [cpu1, nic], pcie: gen3 x8}
  - {between: [nic, lan], gbit_s: 25}
  - {mesh: gpu0-3, nvlinks: 2}
  - {between: [card0, card1], nvlinks: 4}
groups: [gpu0-3, card0]
notes:
  - Kept As Typed
"""


def figures(text):
    return report.figures("mine", files.load(text.encode()))


def refusal(text):
    with pytest.raises(BadInputError) as caught:
        files.load(text.encode(), "mixed.yaml")
    assert "\n" not in str(caught.value)
    return str(caught.value)


def edited(old, new, text=EXAMPLE):
    assert old in text
    return text.replace(old, new, 1)


def shipped(name):
    return files.shipped_path(name).read_text()


def test_version_1_still_opens():
    found = figures(VERSION_1)
    assert (found.aggregate_gb_s, found.single_gb_s, found.host_gb_s) == (15.75, 7.88, 31.5)
    assert (found.nvlink_gb_s, found.host_slots, found.cables, found.lanes_free) == (56, 2, 2, 48)
    assert (found.bifurcation, found.notes) == ("x8x8, x8x4x4", ["Kept As Typed"])
    to_lan = report.transfer("mine", files.load(VERSION_1.encode()), "gpu0", "lan")
    assert (to_lan.hops, to_lan.ms_per_gib) == (5, 344)


def test_the_manual_s_example_and_its_refusal():
    found = figures(EXAMPLE)
    assert (found.aggregate_gb_s, found.single_gb_s, found.lanes_free) == (15.75, 3.94, 32)
    message = refusal(edited("gen3 x8", "gen3 x16"))
    assert "needs 80 lanes and has 48: 16 to host + 4 x 16 to gpu0-3" in message
    assert f"sxmctl: {message}\n" in DOCS


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(("gen3 x8", new) for new in ("Gen 3 x8", "PCIe 3.0 x8", "x8 Gen3", "gen3x8", "3 \xd78")),
        *(("gpu0-3]", new) for new in ("GPU0..3]", "gpu0 - gpu3]", "gpu0\u20133]")),
        ("gpu0-3]", "[gpu0, gpu1, gpu2, gpu3]]"),
        ("gpu0-3]", "gpu0 gpu1-3]"),
        ("[switch, gpu0-3]", "[gpu0-3, switch]"),
        ("{mesh: gpu0-3, nvlinks: 2}", "mesh: gpu0, gpu1, gpu2, gpu3\n    nvlinks: '2'"),
        ("{mesh: gpu0-3, nvlinks: 2}", "{mesh: gpu0-3, nvlinks: 1, count: 2}"),
        ("gpu0-7: v100", "gpu0-3: V100\n  gpu4-7:\n    type: v100"),
        ("version: 1\n", "\ufeff---\r\nVersion: 1\r\nnotes:\r\n"),
    ],
)
def test_other_spellings_give_the_same(old, new):
    assert asdict(figures(edited(old, new))) == asdict(figures(EXAMPLE))


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("version: 1", "version: 2", 1, "upgrade sxmctl"),
        ("version: 1", "", 2, "'version' is missing"),
        ("links:", "link:", 9, "did you mean 'links'"),
        ("pex8749", "pex8748", 6, "{type: switch, lanes: 32}"),
        ("pex8749", "{type: pex8749, lanes: 96}", 6, "lanes is 96, but type pex8749 has 48"),
        ("v100", "{type: gpu, nvlinks: 6}", 7, "needs nvlink_gbyte_s"),
        ("v100", "gpu", 13, "needs 6 NVLinks and has 0"),
        ("v100", "nic", 4, "no node is a GPU"),
        ("gpu0-7: v100", "gpu0-7: v100\n  gpu3: v100", 8, "gpu3 is already a node"),
        ("gpu0-7: v100", "gpu0-7: v100\n  lan: network", 8, "no links lead from gpu0 to lan"),
        ("gpu0-7: v100", "gpu0-6: v100\n  gpu7: p100", 15, "needs 6 NVLinks and has 4"),
        ("gpu0-7: v100", "gpu0-6: v100\n  gpu7: a100", 15, "gpu4 is v100 and gpu7 is a100"),
        ("gpu0-7:", "gpu7-0:", 7, "write gpu0-7"),
        ("switch:", "my-switch:", 6, "neither a name"),
        ("lanes: 64", "lanes: 24", 12, "needs 32 lanes and has 24: 16 to switch + 4 x 4 to gpu4-7"),
        ("gen3 x8", "x8", 11, "such as gen3 x16"),
        ("gen3 x8", "gen3 x12", 11, "not x12"),
        ("gen3 x8", "gen9 x8", 11, "1 to 5, not 9"),
        ("gen3 x4", "gen4 x4", 12, "gpu4 (v100) stops at Gen3"),
        ("gen3 x4", "gen3 x4, count: 2", 12, "needs 2 PCIe ports and has 1"),
        ("gen3 x8", "gen3 x8, nvlinks: 1", 11, "has pcie and nvlinks"),
        (", pcie: gen3 x8", "", 11, "this one has none"),
        ("pcie: gen3 x8", "gbyte_s: nan", 11, "finite"),
        ("[switch, gpu0-3]", "[switch, gpu0, gpu1]", 11, "two ends"),
        ("[switch, gpu0-3]", "[swich, gpu0-3]", 11, "the nodes are host switch gpu0-7"),
        ("[switch, gpu0-3]", "[gpu0-2, gpu4-7]", 11, "4 nodes cannot be shared evenly among 3"),
        ("[switch, gpu0-3]", "[gpu0-3, gpu0-3]", 11, "linked to itself"),
        ("mesh: gpu0-3", "mesh: gpu0-3 gpu2", 13, "gpu2 is named twice"),
        ("links:", "groups: gpu0-3, gpu4-7\nlinks:", 9, "in brackets"),
        ("  host:", "- host:", 4, "with no dash"),
        ("links:", "groups: [gpu0-3]\nlinks:", 9, "2 to 32 groups"),
        ("links:", "groups: [gpu0-3, gpu3-7]\nlinks:", 9, "gpu3 is in two groups"),
        ("links:", "groups: [gpu0-3, host]\nlinks:", 9, "host is not a GPU"),
        ("links:", "notes:\n  - Cost: low\nlinks:", 10, "put it in quotes"),
        ("links:", 'notes: "\\e[2J"\nlinks:', 9, "control character"),
        ("gpu0-7:", "gpu0-999:", 7, "more than 256 nodes"),
        ("gpu0-7: v100", "gpu0-7: v100\n  nic0-250: nic", 8, "more than 256 nodes"),
        ("gen3 x8", "gen3 x8, count: 1000", 11, "more than 2048 links"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, line, cause):
    message = refusal(edited(old, new))
    assert message.startswith(f"mixed.yaml, line {line}: ")
    assert cause in message


def test_an_empty_file_is_told_where_to_start():
    assert "sxmctl plan --show" in refusal("# nothing yet\n")


def test_islands_count_as_groups_against_the_limit():
    text = (
        "version: 1\nnodes: {host: cpu, a0-32 b0-32: v100}\nlinks:\n"
        "- {between: [host, a0-32 b0-32], pcie: gen3 x4}\n"
        "- {between: [a0-32, b0-32], nvlinks: 6}\n"
    )
    assert "33 NVLink islands are more than 32 groups" in refusal(text)
    assert figures(text + "groups: [a0 b0, a1 b1]").aggregate_gb_s == 7.88


def test_eight_v100s_cannot_be_a_full_mesh():
    message = refusal("version: 1\nnodes: {gpu0-7: v100}\nlinks: [{mesh: gpu0-7, nvlinks: 1}]")
    assert "gpu0 (v100) needs 7 NVLinks and has 6: 7 x 1 to gpu1-7" in message


def test_nvlink_cannot_cross_a_pcie_switch():
    message = refusal(
        edited("{mesh: gpu0-3, nvlinks: 2}", "{between: [switch, gpu0-3], nvlinks: 2}")
    )
    assert "needs 8 NVLinks and has 0: 4 x 2 to gpu0-3; NVLink cannot pass through" in message


@pytest.mark.parametrize("name", ["dual-switch-direct", "dual-switch-cascade"])
def test_a_ninth_gpu_needs_its_own_host_connection(name):
    nine = edited("gpu0-7: gpu", "gpu0-8: gpu", shipped(name))
    assert "no host connection for gpu8: a cpu reaches 8 GPUs of 9" in refusal(nine)
    wired = edited("links:", "links:\n  - {between: [host, gpu8], pcie: gen5 x16}", nine)
    assert figures(wired).host_slots == figures(shipped(name)).host_slots + 1


def test_nvlink_is_no_host_connection():
    message = refusal(edited("[host, gpu4-7]", "[host, gpu4]"))
    assert "no host connection for gpu5-7" in message


def test_a_pex89144_takes_what_a_pex89104_cannot():
    wider = edited("count: 2", "count: 5", shipped("dual-switch-partitioned"))
    assert "needs 144 lanes and has 104" in refusal(wider)
    assert figures(edited("pex89104", "pex89144", wider)).aggregate_gb_s == 252.1


def test_of_three_boards_the_worst_neighbours_count():
    three = edited("gpu0-7: v100", "gpu0-11: v100") + (
        "  - {mesh: gpu8-11, nvlinks: 2}\n  - {between: [host, gpu8-11], pcie: gen2 x1}\n"
    )
    found = figures(three)
    assert (found.aggregate_gb_s, found.single_gb_s, found.parallel.pipeline) == (2, 0.5, 3)


def test_a_pair_does_not_borrow_a_neighbour_s_wider_link():
    uneven = edited(
        "[host, gpu4-7], pcie: gen3 x4",
        "[host, gpu4], pcie: gen3 x16}\n  - {between: [host, gpu5-7], pcie: gen3 x1",
    )
    found = report.transfer("mine", files.load(uneven.encode()), "gpu0", "gpu5")
    assert (found.bottleneck_gb_s, found.relays) == (0.985, [])
    assert (found.widest_gb_s, found.widest_path[-2:]) == (7.88, ["gpu4", "gpu5"])
    assert figures(uneven).single_gb_s == 7.88
