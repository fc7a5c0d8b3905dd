"""The ways in which people build a bought rig, as edits to a profile's text."""

from sxmtest.rig import SHARED_BLOWERS
from sxmtest.supply_rig import HP, PMBUS, with_supplies

PROFILES = ("retrofit-relay", "water", "openfan")
PUMP_MIN_DUTY = 50  # the stated default

_EXHAUST = "  out:\n    kind: exhaust\n    chips: [{chip: ntc, pin: GP27, measures: temperature}]\n"
_INLET = "  inlet:\n    chips: [{chip: ntc, pin: GP26, measures: temperature}]\n"
_ONE_BLOWER = (("fans: [fan1]", "fans: [fan0]"), ("  fan1: {", "  fan1: {fitted: false, "))
_FAN1_PWM = {"retrofit-relay": "pwm: GP7, ", "water": "pwm: GP7, ", "openfan": "pwm: emc0.4, "}
_SUPPLIES = [(HP,), (PMBUS,), (HP, HP), (HP, PMBUS), (PMBUS, PMBUS)]


def _fan_layouts(profile):
    own_pwm = "fan1: {" + _FAN1_PWM[profile]
    one_wire, tach_only = ((own_pwm, "fan1: {pwm: fan0, "),), ((own_pwm, "fan1: {"),)
    if profile == "water":
        tach_only = ((own_pwm + "tach: GP11, min_duty: 20", "fan1: {tach: GP11"),)
    layouts = {"plain": (), "one wire": one_wire, "tach only": tach_only}
    if profile == "water":
        return layouts | {"pump with no PWM": (("pump: {pwm: GP8, ", "pump: {"),)}
    return layouts | {
        "shared blowers": SHARED_BLOWERS,
        "shared blowers, one wire": SHARED_BLOWERS + one_wire,
        "one blower for two": _ONE_BLOWER,
    }


def _with_exhaust(profile, duty):
    quiet = f"    feed_lost: {{sensor: out.temperature, below: 45, duty: {duty}}}\n    curve:"
    parts = _EXHAUST + _INLET * (profile == "openfan")
    return ("\nparts:\n", "\nparts:\n" + parts), ("    curve:", quiet)


def _with_supplies(profile, chips):
    ((old, new),) = with_supplies(*chips)
    has_the_bus = profile == "openfan"
    return ((old, new[new.index(old) :] if has_the_bus else new),)


def choose(profile, chance, needs_exhaust):
    """Returns the edits by their names."""
    layouts = _fan_layouts(profile)
    layout = chance.choice(["plain", *layouts])
    chosen = {layout: layouts[layout]}
    if profile == "water":
        if chance.random() < 0.25:
            chosen["no flow meter"] = (("      - {chip: flow", "      # "),)
        if chance.random() < 0.1:
            chosen["no relay"] = (("power: {cut: GP15}", ""),)
    elif needs_exhaust or chance.random() < 0.25:
        duty = chance.choice([25, 60])
        chosen[f"exhaust at {duty}"] = _with_exhaust(profile, duty)
    if profile == "openfan" and chance.random() < 0.25:
        chosen["relay"] = (("\nfans:\n", "\npower: {cut: GP15}\nfans:\n"),)
    if chance.random() < 0.4:
        chips = chance.choice(_SUPPLIES)
        chosen["+".join(chips)] = _with_supplies(profile, chips)
    return chosen
