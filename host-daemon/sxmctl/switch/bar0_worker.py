"""The child process that makes each access to a switch's BAR0.

When the kernel removes a device, the next access to its map ends the process with SIGBUS, which
Python cannot catch. That must not be the daemon. This file runs as a script, and imports only the
standard library. It ends when its parent closes the pipe.
"""

import mmap
import os
import signal
import struct
import sys

REQUEST = struct.Struct("=?II")  # whether it is a write, the offset, and the word
REPLY = struct.Struct("=I")  # the word that was read or written


def serve(descriptor: int, access: int) -> None:
    # A service's stop signals every process, and the parent must still finish an EEPROM write.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # An item of this view is one 32-bit load or store. A slice of bytes may not be.
    words = memoryview(mmap.mmap(descriptor, 0, access=access)).cast("I")
    while request := os.read(0, REQUEST.size):
        is_write, at, word = REQUEST.unpack(request)
        if is_write:
            words[at // 4] = word
        else:
            word = words[at // 4]
        os.write(1, REPLY.pack(word))


if __name__ == "__main__":
    serve(*map(int, sys.argv[1:]))
