"""The numbers in the plan's cooling line that the firmware needs too."""

PULSE_COUNTERS = 8  # the RP2040's PIO state machines, for tachs and flow meters
CHANNELS = 5  # of a fan controller
# A fan's wire is a GPIO's number, or this plus the index of a channel among all the controllers'.
FIRST_CHANNEL = 100
