"""The `sxmctl` command."""

import importlib
import sys
from typing import Annotated, Any, NoReturn

import typer

from sxmctl.errors import SxmError

# By command, its module. That has a function of the same name, or an `app` with subcommands.
_MODULES = {"demo": "simulate", "sim": "simulate"}
_MODULES |= {name: name for name in ("serve", "flash", "setup", "status", "events", "explain")}
_MODULES |= {name: name for name in ("history", "energy", "doctor", "plan", "fan", "power")}
_MODULES |= {name: name for name in ("profile", "board", "switch", "gpu", "notify", "service")}
_MODULES |= {"report": "report"}
_HELP_OPTIONS = ["-h", "--help"]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"sxmctl {version('sxmctl')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def build_app(arguments: list[str]) -> typer.Typer:
    """Returns the app with only the command that is asked for, so that no other is imported."""
    app = typer.Typer(
        help="Fans, power and telemetry for a do-it-yourself V100 SXM2 backplane.",
        no_args_is_help=True,
        context_settings={"help_option_names": _HELP_OPTIONS},
        callback=_options,
    )
    for name in [name for name in arguments[:1] if name in _MODULES] or _MODULES:
        module = importlib.import_module(f"sxmctl.cli.{_MODULES[name]}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name, no_args_is_help=True)
        else:
            app.command()(getattr(module, name))
    return app


def _with_plain_flags(command: Any) -> Any:
    """Removes the `<bool>` that Typer's help shows beside each flag, as if it took a value."""
    for parameter in command.get_params(typer.Context(command, help_option_names=_HELP_OPTIONS)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _with_plain_flags(subcommand)
    return command


def _fail(message: str, exit_code: int) -> NoReturn:
    if message:  # there is none after the help text
        typer.echo(f"sxmctl: {message}", err=True)
    sys.exit(exit_code)


def main() -> None:
    try:
        command = _with_plain_flags(typer.main.get_command(build_app(sys.argv[1:])))
        sys.exit(command(prog_name="sxmctl", standalone_mode=False))
    except SxmError as error:
        _fail(str(error), error.exit_code)
    except typer.TyperException as error:
        message = error.format_message()
        _fail(message and f"{message} (see --help)", error.exit_code)
    except typer.Abort:
        _fail("not confirmed, so nothing was changed; --yes skips the question", 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
