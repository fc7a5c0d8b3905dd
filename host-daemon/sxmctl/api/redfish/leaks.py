"""A coolant loop's leak detectors."""

from starlette.requests import Request

from sxmctl.api.redfish import health
from sxmctl.api.redfish.endpoint import board_of, route
from sxmctl.api.redfish.schemas import Json, collection, link, resource
from sxmctl.api.redfish.uris import CHASSIS
from sxmctl.errors import NotFoundError
from sxmctl.state import views
from sxmctl.wording import unknown
from sxmproto.catalogue import faults

_DETECTORS = CHASSIS + "/{board}/LeakDetectors"
_DETECTOR_STATES = {"dry": "OK", "wet": "Critical"}


def links(view: views.Board) -> Json:
    return {"LeakDetectors": link(_DETECTORS.format(board=view.id))} if view.leaks else {}


def _detectors(request: Request) -> Json:
    view = board_of(request).view()
    return collection("LeakDetector", _DETECTORS.format(board=view.id), "Leak sensors", view.leaks)


def _detector(request: Request) -> Json:
    view, name = board_of(request).view(), request.path_params["detector"]
    if name not in view.leaks:
        raise NotFoundError(unknown("leak sensor", name, view.leaks))
    kind = faults.BY_NUMBER[faults.LEAK].name
    leaks = [fault for fault in view.faults if (fault.part, fault.kind) == (name, kind)]
    return resource("LeakDetector", f"{_DETECTORS.format(board=view.id)}/{name}", name) | {
        "LeakDetectorType": "Moisture",
        "DetectorState": _DETECTOR_STATES.get(view.leaks[name]),
        "Status": health.status(view, leaks),
    }


routes = [route(_DETECTORS, _detectors), route(_DETECTORS + "/{detector}", _detector)]
