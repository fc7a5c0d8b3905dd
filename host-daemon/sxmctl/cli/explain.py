"""`explain`."""

import re
from typing import Annotated

import typer

from sxmctl.cli import options
from sxmctl.cli.choice import one_board_with_a_past
from sxmctl.cli.output import format_time, print_json
from sxmctl.client.api import Api
from sxmctl.errors import BadInputError
from sxmctl.state.explanation import Explanation

_SHOWN = {
    "temperature": "{:.0f} °C",
    "voltage": "{:.2f} V",
    "power": "{:.0f} W",
    "speed": "{:.0f} rpm",
}


def _details(found: Explanation) -> list[str]:
    part, event = found.part, found.event
    lines = [line for line in found.findings if line not in found.summary]
    readings = [
        form.format(found.readings[f"{part}.{quantity}"])
        for quantity, form in _SHOWN.items()
        if f"{part}.{quantity}" in found.readings
    ]
    lines += [f"just before, {part} read {', '.join(readings)}"] if readings else []
    for owner, registers in sorted(found.chip_status.items()):
        flags = [f"{name} 0x{bits:02x}" for name, bits in sorted(registers.items()) if bits]
        lines += [f"{owner}'s chip had latched {', '.join(flags)}"] if flags else []
    if found.recording is None:
        return ["there is no flight recording of it"] if event else []
    when = f"event #{event.id} at {format_time(event.time)}" if event else "from an earlier boot"
    return [*lines, f"recording {found.recording}, {when}", found.message or ""]


def explain(
    event: Annotated[
        str | None, typer.Argument(help="Its number in `events`; by default the worst or last.")
    ] = None,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Say what led to a fault, from the flight recorder."""
    if event is not None and not re.fullmatch(r"#?[0-9]{1,12}", event):
        raise BadInputError(f"{event!r} is not an event's number; `sxmctl events` lists them")
    api = Api(url)
    event_id = int(event.lstrip("#")) if event else None
    found = api.explanation(one_board_with_a_past(api, board).id, event_id)
    if as_json:
        print_json(found)
    else:
        typer.echo("\n  ".join([found.summary, *_details(found)]))
