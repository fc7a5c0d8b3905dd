import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sxmctl.cli.options import parse_address
from sxmctl.errors import BadInputError
from sxmctl.switch import annotation, splits
from sxmctl.switch.image import Entry, Image, ImageError, crc_of, decode
from sxmproto.switch_chips import family_of

PEX8749 = family_of("pex8749")

SMALLEST = bytes.fromhex("5a000600 c00091000000")
choices = st.lists(st.sampled_from([None, 1, 2, 3, 4]), min_size=3, max_size=3)


@st.composite
def images(draw):
    addresses = st.sampled_from([0x00C0, 0x00D8, 0x22FF, 0xE004]) | st.integers(0, 0xFFFF)
    entries = draw(st.lists(st.tuples(addresses, st.integers(0, 2**32 - 1)), max_size=30))
    flags = draw(st.integers(0, 255))
    body = struct.pack("<BBH", 0x5A, flags, 6 * len(entries))
    body += b"".join(struct.pack("<HI", *entry) for entry in entries)
    crc = draw(st.sampled_from([crc_of(body), 7])).to_bytes(4, "little") if flags & 0x80 else b""
    return body + crc + draw(st.binary(max_size=20))


@given(images())
def test_any_image_survives_byte_for_byte(data):
    image = decode(data, "x")
    assert image.encode() == data
    assert len(annotation.diff(PEX8749, None, image)) >= len(image.entries)


@given(images(), choices, st.integers(0, 2**32 - 1))
def test_an_edit_changes_only_the_bits_asked_for(data, choice, live):
    before = decode(data, "x")
    after = decode(splits.with_splits(PEX8749, before, choice, live).encode(), "x")
    added = len(after.entries) - len(before.entries)
    assert added == (before.register(0x300) is None and any(choice))
    mask = sum(7 << 3 * station for station, code in enumerate(choice) if code)
    for old, new in zip(
        (Entry(0, 0x300, live),) * added + before.entries, after.entries, strict=True
    ):
        assert (old[:2], (old.value ^ new.value) & ~(mask * (old[:2] == (0, 0x300)))) == (
            new[:2],
            0,
        )
    assert (after.tail, after.flags, after.crc) == (before.tail, before.flags, before.crc and "ok")
    codes = splits.codes_in(PEX8749, after.register(0x300) or 0)
    assert all(asked in (None, code) for asked, code in zip(choice, codes, strict=True))


@given(st.binary(max_size=40))
def test_any_bytes_decode_or_are_named(rest):
    try:
        assert decode(b"\x5a" + rest, "x").encode() == b"\x5a" + rest
    except ImageError as error:
        assert "cut short" in str(error) or "damaged" in str(error)


@pytest.mark.parametrize(
    ("body", "crc"),
    [
        ("5A800000", 0x9226F562),
        ("5A800600 C00091000000", 0x54126995),
        ("5A800C00 C00091000000 D800001A1A00", 0x3FAE558C),
    ],
)
def test_the_crc_is_the_sdks(body, crc):
    assert crc_of(bytes.fromhex(body)) == crc


def test_the_smallest_image_for_the_backplane():
    assert (
        splits.with_splits(
            PEX8749, Image(), splits.parse(PEX8749, ["X16", "x8x8", "x8X8"]), None
        ).encode()
        == SMALLEST
    )


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "blank"),
        (b"\xff" * 512, "blank"),
        (bytes(512), "blank"),
        (SMALLEST[:2], "cut short"),
        (SMALLEST[:9], "cut short: it has 9 of its 10"),
        (b"\x5a\x80" + SMALLEST[2:], "cut short"),
        (b"\x5a\x00\xff\xff" + bytes(70000), "damaged"),
        (SMALLEST + bytes(200_000), "oversized"),
        (b"\xef\xbb\xbf5a 00 06 00\r\n", "looks like text"),
        (b"\x7fELF\x02", "starts with 0x7f"),
        (b"\1" * 0x400 + bytes.fromhex("c43d10c0"), "PEX88000"),
    ],
    ids=range(11),
)
def test_what_is_no_image_is_named(data, words):
    with pytest.raises(ImageError, match=words):
        decode(data, "x.bin")


@pytest.mark.parametrize(
    ("word", "hint"),
    [
        *((word, "write x8x8") for word in ("8x8", "x8/x8", "x8,x8", "2x8", "x8+x8")),
        *((word, "write x4x4x4x4") for word in ("4x4", "4x4x4x4")),
        ("16x", "write x16"),
        ("x4x4x8", "write x8x4x4"),
        ("x8", "use one of x16, x8x8"),
    ],
)
def test_another_spelling_is_answered_with_the_right_one(word, hint):
    with pytest.raises(BadInputError, match=hint):
        splits.parse(PEX8749, ["keep", word, "keep"])


def test_addresses_as_people_write_them():
    assert {parse_address(text) for text in ("0x38", "0X38", "38h", "56")} == {0x38}
    for text, hint in [("38", "write 0x38"), ("0x80", "7-bit"), ("", "7-bit")]:
        with pytest.raises(BadInputError, match=hint):
            parse_address(text)
