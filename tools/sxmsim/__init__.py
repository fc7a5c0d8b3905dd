"""The simulated board, which the unchanged firmware runs against."""
