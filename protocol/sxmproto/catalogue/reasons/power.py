"""Reasons of the power control and the protection rules: numbers 300 to 399."""

from sxmproto.catalogue.reasons import reason

NO_POWER_CONTROL = reason(300, "no power control: its board file has no `power`")
STILL_TOO_HOT = reason(301, "{0} is still too hot; let it cool")
NO_HOST_LINE = reason(302, "follow-host needs `host_perst` in the board file")
CAUSE = reason(303, "{0} {1:kind}")
LATCHED_OFF = reason(
    304, "power is latched off ({0:list}); fix the cause, then run `sxmctl power clear`"
)
HOST_RUNNING = reason(
    305,
    "the host {0} running: it would lose its GPUs, and must then reboot; "
    "shut it down first, or use --force",
    forcible=True,
)
