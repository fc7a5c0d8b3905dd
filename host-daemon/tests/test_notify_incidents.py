"""Which messages a user gets, from the whole firmware and the guards on a simulated clock."""

import math
import random
import shutil
from pathlib import Path

import pytest

from gpu_rig import bindings
from sxmctl.config import Config
from sxmctl.notify import outbox
from sxmctl.notify.incidents import Incidents, Sight, Trouble
from sxmctl.notify.service import FILE, Notifier
from sxmctl.notify.wording import word
from sxmctl.state.fleet import Fleet
from sxmctl.state.names import NameStore
from sxmproto.catalogue import faults

CONFIG = Config.model_validate({"notify": ["json://127.0.0.1:9/unused"]})


class Watched:
    """The notifier's threads do not run, so its messages stay in the outbox."""

    def __init__(self, host):
        self.host, self.rig = host, host.rig
        self._start()

    def _start(self):
        self.notifier = Notifier(
            self.host.fleet, CONFIG, self.host.folder, lambda: self.rig.board.time
        )

    def restart(self):
        self.host.restart()
        self._start()

    def run(self, seconds):
        for _ in range(seconds):
            self.host.run(1)
            self.notifier.step()

    def messages(self):
        return self.notifier._outboxes[0].waiting()

    def types(self):
        return [each.type for each in self.messages()]


@pytest.fixture
def watched(host, v100s, monkeypatch):
    monkeypatch.setattr("sxmctl.state.fleet.STALE_AFTER_S", math.inf)

    def make(config="", **options):
        made = Watched(host(bindings(v100s[:4]) + config, follows=True, **options))
        made.run(3)
        return made

    return make


def test_a_stall_and_the_heat_caps_and_cut_that_follow_are_one_message(watched):
    rig = watched("guards: {caps: {watts: 290}}", profile="passive")
    rig.rig.load(300)
    rig.run(20)
    assert rig.types() == []
    for fan in rig.host.board.view().fans:
        rig.rig.inject("fan-stall", fan)
    for _ in range(300):
        rig.run(1)
        if any(each.latched for each in rig.host.board.view().faults):
            break
    rig.run(10)
    assert {"overtemperature", "caps-lowered"} <= {kind for _, kind in rig.host.faults()}
    (alert,) = rig.messages()
    assert alert.type == "failure" and "has stalled" in alert.title
    assert "Stop the load on gpu0 now" in alert.body and "cuts the whole supply" in alert.body


def test_a_restart_neither_repeats_the_alert_nor_loses_the_all_clear(watched):
    rig = watched("guards: {caps: false}")
    rig.rig.inject("fan-stall", "fan0")
    rig.run(10)
    rig.restart()
    rig.run(50)
    assert rig.types() == ["failure"]
    rig.rig.repair()
    rig.rig.run(10)  # while no daemon runs
    rig.restart()
    rig.run(50)
    assert rig.types() == ["failure", "success"]
    rig.restart()
    rig.run(50)
    assert rig.types() == ["failure", "success"]


def test_a_lost_board_is_told_and_its_faults_get_no_all_clear_meanwhile(watched):
    rig = watched("guards: {caps: false}", profile="passive")
    rig.rig.inject("fan-stall", "fan0")
    rig.run(10)
    rig.host.plugged = False
    rig.run(30)
    assert rig.types() == ["failure", "warning"]
    assert "USB cable" in rig.messages()[1].body
    rig.host.plugged = True
    rig.run(20)
    assert rig.types() == ["failure", "warning", "success"]
    assert "board-lost" in rig.messages()[2].title


def test_a_lost_feed_is_one_message_for_all_its_gpus(watched):
    rig = watched()
    rig.host.driver_runs = False
    rig.run(20)
    rig.host.driver_runs = True
    rig.run(20)
    assert rig.types() == ["warning", "success"]
    assert all(f"no temperature for gpu{n}" in rig.messages()[0].body for n in range(4))


def test_a_failed_guard_is_told_once_even_after_the_alert(watched):
    rig = watched("guards: {command: {run: ['false'], after_s: 8}}")
    rig.rig.inject("fan-stall", "fan0")
    rig.run(40)
    assert rig.types() == ["failure", "failure"]
    assert "the guard's command failed" in rig.messages()[1].title


def test_an_xid_is_told_once_and_has_no_all_clear(watched):
    rig = watched()
    for _ in range(3):
        rig.host.board.timeline.damped.note("gpu1", "gpu-xid", "warning", "Xid 48 for gpu1")
        rig.run(10)
    (message,) = rig.messages()
    assert "Xid 48" in message.body


def test_with_no_pico_heat_and_a_lost_feed_are_told_across_a_restart(host, library):
    machine = host()
    machine.restart_without_the_board()
    rig = Watched(machine)
    rig.run(3)
    library.gpus[2]["temperature"] = 91
    rig.run(10)
    (alert,) = rig.messages()
    assert alert.title.startswith("Critical on host: gpu2 is too hot") and "91 °C" in alert.body
    machine.driver_runs = False
    rig.run(30)
    machine.restart_without_the_board()
    rig._start()
    rig.run(90)
    assert rig.types() == ["failure", "warning"]  # with no readings, it may still be hot
    library.gpus[2]["temperature"], machine.driver_runs = 40, True
    rig.run(90)
    assert rig.types() == ["failure", "warning", "success", "success"]


