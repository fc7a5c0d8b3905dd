"""What the firmware sees in place of the chip. Runs on MicroPython as well as CPython."""
