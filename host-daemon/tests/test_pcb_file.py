"""A PCB's own keys: their checks, and what the daemon refuses because of them."""

import contextlib

import pytest

from sxmctl.boardfile.changes import added_hazard, cooling_hazard, power_hazard
from sxmctl.boardfile.loading import load, load_new
from sxmctl.boardfile.problems import BoardFileError
from sxmctl.cli.first_flash import FlashOptions, write_image
from sxmctl.errors import BadInputError, ConflictError
from sxmctl.sessions.apply import apply_board_file
from sxmctl.sessions.operation_lock import OperationLock
from sxmtest import fake_runtime, pcb_rig
from sxmtest.pcb_rig import HOST_POWER, PANEL, active_low
from sxmtest.rig import edited_text, make_rig
from sxmtest.updating_daemon import UpdatingDaemon

EVERYTHING = pcb_rig.everything("passive")


def board_file(edits=(), profile="passive"):
    return load(edited_text(profile, edits).encode())


def first_problem(edits, profile="passive"):
    with pytest.raises(BoardFileError) as error:
        board_file(edits, profile)
    return error.value.problems[0].message


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("mcu: rp2040", "mcu: rp2004", "did you mean 'rp2040'?"),
        ("mcu: rp2040", "mcu: Pico", "A Pico uses GP29 itself; for a bare chip, add `mcu: rp2040`"),
        ("pin: GP29", "pin: GP23", "cannot be input's divider (ADC); use GP26 to GP29"),
        ("led: GP25", "led: GP30", "GP30 cannot be the LED; use GP0 to GP29"),
        ("button: GP22", "button: GP5", "GP5 is used twice"),
        ("pwm: GP8", "pwm: GP23", "on GP23 shares a PWM channel with GP7"),
        ("47000, bottom_ohm: 10000", "10000, bottom_ohm: 47000", "turns 12 V into 9.89 V"),
        ("top_ohm: 47000", "top_ohm: 470000", "too little to measure"),
        ("47000, bottom_ohm: 10000", "4700, bottom_ohm: 1000", "harm an unpowered MCU"),
        ("{led: GP25, button: GP22, buzzer: GP21}", "{}", "`panel` needs `led`"),
        ("start_delay_ms: 500", "start_delay_ms: -1", "start_delay_ms"),
    ],
)
def test_a_mistake_is_named(old, new, cause):
    assert cause in first_problem((*EVERYTHING, (old, new)))


@pytest.mark.parametrize("key", ["host_power: GP5", "start_delay_ms: 100"])
def test_a_relay_takes_neither_the_hosts_power_nor_a_delay(key):
    edit = "cut: GP15", f"cut: GP15, {key}"
    assert "does not go with `cut`" in first_problem([edit], "retrofit-relay")


def test_a_pico_lends_gp25_only_to_an_led_and_a_button_needs_a_job():
    assert board_file(PANEL, "retrofit").panel.led == "GP25"
    on_gp25 = (*PANEL, ("led: GP25, button: GP22", "button: GP25"))
    assert "GP25 cannot be the button" in first_problem(on_gp25)
    assert "would do nothing" in first_problem((*PANEL, (", buzzer: GP21", "")), "retrofit")


def test_following_only_a_new_power_pin_is_a_hazard():
    """If it is not wired, it reads as a host that is off."""
    alone = board_file((*HOST_POWER, ("  host_perst: GP5\n", "")))
    assert power_hazard(board_file(), board_file(HOST_POWER)) is None
    assert "only by GP24" in power_hazard(board_file(HOST_POWER), alone)
    assert power_hazard(alone, alone) is None


