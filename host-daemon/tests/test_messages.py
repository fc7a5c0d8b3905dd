"""What a user is told of a fault, its end, its cause and a command, against the simulated truth."""

import contextlib
import dataclasses
import itertools
import socket
import string
from types import SimpleNamespace

import httpx
import pytest

from served_rig import serving
from sxmctl.cli import power
from sxmctl.client import transport
from sxmctl.config import Config
from sxmctl.gpus.watch import Watch
from sxmctl.link import replies
from sxmctl.mqtt.entities import entities_of
from sxmctl.notify.service import Notifier
from sxmctl.sessions.connection import Connection
from sxmctl.state import fault_text
from sxmctl.state.events import EventLog
from sxmctl.state.explanation import explain
from sxmctl.state.fleet import Fleet
from sxmctl.state.names import NameStore
from sxmctl.state.phrases import Phrases
from sxmctl.state.situation import Situation
from sxmctl.state.timeline import Timeline
from sxmproto.catalogue import faults
from sxmtest.governed import Governed
from sxmtest.rig import SHARED_BLOWERS

PROFILES = ["pex8749", "passive", "retrofit", "retrofit-relay", "water", "openfan"]


class Machine(Governed):
    """One board, with the daemon's feed and guards."""

    @property
    def board(self):
        return self.boards[0]

    @property
    def link(self):
        return self._connections[self.board.id]

    def fault(self, kind, part=None):
        found = self.board.view().faults
        return next(each for each in found if each.kind == kind and part in (None, each.part))

    def events(self, kind):
        return [each for each in self.board.timeline.log.after(0) if each.kind == kind]

    def run_until(self, kind, limit=200):
        for _ in range(limit):
            if kind in self.faults():
                return
            self.run(1)
        raise AssertionError(f"no {kind}")

    def reconnect(self):
        hello = self.rig.client.hello().model_copy(update={"id": self.board.id})
        self._connections[hello.id] = Connection(self.rig.client, hello, "", self.fleet)

    def power(self, action):
        self.rig.client.power(action, True)
        self.run(5)

    def explained(self):
        timeline = self.board.timeline
        self.run(3)
        while not timeline.recordings.has_all(self.rig.state().recordings):
            self.link.poll()
        return explain(timeline, self.board.view().faults, None)


@pytest.fixture
def machine(tmp_path):
    with contextlib.ExitStack() as stack:

        def make(profile, load=None, **options):
            made = stack.enter_context(Machine(tmp_path, profile, **options))
            made.run(4)
            if load:
                made.load(*[load] * 4)
                made.run(2)
            return made

        yield make


@pytest.fixture
def serve(tmp_path, monkeypatch):
    with serving(tmp_path, monkeypatch) as make:

        def with_commands(*arguments):
            service = make(*arguments)
            no_gpus = SimpleNamespace(forget_absent=lambda: None)
            object.__setattr__(service.context, "gpus", no_gpus)
            return service

        yield with_commands


# Faults


def test_a_link_that_is_down_is_not_said_to_work(machine):
    blank = machine("pex8749")
    blank.rig.inject("blank-eeprom")
    blank.power("cycle")
    blank.run_until("link-narrow")
    fault = blank.fault("link-narrow", "gpu1")
    assert "port 9 is x0" in fault.cause
    assert "x0 is down" in fault.response


@pytest.mark.parametrize(
    ("profile", "at_worst"),
    [
        ("pex8749", "If gpu1 reaches 88 °C, the board cuts its power."),
        ("passive", "If gpu1 reaches 88 °C, the board cuts the whole supply."),
        ("retrofit-relay", "If gpu1 reaches 88 °C, the board cuts the whole supply."),
        ("retrofit", "cannot cut the power: if the heat goes on, switch the supply off by hand."),
    ],
)
def test_a_stall_names_its_gpu_and_says_who_cuts_the_power(machine, profile, at_worst):
    m = machine(profile, load=300)
    m.rig.inject("fan-stall", "fan1")
    m.run_until("fan-stall")
    fault = m.fault("fan-stall")
    assert (fault.headline, fault.gpus) == ("fan1 has stalled, so gpu1 has no cooling", ["gpu1"])
    assert fault.response.startswith("The other fans run at full speed.")
    assert m.rig.duties() == [100] * 4 and fault.response.endswith(at_worst)
    assert fault.advice.startswith("Stop the load on gpu1 now.")
    assert m.events("fan-stall")[0].message == fault.message
    state = next(e.value for e in entities_of(m.board.view(), False, None) if e.key == "fault")
    assert "Stop the load on gpu1 now." in state and len(state) <= 255


