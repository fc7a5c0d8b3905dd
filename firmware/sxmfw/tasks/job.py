"""A running job, and the guard under which it may slow the fans."""

from sxmfw.common.errors import RefusalError
from sxmfw.common.readings import highest, named
from sxmproto.catalogue.reasons import system

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any

    from sxmfw.controller import Controller
    from sxmfw.cooling.fans import Fan

    Steps = Generator[None, None, None]

_LOADED_MW = 80_000  # a V100 idles at 39 to 57 W
_WARM = 60_000
_WARM_WITH_NO_POWER_READING = 50_000  # the temperature is then all that shows a load
_COMPARE_AFTER_MS = 2000
_COMPARISONS = 15
_TACH_RESOLUTION = 45_000


class JobError(Exception):
    """The job cannot go on. The message is for the user."""


class Job:
    def __init__(
        self, name: str, controller: "Controller", force: bool, run: "Callable[[Job], Steps]"
    ) -> None:
        """`force` lets it slow the fans of a GPU that has no temperature."""
        self.name = name
        self.state = "running"
        self.reason: tuple[Any, ...] = ()
        self.progress = 0
        self.result: dict[str, Any] = {}
        self.controller = controller
        self.board = controller.board
        self._force = force
        self._power = {
            gpu.part.name: named(self.board.channels, gpu.part.name + ".power")
            for gpu in self.board.cooling.gpus
        }
        self._clock_ms = 0
        self._steps = run(self)

    @property
    def running(self) -> bool:
        return self.state == "running"

    def summary(self) -> object:
        result = self.result if self.state == "done" else None
        return self.name, self.state, self.progress, self.reason or None, result

    def step(self, elapsed_ms: int) -> None:
        if not self.running:
            return
        self._clock_ms += elapsed_ms
        try:
            next(self._steps)
        except StopIteration:
            self.progress = 100
            self.end("done")
        except RefusalError as error:
            self.end("failed", error.args)
        except (JobError, OSError) as error:
            self.end("failed", (system.TEXT_BUSY, str(error)))

    def end(self, state: str, reason: "tuple[Any, ...]" = ()) -> None:
        if self.running:
            self.state, self.reason = state, reason
            for fan in self.board.cooling.fans:
                fan.test_duty = None

    def require_idle(self) -> None:
        """Raises JobError unless the fans can be slowed now."""
        board = self.board
        if board.power.fans_powered is False:
            raise JobError(
                "the fans have no 12 V; switch the supply on first, with `power on --until`"
            )
        if board.power.unfitted_on:
            raise JobError("a part that is not fitted is on, and nothing watches it")
        for fan in board.cooling.fans:
            if fan.stalled and fan.test_duty is None:
                raise JobError(f"{fan.name} has stalled")
        for gpu, power in self._power.items():
            if (watts := highest(power) or 0) > _LOADED_MW:
                raise JobError(f"{gpu} is under load ({watts // 1000} W); stop its work first")
        on = [part.name for part in board.parts if part.may_be_on]
        for zone in board.cooling.zones:
            live = [source for source in zone.sources if source.part in on]
            for source in live:
                unmetered = highest(self._power.get(source.part, [])) is None
                limit = _WARM_WITH_NO_POWER_READING if unmetered else _WARM
                if source.too_hot or (source.value is not None and source.on_die_scale() >= limit):
                    raise JobError(f"{source.part} is too warm; let it idle first")
            if live and (zone.blind or zone.least) and not self._force:
                way_out = "; if no GPU is working, use --force" if self.name == "selftest" else ""
                raise JobError(
                    f"zone {zone.name} lacks a temperature, so its fans stay up{way_out}"
                )

    def wait(self, duration_ms: int) -> "Steps":
        until = self._clock_ms + duration_ms
        while self._clock_ms < until:
            self.require_idle()
            yield
        self.require_idle()

    def settle(self, fans: "list[Fan]", percent: int) -> "Steps":
        """Waits for speeds that change by less than that in two seconds, or for half a minute."""
        for _ in range(_COMPARISONS):
            before = [fan.speed.value or 0 for fan in fans]
            yield from self.wait(_COMPARE_AFTER_MS)
            if all(
                abs((fan.speed.value or 0) - before[index])
                <= max(_TACH_RESOLUTION, before[index] // 100 * percent)
                for index, fan in enumerate(fans)
            ):
                return
