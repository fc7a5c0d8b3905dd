"""What an update is made of, and what is carried over from firmware that cannot take one."""

import io
import random
import zipfile

import pytest

from sxmctl.errors import BadInputError, ConflictError, TooLargeError
from sxmctl.flashing import archive, bundle, carry_over
from sxmctl.sessions.connection import Connection
from sxmctl.state.fleet import Fleet
from sxmctl.state.names import NameStore
from sxmtest.rig import make_rig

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


def shown(board, folder):
    connection = Connection(board.client, board.client.hello(), "pico", Fleet(NameStore(folder)))
    return connection.board.view().model_dump(mode="json"), board.client.read_board()


def test_settings_are_rebuilt_from_what_the_api_shows(tmp_path):
    settings = (
        b'{"version":1,"curves":{"gpu0":[[20500,50000],[70000,100000]]},"targets":{"gpu1":70000},'
        b'"fans":{"fan0":{"top":12390000,"stall":6000,"start":10000},"fan1":{"top":900000}},'
        b'"policy":"follow-host"}'
    )
    board = make_rig(tmp_path / "flash", files={"settings.json": settings})
    assert carry_over.stored_files(*shown(board, tmp_path)) == {
        "board.json": (board.flash / "board.json").read_bytes(),
        "settings.json": settings,
    }
    board.inject("overcurrent", "gpu2")
    board.run(1)
    with pytest.raises(ConflictError, match="gpu2 tripped"):
        carry_over.stored_files(*shown(board, tmp_path))
    board.close()
