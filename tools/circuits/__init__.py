"""The reference circuits of docs/hardware.md. Each drawing is also its own netlist."""
