"""The one form of every error outside Redfish."""

from collections.abc import Mapping
from http import HTTPStatus

from pydantic import BaseModel, Field
from starlette.responses import JSONResponse

from sxmctl.errors import NO_ROUTE, SxmError, TooLargeError


class Error(BaseModel):
    detail: str = Field(description="For people; its wording may change")
    code: str = Field(description="For programs, such as `not-found` or `host-running`")
    force: bool = Field(description="The same request with `force` overrides this refusal")


def _reply(status: int, error: Error, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse(error.model_dump(), status, headers)


def of_error(error: SxmError) -> JSONResponse:
    # A detail may quote the request, and JSON text can hold half of a surrogate pair.
    detail = str(error).encode(errors="replace").decode()
    return _reply(error.http_status, Error(detail=detail, code=error.code, force=error.force))


def of_status(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    """Words an error of HTTP itself, whose code is the name of its status."""
    code = HTTPStatus(status).phrase.lower().replace(" ", "-")
    if status == TooLargeError.http_status:  # its name differs between versions of Python
        code = TooLargeError.code
    elif status == HTTPStatus.NOT_FOUND:
        code = NO_ROUTE
    return _reply(status, Error(detail=detail, code=code, force=False), headers)
