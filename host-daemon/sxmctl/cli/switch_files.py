"""`switch decode`, `new` and `edit`: image files, with no hardware."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from sxmctl.cli import options
from sxmctl.cli.output import console, print_json, table
from sxmctl.errors import BadInputError
from sxmctl.switch import annotation, splits
from sxmctl.switch.image import MAX_FILE_SIZE, Image
from sxmctl.switch.image import decode as decode_image
from sxmctl.switch.proposals import risks_to_vendor_data
from sxmctl.wording import unknown
from sxmproto.switch_chips import DEFAULT_CHIP, Family, chip_names, family_of, last_port

Splits = Annotated[
    list[str],
    typer.Argument(metavar="SPLIT SPLIT SPLIT", help="x16, x8x8, x8x4x4, x4x4x4x4 or keep."),
]
Upstream = Annotated[
    int | None,
    typer.Option(metavar="PORT", min=0, max=last_port(), help="Make this port the uplink."),
]
Chip = Annotated[str, typer.Option(metavar="NAME", help="The switch that the image is for.")]


def family_named(chip: str) -> Family:
    try:
        return family_of(chip)
    except KeyError:
        raise BadInputError(unknown("switch", chip, chip_names())) from None


def read_image(path: Path) -> Image:
    try:
        with path.open("rb") as file:
            return decode_image(file.read(MAX_FILE_SIZE + 1), str(path))
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from None


def save(path: Path, data: bytes) -> None:
    """Keeps a different file that is in the way: it may be the only good image."""
    if path.is_file() and (path.stat().st_size != len(data) or path.read_bytes() != data):
        names = (Path(f"{path}.{number}.bak") for number in itertools.count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        typer.echo(f"what was in {path} is now in {kept}", err=True)
    path.write_bytes(data)


def describe(family: Family, image: Image) -> dict[str, object]:
    register = image.register(family.split_register)
    return {
        "crc": image.crc,
        "widths": None if register is None else splits.names_in(family, register),
        "upstream": splits.upstream_of(family, image),
        "tail": image.tail.hex(),
        "entries": [each._asdict() for each in image.entries],
        "notes": [annotation.meaning(family, each) for each in image.entries],
    }


def decode(file: Path, chip: Chip = DEFAULT_CHIP, as_json: options.Json = False) -> None:
    """List an image's register writes, and what the known ones mean."""
    family, image = family_named(chip), read_image(file)
    if as_json:
        print_json(describe(family, image))
        return
    listing = table("Target", "Offset", "Value", "Meaning")
    for each in image.entries:
        numbers = f"0x{each.offset:03x}", f"0x{each.value:08x}"
        listing.add_row(annotation.target(family, each), *numbers, annotation.meaning(family, each))
    console.print(listing if image.entries else "no entries")
    tail = annotation.tail_lines(image.without_padding())
    typer.echo("\n".join([f"CRC: {image.crc or 'not used'}", *tail]))


def _write_edited(
    family: Family,
    before: Image | None,
    out: Path,
    words: list[str],
    upstream: int | None,
    as_json: bool,
    force: bool = False,
) -> None:
    image = splits.with_splits(family, before or Image(), splits.parse(family, words), None)
    image = splits.with_upstream(family, image, upstream, None)
    image = image.laid_out_like(before or Image())
    for risk in risks_to_vendor_data(family, before or Image(), image):
        if not force:
            raise BadInputError(f"{risk}; --force edits it", force=True)
        typer.echo(f"forced: {risk}", err=True)
    if before is None and not image.entries:
        raise BadInputError("a new image has nothing to keep; name the splits")
    splits.require_uplink(family, image, splits.upstream_of(family, image))
    save(out, image.encode())
    if as_json:
        print_json(describe(family, image))
    else:
        typer.echo("\n".join([*annotation.diff(family, before, image), f"wrote {out}"]))


def new(
    out: Path,
    widths: Splits,
    upstream: Upstream = None,
    chip: Chip = DEFAULT_CHIP,
    as_json: options.Json = False,
) -> None:
    """Write the smallest image that sets these splits."""
    _write_edited(family_named(chip), None, out, widths, upstream, as_json)


def edit(
    source: Annotated[Path, typer.Argument(metavar="IN")],
    out: Path,
    widths: Splits,
    upstream: Upstream = None,
    force: Annotated[
        bool, typer.Option("--force", help="Even with a bad CRC, or a risk to vendor data.")
    ] = False,
    chip: Chip = DEFAULT_CHIP,
    as_json: options.Json = False,
) -> None:
    """Copy an image with other splits. All else stays, in its order."""
    image = read_image(source)
    if image.crc == "bad" and not force:
        raise BadInputError(
            f"{source} has a bad CRC, which an edit would hide; --force edits it", force=True
        )
    _write_edited(family_named(chip), image, out, widths, upstream, as_json, force)
