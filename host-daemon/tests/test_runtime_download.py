"""The official runtime's download and cache, against a mirror on loopback."""

import hashlib
import threading

import pytest

from loopback import closed_port, serving
from sxmctl.errors import BadInputError, SxmError
from sxmctl.flashing import download
from sxmctl.flashing.download import find_runtime
from sxmtest import fake_runtime

NAME = "RPI_PICO-20250415-v1.25.0.uf2"
GOOD = fake_runtime.runtime()
SHIPPED_CHECKSUM = download.SHA256[NAME]
TAMPERED = GOOD[:-300] + bytes([GOOD[-300] ^ 1]) + GOOD[-299:]  # in the last block's payload


@pytest.fixture(autouse=True)
def mirror(monkeypatch, tmp_path):
    monkeypatch.delenv("SXMCTL_MICROPYTHON_UF2", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setitem(download.SHA256, NAME, hashlib.sha256(GOOD).hexdigest())
    pages = {f"/{NAME}": GOOD}
    with serving(pages) as (url, asked):
        monkeypatch.setenv("SXMCTL_MICROPYTHON_URL", f"{url}/")
        yield pages, asked


def cached(tmp_path):
    return {path.name: path.read_bytes() for path in tmp_path.glob("cache/sxmctl/*")}


@pytest.mark.parametrize(
    ("model", "build"), [("pico", "RPI_PICO"), ("pico-w", "RPI_PICO_W"), ("pico2", "RPI_PICO2")]
)
def test_it_is_downloaded_once(mirror, tmp_path, model, build):
    (pages, asked), name, announced = mirror, f"{build}-20250415-v1.25.0.uf2", []
    pages[f"/{name}"] = fake_runtime.runtime(model)
    for _ in range(2):
        assert find_runtime(None, model, announced.append).model.name == model
    assert asked == [f"/{name}"]
    assert [line.partition(" for ")[0] for line in announced[1:]] == (
        [] if model == "pico" else ["no checksum is known"] * 2
    )
    assert cached(tmp_path) == {name: pages[f"/{name}"]}


def test_a_named_file_comes_first_and_then_the_variable(mirror, tmp_path, monkeypatch):
    for model in ("pico-w", "pico2"):
        (tmp_path / model).write_bytes(fake_runtime.runtime(model))
    monkeypatch.setenv("SXMCTL_MICROPYTHON_UF2", str(tmp_path / "pico2"))
    assert find_runtime(tmp_path / "pico-w", "pico").board == "Pico W"
    assert find_runtime(None, "pico").board == "Pico 2"
    with pytest.raises(BadInputError, match="No such file"):
        find_runtime(tmp_path / "absent", "pico")
    assert mirror[1] == []


@pytest.mark.parametrize("damaged", [GOOD[:1024], fake_runtime.runtime("pico2"), TAMPERED], ids=len)
def test_a_bad_cached_file_is_fetched_again(tmp_path, damaged):
    find_runtime(None, "pico").path.write_bytes(damaged)
    assert find_runtime(None, "pico").board == "Pico"
    assert cached(tmp_path) == {NAME: GOOD}


def test_a_cache_that_cannot_be_written_is_no_obstacle(tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    assert find_runtime(None, "pico").board == "Pico"


def redirect_to(path):
    def page(handler):
        handler.send_response(302)
        handler.send_header("Location", path)
        handler.end_headers()

    return page


def test_a_redirect_is_followed(mirror):
    mirror[0].update({f"/{NAME}": redirect_to("/moved"), "/moved": GOOD})
    assert find_runtime(None, "pico").board == "Pico"


def breaks_off(handler):
    handler.send_response(200)
    handler.send_header("Content-Length", str(len(GOOD)))
    handler.end_headers()
    handler.wfile.write(GOOD[:1000])


def never_ends(handler):
    handler.send_response(200)
    handler.end_headers()
    while True:
        handler.wfile.write(GOOD)


BAD_PAGES = {
    "HTTP 404": None,
    "is a web page": b"<html>Log in to use this network</html>",
    "is cut short": GOOD[:-512],
    "is for the Pico W": fake_runtime.runtime("pico-w"),
    "not the official file": TAMPERED,
    "peer closed": breaks_off,
    "larger than": never_ends,
    "redirects": redirect_to(f"/{NAME}"),
}


@pytest.mark.parametrize("cause", BAD_PAGES)
def test_a_bad_download_is_not_cached(mirror, tmp_path, cause):
    mirror[0][f"/{NAME}"] = BAD_PAGES[cause]
    with pytest.raises(SxmError, match=f"{cause}.*\nfetch http.*/{NAME} .* --micropython"):
        find_runtime(None, "pico")
    assert cached(tmp_path) == {}


def test_the_shipped_checksum_refuses_any_other_runtime(monkeypatch):
    monkeypatch.setitem(download.SHA256, NAME, SHIPPED_CHECKSUM)
    with pytest.raises(SxmError, match=f"not the official file.*\n.*SHA-256 is {SHIPPED_CHECKSUM}"):
        find_runtime(None, "pico")


def test_with_no_checksum_plain_http_is_refused_beyond_this_machine(mirror, monkeypatch):
    pages, asked = mirror
    name = NAME.replace("PICO", "PICO2")
    pages |= {f"/{name}": redirect_to("/moved"), "/moved": fake_runtime.runtime("pico2")}
    monkeypatch.setattr(download, "covers_loopback", lambda host: not asked)  # the first hop only
    with pytest.raises(SxmError, match=r"no checksum is known.*/moved is not HTTPS"):
        find_runtime(None, "pico2")
    assert asked == [f"/{name}"]
    assert find_runtime(None, "pico").board == "Pico"


def test_a_slow_or_silent_server_is_given_up_on(mirror, monkeypatch):
    monkeypatch.setattr(download, "_DOWNLOAD_S", 0)
    with pytest.raises(SxmError, match="not done after"):
        find_runtime(None, "pico")
    monkeypatch.setattr(download, "_SILENCE_S", 0.05)
    over = threading.Event()
    mirror[0][f"/{NAME}"] = lambda _: over.wait(30)
    with pytest.raises(SxmError, match="timed out"):
        find_runtime(None, "pico")
    over.set()


def test_offline_it_says_what_to_fetch(monkeypatch):
    with closed_port() as url, pytest.raises(SxmError) as caught:
        monkeypatch.setenv("SXMCTL_MICROPYTHON_URL", url)
        find_runtime(None, "pico")
    assert caught.value.exit_code == 1
    assert f"fetch {url}/{NAME} " in str(caught.value)


def test_an_unknown_model_is_refused(mirror):
    with pytest.raises(BadInputError, match="pico, pico-w, pico2"):
        find_runtime(None, "zero")
    assert mirror[1] == []
