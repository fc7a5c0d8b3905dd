"""HP Common Slot and PMBus supplies, from the simulated supply to what the host is told."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sxmctl.boardfile.problems import BoardFileError
from sxmfw.sensing.supplies.hp import WattsScale
from sxmsim.glitch import Effect, Glitch
from sxmtest.rig import edited
from sxmtest.supply_rig import HP, PMBUS, with_supplies

BOTH = pytest.mark.parametrize("chip", [HP, PMBUS])
QUANTITIES = ("voltage", "current", "input_voltage", "input_power", "temperature", "speed")
CONFIRMED_S = 5


@pytest.fixture
def supplied(rig):
    def make(*chips, profile="retrofit", watts=250, seconds=1, **model):
        """`model` sets attributes of the first supply's controller, before the boot."""
        board = rig(profile, edits=with_supplies(*chips, profile=profile), seconds=0)
        vars(controller(board)).update(model)
        board.load(watts)
        board.run(1)
        board.connect()
        board.run_fed(seconds)
        return board

    return make


def controller(board, part="psu0"):
    return board.board.chips[part][0]


def readings(board, part="psu0"):
    sensors = board.sensors()
    return {quantity: sensors[f"{part}.{quantity}"] for quantity in QUANTITIES}


def wall_watts(board, part="psu0"):
    return pytest.approx(board.board.truth()["supplies"][part]["input_power"], abs=1)


def troubles(board):
    faults = board.state().faults
    return {(each.part, each.kind): each.detail for each in faults if each.part.startswith("psu")}


def ever_troubled(board):
    return [event for event in board.events() if event.part.startswith("psu")]


def switch_output(board, on):
    """As the host does through PS_ON#. The supplies keep their mains."""
    board.board.switching.latched = not on
    board.board.propagate()


def test_an_hp_supply_decodes_its_vectors(supplied, vectors):
    board = supplied(HP, HP)
    for row in vectors["hp-common-slot"]:
        part = {0x5F: "psu0", 0x58: "psu1"}[row["options"]["address"]]
        model, request = controller(board, part), bytes.fromhex(row["request"])
        reply, usual = bytes.fromhex(row["raw"]), model.read
        assert sum(usual(request)) % 256 == 0 and any(usual(request))
        model.read = lambda asked, mine={request: reply}, usual=usual: mine.get(asked, usual(asked))
        board.run(1)
        assert readings(board, part)[row["quantity"]] == row["value"]


@BOTH
def test_two_supplies_give_what_each_does(supplied, chip):
    board = supplied(chip, chip, seconds=12)
    for part, unit in board.board.supplies.items():
        true = (unit.volts, unit.amps, 230, unit.input_watts, unit.surface_c, unit.rpm)
        assert list(readings(board, part).values()) == pytest.approx(true, rel=0.005)
    assert not [name for name in board.sensors() if name.startswith("psu") and ".power" in name]
    assert board.faults() == set()


@BOTH
def test_standby_and_light_load_are_no_fault_and_nothing_is_written(supplied, chip):
    board = supplied(chip, chip, watts=3, seconds=CONFIRMED_S, sets_bit_0=True)
    switch_output(board, False)
    board.client.power("clear")
    board.run_fed(CONFIRMED_S)
    found = readings(board)
    assert (found["voltage"], found["current"], found["input_voltage"]) == (0, 0, 230)
    switch_output(board, True)
    board.run_fed(CONFIRMED_S)
    assert readings(board)["voltage"] > 12
    assert ever_troubled(board) == []
    assert controller(board).writes == []


def test_an_hp_supply_that_answers_only_when_on_is_missed_only_then(supplied):
    board = supplied(HP, answers_on_standby=False)
    switch_output(board, False)
    board.run_fed(8)
    assert set(readings(board).values()) == {None}
    switch_output(board, True)
    board.run_fed(2)
    assert readings(board)["voltage"] > 11.4 and ever_troubled(board) == []
    board.inject("sensor-lost", "psu0")
    board.run_fed(CONFIRMED_S)
    assert "no answer" in troubles(board)["psu0", "sensor-lost"]


@pytest.mark.parametrize("counts_a_watt", [1, 2])
def test_hp_wall_watts_are_missing_until_the_load_proves_their_scale(supplied, counts_a_watt):
    board = supplied(HP, watts=20, seconds=12, counts_a_watt=counts_a_watt)
    assert readings(board)["input_power"] is None
    board.load(250)
    board.run_fed(5)
    assert readings(board)["input_power"] is None
    board.run_fed(6)
    assert readings(board)["input_power"] == wall_watts(board)
    switch_output(board, False)
    board.run(1)
    assert readings(board)["input_power"] == wall_watts(board)


