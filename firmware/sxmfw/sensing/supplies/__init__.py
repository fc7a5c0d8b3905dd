"""Server supplies that report on a bus. Only a board that has one loads this package."""
