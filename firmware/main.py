"""The launcher. A hang or a crash ends in a reset, which sends the fans to full speed by wiring."""

import machine

watchdog = machine.WDT(timeout=2000)
try:
    import gc

    import micropython

    gc.threshold(32_000)  # collecting only a full heap leaves it in pieces too small for a file
    micropython.kbd_intr(-1)  # a stray Ctrl-C on the line must not stop the loop

    from sxmfw import loop

    loop.run(watchdog.feed)
except Exception as error:
    import sys

    sys.print_exception(error)
finally:
    machine.reset()