@pytest.mark.parametrize("counts_a_watt", [0.5, 1.5, 4])
def test_hp_wall_watts_that_fit_neither_scale_are_never_given(supplied, counts_a_watt):
    board = supplied(HP, counts_a_watt=counts_a_watt)
    for _ in range(13):
        board.run_fed(1)
        assert readings(board)["input_power"] is None
    assert readings(board)["current"] > 80 and troubles(board) == {}


def test_a_stated_divisor_holds_until_the_supply_contradicts_it(supplied):
    board = supplied(HP + ", watts_divisor: 1", watts=20)
    assert readings(board)["input_power"] == wall_watts(board)
    controller(board).counts_a_watt = 2
    board.load(250)
    board.run_fed(1)
    assert readings(board)["input_power"] is None
    board.run_fed(16)
    assert readings(board)["input_power"] == wall_watts(board)


def test_an_hp_supply_that_was_away_must_prove_its_scale_again(supplied):
    board = supplied(HP, seconds=11)
    board.inject("sensor-lost", "psu0")
    board.run(1)
    controller(board).counts_a_watt = 1
    board.load(2)
    board.repair()
    board.run(2)
    assert readings(board)["voltage"] and readings(board)["input_power"] is None


@given(st.integers(0, 2), st.lists(st.tuples(st.integers(0, 6000), st.integers(100, 2400))))
def test_watts_under_load_always_give_a_possible_efficiency(stated, samples):
    scale = WattsScale(stated)
    for count, output_w in samples:
        for _ in range(25):
            milliwatts = scale.under_load(count, output_w)
            assert milliwatts is None or 0.69 < output_w * 1000 / milliwatts <= 1


@pytest.mark.parametrize("chip", [HP, PMBUS, PMBUS + ", pec: false"])
def test_a_supply_that_answers_zeros_gives_no_value_at_any_time(supplied, chip):
    board = supplied(chip)
    board.inject("supply-zeros", "psu0")
    for _ in range(10):
        board.run(0.1)
        assert 0 not in readings(board).values()
    board.run_fed(CONFIRMED_S)
    assert set(readings(board).values()) == {None}
    assert list(troubles(board)) == [("psu0", "sensor-lost")]


@pytest.mark.parametrize(
    ("register", "quantity"), [(0x0E, "voltage"), (0x08, "input_voltage"), (0x0C, "input_power")]
)
def test_one_hp_register_at_zero_is_missing_while_amps_flow(supplied, register, quantity):
    board = supplied(HP + ", watts_divisor: 2", HP)
    registers = controller(board).registers
    controller(board).registers = lambda: registers() | {register: 0}
    board.run_fed(CONFIRMED_S)
    assert readings(board)[quantity] is None and troubles(board) == {}


@pytest.mark.parametrize("chip", [HP + ", watts_divisor: 2", PMBUS])
def test_one_spoilt_transfer_changes_nothing(supplied, chip):
    board = supplied(chip)
    before = readings(board)
    for effect in Effect:
        for skipped in range(11):
            board.board.glitch = Glitch(effect, skipped, 3, 0x5F)
            for _ in range(6):
                board.run(0.1)
                assert all(value in (None, before[key]) for key, value in readings(board).items())
    board.run(1)
    assert readings(board) == before and ever_troubled(board) == []


@pytest.mark.parametrize(
    ("chip", "damage", "kind", "words"),
    [
        (HP, "supply-unplugged", "supply-fault", "it has no mains, judging by its readings"),
        (HP, "supply-tripped", "supply-fault", "its output is off while another"),
        (HP, "supply-fan-stall", "supply-fault", "its fan stands still under load"),
        (HP, "supply-hot", "supply-warning", "temperature high, judging"),
        (PMBUS, "supply-unplugged", "supply-fault", "it has no mains"),
        (PMBUS, "supply-tripped", "supply-fault", "overload"),
        (PMBUS, "supply-fan-stall", "supply-fault", "a failed fan"),
        (PMBUS, "supply-hot", "supply-warning", "temperature high"),
    ],
)
def test_one_of_two_that_fails_is_named_and_nothing_is_cut(supplied, chip, damage, kind, words):
    board = supplied(chip, chip, profile="pex8749", seconds=4)
    board.inject(damage, "psu1")
    board.run_fed(CONFIRMED_S)
    assert board.faults() == {("psu1", kind)}
    assert troubles(board)["psu1", kind].startswith(words)
    assert board.gpus("power_losses") == [0] * 4 and all(board.gpus("powered"))
    board.repair()
    board.run_fed(CONFIRMED_S + 1)
    assert ("psu1", "supply-fault") not in board.faults()


@BOTH
def test_an_unplugged_supply_that_falls_silent_is_named(supplied, chip):
    board = supplied(chip, chip)
    board.board.supplies["psu1"].shares_standby = False
    board.inject("supply-unplugged", "psu1")
    board.run(CONFIRMED_S)
    assert list(troubles(board)) == [("psu1", "sensor-lost")]
    assert "may have no mains" in troubles(board)["psu1", "sensor-lost"]


