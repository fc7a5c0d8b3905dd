"""Every fault, reason and quantity, one entry each. The MCU gets only their numbers.

Numbers are stored in latches and recordings, so none is ever changed or used again.
"""
