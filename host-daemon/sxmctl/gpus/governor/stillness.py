"""Finds a die's reading that stands still although its GPU has long drawn far less.

The MCU suspects a reading when the power rises by much. Under a fan limit, the governor answers a
frozen one with less power, or with a little more, so the MCU would never see it. A reading that
has stood still for long is therefore tested: its GPU is slowed more and more until it changes. A
real one does so within seconds. The thresholds are a judgement, tried on the simulated board.
"""

from dataclasses import dataclass

from sxmctl.gpus.governor.filters import low_pass

_LAG_S = 20.0  # so that a short burst, which may move no reading, counts for little
_FALL_WATTS, _LASTS_S = 40.0, 45.0
_TEST_WATTS, _MORE_WATTS_PER_S = 55.0, 1.0  # taken off at first, and from then on
_SETTLING_WATTS, _SETTLING_S = 4.0, 15.0  # watts that still fall show a heatsink that still warms
_RISE_WATTS, _RISEN_S = 8.0, 45.0  # with limited fans, that much warms a die by about 2 °C
_STEADY_S = 300.0
_LOADED_WATTS = 90.0  # with less, even the slowest fans keep a die from harm


@dataclass(frozen=True)
class Stillness:
    die: float | None = None
    watts: float = 0  # smoothed
    first_watts: float = 0  # when the reading last changed
    was_settling: bool = False  # at that time
    most_watts: float = 0  # since then
    still_s: float = 0
    fallen_s: float = 0
    test_watts: float | None = None  # the most that it may draw, until the reading changes

    @property
    def is_frozen(self) -> bool:
        return self.fallen_s >= _LASTS_S

    @property
    def ignores_less_power(self) -> bool:
        return self.watts < self.most_watts - _FALL_WATTS / 2

    @property
    def is_doubted(self) -> bool:
        """True also once a test has gone on for longer than a real reading takes to answer."""
        return self.is_frozen or (self.test_watts is not None and self.ignores_less_power)


def _patience_s(last: Stillness) -> float:
    """Returns how long the reading may stand still before it is tested."""
    if last.was_settling or last.ignores_less_power:
        return _SETTLING_S
    return _RISEN_S if last.most_watts - last.first_watts >= _RISE_WATTS else _STEADY_S


def _test_watts(last: Stillness, drawn: float, is_held: bool, elapsed_s: float) -> float | None:
    if last.test_watts is not None:
        return max(last.test_watts - _MORE_WATTS_PER_S * elapsed_s, 0)
    is_due = is_held and last.watts >= _LOADED_WATTS and last.still_s >= _patience_s(last)
    return max(drawn - _TEST_WATTS, 0) if is_due else None


def follow(
    last: Stillness, die: float | None, draw: float, is_held: bool, elapsed_s: float
) -> Stillness:
    """`is_held` says that the reading decides the GPU's watts. No other GPU is tested."""
    watts = low_pass(last.watts or draw, draw, elapsed_s, _LAG_S)
    # After a fall, the smoothed watts lag behind. A die under water has settled long before them.
    drawn = min(watts, draw)
    if die != last.die:
        is_settling = watts - draw >= _SETTLING_WATTS
        return Stillness(die, watts, watts, is_settling, most_watts=drawn)
    has_fallen = last.is_frozen or watts < last.most_watts - _FALL_WATTS
    return Stillness(
        die,
        watts,
        last.first_watts,
        last.was_settling,
        most_watts=max(last.most_watts, drawn),
        still_s=last.still_s + elapsed_s,
        fallen_s=last.fallen_s + elapsed_s if has_fallen else 0,
        test_watts=_test_watts(last, drawn, is_held, elapsed_s),
    )
