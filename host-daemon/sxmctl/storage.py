"""The state folder, and atomic writes to it."""

import os
import tempfile
from pathlib import Path

import platformdirs


def state_folder(chosen: Path | None = None) -> Path:
    return Path(chosen or os.environ.get("SXMCTL_STATE") or platformdirs.user_state_dir("sxmctl"))


def write_private(path: Path, content: str | bytes) -> None:
    """With mode 0600. A crash leaves the old file or the new one."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(content.encode() if isinstance(content, str) else content)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)  # a journal must be on the disk before what it covers is touched
    finally:
        os.close(folder)
