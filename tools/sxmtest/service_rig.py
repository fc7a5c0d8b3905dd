"""The command line in this process, a daemon with no board, and certificates for it."""

import contextlib
import sys

import pytest
import trustme

from sxmctl import daemon, webserver
from sxmctl.cli.main import main
from sxmctl.config import Config
from sxmctl.service import code_copy
from sxmctl.tls import Tls
from sxmctl.tokens import Tokens


def command_line(tmp_path, monkeypatch, capsys):
    """As a user with a home of their own."""
    for name in ("SXMCTL_TOKEN", "SXMCTL_CA", "SXMCTL_URL", "SUDO_USER"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SXMCTL_STATE", str(tmp_path / "home/.local/state/sxmctl"))
    monkeypatch.chdir(tmp_path)

    def run(*arguments, expect=0):
        monkeypatch.setattr(sys, "argv", ["sxmctl", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        assert (stopped.value.code or 0) == expect, err
        assert not expect or 1 <= len(err.splitlines()) <= 2, err
        return err if expect else out

    return run


def copy_no_packages(monkeypatch):
    """For tests that never run root's copy, which takes seconds to make."""
    monkeypatch.setattr(code_copy, "_installed_files", list)
    monkeypatch.setattr(code_copy, "_OUR_PACKAGES", ["sxmproto"])
    monkeypatch.setattr(code_copy, "require_importable", lambda python: None)
    monkeypatch.setattr(code_copy.os, "sync", lambda: None)


@contextlib.contextmanager
def boardless_daemon(folder, tls=None):
    listener, sources = webserver.listen("127.0.0.1", 0), daemon.Inputs([str(folder / "no-port")])
    with daemon.running(sources, "127.0.0.1", listener, folder, Tokens(folder), Config(), tls):
        yield webserver.url_of(listener, tls)


def certify(folder, **validity):
    """The server's files, and the authority's."""
    folder.mkdir(parents=True, exist_ok=True)
    authority, tls = trustme.CA(), Tls(folder / "cert.pem", folder / "key.pem")
    issued = authority.issue_cert("127.0.0.1", **validity)
    issued.cert_chain_pems[0].write_to_path(tls.certificate)
    issued.private_key_pem.write_to_path(tls.key)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    return tls, folder / "ca.pem"