@pytest.mark.parametrize("bound", [True, False])
def test_a_cut_is_promised_only_if_it_comes(machine, bound):
    m = machine("retrofit-relay", bound=bound, edits=SHARED_BLOWERS)
    m.rig.inject("fan-stall", "fan2")
    m.run_until("fan-stall")
    response = m.fault("fan-stall").response
    m.driver.changes[2] = {"temperature": 95}
    m.run(16)
    assert any(m.rig.gpus("powered")) != bound
    assert ("the board cuts" in response, "by hand" in response) == (bound, not bound)


def test_no_level_is_promised_for_a_die_that_the_board_cannot_see(machine):
    m = machine("passive")
    m.rig.inject("fan-stall", "fan1")
    m.run_until("fan-stall")
    m.driver.answers = False
    m.run(5)
    assert m.fault("fan-stall").response.endswith(
        "If gpu1 heats up, the board cuts the whole supply."
    )


@pytest.mark.parametrize("profile", ["pex8749", "passive"])
def test_a_loss_of_mains_loses_no_gpu_of_its_own(machine, profile):
    m = machine(profile)
    m.run(3)
    m.rig.inject("mains-lost")
    m.run(8)
    assert "gpu-lost" not in m.raised()
    assert m.fault("power-lost").response.endswith("starts by itself once 12 V is back.")
    assert "left the power on" not in m.events("power-lost")[0].message


def test_gpus_that_are_all_lost_point_to_their_supply(machine):
    m = machine("retrofit-relay")
    m.run(3)
    m.rig.inject("mains-lost")
    m.run(8)
    lost = m.events("gpu-lost")
    assert [("their supply or its mains" in each.message) for each in lost] == [True] * 4


def test_a_dead_fan_is_never_said_to_run(machine):
    m = machine("retrofit")
    m.rig.inject("fan-stall", "fan1")
    m.run(4)
    m.driver.changes[1] = {"temperature": 85}
    m.run(3)
    hot = m.fault("overtemperature")
    assert hot.response.startswith("fan1 does not work. The other fans run at full speed.")
    assert "Repair or replace fan1." in hot.advice
    m.driver.answers = False
    m.run_until("feed-lost")
    assert (
        m.fault("feed-lost", "gpu1").response == "fan1 is told to run at full speed, to no effect."
    )
    assert m.fault("feed-lost", "gpu0").response == "fan0 runs at full speed."


def test_a_shared_blower_and_a_pump_name_all_that_they_cool(machine):
    m = machine("pex8749", edits=SHARED_BLOWERS)
    m.rig.inject("fan-stall", "fan2")
    m.run_until("fan-stall")
    assert m.fault("fan-stall").headline.endswith("so gpu2 and gpu3 have less cooling")
    m.rig.inject("fan-stall", "fan3")
    m.run(4)
    assert m.fault("fan-stall", "fan2").headline.endswith("so gpu2 and gpu3 have no cooling")


@pytest.mark.parametrize(
    ("profile", "damage", "part", "kind", "advice"),
    [
        ("pex8749", "fuse-blown", "gpu2", "fuse-blown", "find the short"),
        ("passive", "fuse-blown", "gpu2", "fuse-blown", "find the short"),
        ("pex8749", "overtemperature", "gpu2", "overtemperature", "its heatsink"),
        ("water", "leak", "coolant", "leak", "find the leak"),
    ],
)
def test_a_cut_says_which_gpus_are_off_and_keeps_its_advice(
    machine, profile, damage, part, kind, advice
):
    m = machine(profile)
    m.rig.inject(damage, part)
    m.run(4)
    fault, powered = m.fault(kind), m.rig.gpus("powered")
    if any(powered):
        assert powered == [True, True, False, True]
        assert fault.response == "The board has cut gpu2's power; gpu0, gpu1 and gpu3 are still on."
    else:
        assert "whole supply" in fault.response and fault.response.endswith(
            "every GPU should be off." if profile == "water" else "every GPU is off."
        )
    assert advice in fault.advice and "power clear`), and reboot the host" in fault.advice
    assert fault.response in m.events(kind)[-1].message


