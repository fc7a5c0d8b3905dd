"""The sheets that docs/hardware.md shows."""

from pathlib import Path

from circuits import backplane, latch, stages
from circuits.sheet import Sheet

FOLDER = Path(__file__).parents[2] / "docs/circuits"


def sheets() -> list[Sheet]:
    return [
        stages.fan(),
        stages.tach(),
        stages.relay(),
        latch.overt_gate(),
        latch.latch(),
        latch.ps_on(),
        backplane.perst(),
        backplane.standby(),
        backplane.i2c(),
        backplane.lm25066(),
    ]
