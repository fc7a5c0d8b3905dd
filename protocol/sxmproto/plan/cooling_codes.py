"""The numbers in the plan's cooling line that the firmware needs too."""

CHANNELS = 5  # of a fan controller
# A fan's wire is a GPIO's number, or this plus the index of a channel among all the controllers'.
FIRST_CHANNEL = 100
