"""The files that the MCU keeps: atomic writes, and the user's settings."""
