"""What the config's `mqtt` section needs of this host: the library, and the files it names."""

import contextlib
import importlib.util
import ssl
from pathlib import Path

from sxmctl.boardfile.loading import read_file
from sxmctl.config import MAX_TEXT, Mqtt
from sxmctl.errors import BadInputError, SxmError


def _password(config: Mqtt) -> str | None:
    if not config.password_file:
        return config.password.get_secret_value() if config.password else None
    with contextlib.suppress(UnicodeDecodeError):
        text = read_file(Path(config.password_file)).decode("utf-8-sig")
        # A password may begin or end with a space, so its own line is taken as it is.
        lines = [line for line in text.splitlines() if line.strip()]
        if len(lines) == 1 and len(lines[0]) <= MAX_TEXT:
            return lines[0]
    raise BadInputError(f"{config.password_file} must hold the password alone: one line of UTF-8")


def _tls(config: Mqtt) -> ssl.SSLContext | None:
    try:
        return ssl.create_default_context(cafile=config.ca_file) if config.tls else None
    except ssl.SSLError:
        raise BadInputError(f"{config.ca_file} holds no certificate in PEM format") from None
    except OSError as error:
        raise BadInputError(f"cannot read {config.ca_file}: {error.strerror}") from None


def checked_password_and_tls(config: Mqtt) -> tuple[str | None, ssl.SSLContext | None]:
    if importlib.util.find_spec("aiomqtt") is None:
        raise SxmError(
            "the config file's `mqtt` section needs aiomqtt; "
            'in your clone of sxmctl, run: pip install ".[mqtt]"'
        )
    return _password(config), _tls(config)
