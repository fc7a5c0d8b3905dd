"""The daemon's routes, as methods that return its own models. A board is given by its id.

Models that few commands need are imported in their methods, which keeps the others' start short.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

import httpx

from sxmctl.client.received import Json, parse, parse_list
from sxmctl.client.transport import Transport
from sxmctl.state.firmware import FirmwareStatus
from sxmctl.state.views import HOST_ID, Board, Event, Port
from sxmctl.switch.status import Status

if TYPE_CHECKING:
    from sxmctl.gpus.governor.messages import GovernorView
    from sxmctl.gpus.messages import Feed, FeedReply, GpuView
    from sxmctl.history.query import History
    from sxmctl.history.records import PastBoard
    from sxmctl.notify.messages import Destination, Outcome
    from sxmctl.setup.messages import Setup
    from sxmctl.state.energy_report import EnergyReport
    from sxmctl.state.explanation import Explanation
    from sxmctl.state.jobs import Job
    from sxmctl.switch.messages import Contents, Found, Proposal, Reading, Restore, SetWidths
    from sxmctl.switch.report import Report

PowerAction = Literal["on", "off", "cycle", "clear"]
JobName = Literal["calibrate", "scan", "selftest"]

_PATIENT = httpx.Timeout(None, connect=3)  # for what the daemon itself gives up on
_FEED_TIMEOUT_S = 3.0
_SWITCH_TIMEOUT_S = 900  # a backup of 128 KiB


def board_path(board_id: str, *segments: str) -> str:
    return "/".join(["/boards", board_id, *(quote(each, safe="") for each in segments)])


def _given(**parameters: Any) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value is not None}


class Api(Transport):
    """Each method raises SxmError if it fails. A change returns the board as it then is."""

    def _board(self, method: str, board_id: str, *route: str, **arguments: Any) -> Board:
        return parse(Board, self.call(method, board_path(board_id, *route), **arguments))

    def boards(self) -> list[Board]:
        """Returns the boards, without `host`."""
        return [board for board in self.shown_boards() if board.id != HOST_ID]

    def shown_boards(self) -> list[Board]:
        """Returns the boards, with `host` if it has GPUs."""
        return parse_list(Board, self.call("GET", "/boards", params={"host": True}))

    def energy(self, since: str, until: str) -> "EnergyReport":
        from sxmctl.state.energy_report import EnergyReport

        query = {"since": since, "until": until}
        return parse(EnergyReport, self.call("GET", "/energy", params=query))

    def board(self, board_id: str) -> Board:
        return self._board("GET", board_id)

    def ports(self) -> list[Port]:
        return parse_list(Port, self.call("GET", "/ports"))

    def rename(self, board_id: str, name: str) -> Board:
        return self._board("PUT", board_id, "name", json={"name": name})

    def forget(self, board_id: str) -> Board:
        return self._board("DELETE", board_id)

    def board_file(self, board_id: str) -> Json:
        document: Json = self.call("GET", board_path(board_id, "config"))
        return document

    def apply_board_file(self, board_id: str, file: bytes, *, force: bool = False) -> Board:
        query = {"force": force}
        return self._board("PUT", board_id, "config", content=file, params=query, timeout=_PATIENT)

    def firmware(self, board_id: str) -> FirmwareStatus:
        return parse(FirmwareStatus, self.call("GET", board_path(board_id, "firmware")))

    def start_update(self, board_id: str, archive: bytes) -> FirmwareStatus:
        """Returns once the update has begun; `firmware` shows how it goes on."""
        path = board_path(board_id, "firmware")
        return parse(FirmwareStatus, self.call("PUT", path, content=archive, timeout=_PATIENT))

    def restart(self, board_id: str, into: Literal["repl", "bootloader"], force: bool) -> Board:
        body = {"into": into, "force": force}
        return self._board("POST", board_id, "restart", json=body, timeout=_PATIENT)

    def set_curve(self, board_id: str, zone: str, points: list[list[float]]) -> Board:
        return self._board("PUT", board_id, "zones", zone, "curve", json={"points": points})

    def reset_curve(self, board_id: str, zone: str) -> Board:
        return self._board("DELETE", board_id, "zones", zone, "curve")

    def set_target(self, board_id: str, zone: str, celsius: float) -> Board:
        return self._board("PUT", board_id, "zones", zone, "target", json={"target": celsius})

    def set_override(self, board_id: str, fan: str, duty: float, seconds: float) -> Board:
        body = {"duty": duty, "seconds": seconds}
        return self._board("PUT", board_id, "fans", fan, "override", json=body)

    def end_override(self, board_id: str, fan: str) -> Board:
        return self._board("DELETE", board_id, "fans", fan, "override")

    def power(
        self,
        board_id: str,
        action: PowerAction,
        *,
        force: bool = False,
        until: str | None = None,
        only: str | None = None,
    ) -> Board:
        """Returns before the board has finished; `power_control.busy` shows when it has."""
        body = _given(action=action, force=force, until=until, only=only)
        return self._board("POST", board_id, "power", json=body)

    def set_policy(self, board_id: str, policy: str) -> Board:
        return self._board("PUT", board_id, "power", "policy", json={"policy": policy})

    def _job(self, method: str, board_id: str, body: Json | None = None) -> "Job":
        from sxmctl.state.jobs import Job

        return parse(Job, self.call(method, board_path(board_id, "job"), json=body))

    def job(self, board_id: str) -> "Job":
        return self._job("GET", board_id)

    def start_job(
        self,
        board_id: str,
        name: JobName,
        *,
        fans: list[str] | None = None,
        force: bool = False,
        relay: bool = False,
    ) -> "Job":
        body = _given(name=name, fans=fans, force=force, relay=relay or None)
        return self._job("POST", board_id, body)

    def start_bring_up(self, board_id: str, *, power_off: bool, force: bool) -> "Job":
        body = _given(name="selftest", bring_up=True, power_off=power_off, force=force)
        return self._job("POST", board_id, body)

    def continue_bring_up(self, board_id: str) -> "Job":
        return self._job("PATCH", board_id)

    def stop_job(self, board_id: str) -> "Job":
        return self._job("DELETE", board_id)

    def switch(self, board_id: str) -> Status:
        return parse(Status, self.call("GET", board_path(board_id, "switch")))

    def _switch_task(self, method: str, board_id: str, route: str, body: "Reading | None") -> Any:
        path = board_path(board_id, "switch", route)
        document = body.model_dump(exclude_defaults=True) if body else {}
        return self.call(method, path, json=document, timeout=_SWITCH_TIMEOUT_S)

    def scan_switch(self, board_id: str) -> "list[Found]":
        from sxmctl.switch.messages import Found

        return parse_list(Found, self._switch_task("POST", board_id, "scan", None))

    def read_eeprom(self, board_id: str, request: "Reading") -> "Contents":
        from sxmctl.switch.messages import Contents

        return parse(Contents, self._switch_task("POST", board_id, "eeprom", request))

    def switch_report(self, board_id: str, request: "Reading") -> "Report":
        from sxmctl.switch.report import Report

        return parse(Report, self._switch_task("POST", board_id, "report", request))

    def restore_eeprom(self, board_id: str, request: "Restore") -> "Proposal":
        from sxmctl.switch.messages import Proposal

        return parse(Proposal, self._switch_task("PUT", board_id, "eeprom", request))

    def set_widths(self, board_id: str, request: "SetWidths") -> "Proposal":
        from sxmctl.switch.messages import Proposal

        return parse(Proposal, self._switch_task("PUT", board_id, "widths", request))

    def events(
        self, board_id: str, *, after: int, limit: int, before: int | None = None
    ) -> list[Event]:
        """Returns the events whose ids lie between `after` and `before`, newest first."""
        query = _given(after=after, limit=limit, before=before)
        return parse_list(Event, self.call("GET", board_path(board_id, "events"), params=query))

    def explanation(self, board_id: str, event_id: int | None = None) -> "Explanation":
        from sxmctl.state.explanation import Explanation

        path = board_path(board_id, "explanation")
        return parse(Explanation, self.call("GET", path, params=_given(event=event_id)))

    def past_boards(self) -> "list[PastBoard]":
        """Returns the boards that have a history, listed or not."""
        from sxmctl.history.records import Store

        return parse(Store, self.call("GET", "/history")).boards

    def history(
        self,
        board_id: str,
        sensors: list[str],
        since: str,
        until: str,
        *,
        points: int | None = None,
        step: int | None = None,
    ) -> "History":
        """`since` and `until` are each a duration ago, such as 1h, or an RFC 3339 time."""
        from sxmctl.history.query import History

        query = _given(sensor=sensors, since=since, until=until, points=points, step=step)
        return parse(History, self.call("GET", board_path(board_id, "history"), params=query))

    def _gpus(self, method: str, path: str, body: Json | None = None) -> "list[GpuView]":
        from sxmctl.gpus.messages import GpuView

        return parse_list(GpuView, self.call(method, path, json=body))

    def gpus(self) -> "list[GpuView]":
        return self._gpus("GET", "/gpus")

    def set_limits(self, gpus: list[str], caps: Mapping[str, float | None]) -> "list[GpuView]":
        """`caps` may have `watts` and `clock`; None lifts that cap. No `gpus` means all."""
        return self._gpus("PUT", "/gpus/limits", {**caps, "gpus": gpus})

    def _governor(self, method: str, route: str = "", body: Json | None = None) -> "GovernorView":
        from sxmctl.gpus.governor.messages import GovernorView

        return parse(GovernorView, self.call(method, f"/governor{route}", json=body))

    def governor(self) -> "GovernorView":
        return self._governor("GET")

    def set_budget(self, watts: float | None, board: str | None) -> "GovernorView":
        return self._governor("PUT", "/budget", {"watts": watts, "board": board})

    def set_fan_limit(
        self, duty: float | None, between: str | None, board: str | None
    ) -> "GovernorView":
        body = {"duty": duty, "between": between, "board": board}
        return self._governor("PUT", "/fan-limit", body)

    def set_idle_clock(self, megahertz: int | None) -> "GovernorView":
        return self._governor("PUT", "/idle-clock", {"clock": megahertz})

    def feed(self, feed: "Feed") -> "FeedReply":
        from sxmctl.gpus.messages import FeedReply

        body = feed.model_dump(exclude_defaults=True)
        return parse(FeedReply, self.call("PUT", "/feed", json=body, timeout=_FEED_TIMEOUT_S))

    def notifications(self) -> "list[Destination]":
        from sxmctl.notify.messages import Destination

        return parse_list(Destination, self.call("GET", "/notifications"))

    def test_notifications(self) -> "list[Outcome]":
        from sxmctl.notify.messages import Outcome

        return parse_list(Outcome, self.call("POST", "/notifications/test", timeout=_PATIENT))

    def _setup(
        self, method: str, route: str = "", answers: dict[str, str] | None = None
    ) -> "Setup":
        from sxmctl.setup.messages import Setup

        body = None if answers is None else {"answers": answers}
        return parse(Setup, self.call(method, f"/setup{route}", json=body, timeout=_PATIENT))

    def start_setup(self) -> "Setup":
        return self._setup("POST")

    def setup(self) -> "Setup":
        """Call at least every few seconds while it runs, or the daemon cancels it."""
        return self._setup("GET")

    def cancel_setup(self) -> "Setup":
        return self._setup("DELETE")

    def preview_setup(self, answers: dict[str, str]) -> "Setup":
        return self._setup("POST", "/preview", answers)

    def store_setup(self, answers: dict[str, str]) -> "Setup":
        return self._setup("POST", "/store", answers)
