"""Judges a board from what its MCU gathered and what the daemon saw. See docs/own-board.md."""
