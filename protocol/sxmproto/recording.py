"""A flight recording, as it is stored and sent: two lines of JSON, then rows of 16-bit integers.

The first line is the summary, and the second lists the channels as [sensor, source, step]. A row
is the milliseconds since the row before, and then each channel's value in its steps.
"""

VERSION = 2
MISSING = -32768
LARGEST = 32767
MAX_CHANNELS = 128
CHUNK = 2048  # the most that one read gives
