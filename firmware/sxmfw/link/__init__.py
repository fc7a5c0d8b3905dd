"""The firmware's end of the serial link. It only ever answers."""
