"""The PCIe switch: EEPROM images, plans for a change, and the host's own I2C adapter."""
