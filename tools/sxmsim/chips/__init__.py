"""Chips at register level. They share their sources with the drivers, and no code."""

from collections.abc import Callable

from sxmsim.chips import ina226, lm25066, ntc, smbpbi, tmp1075, tps546
from sxmsim.parts import Part, Spec

MODELS: dict[str, Callable[[Part, Spec], object]] = {
    "host": lambda part, options: None,
    "ina226": ina226.Ina226,
    "lm25066": lm25066.Lm25066,
    "lm75": tmp1075.Lm75,
    "ntc": ntc.Ntc,
    "smbpbi": smbpbi.Smbpbi,
    "tmp1075": tmp1075.Tmp1075,
    "tps546": tps546.Tps546,
}
