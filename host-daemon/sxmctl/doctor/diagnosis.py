"""Runs every check."""

from sxmctl.doctor.checks import aer, bar, count, coverage, driver, links, nvlink, placement, switch
from sxmctl.doctor.evidence import Evidence
from sxmctl.doctor.findings import SEVERITIES, Finding

CHECKS = {
    "link-width": links.check_width,
    "link-speed": links.check_speed,
    "acs": switch.check_acs,
    "aspm": switch.check_aspm,
    "aer": aer.check,
    "bar": bar.check,
    "nvlink": nvlink.check,
    "numa": placement.check_numa,
    "nic": placement.check_nics,
    "driver": driver.check,
    "gpu-count": count.check,
}


def diagnose(evidence: Evidence) -> list[Finding]:
    """Returns the findings, worst first, and then what could not be checked."""
    findings = [finding for check in CHECKS.values() for finding in check(evidence)]
    findings += coverage.find_gaps(evidence)
    return sorted(findings, key=lambda each: (bool(each.gap), SEVERITIES.index(each.severity)))
