"""The sxmctl firmware. Temperatures, volts, amps, watts, rpm and duty are all in thousandths."""

VERSION = "0.2.0"
