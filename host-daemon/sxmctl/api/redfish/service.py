"""The service root and its descriptions, and the table of all Redfish routes."""

from starlette.requests import Request
from starlette.responses import Response

from sxmctl.api.redfish import (
    chassis,
    fans,
    leaks,
    legacy,
    log,
    managers,
    reset,
    sensors,
    sessions,
    subsystems,
    supplies,
    systems,
    uris,
)
from sxmctl.api.redfish.endpoint import route
from sxmctl.api.redfish.schemas import Json, link, metadata_document, resource

_ROOT = f"{uris.ROOT}/"  # the one URI that DSP0266 spells with a slash at its end
_TOP_LEVEL = {
    "Systems": uris.SYSTEMS,
    "Chassis": uris.CHASSIS,
    "Managers": uris.MANAGERS,
    "SessionService": uris.SESSION_SERVICE,
}


def _root(request: Request) -> Json:
    return resource("ServiceRoot", _ROOT, "sxmctl") | {
        "Id": "RootService",
        "RedfishVersion": "1.17.0",
        "Product": "sxmctl",
        **{name: link(uri) for name, uri in _TOP_LEVEL.items()},
        "Links": {"Sessions": link(uris.SESSIONS)},
    }


def _odata(request: Request) -> Json:
    singletons = {"Service": _ROOT, **_TOP_LEVEL, "Sessions": uris.SESSIONS}
    return {
        "@odata.context": uris.METADATA,
        "value": [
            {"name": key, "kind": "Singleton", "url": uri} for key, uri in singletons.items()
        ],
    }


def _metadata(request: Request) -> Response:
    return Response(metadata_document(), media_type="application/xml")


routes = [
    route("/redfish", lambda request: {"v1": _ROOT}),
    route(uris.ROOT, _root),
    route(uris.ODATA, _odata),
    route(uris.METADATA, _metadata),
    *(
        each
        for module in (
            sessions,
            chassis,
            sensors,
            subsystems,
            supplies,
            fans,
            leaks,
            legacy,
            systems,
            reset,
            managers,
            log,
        )
        for each in module.routes
    ),
    route("/redfish/{unknown:path}"),
]
