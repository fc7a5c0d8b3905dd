"""Reasons of the buses and the sensor chips: numbers 100 to 199."""

from sxmproto.catalogue.reasons import reason

NO_ANSWER = reason(100, "no answer")
CHIP_ERROR = reason(101, "{0}: {1}")
