"""On the real interpreter, a whole image needs no large gap in the heap."""

import shutil
import subprocess
from pathlib import Path

from sxmctl.flashing import bundle
from sxmsim import flash


def test_the_largest_image_is_read_and_written_on_a_fragmented_heap(tmp_path, program):
    flash.write_files(tmp_path, bundle.linked_sources(short_names=False, merge=False))
    script = shutil.copy(Path(__file__).with_name("switch_on_a_torn_heap.py"), tmp_path)
    command = [program("micropython"), "-X", "heapsize=300k", script]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stdout + ended.stderr) == (0, "")
