"""Reasons of the zones, the fans and the jobs that drive them: numbers 200 to 299."""

from sxmproto.catalogue.reasons import INVALID, reason

# Temperatures
REACHED = reason(200, "{0} reached {1:milli} C")
SENSOR_FROM_CHIP = reason(201, "{0} from {1}")
FANS_OF_ZONE = reason(202, "{0:list}")

# Fans
STALLED_AT = reason(210, "at {0:whole}%")
BEHIND_A_NOISY_TACH = reason(211, "behind a noisy tach")
ODD_SPEED = reason(212, "{0:whole} rpm")
ODD_AGAIN_AND_AGAIN = reason(213, "again and again")
RAISED_MINIMUM = reason(214, "{0:whole}%")
UNLIKE_ITS_WIRE = reason(215, "unlike the others on its PWM wire")
FAN_HAS_NO_PWM = reason(216, "{0} has no `pwm` in the board file, so it cannot be driven", INVALID)

# Why a job may not slow the fans
FANS_UNPOWERED = reason(
    220, "the fans have no 12 V; switch the supply on first, with `power on --until`"
)
UNFITTED_PART_ON = reason(221, "a part that is not fitted is on, and nothing watches it")
FAN_HAS_STALLED = reason(222, "{0} has stalled")
GPU_UNDER_LOAD = reason(223, "{0} is under load ({1:whole} W); stop its work first")
PART_TOO_WARM = reason(224, "{0} is too warm; let it idle first")
ZONE_LACKS_TEMPERATURE = reason(225, "zone {0} lacks a temperature, so its fans stay up")
FORCE_IF_IDLE = reason(226, "{0}; if no GPU is working, use --force", forcible=True)

# Why a job failed
FAN_HAS_NO_TACH = reason(230, "a fan without a tach cannot be calibrated")
FAN_DOES_NOT_TURN = reason(231, "{0} does not turn at full duty; run `sxmctl board selftest`")
FAN_DOES_NOT_RESTART = reason(232, "{0} does not start again")
JOB_IO_ERROR = reason(233, "{0}")
PUMP_IS_NOT_STOPPED = reason(234, "{0} is a pump, and calibration would stop it", INVALID)
NO_FAN_TO_CALIBRATE = reason(
    235, "no fan has both a PWM wire and a tach, so none can be calibrated"
)
FAN_IS_REVERSED = reason(
    236, "{0} speeds up as its duty falls; change its `inverted` in the board file first"
)

# Water. latches.json stores these by number, so a number must never change its meaning.
UNDER_MIN_FLOW = reason(240, "under {0:milli} L/min")
IMPOSSIBLE_FLOW = reason(241, "flow: it counts more than any loop carries")
PUMP_STOPPED = reason(242, "{0} has stalled")
NO_FLOW = reason(243, "{0} does not flow")
AND_NO_FLOW = reason(244, "{0}, and there is no flow")
AND_HEATING = reason(245, "{0}, and {1} is rising")
AND_NO_TEMPERATURE = reason(246, "{0}, and {1} has no temperature")
STILL_WET = reason(247, "{0}'s leak sensor is still wet; dry it first")
NO_FLOW_METER = reason(248, "{0} is hot, with no meter to show a flow")
AND_FROZEN = reason(249, "{0}, and {1}'s temperatures are frozen")
