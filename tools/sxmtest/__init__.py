"""Helpers that the tests of more than one folder share. The wheel leaves them out."""
