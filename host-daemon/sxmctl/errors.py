"""Errors meant for the user. Each knows its HTTP status and its exit code."""


class SxmError(Exception):
    http_status = 500
    exit_code = 1


class BadInputError(SxmError):
    http_status = 422
    exit_code = 2


class TooLargeError(BadInputError):
    http_status = 413


class NotFoundError(BadInputError):
    http_status = 404


class ConflictError(SxmError):
    http_status = 409


class BoardAwayError(SxmError):
    http_status = 503
