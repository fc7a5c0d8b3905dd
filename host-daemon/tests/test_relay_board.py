"""A board with a relay, as the host sees it: its file, its explanations, and the guards."""

import pytest

from sxmctl.api.bodies import PowerAction
from sxmctl.api.power import switch_power
from sxmctl.api.redfish.health import power_state
from sxmctl.boardfile.changes import power_hazard
from sxmctl.boardfile.compiled import to_document, to_yaml
from sxmctl.boardfile.loading import load
from sxmctl.boardfile.problems import BoardFileError
from sxmctl.boardfile.sources import read_source
from sxmctl.gpus.messages import GpuReading
from sxmtest.rig import make_rig
from sxmtest.whole_daemon import WholeDaemon

EXPANDER = "expander: {chip: tca9535, bus: i2c0, address: 0x20}"


def with_power(section):
    return load(read_source("retrofit") + f"power: {{{section}}}\n".encode())


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        (f"cut: GP15, {EXPANDER}", "`expander` does not go with `cut`"),
        ("cut: GP15, sequence: [{name: supply, enable: P00}]", "`sequence` does not go with"),
        ("cut: GP15, host_perst: GP16", "`host_perst` does not go with"),
        ("cut: GP15, policy: off", "cannot follow the policy `off`"),
        ("cut: GP15, policy: on", "cannot follow the policy `on`"),
        ("cut: GP6", "GP6"),
        ("cut: GP25", "GP25"),
        ("policy: on", "needs `cut`, or else an `expander`"),
    ],
)
def test_a_mistake_in_the_section_is_named(section, cause):
    with pytest.raises(BoardFileError) as raised:
        with_power(section)
    assert any(cause in problem.message for problem in raised.value.problems)


def test_the_profile_is_retrofit_with_a_relay_and_survives_an_export():
    shipped = to_document(load(read_source("retrofit-relay")))
    names = {key: shipped[key] for key in ("name", "description")}
    assert shipped == to_document(with_power("cut: GP15")) | names
    assert to_document(load(to_yaml(shipped).encode())) == shipped


def test_only_moving_or_dropping_the_relay_is_a_hazard():
    without, relay = load(read_source("retrofit")), with_power("cut: GP15")
    assert power_hazard(without, relay) is None and power_hazard(relay, relay) is None
    assert "drops the relay" in power_hazard(relay, without)
    assert "moves the relay" in power_hazard(relay, with_power("cut: GP14"))


@pytest.fixture
def daemon(tmp_path):
    rig = make_rig(tmp_path / "flash", "retrofit-relay")
    with WholeDaemon(rig, tmp_path) as made:
        made.run(3)
        yield made
    rig.close()


@pytest.mark.parametrize("stuck", [False, True])
def test_a_dead_fan_is_explained_from_the_stall_to_the_cut(daemon, stuck):
    rig = daemon.rig
    rig.load(300)
    daemon.run(40)
    rig.inject("fan-stall", "fan1")
    if stuck:
        rig.inject("relay-stuck")
    stalled_at = rig.board.time
    while not rig.board.switching.relay.driven:
        assert rig.board.time < stalled_at + 200
        daemon.run(1)
    seconds = rig.board.time - stalled_at
    daemon.run(8)
    found = daemon.get(f"/api/v1/boards/{daemon.board.id}/explanation")[0].json()
    said, _, rest = found["summary"].partition("; likely cause: fan1 had stalled ")
    assert (said, int(rest.split()[0])) == ("gpu1 is too hot", pytest.approx(seconds, abs=3))
    assert "a guard had lowered the GPUs' caps" in found["findings"]
    assert ("switch the supply off by hand" if stuck else "GPU should be off") in found["message"]
    assert power_state(daemon.board.view()) == ("On" if stuck else "Off")
    kinds = {fault.kind for fault in daemon.board.view().faults if fault.severity == "critical"}
    assert kinds == {"fan-stall", "overtemperature"} | ({"cannot-cut-power"} if stuck else set())


def test_gpus_that_the_relay_cut_are_not_lost_until_they_have_been_back(daemon):
    """A real driver goes on listing them as lost, until the host reboots."""
    read = daemon.driver.read

    def read_as_lost():
        return [GpuReading(uuid=each.uuid, name=each.name, lost=True) for each in read()]

    switch_power(daemon._context, daemon.board, PowerAction(action="cycle", force=True))
    daemon.driver.read = read_as_lost
    daemon.run(12)
    assert daemon.faults() == {(gpu, "feed-lost") for gpu in daemon.rig.board.gpus}
    daemon.driver.read = read
    daemon.run(3)
    daemon.driver.read = read_as_lost
    daemon.run(5)
    assert ("gpu0", "gpu-lost") in daemon.faults()
