"""A coolant loop. Only a board that has one loads this."""
