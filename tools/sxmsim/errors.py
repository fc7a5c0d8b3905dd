class SimulatorError(Exception):
    """Something that the user can put right; the message says how."""
