"""The board file: read and checked here, then compiled to the JSON that the MCU stores."""
