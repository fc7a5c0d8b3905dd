"""The daemon's config file."""

import logging
import os
import re
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, get_args

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, TypeAdapter, ValidationError

from sxmctl.boardfile.fields import Name, Section
from sxmctl.boardfile.loading import EmptyFileError, load_model, read_file
from sxmctl.boardfile.problems import BoardFileError, LineOf, Problem

log = logging.getLogger(__name__)

MAX_TEXT = 1024
MAX_URLS = 16

_SECRETS = [
    re.compile(r"://(\S+)"),
    # All that stands under `notify`, or under a misspelling of it, up to the next top-level key.
    re.compile(r"""^\W{0,8}notif\w*(.*(?:\n(?![\w"']+[ \t]*:(?:\s|$)).*)*)""", re.I | re.M),
]
_NEAR_A_URL = "a mistake in a URL, which is never shown; put each in 'single quotes', on one line"

Trigger = Literal["temperature", "fan", "board", "rail"]


def pci_address(text: str) -> str:
    """Returns it as lspci -D spells it. nvidia-smi gives the domain eight digits."""
    found = re.fullmatch(r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])", text.lower())
    if not found:
        raise ValueError(f"{text[:40]!r} is not a PCI address such as 0000:03:00.0")
    return f"{int(found[1] or '0', 16):04x}:{found[2]}"


