"""The wire protocol, shared by the firmware and the daemon. Runs on MicroPython and CPython."""
