"""Reads the board's chips: the buses, the reader, and the drivers of the chips that need code."""
