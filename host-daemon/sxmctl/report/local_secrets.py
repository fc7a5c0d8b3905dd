"""Reads this machine's tokens and config files, only to know what to remove from a report."""

import contextlib
import os
import re
from pathlib import Path

import yaml

from sxmctl import config, storage, tokens
from sxmctl.boardfile.loading import MAX_FILE_SIZE
from sxmctl.report.from_folder import sudo_homes
from sxmctl.report.private import Private

_SETTING = re.compile(
    r"""\b(\w+)["']?[ \t]*:[ \t]+["']?([^\r\n]+?)["']?(?: +#.*)?\r?$""", re.MULTILINE
)


def usual_config_files() -> list[Path]:
    own = [home / storage.USERS_CONFIG for home in sudo_homes()]
    return [config.default_path(), storage.SERVICE_CONFIG, *own]


def of_config_file(path: Path) -> Private:
    """A file that the daemon refuses is read too, and so are the lines that are commented out."""
    private = Private()
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        text = file.read(MAX_FILE_SIZE).decode("utf-8-sig", errors="replace")
        try:
            private.add_config(yaml.load(text, yaml.BaseLoader), path.parent)
            unparsed = "\n".join(re.findall("(?m)^[ \t]*#(.*)", text))
        except (yaml.YAMLError, RecursionError):
            unparsed = text
        private.add_config([{key: value} for key, value in _SETTING.findall(unparsed)], path.parent)
        for url in re.findall(r"""://[^\s'"]+""", text):
            private.add_with_parts(url)
    return private


def of_tokens(folders: list[Path]) -> Private:
    """A token that this user may not read is still removed, by its form."""
    private = Private(secrets={os.environ.get("SXMCTL_TOKEN", "").strip()})
    for folder in folders:
        for name in tokens.FILES.values():
            with contextlib.suppress(OSError):
                private.secrets.update((folder / name).read_text("utf-8-sig", "replace").split())
    return private
