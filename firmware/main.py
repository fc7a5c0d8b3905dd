"""The launcher. A hang or a crash ends in a reset, which sends the fans to full speed by wiring."""

import machine

watchdog = machine.WDT(timeout=2000)
try:
    import gc

    import micropython

    gc.threshold(24_000)  # or else what is loaded lies all over the heap, with no room between
    micropython.kbd_intr(-1)  # a stray Ctrl-C on the line must not stop the loop

    from sxmfw import loop

    loop.run(watchdog.feed)
except Exception as error:
    import sys

    sys.print_exception(error)
finally:
    machine.reset()
