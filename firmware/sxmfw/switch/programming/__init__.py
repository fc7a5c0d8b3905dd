"""Reads and changes the switch's EEPROM. The monitor loads these modules only when needed."""
