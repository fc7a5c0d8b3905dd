"""The error that the simulator shows to its user."""


class SimulatorError(Exception):
    """Something that the user can put right; the message says how."""
