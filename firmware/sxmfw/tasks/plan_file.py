"""Checks a plan's version and checksum."""

import binascii
import json

from sxmfw.common.errors import RefusalError
from sxmproto.catalogue.reasons import system as reasons
from sxmproto.plan import PLAN_VERSION


def split(compiled: bytes) -> list[bytes]:
    """The plan's lines. Raises RefusalError or ValueError if it is not whole, or is another's."""
    start = compiled.index(b"\n") + 1
    version, crc32 = json.loads(compiled[:start])
    if version != PLAN_VERSION:
        raise RefusalError(reasons.NEWER_FORMAT)
    if binascii.crc32(memoryview(compiled)[start:]) != crc32:
        raise RefusalError(reasons.PLAN_DAMAGED)
    return compiled.split(b"\n")
