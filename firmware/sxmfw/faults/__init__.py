"""The table of active faults, the stored latches, and the flight recorder."""
