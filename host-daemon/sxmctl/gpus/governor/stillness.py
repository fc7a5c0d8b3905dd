"""Finds a die's reading that stands still although its GPU has long drawn far less.

The MCU suspects a reading when the power rises by much. Under a fan limit, the governor answers a
frozen one with less power, or with a little more, so the MCU would never see it. A reading that
has stood still for long is therefore tested: its GPU is slowed until it changes. A real one does
so within seconds. The thresholds are a judgement, tried on the simulated board.
"""

from dataclasses import dataclass

from sxmctl.gpus.governor.filters import low_pass

_LAG_S = 20.0  # so that a short burst, which may move no reading, counts for little
_FALL_WATTS, _LASTS_S = 40.0, 45.0
_TEST_WATTS = 55.0  # taken off; with the lag, the fall above is reached in half a minute
_RISE_WATTS, _RISEN_S = 8.0, 45.0  # with limited fans, that much warms a die by about 2 °C
_STEADY_S = 300.0
_LOADED_WATTS = 140.0  # with less, there is nothing to take off, and no danger


@dataclass(frozen=True)
class Stillness:
    die: float | None = None
    watts: float = 0  # smoothed
    first_watts: float = 0  # when the reading last changed
    most_watts: float = 0  # since then
    still_s: float = 0
    fallen_s: float = 0
    test_watts: float | None = None  # the most that it may draw, until the reading changes

    @property
    def is_frozen(self) -> bool:
        return self.fallen_s >= _LASTS_S

    @property
    def is_doubted(self) -> bool:
        """True also once a test has gone on for longer than a real reading takes to answer."""
        has_fallen = self.watts < self.most_watts - _FALL_WATTS / 2
        return self.is_frozen or bool(self.test_watts and has_fallen)


def _is_due_a_test(last: Stillness) -> bool:
    has_risen = last.most_watts - last.first_watts >= _RISE_WATTS
    return last.watts >= _LOADED_WATTS and last.still_s >= (_RISEN_S if has_risen else _STEADY_S)


def follow(
    last: Stillness, die: float | None, draw: float, is_held: bool, elapsed_s: float
) -> Stillness:
    """`is_held` says that the reading decides the GPU's watts. No other GPU is tested."""
    watts = low_pass(last.watts or draw, draw, elapsed_s, _LAG_S)
    # After a fall, the smoothed watts lag behind. A die under water has settled long before them.
    drawn = min(watts, draw)
    if die != last.die:
        return Stillness(die, watts, first_watts=watts, most_watts=drawn)
    has_fallen = last.is_frozen or watts < last.most_watts - _FALL_WATTS
    is_tested = is_held and _is_due_a_test(last)
    return Stillness(
        die,
        watts,
        last.first_watts,
        most_watts=max(last.most_watts, drawn),
        still_s=last.still_s + elapsed_s,
        fallen_s=last.fallen_s + elapsed_s if has_fallen else 0,
        test_watts=last.test_watts or (watts - _TEST_WATTS if is_tested else None),
    )