def test_version_1_of_the_file_opens(tmp_path):
    shutil.copy(Path(__file__).with_name("stored") / "notifications-1.json", tmp_path / FILE)
    notifier = Notifier(Fleet(NameStore(tmp_path)), CONFIG, tmp_path)
    (member,) = notifier._incidents.open[0].members
    assert (member.trouble.kind, member.is_told) == ("fan-stall", True)
    assert notifier.destinations()[0].waiting == 1 < outbox.KEPT


def trouble(kind, part="gpu0", cut=False, board="a"):
    words = {"cause": f"{part} {kind}", "message": f"{part} {kind}; act"}
    is_critical = faults.BY_NAME[kind].severity == "critical"
    place = {"board": board, "board_name": board, "part": part, "kind": kind}
    return Trouble(**place, **words, is_critical=is_critical, is_cut=cut)


def told(seconds, *spans, step=1):
    """Each span is a start, an end and a trouble. Returns each message, with its time."""
    incidents, messages = Incidents([], 0), []
    for now in range(0, seconds, step):
        troubles = [each for start, end, each in spans if start <= now < end]
        news = incidents.step(Sight(troubles, {"a", "b"}, set()), now)
        messages += [(now, word(each)) for each in news]
    return messages


def headings(messages):
    return [each.title.partition(" on ")[0] for _, each in messages]


STALL, WARM, HOT = (
    trouble("fan-stall", "fan0"),
    trouble("temperature-high"),
    trouble("overtemperature"),
)
CUT = trouble("overtemperature", cut=True)


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ([(0, 3, WARM)], []),
        (
            [(0, 99, trouble("feed-lost")), (30, 99, trouble("fan-limit-suspended"))],
            ["Warning", "All clear"],
        ),
        ([(0, 1, STALL)], ["Critical", "All clear"]),
        ([(0, 90, WARM), (30, 60, HOT), (60, 90, CUT)], ["Warning", "Critical", "All clear"]),
        ([(0, 800, STALL), (50, 99, HOT), (99, 800, CUT)], ["Critical", "All clear"]),
        ([(0, 9999, STALL), (99, 9999, CUT)], ["Critical", "Power cut"]),
        ([(0, 9999, STALL), (1500, 9999, CUT)], ["Critical", "Power cut"]),
        (
            [(0, 9999, STALL), (30, 9999, trouble("fuse-blown", "gpu2", True))],
            ["Critical", "Power cut"],
        ),
        ([(0, 9999, STALL), (99, 9999, trouble("fan-stall", "fan1"))], ["Critical", "Critical"]),
        ([(0, 9999, STALL), (30, 9999, trouble("gpu-hot", board="b"))], ["Critical", "Critical"]),
        ([(0, 9999, CUT), (9, 9999, trouble("cannot-cut-power"))], ["Power cut", "Critical"]),
        ([(0, 9999, CUT), (9, 9999, trouble("feed-lost", "gpu3"))], ["Power cut"]),
        ([(0, 9999, CUT), (999, 9999, trouble("feed-lost", "gpu3"))], ["Power cut", "Warning"]),
        (
            [(0, 9999, trouble("sensor-absent")), (30, 60, STALL)],
            ["Warning", "Critical", "All clear"],
        ),
        ([(0, 9999, trouble("sensor-absent")), (0, 60, STALL)], ["Critical", "Partly over"]),
        ([(0, 30, trouble("gpu-hot")), (30, 9999, trouble("feed-lost"))], ["Critical", "Warning"]),
    ],
)
def test_what_is_news(spans, expected):
    assert headings(told(2000, *spans)) == expected


@pytest.mark.parametrize("period_s", [10, 40, 200, 1000, 3000])
def test_a_flapping_fault_does_not_flood(period_s):
    spans = [
        (start, start + 10 - 5 * (period_s == 10), STALL) for start in range(0, 7200, period_s)
    ]
    found = headings(told(11_000, *spans, step=5))
    assert len(found) <= 8
    assert found == ["Critical", "All clear"] * (len(found) // 2) and found


def test_whatever_happens_no_critical_fault_goes_untold_and_the_end_is_told():
    kinds = ["fan-stall", "overtemperature", "caps-lowered", "gpu-lost", "rail-sag", "guard-failed"]
    for seed in range(40):
        chance, spans = random.Random(seed), []
        for _ in range(chance.randrange(1, 7)):
            start, part = chance.randrange(0, 1500, 5), chance.choice(["gpu0", "gpu1"])
            length = chance.choice([5, 30, 1200])
            spans.append((start, start + length, trouble(chance.choice(kinds), part)))
        messages = told(3500, *spans, step=5)
        assert len(messages) <= 2 * len(spans), seed
        assert headings(messages)[-1:] in ([], ["All clear"]), seed
        for start, _, each in (span for span in spans if span[2].is_critical):
            recent = [m.type for at, m in messages if at <= start + 5]
            assert "failure" in recent, seed
            assert any(each.cause in m.body or " more\n" in m.body for _, m in messages), seed
