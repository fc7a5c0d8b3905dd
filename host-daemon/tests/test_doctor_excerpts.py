"""Outputs that show only a part: trees, hex dumps, one device, grep, and nvidia-smi's others."""

import re
from dataclasses import replace

import pytest

from doctor_machines import (
    GPUS,
    PORTS,
    ROOT,
    V100,
    Function,
    backplane,
    dmesg,
    examine,
    mesh,
    nvlink,
    query,
    run,
    topo,
)
from doctor_samples import HALF_MESH, PORT_SPACE, TREE, config, dump, grep
from sxmctl.doctor.parsers import config_space, lspci_tree
from sxmctl.doctor.parsers import lspci as lspci_parser
from sxmctl.doctor.parsers.device import Device
from sxmctl.doctor.parsers.text import plain_lines
from sxmctl.doctor.tree import PciTree

GPU = GPUS[0]
IOMMU = "iommu: Default domain type: {}", f"pci {GPU}: Adding to iommu group 9"


def test_the_samples_from_the_field(tmp_path, reference):
    expected = {
        "bar-lines-absent": ["bar critical", "driver critical"],
        "xid-storm": ["xid warning"],
        "one-device-x4": ["link-width warning"],
        "kernel-log": ["aer critical", "gpu-count critical", "xid critical"],
        "grep-acsctl": ["acs warning"],
        "lspci-hex": ["aspm warning"],
    }
    for name in ("xid-from-an-earlier-boot", "half-cube-mesh", "topo-then-p2p", "smi-query"):
        expected[name] = []
    for name, problems in expected.items():
        report = examine(tmp_path, any=reference(f"field/{name}.txt"))
        assert [f"{check} {severity}" for check, severity, _ in report.problems] == problems, name
        assert report.exit_code == bool(problems), name
        assert "No problem" not in report.text(), name


@pytest.mark.parametrize("text", [TREE, TREE.replace("\\", "")], ids=["as is", "in Markdown"])
def test_a_tree(tmp_path, text):
    pci = PciTree(lspci_tree.parse(plain_lines(text.encode())))
    paths = [[each.address[5:] for each in (gpu, *pci.ancestors(gpu))] for gpu in pci.gpus]
    assert paths == [
        ["81:00.0", "80:02.0"],
        ["03:00.0", "02:08.0", "01:00.0", "00:01.0"],
        ["04:00.0", "02:09.0", "01:00.0", "00:01.0"],
    ]
    assert pci.devices[-1].address == "0000:00:1f.0"
    report = examine(tmp_path, "--gpus", 3, any=text)
    assert (report.found, report.exit_code) == ([], 1)
    assert "crosses a PCIe switch and the CPU's root ports" in report.words("acs")


def test_a_hex_dump_decodes_as_lspci_has_decoded_it(reference):
    lines = plain_lines(reference("captures/lspci-pex8749.txt").encode())
    is_dump = re.compile(r"[0-9a-f]{2}: |[0-9a-f]{4}:").match
    text = [line for line in lines if not re.match(r"[0-9a-f]{2}: ", line)]
    dumps = lspci_parser.parse(list(filter(is_dump, lines))).devices
    assert len(dumps) > 10
    for dumped, told in zip(dumps, lspci_parser.parse(text).devices, strict=True):
        for name in ("role", "secondary_bus", "capable", "running", "aspm_l1", "link_active"):
            assert getattr(dumped, name) == getattr(told, name), (told.address, name)


def test_the_extended_space():
    device = Device(PORTS[0], "", "")
    config_space.decode(PORT_SPACE, device)
    assert (device.redirects, device.aspm_l1, str(device.running)) == (True, True, "x8 8 GT/s")
    assert ([*device.uncorrectable], [*device.correctable]) == (["SDES"], ["BadTLP"])


@pytest.mark.parametrize(
    ("space", "found"),
    [
        (config(x10=0xF0000000, x14=0xC), [("bar", "critical", GPU)]),
        (config(x10=0xF0000000, x14=0xC, x18=0x380), []),
        (b"\xff" * 256, [("gpu-count", "critical", GPU)]),
    ],
    ids=["no BAR 1", "sound", "off the bus"],
)
def test_a_gpus_dump(tmp_path, space, found):
    assert examine(tmp_path, any=f"{GPU} {V100}\n{dump(space[:256])}").summary == found


def test_a_gpu_whose_bar_lines_are_absent(tmp_path):
    machine = backplane()
    machine[GPU].bars = ("fa000000",)
    brief = f"{GPU} {V100}\nFlags: fast\nMemory at fa000000 (32-bit)\nCapabilities: [60] Power"
    for text in (machine, brief):
        assert examine(tmp_path, any=text).summary == [("bar", "critical", GPU)]


