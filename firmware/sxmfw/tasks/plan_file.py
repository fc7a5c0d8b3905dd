"""Checks a plan's version and checksum."""

import binascii
import json

from sxmfw.common.errors import RefusalError
from sxmproto.catalogue.reasons import system as reasons
from sxmproto.plan import PLAN_VERSION


def check(header: bytes, body_crc32: int) -> None:
    """Raises RefusalError or ValueError if the plan is not whole, or is for other firmware."""
    version, crc32 = json.loads(header)
    if version != PLAN_VERSION:
        raise RefusalError(reasons.NEWER_FORMAT)
    if body_crc32 != crc32:
        raise RefusalError(reasons.PLAN_DAMAGED)


def split(compiled: bytes) -> list[bytes]:
    """Checks the plan, and returns its lines."""
    start = compiled.index(b"\n") + 1
    check(compiled[:start], binascii.crc32(memoryview(compiled)[start:]))
    return compiled.split(b"\n")
