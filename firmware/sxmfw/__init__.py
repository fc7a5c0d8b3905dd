"""The sxmctl firmware. Temperatures, volts, amps, watts, rpm and duty are all in thousandths."""

VERSION = "0.4.0"
BUILD = ""  # filled in as the firmware is packed