def test_no_event_says_that_a_welded_relay_has_cut_the_power(machine):
    m = machine("water")
    m.rig.inject("relay-stuck")
    m.rig.inject("leak", "coolant")
    m.run_until("cannot-cut-power")
    assert all(m.rig.gpus("powered"))
    assert not any(" is off" in each.message for each in m.board.timeline.log.after(0))
    assert m.fault("leak").response.startswith("The board tried to cut the power and failed")


def test_a_lost_feed_gives_the_reason_that_the_daemon_knows(machine, tmp_path):
    m = machine("retrofit", bound=False)
    m._watch = Watch(m.service, tmp_path, m.agents[0])
    m.driver.answers = False
    m.run_until("feed-lost")
    assert "the simulated host is silent" in m.fault("feed-lost").cause
    assert "the simulated host is silent" in m.events("feed-lost")[0].message
    m.driver.answers, read = True, m.driver.read
    m.driver.read = lambda: read()[:2]
    m.restart()
    m.run(3)
    fault = m.fault("feed-lost", "gpu0")
    assert "only 2 of 4 unbound SXM GPUs answer" in fault.cause
    assert "If a socket is empty, run `sxmctl setup`" in fault.advice


def test_every_kind_reads_as_whole_sentences_on_every_profile(machine):
    boards = [machine(profile).board.timeline.situation for profile in PROFILES[1::3]]
    boards += [dataclasses.replace(each, state=None) for each in boards]
    cases = itertools.product(faults.BY_NAME, ["gpu0", "fan0", "board"], [False, True])
    for (kind, part, latched), now in itertools.product(cases, [*boards, Situation(is_host=True)]):
        words = fault_text.began(part, kind, "why", latched, now)
        assert words.advice.endswith(".") and not words.headline.endswith("."), kind
        assert not any(bad in words.message for bad in ("{", "  ", " .", "..", "None")), kind


def test_every_phrase_is_used():
    kinds = faults.BY_NAME.values()
    texts = " ".join(f"{each.cause} {each.response} {each.advice}" for each in kinds)
    used = {name for _, name, _, _ in string.Formatter().parse(texts) if name} | {"cut"}
    assert used == {name for name in vars(Phrases) if not name.startswith("_")}


# Ends


def outcomes(m, kind):
    return [each.outcome for each in m.events(kind) if each.ended]


def test_only_a_gpu_that_is_seen_to_cool_has_recovered(machine):
    m = machine("retrofit")
    for celsius, seconds in [(81, 3), (40, 4), (81, 3), (85, 4)]:
        m.driver.changes[1] = {"temperature": celsius}
        m.run(seconds)
    assert outcomes(m, "temperature-high") == ["recovered", "superseded"]
    assert m.events("temperature-high")[-1].message.endswith("but has become overtemperature")
    m.driver.changes[1] = {"temperature": 40}
    m.run(4)
    m.driver.changes[1] = {"temperature": 81}
    m.run(3)
    m.driver.answers = False
    m.run(8)
    assert outcomes(m, "overtemperature") == ["recovered"]
    assert outcomes(m, "temperature-high")[-1] == "unknown"


def test_a_welded_relay_never_recovers(machine):
    m = machine("retrofit-relay")
    m.rig.inject("relay-stuck")
    for action in ("off", "on", "off", "on", "clear"):
        m.power(action)
        m.run(2)
    assert outcomes(m, "cannot-cut-power") == ["unknown", "unknown"]
    assert outcomes(m, "relay-doubted") == ["superseded", "cleared"]


def test_a_fault_that_went_with_the_feed_has_not_recovered(machine):
    m = machine("passive")
    m.driver.changes[1] = {"temperature": 81, "ecc_uncorrected": 2}
    m.run(3)
    m.driver.answers = False
    m.run(8)
    assert outcomes(m, "temperature-high") == outcomes(m, "gpu-ecc") == ["unknown"]


def test_a_fan_whose_controller_is_lost_has_not_recovered(machine):
    m = machine("openfan")
    m.rig.inject("fan-stall", "fan1")
    m.run_until("fan-stall")
    m.rig.inject("fan-controller-lost")
    m.run(8)
    assert "recovered" not in outcomes(m, "fan-stall")


