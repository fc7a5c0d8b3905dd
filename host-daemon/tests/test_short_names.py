from sxmctl.flashing.short_names import shorten

SOURCE = b"""
limit = 3
class Meter:
    def __init__(self, watts, limit, scale=1):
        self._watts, self.watts = watts * scale, f"{watts} _watts"
    def _over(self):
        return self._watts > limit
meter = Meter(2, 0, scale=2)
result = meter._over(), meter.watts
"""


def test_private_names_and_parameters_go_and_the_module_does_the_same():
    short, names = shorten({"sxmfw/a.py": SOURCE})["sxmfw/a.py"], {}
    exec(short, names)
    assert (names["result"], names["limit"]) == ((True, "2 _watts"), 3)
    assert (b"_over" in short, b"(self, watts" in short) == (False, False)


def test_a_driver_and_its_base_class_get_the_same_short_names():
    base, driver = b"class A:\n _read = 1", b"class B(A):\n _own = 2\nresult = B._read, B._own"
    short, names = (
        shorten({"sxmfw/sensing/drivers/a.py": base, "sxmfw/sensing/drivers/b.py": driver}),
        {},
    )
    exec(b"\n".join(short.values()), names)
    assert names["result"] == (1, 2)
