"""The host's driver, which a board file lists as a chip of each GPU that it reports on."""

from sxmsim.chips.base import Sensor
from sxmsim.parts import Gpu


class Host(Sensor):
    names = ("host",)
    implies = Gpu
