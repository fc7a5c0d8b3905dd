"""Rare work, whose code is loaded when it is needed and unloaded afterwards."""
