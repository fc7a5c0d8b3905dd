"""Release 0.3.1, taken from this repository's history: its firmware, and its own host code."""

import contextlib
import importlib
import io
import subprocess
import sys
import tarfile
from pathlib import Path
from unittest import mock

from sxmsim import flash

COMMIT = "8276ffb"
_FOLDERS = ("firmware", "host-daemon", "protocol", "tools")
_PACKAGES = ("sxmctl", "sxmfw", "sxmproto", "sxmsim")


def export(folder):
    """Returns False if git or the commit is missing, as in a shallow clone or an sdist."""
    command = ["git", "-C", Path(__file__).parents[2], "archive", COMMIT, *_FOLDERS]
    try:
        made = subprocess.run(command, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    with tarfile.open(fileobj=io.BytesIO(made.stdout)) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return True


def _take_our_modules():
    names = [name for name in sys.modules if name.partition(".")[0] in _PACKAGES]
    return {name: sys.modules.pop(name) for name in names}


class OldRelease:
    def __init__(self, folder):
        self._folder, self._modules = folder, {}
        self.python_path = [str(folder / name) for name in _FOLDERS]

    @contextlib.contextmanager
    def _in_place_of_ours(self):
        ours = _take_our_modules()
        sys.modules.update(self._modules)
        try:
            with mock.patch.object(sys, "path", self.python_path + sys.path):
                yield
        finally:
            self._modules = _take_our_modules()
            sys.modules.update(ours)

    def module(self, name):
        with self._in_place_of_ours():
            found = importlib.import_module(name)
        assert Path(found.__file__).is_relative_to(self._folder)
        return found

    def firmware(self, compiled):
        """Its launcher and its first slot, as its own build makes them."""
        bundle = self.module("sxmctl.flashing.bundle")
        with self._in_place_of_ours():
            return bundle.installed_files(compiled)

    def document(self, profile):
        text = (self._folder / f"host-daemon/sxmctl/profiles/{profile}.yaml").read_bytes()
        loaded = self.module("sxmctl.boardfile.loading").load(text)
        return self.module("sxmctl.boardfile.compiled").to_document(loaded)

    def install(self, folder, compiled):
        """Replaces the firmware in a flash folder, and keeps the files beside it."""
        stored = {name: data for name, data in flash.read_files(folder).items() if "/" not in name}
        flash.replace_files(folder, stored | self.firmware(compiled))

    def client(self, bench):
        """Its own client, which has greeted its firmware on that bench."""
        channel = self.module("sxmctl.link.channel").Channel(
            bench, lambda noise: None, lambda: bench.board.time
        )
        client = self.module("sxmctl.link.client").Client(channel)
        client.hello()
        return client
