"""Takes what is private out of a report: the values that are known, and whatever has their form."""

import functools
import ipaddress
import re
from collections.abc import Iterator
from typing import Any

from sxmctl.report.matching import Matcher, Span, is_ordinary, replace
from sxmctl.report.private import HOST, SECRET, USER, Private
from sxmctl.tokens import covers_loopback

_ADDRESS, _URL = "<address>", "<url>"
_SOME_UUID = "<uuid>"  # too little of one to tell which

_HEX = "[0-9a-f]"
_UUID = re.compile(rf"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}", re.IGNORECASE)
# Not `gpu-ecc` or `gpu-feed`, which are spelled with hex digits too.
_CUT_UUID = re.compile(
    rf"(?:gpu|mig)-(?=[a-f]*\d|[a-f]{{5}})({_HEX}{{3}}[0-9a-f-]*)(?:\.\.{_HEX}+)?", re.IGNORECASE
)
_SENDER = re.compile(r"(.+) \([^()]*\)")  # the daemon adds the address that the feed came from
_SENDER_IN_A_FAULT = re.compile(r", from (.{1,128}?) \((?:[0-9a-f.:]{3,45}(?:%\w+)?|unknown)\)")
_HOME = re.compile(r"(?:/home|/Users|/media)/([^/\s'\":<]+)", re.IGNORECASE)
_IP_ADDRESSES = [
    re.compile(r"(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)"),
    re.compile(r"(?<![\w:])[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,7}(?<![^:]:)", re.IGNORECASE),
]
_LOCAL_DAEMON = r"https?://(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?/?(?![^\s,;)])"
_DOMAINS = "lan|local|localdomain|home|internal|arpa|box|com|org|net|io|dev|edu|example"
# In each, the first group is replaced.
_FORMS = [
    (re.compile(pattern, re.IGNORECASE), label)
    for pattern, label in (
        (rf"\b(?!{_LOCAL_DAEMON})([a-z][a-z0-9+.-]{{0,31}}://\S+)", _URL),
        (rf"(?<!{_HEX})({_HEX}{{48}})(?!{_HEX})", SECRET),  # a token that has since been replaced
        (r"(?:bearer |(?:password|passwd|token|secret|api_?key)=)(\S+)", SECRET),
        (r"Command '(\[.*?(?:\]'(?= timed out)|(?=\n)|$))", SECRET),  # a guard's, stored by 0.3.1
        (rf"(?<![\w.@-])((?:[\w.+-]{{1,64}}@)?(?:[\w-]{{1,63}}\.){{1,8}}(?:{_DOMAINS}))\b", HOST),
        (_HOME.pattern, USER),
    )
]
_LABEL = re.compile(f"{SECRET}|{HOST}|{USER}")  # the daemon has put these in its log


def _entries(document: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yields every text of a JSON document, keys included, with the key that it stands under."""
    if isinstance(document, str):
        yield key, document
    elif isinstance(document, list):
        for each in document:
            yield from _entries(each, key)
    elif isinstance(document, dict):
        for name, value in document.items():
            yield "", name
            yield from _entries(value, name)


def _learn(private: Private, document: Any) -> None:
    """A name that shows in one place, such as a feed's sender, is then removed from all."""
    for key, text in set(_entries(document)):
        private.uuids.update(_UUID.findall(text))
        private.users.update(name for name in _HOME.findall(text) if not is_ordinary(name))
        for sender in _SENDER_IN_A_FAULT.findall(text):
            private.add_host(sender)
        if key == "sender" and (named := _SENDER.fullmatch(text)):
            private.add_host(named[1])
        if key == "uuid" and not is_ordinary(text):
            private.uuids.add(text)


def _uuid_labels(uuids: set[str]) -> dict[str, str]:
    """They are numbered, and not hashed: a hash would still identify the GPU between reports."""
    labels: dict[str, str] = {}
    bare = sorted({each.lower().removeprefix("gpu-") for each in uuids})
    for number, uuid in enumerate(bare, 1):
        forms = [uuid.replace("-", "")] if _UUID.fullmatch(uuid) else []
        forms += [f"gpu-{uuid}"] if len(uuid) < 8 else [uuid]
        labels |= dict.fromkeys(forms, f"<uuid-{number}>")
    return labels


class Redactor:
    def __init__(self, private: Private, document: Any) -> None:
        """`document` is all that will be redacted."""
        _learn(private, document)
        self._uuids = _uuid_labels(private.uuids)
        self._matcher = Matcher(private.labels() | self._uuids)
        self.text = functools.cache(self._text)

    def document(self, document: Any) -> Any:
        if isinstance(document, str):
            return self.text(document)
        if isinstance(document, list):
            return [self.document(each) for each in document]
        if not isinstance(document, dict):
            return document
        redacted: dict[str, Any] = {}
        for name, value in document.items():
            key = self.text(name)
            while key in redacted:
                key += "'"
            redacted[key] = self.document(value)
        return redacted

    def _text(self, text: str) -> str:
        spans = [*self._uuids_in(text), *self._forms_in(text), *self._matcher.spans(text)]
        spans += [Span(*found.span(), found[0]) for found in _LABEL.finditer(text)]
        return replace(text, spans)

    def _uuids_in(self, text: str) -> Iterator[Span]:
        for found in _CUT_UUID.finditer(text):
            start = found[1].lower()
            owners = {
                label
                for uuid, label in self._uuids.items()
                if uuid.removeprefix("gpu-").startswith(start) or start.startswith(uuid)
            }
            yield Span(*found.span(), owners.pop() if len(owners) == 1 else _SOME_UUID)

    def _forms_in(self, text: str) -> Iterator[Span]:
        for pattern, label in _FORMS:
            yield from (Span(*found.span(1), label) for found in pattern.finditer(text))
        for found in (each for pattern in _IP_ADDRESSES for each in pattern.finditer(text)):
            try:
                ipaddress.ip_address(found[0])
            except ValueError:
                continue  # a time of day, or a PCI address
            if not covers_loopback(found[0]):
                yield Span(*found.span(), _ADDRESS)
