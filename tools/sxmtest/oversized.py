"""Small inputs that stand for huge ones."""

import bz2
import struct
import zipfile
import zlib

from sxmtest.file_readers import zipped

ALIAS_BOMB = b"a0: &a0 [x, x]\n" + b"".join(
    b"a%d: &a%d [%s]\n" % (level + 1, level + 1, b", ".join([b"*a%d" % level] * 9))
    for level in range(10)
)


def _repeated_bzip2_block(times):
    """Each block is 45 MB of zeros. Compressing them all would take far longer."""
    bits = "".join(f"{byte:08b}" for byte in bz2.compress(bytes(45_000_000)))
    block = bits[32 : bits.rindex(f"{0x177245385090:048b}")]
    stream = bits[:32] + block * times
    stream += "0" * (-len(stream) % 8)
    return int(stream, 2).to_bytes(len(stream) // 8)


def lying_zip(method):
    """Its one file says that it has 100 bytes, and unpacks to 200 MB, or with bzip2 to 2 GB."""
    if method == zipfile.ZIP_BZIP2:
        packed = _repeated_bzip2_block(50)
    else:
        packer = zlib.compressobj(wbits=-15)
        packed = (packer.compress(bytes(1_000_000)) + packer.flush(zlib.Z_FULL_FLUSH)) * 200
    data = bytearray(zipped({"sxmfw/entry.py": packed}, zipfile.ZIP_STORED))
    directory = data.rindex(b"PK\1\2")
    struct.pack_into("<H", data, directory + 10, method)
    struct.pack_into("<I", data, directory + 24, 100)
    return bytes(data)