def test_a_cut_keeps_its_time_across_a_reset_and_a_new_daemon(machine):
    m = machine("pex8749")
    m.rig.inject("fuse-blown", "gpu2")
    m.rig.inject("fan-stall", "fan0")
    m.run(4)
    since = m.fault("fuse-blown").since
    m.rig.reset()
    m.reconnect()
    m.run(8)
    assert (len(m.events("fuse-blown")), m.fault("fuse-blown").since) == (1, since)
    assert (outcomes(m, "fan-stall"), m.events("fan-stall")[-1].active) == (["unknown"], True)

    stored = Timeline(EventLog(m.board.timeline.log.after(0)))
    m.rig.reset()
    m.fleet = Fleet(NameStore(m.folder), SimpleNamespace(timeline=lambda _: stored, note=id))
    m.reconnect()
    m.boards = [m.link.board]
    assert (len(m.events("fuse-blown")), m.fault("fuse-blown").since) == (1, since)
    m.power("clear")
    assert [(e.active, e.outcome) for e in m.events("fuse-blown")[1:]] == [
        (False, "cleared"),
        (True, None),
    ]


@pytest.mark.parametrize("repaired", [False, True])
def test_a_seized_fan_stays_in_view_while_the_power_is_off(machine, repaired):
    m = machine("passive")
    m.rig.inject("fan-stall", "fan1")
    m.run_until("fan-stall")
    since = m.fault("fan-stall").since
    m.power("off")
    m.rig.reset()
    m.reconnect()
    fault = m.fault("fan-stall")
    assert (m.board.view().health, fault.since, outcomes(m, "fan-stall")) == ("warning", since, [])
    assert "gpu1 may have no cooling at the next start" in fault.cause
    if repaired:
        m.rig.repair()
    m.power("on")
    m.run(2)
    if repaired:
        assert ("fan-stall" in m.faults(), outcomes(m, "fan-stall")) == (False, ["recovered"])
    else:
        assert (m.fault("fan-stall").severity, outcomes(m, "fan-stall")) == ("critical", [])


def test_no_all_clear_is_sent_for_a_fault_that_only_lost_its_power(machine):
    m = machine("passive")
    config = Config.model_validate({"notify": ["json://127.0.0.1:9/unused"]})
    notifier = Notifier(m.fleet, config, m.folder, m.now)  # its threads do not run

    def sent_after(seconds):
        m.run(seconds, notifier.step)
        return [each.type for each in notifier._outboxes[0].waiting()]

    m.rig.inject("mains-lost")
    m.driver.answers = False
    assert sent_after(6) == ["failure"]
    m.power("off")
    assert (sent_after(25), outcomes(m, "power-lost")) == (["failure"], ["unknown"])


def test_an_old_event_does_not_borrow_the_boards_present_state(machine):
    now, timeline = machine("passive").board.timeline.situation, Timeline()
    timeline.follow(now)
    past = [(n, n, "fan1", "fan-stall", "critical", "", n == 1) for n in (1, 2)]
    timeline.add(replies.Events(uptime_ms=9, events=past))
    assert "the board cuts" not in timeline.log.after(0)[0].message


# Causes


@pytest.mark.parametrize("profile", ["pex8749", "passive"])
def test_a_fuse_after_a_load_step_is_explained_by_the_step(machine, profile):
    m = machine(profile)
    m.run(7)  # until the power-on has left the recorder
    m.load(*[300] * 4)
    m.run(4)
    m.rig.inject("fuse-blown", "gpu2")
    found = m.explained()
    assert found.likely_cause.startswith("gpu2's power had risen from 4")
    assert found.summary == f"gpu2's fuse has blown; likely cause: {found.likely_cause}"
    of_others = [line for line in found.findings if "gpu2" not in line]
    assert of_others == ["the load had also risen on gpu0, gpu1 and gpu3"]
    assert found.fault == m.fault("fuse-blown")


@pytest.mark.parametrize(
    ("damage", "part", "cause"),
    [("loop-blocked", "coolant", "pump still turned"), ("fan-stall", "pump", "pump had st")],
)
def test_a_lost_flow_is_explained_by_its_pump(machine, damage, part, cause):
    m = machine("water")
    m.rig.inject(damage, part)
    m.run_until("flow-lost")
    assert m.explained().likely_cause.startswith(cause)


