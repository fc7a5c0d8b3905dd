from sxmctl.flashing.short_names import shorten


def test_only_private_names_of_one_module_are_shortened_and_no_text_changes():
    own = b'def _helper(_x):\n    return f"{_x}" + "_x" + _shared.__name__ + public_x\n'
    driver = b"_shared = _register = 1\n"
    assert shorten({"sxmfw/a.py": own, "sxmfw/drivers/b.py": driver}) == {
        "sxmfw/a.py": b'def _0(_1):\n    return f"{_1}" + "_x" + _shared.__name__ + public_x\n',
        "sxmfw/drivers/b.py": driver,
    }