def test_undoing_which_fan_follows_which_gpu_is_a_hazard():
    """As when a profile is applied over what `setup` has measured."""

    def with_fans(of_gpu0, of_gpu1):
        edits = (("[fan0]", "[first]"), ("[fan1]", of_gpu1), ("[first]", of_gpu0))
        return board_file(edits, "retrofit")

    profile, crossed = with_fans("[fan0]", "[fan1]"), with_fans("[fan1]", "[fan0]")
    both = with_fans("[fan0, fan1]", "[fan0, fan1]")
    assert "stops fan1 following gpu0" in cooling_hazard(crossed, profile, ())
    assert "stops fan1 following gpu0" in cooling_hazard(both, profile, ())
    assert cooling_hazard(crossed, both, ()) is None


def test_nothing_inverts_an_enable_unasked_even_with_the_power_off(tmp_path):
    files = {"settings.json": b'{"version": 1, "policy": "off"}'}
    rig = make_rig(tmp_path / "flash", "passive", edits=active_low("P00"), files=files, seconds=1)
    with contextlib.closing(rig):
        rig.client.power("off")
        with UpdatingDaemon(rig, tmp_path) as daemon:
            assert daemon.board.view().power == "off"
            with pytest.raises(ConflictError, match="changes `active_low` of P00"):
                apply_board_file(daemon.connection(), OperationLock(), board_file(), False)
            with pytest.raises(ConflictError, match="does not know `active_low`"):
                daemon.update({"sxmfw/assembly.mpy": b"as release 0.3.1 has"})
        assert (rig.mcu.boots, rig.board.supply.starts) == (1, 0)


ON_AN_ADC_PIN = (("overt: GP19", "overt: GP27"),)


def test_overt_on_an_adc_pin_is_refused_in_a_new_design_with_a_latch():
    text = edited_text("passive", ON_AN_ADC_PIN)
    with pytest.raises(BoardFileError, match="gpu3's THERM_OVERT# must move off GP27") as refusal:
        load_new(text.encode(), "board.yaml")
    assert "GP27" in text.splitlines()[refusal.value.problems[0].line - 1]
    load_new(text.replace("  latch:", "  # latch:").encode(), "board.yaml")


@pytest.mark.parametrize("is_built_so", [False, True])
def test_overt_on_an_adc_pin_is_applied_only_to_a_board_that_has_it(tmp_path, is_built_so):
    rig = make_rig(tmp_path / "flash", "passive", edits=ON_AN_ADC_PIN * is_built_so, seconds=1)
    file = load(edited_text("passive", (*ON_AN_ADC_PIN, ("[40, 25]", "[40, 30]"))).encode())
    refusal = pytest.raises(ConflictError, match="must move off GP27")
    with contextlib.closing(rig), UpdatingDaemon(rig, tmp_path) as daemon:
        with contextlib.nullcontext() if is_built_so else refusal:
            apply_board_file(daemon.connection(), OperationLock(), file, False)
        assert (rig.stored("board.json")["parts"]["gpu3"]["overt"] == "GP27") == is_built_so


def test_a_coolant_target_over_its_warning_is_refused_only_in_a_new_file():
    def water(target):
        edit = ("  coolant:\n    fans:", f"  coolant:\n    target: {target}\n    fans:")
        return edited_text("water", [edit]).encode()

    with pytest.raises(BoardFileError, match="warning level of 52 °C, and not 52") as refusal:
        load_new(water(52), "board.yaml")
    assert b"target" in water(52).splitlines()[refusal.value.problems[0].line - 1]
    good, stored = load_new(water(45), "board.yaml"), load(water(75))
    assert "and not 75" in added_hazard(good, stored)
    assert added_hazard(stored, stored) is None


def test_a_bare_chip_is_not_given_the_runtime_with_a_radio(tmp_path):
    (tmp_path / "w.uf2").write_bytes(fake_runtime.runtime("pico-w"))
    asked = FlashOptions(b'{"mcu": "rp2040"}', tmp_path / "w.uf2", None, True, "")
    with pytest.raises(BadInputError, match="takes GP23 to GP25 and GP29"):
        write_image(asked, tmp_path / "out.uf2")
