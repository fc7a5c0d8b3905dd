"""One chip a file: registers in, readings out, no policy. The keys are the board file's names."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Each driver's module and class.
SENSORS = {
    "host": "host.HostFeed",
    "ina226": "ina226.Ina226",
    "lm25066": "lm25066.Lm25066",
    "lm75": "tmp1075.Lm75",
    "ntc": "ntc.Ntc",
    "smbpbi": "smbpbi.Smbpbi",
    "tmp1075": "tmp1075.Tmp1075",
    "tps546": "tps546.Tps546",
}
MUXES = {"tca9548a": "tca9548a.Tca9548a"}


def load(driver: str) -> "Any":
    from sxmfw.sensing.drivers import (
        host,
        ina226,
        lm25066,
        ntc,
        smbpbi,
        tca9548a,
        tmp1075,
        tps546,
    )

    return {
        "host.HostFeed": host.HostFeed,
        "ina226.Ina226": ina226.Ina226,
        "lm25066.Lm25066": lm25066.Lm25066,
        "ntc.Ntc": ntc.Ntc,
        "smbpbi.Smbpbi": smbpbi.Smbpbi,
        "tca9548a.Tca9548a": tca9548a.Tca9548a,
        "tmp1075.Lm75": tmp1075.Lm75,
        "tmp1075.Tmp1075": tmp1075.Tmp1075,
        "tps546.Tps546": tps546.Tps546,
    }[driver]
