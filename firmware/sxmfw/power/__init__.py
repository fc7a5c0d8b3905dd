"""Switches and cuts the power: its states, its outputs, and the protection rules."""
