"""A Debian guest in QEMU, with simulated hardware on its kernel's real USB stack."""
