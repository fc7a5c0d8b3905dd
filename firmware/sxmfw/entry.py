"""What the launcher calls. Boards keep the launcher of their first flash, so `run` must stay."""

from sxmfw import hal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.flash.boot_record import Launcher


def run(launcher: "Launcher") -> None:
    from sxmfw import startup

    loop, since_first_tick = startup.start(launcher)
    hal.unload(startup)
    del startup
    loop.run(since_first_tick)
    hal.reset()
