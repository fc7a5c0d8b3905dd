"""The threads that own the serial ports: they keep the state fresh, and carry commands."""
