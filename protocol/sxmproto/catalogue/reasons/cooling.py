"""Reasons of the zones, the fans and the jobs that drive them: numbers 200 to 299."""

from sxmproto.catalogue.reasons import reason

REACHED = reason(200, "{0} reached {1:milli} C")
