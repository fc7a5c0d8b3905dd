"""What an update is made of."""

import io
import random
import zipfile

import pytest

from sxmctl.errors import BadInputError, TooLargeError
from sxmctl.flashing import archive, bundle

ENTRY = {"sxmfw/entry.mpy": b"M"}


@pytest.mark.parametrize("compiled", [False, True])
def test_this_release_fits_an_update_and_a_request(compiled):
    files = bundle.slot_files(compiled)
    packed = archive.pack(files)
    assert (archive.unpack(packed), len(packed) < 256_000) == (files, True)


@pytest.mark.parametrize(
    "name",
    ["main.py", "sxmfw/../boot.json", "/sxmfw/a.py", "sxmfw/a b.py", "sxmfw/a.py\n", "sxmfw/a"],
)
def test_only_the_two_packages_can_be_written(name):
    with pytest.raises(BadInputError, match="no module"):
        archive.unpack(archive.pack(ENTRY | {name: b""}))


def test_an_update_needs_its_entry_and_has_limits():
    with pytest.raises(BadInputError, match="entry"):
        archive.unpack(archive.pack({"sxmfw/loop.mpy": b""}))
    for files in ({"sxmfw/big.py": bytes(600_000)}, {f"sxmfw/m{n}.py": b"" for n in range(200)}):
        with pytest.raises(TooLargeError):
            archive.unpack(archive.pack(ENTRY | files))


def test_a_zip_with_folder_entries_is_taken():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as made:
        made.mkdir("sxmfw")
        made.writestr("sxmfw/entry.mpy", b"M")
    assert archive.unpack(buffer.getvalue()) == ENTRY


def test_a_damaged_zip_is_refused_or_reads_as_it_was():
    files, chance = ENTRY | {"sxmfw/loop.mpy": bytes(range(256))}, random.Random(3)
    for _ in range(2000):
        data = bytearray(archive.pack(files))
        data[chance.randrange(len(data))] = chance.randrange(256)
        try:
            assert archive.unpack(bytes(data)).items() <= files.items()
        except BadInputError as error:
            assert str(error).count("\n") == 0
