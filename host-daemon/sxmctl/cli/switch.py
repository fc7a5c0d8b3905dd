"""`switch status`, `scan`, `report`, `backup`, `restore` and `set-widths`."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from sxmctl.cli import options, power, switch_files
from sxmctl.cli.output import console, print_json, show_progress
from sxmctl.cli.switch_access import Access, OnThisHost, ThroughDaemon, reach
from sxmctl.cli.switch_report import format_report
from sxmctl.cli.switch_view import draw_proposal, draw_status, format_change
from sxmctl.client.received import json_of
from sxmctl.errors import BadInputError, SxmError
from sxmctl.switch import splits
from sxmctl.switch.image import ImageError, decode, is_blank
from sxmctl.switch.messages import Proposal, Reading, Restore, SetWidths
from sxmctl.switch.proposals import force_needed
from sxmctl.switch.status import Status
from sxmproto.switch_chips import DEFAULT_CHIP

app = typer.Typer(help="Show and program the PCIe switch.")
for command in (switch_files.decode, switch_files.new, switch_files.edit):
    app.command()(command)

_POLL_S = 0.1
_VERDICT_S = 40

AddressWidth = Annotated[
    int | None,
    typer.Option(min=1, max=3, metavar="N", help="The EEPROM's address bytes, if it is blank."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show the plan.")]
Now = Annotated[bool, typer.Option("--now", help="Cycle the power afterwards, and check.")]
Force = Annotated[bool, typer.Option("--force", help="Despite the plan's warnings.")]


@app.command()
def status(
    i2c: options.I2c = None,
    address: options.Address = options.SWITCH_ADDRESS,
    pci: options.Pci = None,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Show each port's width and speed, and how the last change went."""
    with reach(url, board, i2c, options.parse_address(address), pci, read_only=True) as switch:
        found = switch.status()
    if (i2c or pci) and found.problem and not found.last_change:
        hint = (
            "" if found.chip or pci else "; check its power and host, or run `sxmctl switch scan`"
        )
        raise SxmError(found.problem + hint)
    if as_json:
        print_json(found)
    else:
        console.print(draw_status(found))


