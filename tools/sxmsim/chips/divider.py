"""Two resistors from a rail to ground, with an ADC pin between them."""

from sxmsim.chips.base import PAD_PULL_OHMS, Sensor


class Divider(Sensor):
    names = ("divider",)

    def level(self, pull: int = 0) -> float:
        """Returns the pin's voltage as a share of the ADC's reference."""
        damage, reference = self.part.damage, self.options["reference_v"]
        top = 0 if "divider-open" in damage else 1 / self.options["top_ohm"]
        bottom = 0 if "sensor-lost" in damage else 1 / self.options["bottom_ohm"]
        pad = abs(pull) / PAD_PULL_OHMS
        amps: float = self.part.volts * top + reference * pad * (pull > 0)
        return min(1.0, amps / (top + bottom + pad) / reference) if amps else 0.0
