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
from sxmproto.catalogue import quantities


def _readings(found: Explanation) -> list[str]:
    """Returns each of the part's readings just before the fault, with its quantity's name."""
    return [
        f"{name.replace('_', ' ')} {value:z.{quantity.decimals}f} {quantity.unit}"
        for name, quantity in quantities.BY_NAME.items()
        if (value := found.readings.get(f"{found.part}.{name}")) is not None
    ]


def _details(found: Explanation) -> list[str]:
    lines = [line for line in found.findings if line != found.likely_cause]
    if readings := _readings(found):
        lines.append(f"just before, {found.part} read {', '.join(readings)}")
    for owner, registers in sorted(found.chip_status.items()):
        flags = [f"{name} 0x{bits:02x}" for name, bits in sorted(registers.items()) if bits]
        lines += [f"{owner}'s chip had latched {', '.join(flags)}"] if flags else []
    return lines


def _source(found: Explanation) -> str:
    event = found.event
    when = f"event #{event.id} at {format_time(event.time)}" if event else "from an earlier boot"
    if found.recording is not None:
        return f"recording {found.recording}, {when}"
    unknown = "" if found.likely_cause else ", so no other cause shows"
    return f"{when}; it has no flight recording{unknown}"


def _text(found: Explanation) -> str:
    if found.kind is None:
        return found.summary
    text = "\n  ".join([found.summary, *_details(found), _source(found)])
    if found.message == found.summary:
        return text
    return f"{text}\n{'Now' if found.fault else 'At the time'}: {found.message}"


def explain(
    event: Annotated[
        str | None, typer.Argument(help="Its number in `events`; by default the worst or last.")
    ] = None,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Say what is likely to have caused a fault, from its flight recording."""
    if event is not None and not re.fullmatch(r"#?[0-9]{1,12}", event):
        raise BadInputError(f"{event!r} is not an event's number; `sxmctl events` lists them")
    api = Api(url)
    event_id = int(event.lstrip("#")) if event else None
    found = api.explanation(one_board_with_a_past(api, board).id, event_id)
    if as_json:
        print_json(found)
    else:
        typer.echo(_text(found))
