"""Power control by one normally-closed relay in PS_ON#. Only a board that has one loads this."""
