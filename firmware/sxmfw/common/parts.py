"""A part of the board, such as a GPU, and what the power control knows of it."""

BOARD = "board"  # what a fault names in place of a part, if it concerns the whole board


class Part:
    """Only the power layer sets the flags. On a board with no power control they stay true."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.may_be_on = True  # nothing shows that its enable is off
        self.supplied = True  # its own rail should be up, and has settled
        self.runs = True  # and so has every shared rail, such as PWR_EN