@app.command()
def scan(
    i2c: options.I2c = None,
    address: options.Address = options.SWITCH_ADDRESS,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Find the switch's I2C address. A chip that cannot be told from one is sent four bytes."""
    options.parse_address(address)
    with reach(url, board, i2c, None) as switch:
        found = switch.scan()
    if as_json:
        print_json(found)
    else:
        for each in found:
            typer.echo(f"{each.chip} at 0x{each.address:02x}")
    if not found:
        raise SxmError("no switch answers; it may be silent unless it has power and its host runs")


@app.command()
def report(
    address_width: AddressWidth = None,
    i2c: options.I2c = None,
    address: options.Address = options.SWITCH_ADDRESS,
    pci: options.Pci = None,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Print what you can post to settle the split codes. It is anonymous, and changes nothing."""
    with (
        reach(url, board, i2c, options.parse_address(address), pci, hands_off=True) as switch,
        Console(stderr=True).status("reading the switch"),
    ):
        found = switch.report(Reading(address_width=address_width))
    if as_json:
        print_json(found)
    else:
        typer.echo(format_report(found))


@app.command()
def backup(
    file: Path,
    address_width: AddressWidth = None,
    i2c: options.I2c = None,
    address: options.Address = options.SWITCH_ADDRESS,
    pci: options.Pci = None,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Save all that the EEPROM holds, as the raw .bin that PlxEep loads."""
    with (
        reach(url, board, i2c, options.parse_address(address), pci) as switch,
        Console(stderr=True).status("reading the EEPROM; by I2C, at about 2 s for each KiB"),
    ):
        chip = switch.status().chip
        data = bytes.fromhex(switch.read(Reading(address_width=address_width)).image)
    if is_blank(data):
        raise SxmError("the EEPROM is blank, so there is nothing to back up")
    switch_files.save(file, data)
    try:
        image = decode(data, "the EEPROM")
    except ImageError as error:
        raise SxmError(f"{error}; {file} has what could be read") from None
    if as_json:
        print_json(switch_files.describe(chip or DEFAULT_CHIP, image))
    else:
        typer.echo(f"wrote {len(data)} bytes to {file}" + "; its CRC is bad" * (image.crc == "bad"))
        if chip and chip.lower() != DEFAULT_CHIP:
            typer.echo(f"an image names no chip, so give `decode` --chip {chip.lower()}")


def _follow_write(switch: Access) -> Status:
    found = switch.status()

    def percents() -> Iterator[int]:
        nonlocal found
        while found.is_being_written:
            yield found.writing or 0
            time.sleep(_POLL_S)
            found = switch.status()

    show_progress("writing", percents())
    return found


def _check_now(switch: Access, force: bool) -> ThroughDaemon:
    if isinstance(switch, OnThisHost) or not switch.board.power_control:
        raise BadInputError("--now needs a board that switches its own power; cycle it yourself")
    if not force and switch.board.power_control.host_up is not False:
        raise SxmError("--now cuts the power under a running host, which must reboot; add --force")
    return switch


def _cycle_and_check(switch: ThroughDaemon) -> Status:
    switch.api.power(switch.board.id, "cycle", force=True)
    power.settled(switch.api, switch.board.id)
    deadline = time.monotonic() + _VERDICT_S
    while (found := switch.status()).last_change == "pending" and time.monotonic() < deadline:
        time.sleep(_POLL_S)
    return found


def _cautions(proposal: Proposal) -> list[str]:
    return [splits.UNCONFIRMED, *filter(None, [proposal.power_cut])]


def _report_unwritten(proposal: Proposal, as_json: bool) -> None:
    if as_json:
        print_json(proposal)
        return
    notes = ["the EEPROM has that already"]
    if proposal.changed:
        console.print(draw_proposal(proposal))
        notes = [*(f"needs --force: {each}" for each in proposal.needs_force), *_cautions(proposal)]
    typer.echo("\n".join([*notes, "nothing was written"]))


def _get_consent(proposal: Proposal, force: bool, now: bool, yes: bool, as_json: bool) -> None:
    if not (as_json and yes):
        Console(stderr=as_json, markup=False, highlight=False).print(draw_proposal(proposal))
    if proposal.needs_force and not force:
        raise force_needed(proposal.needs_force)
    warnings = [*(f"forced: {reason}" for reason in proposal.needs_force), *_cautions(proposal)]
    if not yes:
        question = "Write the EEPROM" + " and cycle the power" * now + "?"
        typer.confirm("\n".join([*warnings, question]), abort=True, err=True)
    elif not as_json:
        typer.echo("\n".join(warnings))
    elif proposal.power_cut:
        typer.echo(proposal.power_cut, err=True)


def _name_backup(switch: Access, request: SetWidths | Restore, as_json: bool) -> str | None:
    """Stores a card's backup and prints its path first, in case the write crashes the host."""
    with Console(stderr=True).status("backing up the EEPROM"):
        path = switch.change(request.model_copy(update={"dry_run": True, "back_up": True})).backup
    note = f"the old image is in {path}" if path else "the EEPROM is blank, so it has no backup"
    typer.echo(note, err=as_json)
    return path


def _write(switch: Access, request: SetWidths | Restore) -> tuple[Proposal, Status]:
    """Returns what was carried out, and the status afterwards."""
    try:
        with Console(stderr=True).status("backing up the EEPROM"):
            proposal = switch.change(request)
        return proposal, _follow_write(switch)
    except KeyboardInterrupt:
        raise SxmError(f"interrupted; if the write has begun, {switch.finishes_alone}") from None


def _change(
    switch: Access, request: SetWidths | Restore, now: bool, yes: bool, as_json: bool
) -> None:
    cycler = _check_now(switch, request.force or request.dry_run) if now else None
    with Console(stderr=True).status("reading the EEPROM"):
        proposal = switch.change(request.model_copy(update={"dry_run": True}))
    if isinstance(switch, OnThisHost) and switch.card and not as_json:
        typer.echo(f"{switch.card}\n")
    if proposal.changed and not request.dry_run:
        _get_consent(proposal, request.force, now, yes, as_json)
        request = request.model_copy(update={"based_on": proposal.based_on})
        named = _name_backup(switch, request, as_json) if proposal.power_cut else None
        proposal, found = _write(switch, request)
        if cycler and found.writing is None and found.last_change == "pending":
            found = _cycle_and_check(cycler)
        _conclude(proposal, found, now, as_json, named)
        if isinstance(switch, OnThisHost) and not as_json:
            where = "--pci" if switch.card else "--i2c"
            typer.echo(f"then run `sxmctl switch status` with {where}; nothing else checks it")
    elif cycler and not request.dry_run and switch.status().last_change == "pending":
        if not yes:
            typer.confirm("That is written, and pending. Cycle the power?", abort=True, err=True)
        _conclude(proposal, _cycle_and_check(cycler), True, as_json)
    else:
        _report_unwritten(proposal, as_json)


def _conclude(
    proposal: Proposal, found: Status, cycled: bool, as_json: bool, named: str | None = None
) -> None:
    if as_json:
        print_json(json_of(proposal) | {"switch": found})
    elif proposal.backup not in (None, named):
        typer.echo(f"the old image is in {proposal.backup}")
    wanted = ("verified",) if cycled else ("pending", "verified")
    if found.writing is not None or found.last_change not in wanted:
        raise SxmError(f"the change is {format_change(found)}")
    if not as_json:
        typer.echo(f"the change is {format_change(found)}" + "; now reboot the host" * cycled)


@app.command("set-widths")
def set_widths(
    widths: switch_files.Splits,
    upstream: switch_files.Upstream = None,
    dry_run: DryRun = False,
    now: Now = False,
    force: Force = False,
    yes: options.Yes = False,
    address_width: AddressWidth = None,
    i2c: options.I2c = None,
    address: options.Address = options.SWITCH_ADDRESS,
    pci: options.Pci = None,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Split each station's 16 lanes into ports, in the EEPROM, checked on the chip."""
    splits.check_words(widths)
    request = SetWidths(
        widths=widths, upstream=upstream, address_width=address_width, force=force, dry_run=dry_run
    )
    with reach(url, board, i2c, options.parse_address(address), pci) as switch:
        _change(switch, request, now, yes, as_json)


@app.command()
def restore(
    file: Path,
    dry_run: DryRun = False,
    now: Now = False,
    force: Force = False,
    yes: options.Yes = False,
    address_width: AddressWidth = None,
    i2c: options.I2c = None,
    address: options.Address = options.SWITCH_ADDRESS,
    pci: options.Pci = None,
    board: options.Board = None,
    url: options.Url = options.DEFAULT_URL,
    as_json: options.Json = False,
) -> None:
    """Write an image file to the EEPROM, also to a blank or corrupt one."""
    image = switch_files.read_image(file).without_padding()
    request = Restore(
        image=image.encode().hex(), address_width=address_width, force=force, dry_run=dry_run
    )
    with reach(url, board, i2c, options.parse_address(address), pci) as switch:
        _change(switch, request, now, yes, as_json)