def test_a_fuse_with_nothing_before_it_has_no_cause(machine):
    m = machine("pex8749")
    m.rig.inject("fuse-blown", "gpu2")
    found = m.explained()
    assert (found.likely_cause, "no cause shows" in found.summary) == (None, True)


def test_heat_is_not_explained_by_the_cut_or_by_another_gpus_fan(machine):
    m = machine("pex8749")
    m.rig.inject("fan-stall", "fan0")
    m.run(4)
    assert m.explained().likely_cause.startswith("fan0 failed while other fans ran on")
    m.rig.inject("overtemperature", "gpu2")
    found = m.explained()
    assert (found.headline, "THERM_OVERT# wire" in found.likely_cause) == ("gpu2 is too hot", True)
    assert not any("12 V" in line or "fan0" in line for line in found.findings)


# Commands


def commanded(service, action):
    """Returns each state and message that the command goes through."""
    body = {"action": action, "force": True}
    seen = [service.write("POST", "power", json=body).raise_for_status().json()["command"]]
    while seen[-1]["state"] == "pending":
        assert len(seen) < 60
        service.run(0.3)
        seen.append(service.board.view().command.model_dump())
    return [(each["state"], each["message"]) for each in seen]


def test_a_clear_fails_while_the_fuse_is_still_blown(serve):
    service = serve()
    service.rig.inject("fuse-blown", "gpu2")
    service.run(2)
    first, *_, (state, message) = commanded(service, "clear")
    assert (first[0], state) == ("pending", "failed")
    assert message.startswith("the fault is still there: gpu2's fuse has blown")
    assert service.board.timeline.log.after(0)[-1].kind == "power-failed"
    service.rig.repair()
    state, message = commanded(service, "clear")[-1]
    assert (state, "must reboot" in message, all(service.rig.gpus("powered"))) == (
        "done",
        True,
        True,
    )
    assert service.view()["command"]["id"] == 2


def test_a_clear_that_restarts_a_converter_is_done(serve):
    service = serve()
    service.rig.board.parts["gpu2"].commanded_on = False
    service.run(2)
    assert any(each["kind"] == "converter-off" for each in service.view()["faults"])
    assert commanded(service, "clear")[-1][0] == "done"


def test_power_on_with_no_mains_says_what_it_waits_for_and_then_fails(serve):
    service = serve()
    assert commanded(service, "off")[-1][0] == "done"
    service.rig.inject("mains-lost")
    *waits, (state, message) = commanded(service, "on")
    assert ("pending", "switching on; waiting for step 1 of 10, supply") in waits
    assert (state, "Check the supply's mains" in message) == ("failed", True)


def test_a_command_whose_board_goes_away_does_not_stay_pending(serve):
    service = serve()
    service.write("POST", "power", json={"action": "cycle", "force": True})
    service.link.close("the port went away")
    assert service.view()["command"]["state"] == "failed"


def test_the_terminal_says_what_a_slow_command_waits_for(serve, monkeypatch, capsys):
    service = serve()
    service.write("POST", "power", json={"action": "cycle", "force": True})
    monkeypatch.setattr(power, "time", SimpleNamespace(sleep=service.run))
    api = SimpleNamespace(board=lambda _: service.board.view())
    assert power.outcome(api, service.board.view()).command.state == "done"
    assert "pausing before the start" in capsys.readouterr().err


def test_a_hung_daemon_is_told_of_and_leaves_a_command_in_doubt(monkeypatch, capsys):
    monkeypatch.setattr(transport, "_TELL_AFTER_S", 0)
    monkeypatch.setattr(transport, "_TIMEOUT", httpx.Timeout(0.5))
    with socket.create_server(("127.0.0.1", 0)) as hung:
        client = transport.Transport(f"http://127.0.0.1:{hung.getsockname()[1]}", "token")
        with contextlib.closing(client), pytest.raises(transport.UnreachableError) as raised:
            client.call("POST", "/boards/any/power")
    assert "may still be carried out" in str(raised.value)
    assert "still waiting for the daemon" in capsys.readouterr().err