@pytest.mark.parametrize(("lanes", "severities"), [(4, ["warning"]), (8, ["note"]), (16, [])])
def test_one_end_of_a_link_is_told_and_is_no_verdict(tmp_path, lanes, severities):
    alone = {GPU: replace(backplane()[GPU], running=(8, lanes))}
    for text in (alone, grep("NVIDIA|LnkSta:", alone), grep("Lnk(Cap|Sta):", alone)):
        report = examine(tmp_path, any=text)
        assert [each[:2] for each in report.summary] == [("link-width", s) for s in severities]
        assert ("sudo lspci -vvv" in report.words("link-width"), report.exit_code) == (True, 1)


@pytest.mark.parametrize(
    "pattern", ["ACSCtl", "bridge|ACSCtl", "PEX.*ca\\)$|ACSCtl", "^\t", "^(?!0000:0[2-6])"]
)
def test_acs_through_grep(tmp_path, pattern):
    machine = backplane()
    machine["0000:00:01.0"].redirect = False
    assert "acs" not in {each[0] for each in examine(tmp_path, any=grep(pattern, machine)).problems}
    machine[PORTS[1]].redirect = machine[PORTS[2]].redirect = True
    report = examine(tmp_path, any=grep(pattern, machine))
    assert ("acs", "warning", "lspci") in report.problems
    assert "on for 2 ports" in report.words("acs")


def test_registers_after_a_prompt_are_not_the_last_devices(tmp_path):
    machine = backplane()
    machine[GPU].errors = {"SDES"}
    text = f"{GPUS[3]} {V100}\nme@rig:~$ sudo lspci -vvv -s 03: | grep UESta\n"
    text += grep("UESta", {GPU: machine[GPU]})
    assert examine(tmp_path, any=text).problems == [("aer", "critical", "lspci")]


@pytest.mark.parametrize(
    ("state", "found"),
    [
        ({}, []),
        ({"lanes": 4}, [("link-width", "warning")]),
        ({"brake": "Active"}, [("driver", "warning")]),
        ({"celsius": "88 C"}, [("driver", "warning")]),
        ({"celsius": "Unknown Error"}, [("driver", "warning")]),
        ({"celsius": "GPU is lost"}, [("gpu-count", "critical")]),
        ({"volatile": 2, "aggregate": 2}, [("driver", "critical")]),
        ({"aggregate": 2}, [("driver", "note")]),
    ],
    ids=str,
)
def test_the_drivers_query(tmp_path, state, found):
    report = examine(tmp_path, any=query(GPUS[1]) + query(**state) + query(GPUS[2]))
    assert report.summary == [(*each, GPU) for each in found]
    assert report.exit_code == any(severity != "note" for _, severity in found)


@pytest.mark.parametrize("row", ["{}, {}, {}", "{},{},{}", "{} , {},{} ", '"{}"," {}"," {}"'])
def test_the_drivers_query_as_csv(tmp_path, row):
    columns = "pci.bus_id", "pcie.link.width.current", "pcie.link.width.max"
    rows = [row.format(f"0000{gpu}", lanes, 16) for gpu, lanes in zip(GPUS, (16, 1), strict=False)]
    command = f"$ nvidia-smi --query-gpu={','.join(columns)} --format=csv"
    text = "\n".join([command, row.format(*columns), *rows])
    assert examine(tmp_path, any=text).summary == [("link-width", "warning", GPUS[1])]


def test_a_query_as_csv_needs_no_pci_column(tmp_path):
    text = "name, temperature.gpu\nTesla V100-SXM2-16GB, 86\nTesla V100-SXM2-16GB, 40\n"
    assert examine(tmp_path, any=text).summary == [("driver", "warning", "GPUs")]


def test_an_excerpt_of_the_link_status(tmp_path):
    elided = nvlink("++++++", "++", "++++++", "++++++").replace("GPU 2", "...\nGPU 2")
    assert examine(tmp_path, any=elided).found == []
    dead = "GPU 2: NVIDIA B200 (UUID: GPU-1)\nNVML: Unable ... as all links are inActive"
    assert examine(tmp_path, any=dead).summary == [("nvlink", "warning", "GPU2")]


def test_the_real_query_is_healthy(tmp_path, reference):
    report = examine(tmp_path, any=reference("captures/query-8xv100.txt"))
    assert (report.problems, report.exit_code) == ([], 0)


@pytest.mark.parametrize(
    ("errors", "values", "after", "severities"),
    [
        ("0", "N/A   34C    P0    68W", "", []),
        ("3", "N/A   34C    P0    68W", "", ["critical"]),
        ("0", "N/A   34C    P0   ERR!", "", ["warning"]),
        ("0", "N/A   34C    P0    68W", "WARNING: infoROM is corrupted at gpu 0", ["warning"]),
    ],
)
def test_the_plain_table(tmp_path, errors, values, after, severities):
    table = (
        f"|   0  Tesla V100-PCIE...  Off  | 0000{GPU} Off |    {errors} |\n"
        f"| {values} / 250W |  966MiB / 32502MiB |  100%  Default |\n{after}"
    )
    report = examine(tmp_path, any=table)
    assert [each[:2] for each in report.summary] == [("driver", each) for each in severities]
    assert report.exit_code == 1


