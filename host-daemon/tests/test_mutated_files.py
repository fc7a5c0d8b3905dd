"""Damaged files are read or refused in words, and never end in a traceback."""

import struct
import zipfile

import pytest

from sxmctl.errors import BadInputError
from sxmctl.flashing import archive
from sxmctl.state import recordings
from sxmtest import file_readers
from sxmtest.mutation import mutants
from sxmtest.oversized import lying_zip

# Fewer of those that take long to read.
COUNTS = {"board": 60, "config": 100, "topology": 100, "lspci": 15, "topo": 100, "nvlink": 100}
COUNTS |= {"eeprom": 200, "recording": 200, "uf2": 200, "update": 400}


@pytest.mark.parametrize("kind", COUNTS)
def test_a_damaged_file_is_read_or_refused_in_two_lines(kind, tmp_path, request):
    def capture(name):
        if name.startswith(kind + "-"):  # so that the others need no reference data
            return request.getfixturevalue("reference_path")(f"captures/{name}").read_bytes()
        return b""

    read, samples = file_readers.readers(capture)[kind]
    path = tmp_path / "file"
    path.write_bytes(samples[0])
    read(path)
    for data in mutants(samples, COUNTS[kind]):
        path.write_bytes(data)
        try:
            read(path)
        except BadInputError as error:
            assert 1 <= len(str(error).splitlines()) <= 2


@pytest.mark.parametrize(
    "data",
    [
        file_readers.zipped({"x": b""}, zipfile.ZIP_STORED).replace(b"x", b"\0"),
        lying_zip(zipfile.ZIP_LZMA),
    ],
    ids=["a nameless file", "damaged LZMA"],
)
def test_a_zip_file_that_zipfile_trips_over_is_refused(data):
    with pytest.raises(BadInputError):
        archive.unpack(data)


def recording(end_ms=1000, at_ms=900, step=10, rows=((100, 7),)):
    events = f'[[1, {at_ms}, "gpu0", "overcurrent", "critical", "", true]]'
    summary = (
        f'"version": 1, "boot_id": "x", "end_ms": {end_ms}, "events": {events}, "status": {{}}'
    )
    packed = b"".join(struct.pack("<2h", *row) for row in rows)
    return f'{{{summary}}}\n[["gpu0.power", "x", {step}]]\n'.encode() + packed


@pytest.mark.parametrize("key", ["end_ms", "at_ms", "step"])
def test_a_recording_with_an_absurd_number_counts_as_damaged(key):
    with pytest.raises(ValueError, match="less than"):
        recordings.decode(1, recording(**{key: 10**400}))


def test_a_recordings_rows_count_back_from_its_end():
    decoded = recordings.decode(1, recording(rows=[(100, 1), (150, 2), (50, 3)]))
    assert decoded.uptimes == [0.8, 0.95, 1.0]
