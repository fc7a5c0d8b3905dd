"""A board's firmware, and the update of it, as the API shows them."""

from pydantic import Field

from sxmctl.state import views


class FirmwareStatus(views.Firmware):
    build: str | None = Field(description="Tells apart two firmwares with one version")
    slot: str | None = Field(description="`a` or `b`; null for a switch on the host's own bus")
    on_trial: str | None = Field(description="`firmware` or `board file`")
    rolled_back: str | None = Field(description="Why the last trial failed, if it did")
    update: views.Update | None = Field(description="The last that this daemon was given")
    daemon_build: str | None = Field(
        None, description="The firmware that this daemon compiles board files for"
    )
