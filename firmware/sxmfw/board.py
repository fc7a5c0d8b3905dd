"""All that the plan describes, as running objects."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.common.errors import Reason
    from sxmfw.common.parts import Part
    from sxmfw.common.readings import Reading
    from sxmfw.cooling.system import Cooling
    from sxmfw.faults.latches import Latches
    from sxmfw.power.system import PowerSystem
    from sxmfw.sensing.energy import Meter
    from sxmfw.sensing.sensors import Sensors
    from sxmfw.switch.manager import Switch
    from sxmproto.plan.layout import ControlLaw


class Board:
    """The start-up adds each layer as it is built."""

    sensors: "Sensors"
    meters: "list[Meter]"
    cooling: "Cooling"
    power: "PowerSystem"
    latches: "Latches"
    switch: "Switch | None"
    problem: "tuple[int, Reason | None] | None" = None  # the fault of a board with no usable plan

    def __init__(
        self,
        name: str,
        plan_file: str,
        laws: "dict[str, ControlLaw]",
        policy: str,
        parts: "list[Part]",
        channels: "list[Reading]",
        steps: list[int],
    ) -> None:
        """The name is empty if there is no usable plan. The laws and the policy are the file's."""
        self.name = name
        self.plan_file = plan_file
        self.laws = laws
        self.policy = policy
        self.parts = parts
        self.channels = channels
        self.steps = steps
