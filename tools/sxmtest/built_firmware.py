"""Importing this builds the firmware's bytecode, so that every later fork has it ready."""

from sxmctl.flashing import bundle

bundle.slot_files(compiled=True)
