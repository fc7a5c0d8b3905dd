"""Server supplies as parts: each takes an equal share of the 12 V feed's load.

Their losses, heat and fans are a judgement. The 11.5 W on standby was metered on a DPS-1200FB, in
raplin/DPS-1200FB's issue 5.
"""

from sxmsim import physics
from sxmsim.parts import Input, Supply

FAULTS = ("supply-unplugged", "supply-tripped", "supply-fan-stall", "supply-hot", "supply-zeros")

_MAINS_VOLTS = 230.0
_STANDBY_WATTS, _RUNNING_WATTS = 11.5, 18.0
_LOSS_SHARE = 0.06
_RISE_C_PER_LOST_WATT = 0.3
_HOT_C = 97.0
_SLOWEST_RPM, _RPM_PER_WATT = 3300, 6


class Feed(Supply):
    """The 12 V feed. If the board file lists supplies, it needs one of them to work."""

    def __init__(self) -> None:
        super().__init__()
        self.units: list[ServerSupply] = []

    def switch(self, up: bool) -> None:
        super().switch(up and (not self.units or any(unit.can_run for unit in self.units)))


class ServerSupply(Input):
    def __init__(self, supply: Supply) -> None:
        super().__init__(supply)
        assert isinstance(supply, Feed)
        self.shares_standby = True  # with no mains, its controller runs from the others
        self.sees_the_feed = False  # while it is off, its voltmeter reads the others' 12 V
        self._units = supply.units
        self._units.append(self)

    @property
    def has_mains(self) -> bool:
        return self.supply.mains and "supply-unplugged" not in self.damage

    @property
    def has_standby(self) -> bool:
        return any(unit.has_mains for unit in (self._units if self.shares_standby else [self]))

    @property
    def can_run(self) -> bool:
        return self.has_mains and "supply-tripped" not in self.damage

    @property
    def live(self) -> bool:
        return self.supply.up and self.can_run

    @property
    def volts(self) -> float:
        """At its terminals, which come before any corroded lug."""
        feed = self.supply
        if not (feed.up and (self.live or self.sees_the_feed)):
            return 0.0
        return feed.volts + feed.extra_ohms * feed.watts / feed.volts

    @property
    def watts(self) -> float:
        return self.supply.watts / sum(unit.live for unit in self._units) if self.live else 0.0

    @property
    def input_volts(self) -> float:
        return _MAINS_VOLTS if self.has_mains else 0.0

    @property
    def input_watts(self) -> float:
        if self.live:
            return self.watts * (1 + _LOSS_SHARE) + _RUNNING_WATTS
        return _STANDBY_WATTS if self.has_mains else 0.0

    @property
    def surface_c(self) -> float:
        if "supply-hot" in self.damage:
            return _HOT_C
        return physics.INLET_C + (self.input_watts - self.watts) * _RISE_C_PER_LOST_WATT

    @property
    def rpm(self) -> float:
        turns = self.live and "supply-fan-stall" not in self.damage
        return _SLOWEST_RPM + self.watts * _RPM_PER_WATT if turns else 0.0

    def truth(self) -> dict[str, float]:
        return {
            "on": self.live,
            "power": round(self.watts, 2),
            "input_power": round(self.input_watts, 2),
        }