def _uuid(text: str) -> str:
    if not re.fullmatch(r"gpu-[0-9a-z-]{1,64}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text):
        raise ValueError(f"{text[:50]!r} is not a GPU's UUID; `sxmctl gpu list` has them")
    return "gpu-" + text.removeprefix("gpu-")


def _host(text: str) -> str:
    """Checks a host's name. The refusal never quotes it, since a URL may hold a password."""
    name, ipv6 = r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", r"\[?[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*(%\w+)?\]?"
    if len(text) > 253 or not re.fullmatch(f"{name}|{ipv6}", text, re.ASCII):
        raise ValueError("give only a name or an address; the port and the login have their keys")
    return text.strip("[]")


def _printable(text: str) -> str:
    if not 1 <= len(text) <= MAX_TEXT or not text.isprintable():
        raise ValueError(f"give 1 to {MAX_TEXT} printable characters")
    return text


def _printable_secret(secret: SecretStr) -> SecretStr:
    return SecretStr(_printable(secret.get_secret_value()))


def _apprise_url(secret: SecretStr) -> SecretStr:
    """Checks only its form, since Apprise is never loaded here."""
    url = _printable(secret.get_secret_value().strip())
    if not re.fullmatch(r"[a-z][a-z0-9+.-]{0,31}://.*", url, re.IGNORECASE | re.ASCII):
        raise ValueError("give an Apprise URL in 'single quotes', such as 'ntfys://host/topic'")
    if re.search(r"\s\S*://", url):
        raise ValueError("give each URL as an item of its own")
    return SecretStr(url)


def _one_or_more(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _currency(text: str) -> str:
    if not 1 <= len(text.strip()) <= 8 or not text.isprintable():
        raise ValueError("give a code or a sign of up to 8 characters, such as EUR or $")
    return text.strip()


def _prefix(text: str) -> str:
    if not re.fullmatch(r"[^/#+$][^/#+]*(/[^/#+]+)*/?", _printable(text)):
        raise ValueError("a topic cannot hold #, + or //, nor start with / or $")
    return text.removesuffix("/")


PciAddress = Annotated[str, AfterValidator(pci_address)]
Printable = Annotated[str, AfterValidator(_printable)]
Prefix = Annotated[str, AfterValidator(_prefix)]
AppriseUrl = Annotated[SecretStr, AfterValidator(_apprise_url)]


class Binding(Section):
    uuid: Annotated[str, AfterValidator(_uuid)] | None = None
    pci: PciAddress | None = None
    board: str | None = None
    part: Name


class CapGuard(Section):
    watts: int | None = Field(None, ge=1, le=2000)
    clock: int | None = Field(None, ge=100, le=5000)
    on: list[Trigger] | None = Field(None, min_length=1)
    hold_s: float = Field(60, ge=1, le=86400)

    @property
    def is_fixed(self) -> bool:
        """True if it sets the caps given here on a whole board, instead of choosing them."""
        return bool(self.watts or self.clock)

    @property
    def triggers(self) -> list[Trigger]:
        return self.on or (list(get_args(Trigger)) if self.is_fixed else ["temperature", "fan"])


def _section_or_switch(value: object) -> object:
    """`true` is the section's defaults, and `false` is no section."""
    if isinstance(value, dict | CapGuard):
        return value
    try:
        return {} if TypeAdapter(bool).validate_python(value) else None
    except ValidationError:
        keys = ", ".join(CapGuard.model_fields)
        raise ValueError(f"give `false`, or `key: value` entries ({keys})") from None


class CommandGuard(Section):
    run: list[str] = Field(min_length=1, max_length=64)
    after_s: float = Field(0, ge=0, le=3600)


class Guards(Section):
    caps: Annotated[CapGuard | None, BeforeValidator(_section_or_switch)] = CapGuard()
    command: CommandGuard | None = None


class Mqtt(Section):
    host: Annotated[str, AfterValidator(_host)]
    port: int | None = Field(None, ge=1, le=65535)
    username: Printable | None = None
    password: Annotated[SecretStr, AfterValidator(_printable_secret)] | None = None
    password_file: Printable | None = None
    tls: bool = False
    ca_file: Printable | None = None
    topic_prefix: Prefix = "sxmctl"
    discovery_prefix: Prefix = "homeassistant"
    interval_s: float = Field(10, ge=1, le=3600)
    power_switch: bool = False
    force_power_off: bool = False


class Tariff(Section):
    price_per_kwh: float = Field(ge=0, le=1_000_000)
    currency: Annotated[str, AfterValidator(_currency)] | None = None


class Config(Section):
    version: int = Field(1, ge=1, le=1)
    nvml: bool = True
    gpus: list[Binding] = Field([], max_length=256)
    guards: Guards = Guards()
    mqtt: Mqtt | None = None
    notify: Annotated[list[AppriseUrl], BeforeValidator(_one_or_more)] = Field(
        [], max_length=MAX_URLS
    )
    energy: Tariff | None = None


def _mqtt_problems(mqtt: Mqtt) -> Iterator[tuple[str, str]]:
    if mqtt.password and mqtt.password_file:
        yield "password_file", "give `password` or `password_file`, and not both"
    if (mqtt.password or mqtt.password_file) and not mqtt.username:
        yield "username", "a password needs a `username`"
    if mqtt.ca_file and not mqtt.tls:
        yield "ca_file", "`ca_file` needs `tls: true`"


def _check(config: Config, line_of: LineOf) -> list[Problem]:
    problems, seen = [], set[object]()
    for index, each in enumerate(config.gpus):
        line, gpu, place = line_of(("gpus", index)), each.uuid or each.pci, (each.board, each.part)
        if bool(each.uuid) == bool(each.pci):
            problems.append(Problem(line, "name the GPU by `uuid` or by `pci`, and not by both"))
        elif gpu in seen or place in seen:
            problems.append(Problem(line, f"{gpu if gpu in seen else each.part} is bound twice"))
        seen |= {gpu, place}
    command = config.guards.command
    if command and ("\0" in "".join(command.run) or not shutil.which(command.run[0])):
        message = f"no program {command.run[0][:60]!r}; give it and each argument as an item"
        problems.append(Problem(line_of(("guards", "command", "run")), message))
    for key, message in _mqtt_problems(config.mqtt) if config.mqtt else ():
        problems.append(Problem(line_of(("mqtt", key)), message))
    for index, url in enumerate(config.notify):
        if url in config.notify[:index]:
            problems.append(Problem(line_of(("notify", index)), "notify: this URL is given twice"))
    return problems


def default_path() -> Path:
    return platformdirs.user_config_path("sxmctl") / "config.yaml"


def _beside(path: Path, name: str | None, user: str) -> str | None:
    if name and name.startswith("~/"):
        name = f"~{user}{name[1:]}"
    # Path.expanduser raises for a user who does not exist.
    return name and str(path.parent / os.path.expanduser(name))  # noqa: PTH111


def _masked(data: bytes) -> bytes:
    """Returns the file with an x for each letter and digit of a secret, so that its form stays."""

    def mask(found: re.Match[str]) -> str:
        return found[0].removesuffix(found[1]) + re.sub(r"\w", "x", found[1])

    text = data.decode(errors="surrogateescape")
    for secret in _SECRETS:
        text = secret.sub(mask, text)
    return text.encode(errors="surrogateescape")


def _load(data: bytes, source: str) -> Config:
    """A message may quote the file, so it is made from a copy that has no secrets."""
    try:
        return load_model(Config, data, source, _check)
    except EmptyFileError:
        return Config()
    except BoardFileError as error:
        lines = [each.line for each in error.problems]
    problems = []
    try:
        load_model(Config, _masked(data), source, _check)
    except BoardFileError as error:
        problems = [each for each in error.problems if each.line in lines]
    raise BoardFileError(problems or [Problem(lines[0], _NEAR_A_URL)], source)


def load_config(given: Path | None, user: str = "") -> Config:
    """`~` is the home of `user`, or by default this process's."""
    path = given or default_path()
    if not given and not path.exists():
        return Config()
    config = _load(read_file(path), str(path))
    if config.notify and path.stat().st_mode & stat.S_IROTH:
        log.warning("other users may be able to read the `notify` URLs; run: chmod 600 %s", path)
    if mqtt := config.mqtt:
        mqtt.password_file = _beside(path, mqtt.password_file, user)
        mqtt.ca_file = _beside(path, mqtt.ca_file, user)
    return config