def test_a_pmbus_supply_that_sees_the_others_12_v_is_still_known_to_be_off(supplied):
    board = supplied(PMBUS, PMBUS)
    board.board.supplies["psu1"].sees_the_feed = True
    board.inject("supply-tripped", "psu1")
    board.run(CONFIRMED_S)
    assert troubles(board) == {("psu1", "supply-fault"): "overload"}


def test_a_status_bit_that_outlasts_its_cause_is_no_fault(supplied):
    board = supplied(PMBUS, PMBUS)
    board.inject("supply-unplugged", "psu0")
    board.inject("supply-fan-stall", "psu1")
    board.run(1)
    board.repair()
    board.run(8)
    recorded = {("psu1", "supply-warning"): "it has recorded a failed fan, and has run since"}
    assert troubles(board) == recorded
    switch_output(board, False)
    board.run(CONFIRMED_S)
    assert troubles(board) == recorded


@pytest.mark.parametrize(
    ("lacks", "missing"),
    [
        ({0x97, 0x90}, {"input_power", "speed"}),
        ({0x20}, {"voltage"}),
        ({0x88, 0x8C, 0x8D, 0x8E}, {"input_voltage", "current", "temperature"}),
        ({0x79, 0x7C}, set()),
    ],
)
def test_a_command_that_a_pmbus_supply_lacks_is_only_a_missing_value(supplied, lacks, missing):
    board = supplied(PMBUS, PMBUS, seconds=CONFIRMED_S, lacks=lacks, sets_bit_0=True)
    assert {key for key, value in readings(board).items() if value is None} == missing
    assert troubles(board) == {}
    board.inject("supply-unplugged", "psu0")
    board.run(CONFIRMED_S)
    assert troubles(board) == {("psu0", "supply-fault"): "it has no mains"}


def test_with_no_pec_a_spoilt_vout_mode_does_not_last(supplied):
    board = supplied(PMBUS + ", pec: false")
    usual = controller(board).read
    controller(board).read = lambda asked: b"\x16" if asked == b"\x20" else usual(asked)
    board.reset()
    assert readings(board)["voltage"] < 7
    controller(board).read = usual
    board.run(1)
    assert readings(board)["voltage"] > 11.4


def test_a_pmbus_supply_with_no_pec_says_so(supplied):
    board = supplied(PMBUS, seconds=CONFIRMED_S, has_pec=False)
    assert "packet error check" in troubles(board)["psu0", "sensor-lost"]


@BOTH
def test_a_low_output_is_a_sag(supplied, chip):
    board = supplied(chip)
    board.inject("rail-sag")
    board.run_fed(CONFIRMED_S)
    assert board.faults() == {("psu0", "rail-sag")}


@BOTH
def test_a_supply_that_is_off_does_not_excuse_a_fan_that_another_feeds(supplied, chip):
    board = supplied(chip, seconds=4)
    unit = board.board.supplies["psu0"]
    unit.shares_standby = False
    board.board.supply.units.remove(unit)  # one that the file does not list carries the load
    board.inject("supply-tripped", "psu0")
    board.inject("fan-stall", "fan0")
    board.run_fed(10)
    assert readings(board)["voltage"] == 0
    assert ("fan0", "fan-stall") in board.faults()


@BOTH
def test_a_cut_is_no_fault_of_the_supplies_which_show_whether_it_took(supplied, chip):
    board = supplied(chip, chip, profile="retrofit-relay")
    board.client.power("off", force=True)
    board.run(7)
    assert (board.state().power, board.faults()) == ("off", set())
    board.inject("relay-stuck")
    board.run(6)  # with no feed, so only the supplies can tell
    assert ("board", "cannot-cut-power") in board.faults() and ever_troubled(board) == []


def test_a_supply_that_went_off_does_not_hide_gpus_that_stayed_on(supplied):
    board = supplied(HP, profile="retrofit-relay")
    board.inject("relay-stuck")
    board.client.power("off", force=True)
    registers = controller(board).registers
    controller(board).registers = lambda: registers() | {0x0E: 0, 0x10: 0}
    board.run_fed(7)
    assert ("board", "cannot-cut-power") in board.faults()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("kind: supply", "kind: other", "needs a part of its own"),
        ("psu0:", "input:", "`input` is the 12 V feed"),
        ("kind: supply", "kind: supply\n    fuse: true", "cannot have `fuse`"),
        ("0x5f}", "0x5f}, {chip: pmbus, bus: i2c1, address: 0x59}", "has two supplies"),
        ("0x5f", "0x57", "answers at 0x58 to 0x5f"),
        ("sensor: gpu0.memory_temperature", "sensor: psu0.temperature", "no zone can follow"),
    ],
)
def test_a_file_cannot_hand_a_supplys_readings_to_a_rule_that_cuts(old, new, cause):
    with pytest.raises(BoardFileError, match=cause):
        edited("retrofit", (*with_supplies(HP), (old, new)))
