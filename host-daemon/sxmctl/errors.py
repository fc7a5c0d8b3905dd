"""Errors meant for the user. Each knows its HTTP status, its code in the API and its exit code."""

NO_ROUTE = "no-route"  # the code of a 404 for a path that the API does not have


class SxmError(Exception):
    http_status = 500
    code = "failed"
    exit_code = 1

    def __init__(self, message: str = "", *, code: str | None = None, force: bool = False) -> None:
        """`code` replaces that of the class. `force` is true if force overrides the refusal."""
        super().__init__(message)
        self.code = code or self.code
        self.force = force


class BadInputError(SxmError):
    http_status = 422
    code = "invalid"
    exit_code = 2


class TooLargeError(BadInputError):
    http_status = 413
    code = "too-large"


class NotFoundError(BadInputError):
    http_status = 404
    code = "not-found"


class ConflictError(SxmError):
    http_status = 409
    code = "conflict"


class BoardAwayError(SxmError):
    http_status = 503
    code = "board-away"
