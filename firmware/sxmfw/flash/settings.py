"""What the user changed at run time. tasks/settings_file.py reads and writes it."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.common.errors import Reason


class Settings:
    def __init__(self, document: "dict[str, Any]", problem: "Reason | None") -> None:
        self.document = document
        self.problem = problem  # why some of the stored file could not be used
        self.hidden: dict[str, Any] = {}  # what a board file on trial would take away
