"""The PCIe switch. Nothing here touches the MCU, so a host with an I2C adapter runs it too."""
