"""A Manager's event log."""

import re
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

from starlette.requests import Request

from sxmctl.api.redfish import health
from sxmctl.api.redfish.endpoint import board_of, route
from sxmctl.api.redfish.replies import RedfishError
from sxmctl.api.redfish.schemas import Json, collection, link, resource, timestamp
from sxmctl.api.redfish.uris import MANAGERS
from sxmctl.errors import NotFoundError
from sxmctl.state.events import EVENTS_KEPT
from sxmctl.state.views import Event

PAGE_SIZE = 100

_SERVICES = MANAGERS + "/{board}/LogServices"
_LOG = f"{_SERVICES}/EventLog"
_ENTRIES = f"{_LOG}/Entries"


def _services(request: Request) -> Json:
    uri = _SERVICES.format(board=board_of(request).id)
    return collection("LogService", uri, "Logs", ["EventLog"])


def _log(request: Request) -> Json:
    board_id = board_of(request).id
    return resource("LogService", _LOG.format(board=board_id), "Event log") | {
        "ServiceEnabled": True,
        "LogEntryType": "OEM",
        "MaxNumberOfRecords": EVENTS_KEPT,
        "OverWritePolicy": "WrapsWhenFull",
        "Entries": link(_ENTRIES.format(board=board_id)),
    }


def _severity(event: Event) -> str:
    """A fault that a worse one has replaced, or that can no longer be seen, does not end as OK."""
    is_over = event.ended and event.outcome not in ("superseded", "unknown")
    return "OK" if is_over else health.OF_SEVERITY[event.severity]


def _describe(board_id: str, event: Event) -> Json:
    return resource("LogEntry", f"{_ENTRIES.format(board=board_id)}/{event.id}", event.kind) | {
        "EntryType": "Oem",  # an `Event` would need a message registry
        "OemRecordFormat": "sxmctl",
        "Created": timestamp(event.time),
        "Severity": _severity(event),
        "MessageId": f"{event.kind}.ended" if event.ended else event.kind,
        "MessageArgs": [event.part],
        "Message": event.message,
    }


def _unusable(name: str, value: str, form: str) -> RedfishError:
    text = f"{name} must be {form}"
    return RedfishError(400, text, "QueryParameterValueFormatError", value[:64], name)


def _number(request: Request, name: str, default: int) -> int:
    value = request.query_params.get(name, str(default))
    if not re.fullmatch("[0-9]{1,18}", value):
        raise _unusable(name, value, "a whole number, from 0 up")
    return int(value)


def _filtered(events: list[Event], expression: str) -> list[Event]:
    """Takes a span of time, which is all that `rf_logs.py` asks for."""
    for condition in expression.split(" and ", 1):
        if not (found := re.fullmatch("Created (ge|le) '?([^']+)'?", condition)):
            raise RedfishError(501, "$filter takes only Created ge 'TIME' and Created le 'TIME'")
        try:
            bound = datetime.fromisoformat(found[2].replace(" ", "+"))  # it sends + as it is
        except ValueError:
            raise _unusable("$filter", found[2], "given a time as 2025-01-31T12:00:00Z") from None
        bound = bound.replace(tzinfo=bound.tzinfo or UTC)
        if found[1] == "ge":
            events = [event for event in events if event.time >= bound]
        else:  # by the time as it is shown
            events = [event for event in events if event.time.replace(microsecond=0) <= bound]
    return events


def _entries(request: Request) -> Json:
    board = board_of(request)
    uri, events = _ENTRIES.format(board=board.id), board.timeline.log.after(0)
    query = {key: value for key, value in request.query_params.items() if key == "$filter"}
    if query:
        events = _filtered(events, query["$filter"])
    after, skip = _number(request, "after", 0), _number(request, "$skip", 0)
    top = _number(request, "$top", EVENTS_KEPT)
    wanted = [event for event in events if event.id > after][skip : skip + top]
    page = collection("LogEntry", uri, "Events", ()) | {
        "Members@odata.count": len(events),
        "Members": [_describe(board.id, event) for event in wanted[:PAGE_SIZE]],
    }
    if len(wanted) > PAGE_SIZE:
        # By id: with $skip, events would be missed as a full log drops its oldest.
        query["after"] = str(wanted[PAGE_SIZE - 1].id)
        if "$top" in request.query_params:
            query["$top"] = str(top - PAGE_SIZE)
        page["Members@odata.nextLink"] = f"{uri}?{urlencode(query, safe='$', quote_via=quote)}"
    return page


def _entry(request: Request) -> Json:
    board = board_of(request)
    for event in board.timeline.log.after(0):
        if str(event.id) == request.path_params["entry"]:
            return _describe(board.id, event)
    raise NotFoundError(f"there is no such entry among the newest {EVENTS_KEPT}")


routes = [
    route(_SERVICES, _services),
    route(_LOG, _log),
    route(_ENTRIES, _entries, queries=("$skip", "$top", "$filter")),
    route(_ENTRIES + "/{entry}", _entry),
]
