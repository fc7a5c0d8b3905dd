"""Reasons of the PCIe switch and its EEPROM: numbers 400 to 499."""

from sxmproto.catalogue.reasons import reason

NO_SWITCH = reason(400, "no switch: its board file has no `switch`")
