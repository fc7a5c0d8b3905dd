"""Reading runtimes, and baking images that an independent reader accepts."""

import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sxmctl.errors import BadInputError
from sxmctl.flashing import bundle, uf2
from sxmctl.flashing.image import bake
from sxmctl.flashing.runtime import MAX_SIZE, check_runtime, load_runtime
from sxmtest import fake_runtime, uf2_reader
from sxmtest.fake_runtime import ABSOLUTE_BLOCK, BOARDS, FLASH, binary, block, wrap

FILES = {"main.py": b"print(1)\n", "a/pkg/big.mpy": bytes(range(256)) * 40, "a/pkg/sub/empty": b""}
GOOD = fake_runtime.runtime()
RP2040 = BOARDS["pico"][0]


def checked(data):
    return check_runtime(data, Path("given.uf2"))


@pytest.mark.parametrize(
    ("model", "board", "chip"),
    [("pico", "Pico", "RP2040"), ("pico-w", "Pico W", "RP2040"), ("pico2", "Pico 2", "RP2350")],
)
def test_each_board_is_recognised_and_gets_its_own_filesystem(model, board, chip):
    runtime = checked(fake_runtime.runtime(model))
    assert (runtime.board, runtime.chip, runtime.version) == (board, chip, "1.25.0")
    image = bake(runtime, FILES)
    flash, start = uf2_reader.program(image)
    assert flash.startswith(binary(model))
    assert FLASH + start == BOARDS[model][2]
    assert uf2_reader.files_in(image) == FILES
    assert image.startswith(ABSOLUTE_BLOCK) == (chip == "RP2350")


@pytest.mark.parametrize("version", ["v1.26.0-preview.12.gabcdef", "v1.100.1", "v2.0.0"])
def test_later_versions_are_taken(version):
    assert checked(fake_runtime.runtime(version=version)).version == version[1:]