@pytest.mark.parametrize(
    ("command", "status", "severities"),
    [
        ("-p2p r", "OK", []),
        ("-p2p r", "CNS", ["warning"]),
        ("-p2p n", "NS", []),
        ("", "NS", ["note"]),
    ],
)
def test_the_peer_table(tmp_path, command, status, severities):
    peers = f"$ nvidia-smi topo {command}\n GPU0 GPU1\n GPU0 X {status}\n GPU1 {status} X\n"
    report = examine(tmp_path, any=mesh(2) + peers)
    assert report.summary == [("acs", each, "GPUs") for each in severities]


@pytest.mark.parametrize(
    ("log", "severity"), [("Translated", "warning"), ("Passthrough", "note"), (None, "note")]
)
def test_peers_behind_root_ports_depend_on_the_iommu(tmp_path, log, severity):
    machine = {}
    for bus in (3, 4):
        machine[f"0000:00:0{bus}.0"] = Function(ROOT, "Root Port", bus, redirect=True)
        machine[f"0000:0{bus}:00.0"] = Function(V100, driver="nvidia")
    files = {"log": dmesg(IOMMU[0].format(log), IOMMU[1])} if log else {}
    report = examine(tmp_path, "--gpus", 2, lspci=machine, topo=topo("X PHB", "PHB X"), **files)
    assert ("acs", severity, "GPUs") in report.summary
    assert "redirect is on at 0000:00:03.0 and 0000:00:04.0" in report.words("acs")
    assert ("acs" in report.unchecked) == (not log)
    assert examine(tmp_path, "--gpus", 2, lspci=machine, topo=mesh(2), **files).found == []


def test_a_screens_card_beside_an_island_needs_no_peer(tmp_path):
    table = topo("X NV6 PHB", "NV6 X PHB", "PHB PHB X")
    log = dmesg(IOMMU[0].format("Translated"), IOMMU[1])
    assert examine(tmp_path, topo=table, log=log).problems == []


def test_a_table_with_no_nvlink_says_what_its_traffic_depends_on(tmp_path):
    report = examine(tmp_path, any=topo("X PIX", "PIX X"))
    assert "crosses a PCIe switch, so it depends on ACS" in report.words("acs")
    assert report.text().endswith("No verdict: too much could not be seen.\n")


def test_a_check_with_nothing_to_judge_is_not_passed(tmp_path):
    text = examine(tmp_path, any=mesh()).text()
    assert "Passed: numa.\nNothing to check: nic.\n" in text


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 0, 2, 1)])
def test_half_a_cube_mesh_is_healthy_and_one_link_fewer_is_not(tmp_path, order):
    def table(rows):
        return topo(*(" ".join(rows[a].split()[b] for b in order) for a in order))

    status = nvlink(*(["++++--", "++++--", "+++++-", "+++++-"][at] for at in order))
    assert examine(tmp_path, topo=table(HALF_MESH)).found == []
    assert examine(tmp_path, topo=table(HALF_MESH), nvlink=status).exit_code == 0
    assert examine(tmp_path, nvlink=status).exit_code == 0
    damaged = ["X NV1 NV1 NV1", *HALF_MESH[1:3], "NV1 NV1 NV2 X"]
    assert examine(tmp_path, topo=table(damaged)).exit_code == 1


def test_launch_lines_keep_each_tensor_parallel_group_on_one_island(tmp_path):
    def cell(a, b):
        return "X" if a == b else "NV2" if 8 not in (a, b) and a & 2 == b & 2 else "PHB"

    report = examine(
        tmp_path, any=topo(*(" ".join(cell(a, b) for b in range(9)) for a in range(9)))
    )
    assert report.document["launch"] == [
        {"gpus": [0, 1, 4, 5], "tensor_parallel": 4},
        {"gpus": [2, 3, 6, 7], "tensor_parallel": 4},
        {"gpus": [8], "tensor_parallel": 1},
    ]
    lines = [line.strip() for line in report.text().splitlines()]
    at = lines.index("export CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=0,1,4,5,2,3,6,7")
    assert lines[at + 1 : at + 3] == [
        "vllm serve MODEL --tensor-parallel-size 4 --pipeline-parallel-size 2",
        "llama-server -m MODEL.gguf --split-mode layer",
    ]


def test_three_gpus_are_a_pipeline(tmp_path):
    text = examine(tmp_path, any=mesh(3)).text()
    assert "--tensor-parallel-size 1 --pipeline-parallel-size 3" in text


def test_sixteen_gpus_at_80_columns(monkeypatch):
    monkeypatch.setattr("sxmctl.cli.doctor_view.console._width", 80)
    text = run("-", stdin=mesh(16)).stdout
    assert set(re.findall(r"GPU[0-9]+", text)) == {f"GPU{n}" for n in range(16)}
    assert "Each pair has 2 links." in text
