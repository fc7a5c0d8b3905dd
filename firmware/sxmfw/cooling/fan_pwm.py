"""The PWM wire of a 4-wire fan.

Source: Intel, 4-Wire PWM Controlled Fans Specification, pp. 9-14: 25 kHz, high means run.
"""

from sxmproto.curve import FULL_DUTY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_HERTZ = 25_000
_ALWAYS_HIGH = 65535


class FanPwm:
    """Starts at full speed. `inverted`: the GPIO drives a transistor that pulls the wire low."""

    def __init__(self, open_pwm: "Callable[[int, int], Any]", inverted: bool) -> None:
        self._inverted = inverted
        self._pwm = open_pwm(_HERTZ, self._level(FULL_DUTY))

    def set_duty(self, duty: int) -> None:
        self._pwm.duty_u16(self._level(duty))

    def _level(self, duty: int) -> int:
        high = duty // 10 * _ALWAYS_HIGH // (FULL_DUTY // 10)  # stays a small integer
        return _ALWAYS_HIGH - high if self._inverted else high
