"""A coolant loop: blocks in parallel, the coolant's mass, a radiator and a pump.

Water's heat capacity is a fact. The other constants are a judgement, for four blocks, two 360 mm
radiators and a D5-class pump. They give a 300 W die about 23 °C over the coolant, and 1200 W of
coolant about 18 °C over the room. They are not to be tuned to suit the controller.
"""

import math

from sxmsim import physics

PUMP_RPM, PUMP_LAG_S = 4800.0, 0.5
RADIATOR_FAN_RPM, RADIATOR_FAN_LAG_S = 2000.0, 1.5

_W_PER_K_AT_A_LITRE_A_MINUTE = 4180 / 60
_TOP_FLOW = 4.0  # L/min
_FLOW_LAG_S = 0.5
_COOLANT_J_PER_K = 7000.0  # 1.3 litres, and the radiators' metal
_BLOCK_J_PER_K = 250.0  # 300 g of copper, 20 mL of coolant, and the module
_BLOCK_W_PER_K, _BLOCK_EXPONENT = 80.0, 0.6  # into the coolant, at the top flow
_STANDING_W_PER_K = 0.5  # what leaves a block with no flow
_STILL_AIR_W_PER_K, _FULL_AIR_W_PER_K, _AIRFLOW_EXPONENT = 6.0, 70.0, 0.8


def _exchanged(surface: float, stream: float) -> float:
    """Watts a kelvin between a surface and a stream that warms as it passes."""
    return stream * (1 - math.exp(-surface / stream)) if stream > 0 else 0.0


class Loop:
    """It starts as if it had idled for a long time."""

    def __init__(self, modules: list[physics.Module]) -> None:
        self.flow = 0.0  # L/min
        self.blocked = False
        self.j_per_k = _COOLANT_J_PER_K
        self._modules = modules
        idle_flow, idle_watts = _TOP_FLOW / 2, physics.IDLE_WATTS * len(modules)
        self.coolant_c = physics.INLET_C + idle_watts / self._radiator(idle_flow, 0.25)
        for module in modules:
            module.heatsink_c = self.coolant_c + physics.IDLE_WATTS / self._block(idle_flow)

    def _block(self, flow: float) -> float:
        surface = _BLOCK_W_PER_K * math.pow(flow / _TOP_FLOW, _BLOCK_EXPONENT)
        stream = flow * _W_PER_K_AT_A_LITRE_A_MINUTE / max(1, len(self._modules))
        return _STANDING_W_PER_K + _exchanged(surface, stream)

    @staticmethod
    def _radiator(flow: float, airflow: float) -> float:
        surface = _STILL_AIR_W_PER_K + _FULL_AIR_W_PER_K * math.pow(airflow, _AIRFLOW_EXPONENT)
        return _STANDING_W_PER_K + _exchanged(surface, flow * _W_PER_K_AT_A_LITRE_A_MINUTE)

    def advance(self, seconds: float, watts: list[float], pumping: float, airflow: float) -> None:
        """`watts` are each module's. `pumping` and the radiator's `airflow` are from 0 to 1."""
        steady = 0 if self.blocked else _TOP_FLOW * pumping
        self.flow = physics.approach(self.flow, steady, seconds, _FLOW_LAG_S)
        block = self._block(self.flow)
        gained = sum(block * (module.heatsink_c - self.coolant_c) for module in self._modules)
        lost = self._radiator(self.flow, airflow) * (self.coolant_c - physics.INLET_C)
        for module, own in zip(self._modules, watts, strict=True):
            module.exchange(seconds, own, self.coolant_c, block, _BLOCK_J_PER_K)
        self.coolant_c += (gained - lost) * seconds / self.j_per_k
