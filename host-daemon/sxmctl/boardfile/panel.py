"""The `panel` section of a board file. See docs/power.md#the-panel."""

from pydantic import Field

from sxmctl.boardfile.fields import Gpio, Section


class Panel(Section):
    led: Gpio | None = Field(None, description="High lights it")
    button: Gpio | None = Field(None, description="A normally-open switch to ground")
    buzzer: Gpio | None = Field(None, description="High sounds it; it must make its own tone")
