"""The state folder, and atomic writes to it."""

import os
import tempfile
from pathlib import Path

import platformdirs


def state_folder(chosen: Path | None = None) -> Path:
    return Path(chosen or os.environ.get("SXMCTL_STATE") or platformdirs.user_state_dir("sxmctl"))


def write_private(path: Path, text: str) -> None:
    """With mode 0600. A crash leaves the old file or the new one."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