REFUSED = {
    "is empty": b"",
    "is a web page": b"\n<!DOCTYPE html><title>404</title>",
    "is not a UF2 file": binary(),
    "ends inside a block": GOOD[:-100],
    "has 19 of its 20 blocks": GOOD[:-512],
    "ends before its program": ABSOLUTE_BLOCK,
    "lacks the last 904 bytes": wrap(binary()[:4096]),
    "two files joined": GOOD + GOOD,
    "block 1 is out of sequence": GOOD[:512] + GOOD[1024:],
    "is damaged at byte 512": GOOD[:512] + bytes(512) + GOOD[1024:],
    "two blocks have one address": b"".join(block(FLASH, n, 2, RP2040, b"") for n in (0, 1)),
    "a Pico does not take": block(FLASH, 0, 1, 0, b"", flags=0),
    "another processor": wrap(binary("pico2"), 0xE48BFF5A),
    "not a program for a Pico's flash": wrap(binary(), start=0x20000000),
    "is not MicroPython\n": wrap(bytes(1000)),
    "not MicroPython but 'blink": fake_runtime.runtime(name="blink"),
    "does not say which version": fake_runtime.runtime(version="f00dfeed"),
    "v1.24.1, which is too old": fake_runtime.runtime(version="v1.24.1"),
    "v1.9.4, which is too old": fake_runtime.runtime(version="v1.9.4"),
    "another board, 'pico2_w'": fake_runtime.runtime("pico2", board="pico2_w"),
    "not a Pico's": fake_runtime.runtime(size=15 << 20),
    "not a Pico 2's": wrap(binary("pico2"), RP2040),
    "already holds a filesystem": bake(checked(GOOD), FILES),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_wrong_runtime_is_refused_with_its_cause(cause):
    with pytest.raises(BadInputError, match=cause) as caught:
        checked(REFUSED[cause])
    problem, advice = str(caught.value).splitlines()
    assert problem.startswith("given.uf2 ")
    assert "micropython.org" in advice


def test_a_file_that_is_absent_huge_or_a_folder_is_refused(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(100 * MAX_SIZE)
    for name, cause in {"absent": "No such file", "huge": "larger than", ".": "directory"}.items():
        with pytest.raises(BadInputError, match=cause):
            load_runtime(tmp_path / name)


@pytest.mark.parametrize("model", ["pico", "pico2"])
def test_every_cut_is_found(model):
    whole = fake_runtime.runtime(model)
    for length in range(128, len(whole), 128):
        with pytest.raises(BadInputError, match="cut short"):
            checked(whole[:length])


EDITS = st.lists(st.tuples(st.integers(0, 1000), st.binary(min_size=1, max_size=4)), max_size=4)


def edited(data, edits, start=0):
    result = bytearray(data)
    for at, new in edits:
        result[start + at : start + at + len(new)] = new
    return bytes(result)


@settings(max_examples=300)
@given(EDITS, st.booleans())
def test_a_damaged_runtime_is_refused_or_still_names_its_board(edits, in_binary_info):
    inside = [(at % 300, new) for at, new in edits]
    data = wrap(edited(binary(), inside, 0x1D4)) if in_binary_info else edited(GOOD, edits)
    try:
        assert checked(data).board == "Pico"
    except BadInputError as error:
        assert len(str(error).splitlines()) == 2


@given(st.dictionaries(st.integers(0, 8191), st.integers(0, 255), min_size=1, max_size=6))
@settings(max_examples=30)
def test_scattered_pages_survive_the_roms_erasing(fills):
    pages = {FLASH + 256 * number: bytes([fill]) * 256 for number, fill in fills.items()}
    data = uf2.serialize(uf2.Uf2(RP2040, pages))
    flash, _ = uf2_reader.program(data, bytes(2 << 20))
    assert {at: flash[at - FLASH : at - FLASH + 256] for at in pages} == pages
    assert uf2.parse(data).pages.items() >= pages.items()


def used_flash(seed):
    """With an older filesystem whose every spare block is metadata of a high revision."""
    old = uf2_reader.mount(uf2_reader.program(bake(checked(GOOD), {}))[0][0xA0000:])
    for turn in range(300):
        with old.open("main.py", "wb") as file:
            file.write(b"old %d" % turn)
    region = old.context.buffer
    return bytes(0xA0000) + bytes(region[4096 * (seed % 2) :][:4096]) * 352


@pytest.mark.parametrize("seed", range(4))
def test_an_earlier_filesystem_does_not_show_through(seed):
    chance = random.Random(seed)
    files = {
        f"{chance.choice(['', 'a/', 'a/b/', 'c/d/e/'])}file{number}": chance.randbytes(size)
        for number, size in enumerate(chance.choices([0, 30, 500, 600, 9000], k=20 * seed))
    }
    flash, start = uf2_reader.program(bake(checked(GOOD), files), used_flash(seed))
    filesystem = uf2_reader.mount(flash[start:])
    assert uf2_reader.files_of(filesystem) == files
    filesystem.mkdir("new")
    with filesystem.open("new/later", "wb") as file:
        file.write(bytes(20_000))
    remounted = uf2_reader.mount(filesystem.context.buffer)
    assert uf2_reader.files_of(remounted) == files | {"new/later": bytes(20_000)}


def test_an_image_is_small_and_the_same_each_time():
    image = bake(checked(GOOD), FILES)
    assert image == bake(checked(GOOD), dict(reversed(FILES.items())))
    assert len(image) <= 16 * 8192


def test_files_that_do_not_fit_are_refused():
    with pytest.raises(BadInputError, match="do not fit"):
        bake(checked(fake_runtime.runtime("pico-w")), {"big": bytes(900_000)})


def test_a_real_runtime_takes_the_real_firmware(micropython_uf2):
    runtime, files = load_runtime(micropython_uf2), bundle.installed_files(compiled=True)
    assert runtime.board == "Pico"
    image = bake(runtime, files)
    assert uf2_reader.files_in(image) == files
    given_pages = {each[0]: each[4] for each in uf2_reader.blocks_in(micropython_uf2.read_bytes())}
    baked_pages = {each[0]: each[4] for each in uf2_reader.blocks_in(image)}
    assert baked_pages.items() > given_pages.items()
