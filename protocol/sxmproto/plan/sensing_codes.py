"""The named numbers in the sensing rows. Unlike the rows, the firmware can import them."""

SLOW_KHZ = 100  # every chip takes this speed
MUX_CHANNELS = 8
TRUNK = MUX_CHANNELS  # its place in a bus's speeds, after the channels

# How a field's bits become a value.
SCALED = 0
LINEAR11 = 1
ULINEAR16 = 2

# The kinds of chip.
REGISTER_CHIP = 0
SMBPBI = 1
THERMISTOR = 2
FEED = 3
UNBOUND_FEED = 4
HP_SUPPLY = 5
PMBUS_SUPPLY = 6
DIVIDER = 7
