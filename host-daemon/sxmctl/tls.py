"""Certificates and keys, for both ends, with what is wrong with them in words."""

import ssl
from pathlib import Path
from typing import NamedTuple, NoReturn

from sxmctl.errors import BadInputError

_LARGEST_FILE = 1_000_000
_NAME_MISMATCHES = (62, 64)  # OpenSSL's X509_V_ERR_HOSTNAME_MISMATCH and _IP_ADDRESS_MISMATCH
_OUT_OF_DATE = (9, 10)  # X509_V_ERR_CERT_NOT_YET_VALID and _HAS_EXPIRED
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")


class Tls(NamedTuple):
    certificate: Path
    key: Path


def _read(path: Path, option: str) -> bytes:
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
            problem = "not a PEM file" if path.exists() else "no such file"
            raise BadInputError(f"{option} {path}: {problem}")
        return path.read_bytes()
    except OSError as error:
        raise BadInputError(f"{option} {path}: {error.strerror}") from None


def checked_tls(certificate: Path | None, key: Path | None) -> Tls | None:
    """The server's thread would fail on a bad pair only after the daemon had started."""
    if not certificate and not key:
        return None
    if not certificate or not key:
        raise BadInputError("give both --tls-cert and --tls-key; one file may hold the two")
    public, private = _read(certificate, "--tls-cert"), _read(key, "--tls-key")
    if b"BEGIN CERTIFICATE-" not in public:
        if b"BEGIN CERTIFICATE-" in private and b"PRIVATE KEY-" in public:
            raise BadInputError("--tls-cert names the key and --tls-key the certificate; swap them")
        raise BadInputError(f"--tls-cert {certificate} holds no certificate in PEM form")
    if b"PRIVATE KEY-" not in private:
        raise BadInputError(f"--tls-key {key} holds no private key in PEM form")

    def refuse_to_ask() -> NoReturn:
        raise BadInputError(
            f"--tls-key {key} has a passphrase; `openssl pkey -in KEY -out NEW` removes it"
        )

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, refuse_to_ask)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise BadInputError(
                f"{key} is not the key of the first certificate in {certificate}"
            ) from None
        cause = (error.reason or "one is damaged").lower().replace("_", " ")
        raise BadInputError(f"cannot use {certificate} with {key}: {cause}") from None
    return Tls(certificate, key)


def trusting(authority: Path, option: str = "SXMCTL_CA") -> ssl.SSLContext:
    """A client's context that trusts only the certificates in that file."""
    _read(authority, option)
    try:
        return ssl.create_default_context(cafile=authority)
    except ssl.SSLError:
        raise BadInputError(f"{option} {authority} holds no certificate in PEM form") from None


def handshake_problem(url: str, error: BaseException | None) -> str | None:
    """Returns the cause and the advice if TLS is why a request failed, and else None."""
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    if isinstance(error, ssl.SSLCertVerificationError):
        advice = "set SXMCTL_CA to a copy of the daemon's certificate, or of its authority's"
        if error.verify_code in _NAME_MISMATCHES:
            advice = "use a name or address that is in its subjectAltName, or make a new one"
        elif error.verify_code in _OUT_OF_DATE:
            advice = "check this machine's clock, or renew it and restart the daemon"
        return f"the certificate of {url} is refused: {error.verify_message}\n{advice}"
    if error and getattr(error, "reason", None) in _NOT_TLS:
        return f"{url} does not speak TLS; use http://, or start it with --tls-cert and --tls-key"
    return None
