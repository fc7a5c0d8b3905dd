"""One chip a file: registers in, readings out, no policy. The keys are the board file's names."""

from sxmfw.drivers import host, ina226, lm25066, ntc, smbpbi, tca9535, tca9548a, tmp1075, tps546

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from sxmfw.drivers.base import Options, Sensor

SENSORS: "dict[str, Callable[[Any, Options], Sensor]]" = {
    "host": host.HostFeed,
    "ina226": ina226.Ina226,
    "lm25066": lm25066.Lm25066,
    "lm75": tmp1075.Lm75,
    "ntc": ntc.Ntc,
    "smbpbi": smbpbi.Smbpbi,
    "tmp1075": tmp1075.Tmp1075,
    "tps546": tps546.Tps546,
}
MUXES = {"tca9548a": tca9548a.Tca9548a}
EXPANDERS = {"tca9535": tca9535.Tca9535}
