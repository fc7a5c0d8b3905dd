import datetime
import os
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

from sxmctl.cli import serve
from sxmctl.tls import checked_tls
from sxmtest.service_rig import boardless_daemon, certify, command_line

sxmctl = pytest.fixture(command_line, name="sxmctl")


@pytest.mark.parametrize(
    ("certificate", "key", "cause"),
    [
        ("cert.pem", None, "give both"),
        (None, "key.pem", "give both"),
        ("absent", "key.pem", "--tls-cert absent: no such file"),
        ("cert.pem", "pipe", "--tls-key pipe: not a PEM file"),
        ("key.pem", "cert.pem", "swap them"),
        ("key.pem", "key.pem", "no certificate"),
        ("cert.pem", "cert.pem", "no private key"),
        ("cert.pem", "other/key.pem", "is not the key"),
        ("cert.pem", "locked.pem", "has a passphrase"),
        ("cut.pem", "key.pem", "cannot use"),
    ],
)
def test_serve_refuses_a_bad_pair(sxmctl, tmp_path, monkeypatch, certificate, key, cause):
    tls, _ = certify(tmp_path)
    certify(tmp_path / "other")
    os.mkfifo("pipe")
    Path("cut.pem").write_bytes(tls.certificate.read_bytes()[:200])
    locked = serialization.load_pem_private_key(tls.key.read_bytes(), None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"secret"),
    )
    Path("locked.pem").write_bytes(locked)
    Path("empty.yaml").touch()
    monkeypatch.setattr(serve, "StopSignal", lambda: None)
    monkeypatch.setattr(serve, "log_to_stderr", lambda: None)
    given = ["--tls-cert", certificate] * bool(certificate) + ["--tls-key", key] * bool(key)
    usual = ("--port", 0, "--device", "no-port", "--config", "empty.yaml")
    assert cause in sxmctl("serve", *usual, *given, expect=2)


def test_commands_trust_the_named_authority_and_explain_the_rest(sxmctl, tmp_path, monkeypatch):
    def failure(url, expect=1):
        return sxmctl("status", "--url", url, expect=expect)

    tls, ca = certify(tmp_path)
    for path in (*tls, ca):  # as Notepad saves them
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    with boardless_daemon(tmp_path / "state", checked_tls(*tls)) as url:
        assert "set SXMCTL_CA" in failure(url)
        assert f"use {url}" in failure(url.replace("https", "http"))
        monkeypatch.setenv("SXMCTL_CA", str(ca))
        assert sxmctl("status", "--json", "--url", url) == "[]\n"
        assert "subjectAltName" in failure(url.replace("127.0.0.1", "localhost"))
        monkeypatch.setenv("SXMCTL_CA", str(tls.key))
        assert "no certificate" in failure(url, expect=2)
    tls, ca = certify(tmp_path, not_after=datetime.datetime(2020, 1, 1))
    monkeypatch.setenv("SXMCTL_CA", str(ca))
    with boardless_daemon(tmp_path / "state", tls) as url:
        assert "renew it" in failure(url)
    with boardless_daemon(tmp_path / "state") as url:
        assert "use http://" in failure(url.replace("http", "https"))
