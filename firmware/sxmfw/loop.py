"""The main loop: a control tick every 100 ms, and all else in the time left."""

from sxmfw import hal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sxmfw.controller import Controller
    from sxmfw.entry import Launcher
    from sxmfw.link.server import Link
    from sxmfw.switch.manager import Switch
    from sxmfw.tasks.maintenance import Maintenance
    from sxmfw.trial import Trial

TICK_MS = 100
_LEAST_SPARE_MS = 15  # even after a tick that overran, so that the host learns why
_WORK_MS = 6
_TICKS_BEFORE_RESTART = 3  # time for the reply to reach the host


def do_work(switch: "Switch | None", maintenance: "Maintenance") -> bool:
    """A few milliseconds of it, between two looks at the link."""
    began, worked = hal.Stopwatch(), False
    while (switch and switch.work(not maintenance.may_restart())) or maintenance.work():
        worked = True
        if began.elapsed_ms() >= _WORK_MS:
            break
    return worked


def run(
    launcher: "Launcher",
    controller: "Controller",
    trial: "Trial",
    maintenance: "Maintenance",
    link: "Link",
    tick: hal.Stopwatch,
) -> None:
    """`tick` has run since the first tick."""
    switch = controller.board.switch
    heap = hal.Heap()
    ticks_left = _TICKS_BEFORE_RESTART
    elapsed_ms = 0
    while ticks_left:
        trial.judge(controller.faults)
        until_ms = max(TICK_MS - heap.needs_ms, tick.elapsed_ms() + _LEAST_SPARE_MS)
        links_turn = elapsed_ms > 2 * TICK_MS  # slow erases must not starve it
        while (left_ms := until_ms - tick.elapsed_ms()) > 0:
            if links_turn:
                link.step(left_ms)
            elif not controller.recorder.work():
                link.step(0 if do_work(switch, maintenance) else left_ms)
        heap.tidy(often=maintenance.is_installing())
        launcher.feed()
        elapsed_ms = tick.lap_ms()
        controller.tick(elapsed_ms, heap.due)
        if maintenance.restart_wanted:
            ticks_left -= 1
    hal.reset()
