"""Adds server supplies to a profile."""

HP, PMBUS = "hp-common-slot", "pmbus"

_ADDRESSES = (0x5F, 0x58)


def with_supplies(*chips, profile="retrofit"):
    """Returns the edits that add psu0 onwards. A chip's name may be followed by its options."""
    has_buses = profile in ("pex8749", "passive")
    bus = "i2c0" if has_buses else "i2c1"
    parts = "".join(
        f"  psu{number}:\n    kind: supply\n"
        f"    chips: [{{chip: {chip}, bus: {bus}, address: {_ADDRESSES[number]:#x}}}]\n"
        for number, chip in enumerate(chips)
    )
    buses = "" if has_buses else "\nbuses:\n  i2c1: {sda: GP2, scl: GP3}"
    return (("\nparts:\n", f"{buses}\nparts:\n{parts}"),)


# Of `water`: one of each part that a bought rig can have.
EVERY_PART = (
    *with_supplies(f"{HP}, watts_divisor: 1", PMBUS),
    ("fan1: {pwm: GP7, tach: GP11, min_duty: 20}", "fan1: {tach: GP11}"),
)
