"""Empty on purpose; it replaces any boot.py left by another program.

USB starts only after this file, and upload tools run it too, so the watchdog is armed in main.py.
"""
