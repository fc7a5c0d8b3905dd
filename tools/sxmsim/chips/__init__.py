"""Chips at register level. They share their sources with the firmware, and no code or data.

A model is found by its `names`, so a new one is one new file in this folder.
"""

import importlib
import inspect
import pkgutil
from typing import Any

from sxmsim.chips.base import Sensor
from sxmsim.chips.tca9535 import Tca9535
from sxmsim.chips.tca9548a import Tca9548a


def _by_name(kind: type) -> dict[str, Any]:
    modules = (
        importlib.import_module(f"{__name__}.{each.name}")
        for each in pkgutil.iter_modules(__path__)
    )
    return {
        name: model
        for module in modules
        for _, model in inspect.getmembers(module, inspect.isclass)
        if issubclass(model, kind)
        for name in vars(model).get("names", ())
    }


MODELS: dict[str, type[Sensor]] = _by_name(Sensor)
EXPANDERS: dict[str, type[Tca9535]] = _by_name(Tca9535)
MUXES: dict[str, type[Tca9548a]] = _by_name(Tca9548a)
