"""The first flash, on a host made of folders, scripts and ptys."""

import contextlib
import errno
import hashlib
import json
import os
import tempfile
from dataclasses import replace

import pytest
import typer

from fake_pico import BOARD_ID, Firmware, Host, MicroPython, SerialDevice
from loopback import closed_port, serving
from sxmctl.boardfile.compiler import plan_files
from sxmctl.cli import first_flash, flash_check
from sxmctl.cli.first_flash import FlashOptions, flash_drive, flash_micropython, write_image
from sxmctl.client.api import Api
from sxmctl.errors import BadInputError, SxmError
from sxmctl.flashing import bundle, copying, download, drives, repl
from sxmctl.link import channel
from sxmctl.link.port import Port
from sxmctl.state.known_boards import KnownBoard
from sxmctl.state.snapshot import from_known, render
from sxmtest import fake_runtime
from sxmtest.uf2_reader import files_in

INSTALLED = {"main.py": b"launcher", "a/sxmfw/loop.mpy": bytes(9000)}
BOARD = {"version": 1, "name": "bench", "parts": {}, "fans": {}, "zones": {}}
SOURCE = json.dumps(BOARD).encode()
DATA = {"board.json": SOURCE} | plan_files(SOURCE, "a/")


@pytest.fixture(autouse=True)
def host(tmp_path, monkeypatch):
    host = Host(tmp_path / "host")
    monkeypatch.setattr(drives, "SYS_BLOCK", host.root / "block")
    monkeypatch.setattr(drives, "MOUNT_TABLE", host.root / "mounts")
    monkeypatch.setattr(drives, "DEVICES", host.root / "dev")
    monkeypatch.setattr(tempfile, "tempdir", str(host.root / "tmp"))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(copying, "_RETRY_S", 0)
    monkeypatch.setattr(flash_check, "find_picos", list)
    monkeypatch.setattr(bundle, "installed_files", lambda compiled: INSTALLED)
    monkeypatch.setenv("PATH", str(host.root / "bin"))
    monkeypatch.setenv("SXMCTL_STATE", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("SXMCTL_MICROPYTHON_UF2", raising=False)
    builds = {"RPI_PICO": "pico", "RPI_PICO_W": "pico-w", "RPI_PICO2": "pico2"}
    pages = {
        f"/{build}-20250415-v1.25.0.uf2": fake_runtime.runtime(model)
        for build, model in builds.items()
    }
    for name in download.SHA256:
        monkeypatch.setitem(download.SHA256, name, hashlib.sha256(pages[f"/{name}"]).hexdigest())
    with serving(pages) as (mirror, _):
        monkeypatch.setenv("SXMCTL_MICROPYTHON_URL", mirror)
        yield host


@pytest.fixture
def asked():
    with closed_port() as url:
        yield FlashOptions(SOURCE, None, None, True, url)


@pytest.fixture
def serial(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda program, name="tty": stack.enter_context(
            contextlib.closing(SerialDevice(tmp_path / name, program))
        )


@pytest.fixture
def port(host, serial):
    """Where the flashed firmware answers."""
    return str(serial(Firmware.flashed_to(host)).path)


@pytest.fixture
def answer(monkeypatch):
    """Sets the user's answers, and returns the questions that were asked."""

    def set_answers(*answers):
        questions = []

        def confirm(question, abort, err):
            questions.append(question)
            if not answers[len(questions) - 1]:
                raise typer.Abort

        monkeypatch.setattr(typer, "confirm", confirm)
        return questions

    return set_answers


@pytest.fixture
def impatient(monkeypatch):
    """For tests in which nothing will ever answer."""
    monkeypatch.setattr(channel, "_ATTEMPT_S", 0.01)
    monkeypatch.setattr(repl, "_PROMPT_S", 0.02)
    monkeypatch.setattr(flash_check, "_ARRIVAL_S", 0)


def the_drive():
    (drive,) = drives.find_drives()
    return drive


def test_drives_are_found_mounted_or_not_and_others_are_not(host, tmp_path):
    mounted = host.plug_bootloader("sdb")
    host.plug_bootloader("sdc", "RP2350", mounted=False)
    stick = tmp_path / "stick"
    stick.mkdir()
    (stick / "INFO_UF2.TXT").write_text("Board-ID: SAMD21G18A-Feather-v0\n")
    host.mount(host.plug_disk("sdd", "239a", "000b"), stick)
    host.mount(host.root / "dev/unplugged1", mounted)
    found = [(drive.name, drive.chip) for drive in drives.find_drives()]
    assert found == [(str(mounted), "RP2040"), (str(host.root / "dev/sdc1"), "RP2350")]


def test_a_mounted_drive_is_found_without_its_usb_id(host, tmp_path):
    folder = tmp_path / "my pico"
    folder.mkdir()
    (folder / "INFO_UF2.TXT").write_text("Board-ID: RPI-RP2\r\n")
    (host.root / "dev/vdb1").touch()
    host.mount(host.root / "dev/vdb1", folder)
    assert the_drive().folder == folder


def test_a_drive_is_named_by_its_folder_partition_or_disk(host, tmp_path):
    folder = host.plug_bootloader()
    (tmp_path / "by-label").symlink_to(host.root / "dev/sdb1")
    for path in (folder, host.root / "dev/sdb1", host.root / "dev/sdb", tmp_path / "by-label"):
        assert drives.open_drive(path).folder == folder
    for path in (tmp_path, tmp_path / "absent", host.plug_disk("sda", "0781", "5567")):
        with pytest.raises(BadInputError, match=r"not a Pico's bootloader drive; found: .*sdb1"):
            drives.open_drive(path)


@pytest.mark.parametrize(
    ("chip", "model", "used"),
    [("RP2040", None, "pico"), ("RP2040", "pico-w", "pico-w"), ("RP2350", None, "pico2")],
)
def test_a_blank_pico_becomes_a_board_that_answers(host, asked, port, capsys, chip, model, used):
    host.plug_bootloader(chip=chip)
    result = flash_drive(replace(asked, model=model), the_drive(), port)
    assert files_in(host.copied()[0].read_bytes()) == INSTALLED | DATA
    assert (result["id"], result["model"], result["profile"]) == (BOARD_ID, used, "bench")
    assert result["message"] == f"board {BOARD_ID} on {port} runs sxmctl 9.9.9 with bench"
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "copying: 100%" in printed.err


def test_without_a_board_file_it_says_what_comes_next(host, asked, port):
    host.plug_bootloader()
    assert (
        "board apply" in flash_drive(replace(asked, board_file=None), the_drive(), port)["message"]
    )


def test_a_user_mounts_with_udisks(host, asked, port):
    host.install("udisksctl")
    host.plug_bootloader(mounted=False)
    assert flash_drive(asked, the_drive(), port)["id"] == BOARD_ID
    assert [each[1] for each in host.commands()] == ["mount", "unmount"]


def test_root_mounts_and_cleans_up(host, asked, port, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    host.install("mount", "umount")
    host.plug_bootloader(mounted=False)
    assert flash_drive(asked, the_drive(), port)["id"] == BOARD_ID
    assert [each[0] for each in host.commands()] == ["mount", "umount"]
    assert list((host.root / "tmp").iterdir()) == []


@pytest.mark.parametrize(
    ("programs", "cause"), [((), "not installed"), (["udisksctl"], "Not auth")]
)
def test_when_it_cannot_mount_it_gives_the_command(host, asked, programs, cause):
    host.install(*programs)
    (host.root / "refuse").touch()
    host.plug_bootloader(mounted=False)
    with pytest.raises(SxmError, match=f"{cause}.*\nrun `sudo mount -o uid=.*sdb1 /mnt/pico`"):
        flash_drive(asked, the_drive(), None)
    assert host.copied() == []


@pytest.mark.parametrize(
    ("left", "code", "fails"),
    [(0, errno.EIO, False), (512, errno.EIO, True), (0, errno.ENOSPC, True)],
)
def test_the_drive_may_vanish_only_on_the_last_block(tmp_path, monkeypatch, left, code, fails):
    image = bytes(200 * 512)

    def fsync(descriptor):
        if os.fstat(descriptor).st_size >= len(image) - left:
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(SxmError, match="failed at") if fails else contextlib.nullcontext():
        assert list(copying.copy(image, tmp_path))[-1] == 100


def test_a_drive_is_erased_only_with_consent(host, asked, port, answer):
    host.plug_bootloader()
    questions = answer(False, True)
    with pytest.raises(typer.Abort):
        flash_drive(replace(asked, yes=False), the_drive(), port)
    assert host.copied() == []
    assert flash_drive(replace(asked, yes=False), the_drive(), port)["id"] == BOARD_ID
    assert "erases" in questions[0]


def test_a_drive_that_was_swapped_meanwhile_is_not_written(host, asked):
    folder = host.plug_bootloader()
    drive = the_drive()
    (folder / "INFO_UF2.TXT").unlink()
    with pytest.raises(SxmError, match="no longer"):
        flash_drive(asked, drive, None)
    assert host.copied() == []


@pytest.mark.parametrize(
    ("runtime", "model", "cause"),
    [
        (b"<html>", None, "web page"),
        (fake_runtime.runtime()[:-512], None, "cut short"),
        (fake_runtime.runtime("pico2"), None, "this board has an RP2040"),
        (fake_runtime.runtime("pico2"), "pico2", "this board has an RP2040"),
        (fake_runtime.runtime(), "pico-w", "use the Pico W's"),
    ],
    ids=range(5),
)
def test_a_wrong_runtime_is_refused_before_anything_is_written(
    host, asked, serial, tmp_path, runtime, model, cause
):
    (tmp_path / "given.uf2").write_bytes(runtime)
    asked = replace(asked, micropython=tmp_path / "given.uf2", model=model)
    host.install("udisksctl")
    host.plug_bootloader(mounted=False)
    board = MicroPython(["main.py"], mode="program")
    with pytest.raises(BadInputError, match=cause):
        flash_drive(asked, the_drive(), None)
    with pytest.raises(BadInputError, match=cause):
        flash_micropython(asked, str(serial(board).path))
    assert (host.copied(), host.commands(), board.mode) == ([], [], "program")


def test_the_new_port_is_told_from_those_that_were_there(host, asked, port, monkeypatch):
    host.plug_bootloader()
    monkeypatch.setattr(flash_check, "find_picos", lambda: ["old", port][: 1 + len(host.copied())])
    assert flash_drive(asked, the_drive(), None)["device"] == port


def test_it_does_not_guess_between_two_new_ports(host, asked, monkeypatch):
    host.plug_bootloader()
    monkeypatch.setattr(flash_check, "find_picos", lambda: ["one", "two"] if host.copied() else [])
    with pytest.raises(SxmError, match="one and two are both new"):
        flash_drive(asked, the_drive(), None)


def test_another_picos_port_cannot_vouch_for_this_one(host, asked, port, monkeypatch):
    host.plug_bootloader()
    monkeypatch.setattr(flash_check, "find_picos", lambda: [os.path.realpath(port)])
    with pytest.raises(BadInputError, match="is another Pico"):
        flash_drive(asked, the_drive(), port)
    assert host.copied() == []


def test_a_board_that_does_not_answer_is_a_failure(host, asked, serial, tmp_path, impatient):
    host.plug_bootloader()
    causes = {
        None: "no new serial port",
        str(tmp_path / "absent"): "did not appear",
        str(serial(MicroPython()).path): "no answer from sxmctl",
    }
    for device, cause in causes.items():
        with pytest.raises(SxmError, match=f"has not answered\n.*{cause}") as caught:
            flash_drive(asked, the_drive(), device)
        assert caught.value.exit_code == 1


def test_a_board_without_the_written_file_is_a_failure(host, asked, serial):
    host.plug_bootloader()
    with pytest.raises(SxmError, match=r"not with the board file.*board-file-missing"):
        flash_drive(asked, the_drive(), str(serial(Firmware()).path))


def test_a_port_that_the_daemon_took_is_checked_through_it(host, asked, port, monkeypatch):
    host.plug_bootloader()
    known = from_known(KnownBoard(id=BOARD_ID, name="bench", profile="bench"))
    ports = {"other": "0", port: BOARD_ID}.items()
    documents = {
        "ports": [{"device": a, "board": b, "problem": None, "awaited": False} for a, b in ports],
        f"boards/{BOARD_ID}": render(known, "bench", True).model_dump(mode="json"),
        f"boards/{BOARD_ID}/config": BOARD,
    }
    pages = {f"/api/v1/{path}": json.dumps(each).encode() for path, each in documents.items()}
    with contextlib.closing(Port(port)), serving(pages) as (url, _):
        assert flash_drive(replace(asked, url=url), the_drive(), port)["profile"] == "bench"
        assert first_flash._what_next("retrofit", Api(url)) == " with retrofit; run `sxmctl setup`"
        assert "start `sxmctl serve`" in first_flash._what_next("retrofit", Api(asked.url))
        monkeypatch.setattr(flash_check, "_ARRIVAL_S", 0)
        with pytest.raises(SxmError, match="in use by another program"):
            flash_drive(asked, the_drive(), port)


def test_sxmctl_of_any_version_is_recognised(serial):
    assert repl.runs_sxmctl(str(serial(Firmware(), "now").path))
    assert repl.runs_sxmctl(str(serial(Firmware(protocol=99), "later").path))


def test_looking_for_sxmctl_disturbs_no_other_program(serial, tmp_path, impatient):
    device = serial(MicroPython())
    assert not repl.runs_sxmctl(str(device.path))
    assert device.heard.decode().replace("\n", "").isprintable()
    with pytest.raises(SxmError, match="is not there"):
        repl.runs_sxmctl(str(tmp_path / "absent"))


def pico_with(board, host, serial, disks=("sdb",), chip="RP2040"):
    """Its port. After its bootloader, it answers as the firmware."""
    device = serial(board)

    def enter_bootloader():
        for disk in disks:
            host.plug_bootloader(disk, chip)
        device.program = Firmware.flashed_to(host)

    board.on_bootloader = enter_bootloader
    return str(device.path)


@pytest.mark.parametrize(("machine", "chip"), [("Pico W", "RP2040"), ("Pico2", "RP2350")])
def test_empty_micropython_is_flashed_unasked(host, asked, serial, answer, machine, chip):
    bystander, questions = host.plug_bootloader("sda"), answer()
    board = MicroPython(machine=f"Raspberry Pi {machine} with {chip}")
    board(b"left on the line by a greeting")
    result = flash_micropython(replace(asked, yes=False), pico_with(board, host, serial, chip=chip))
    assert (result["profile"], questions) == ("bench", [])
    assert result["model"] == {"RP2040": "pico", "RP2350": "pico2"}[chip]
    assert [path.parent for path in host.copied()] == [bystander.with_name("sdb1")]


@pytest.mark.parametrize(
    ("mode", "answers"),
    [("program", [False]), ("program", [True, False]), ("friendly", [False])],
)
def test_declining_leaves_the_board_as_it_was(host, asked, serial, answer, mode, answers):
    board, questions = MicroPython(["main.py", "thesis.csv"], mode=mode), answer(*answers)
    device = serial(board)
    with pytest.raises(typer.Abort):
        flash_micropython(replace(asked, yes=False), str(device.path))
    assert board.mode == mode
    assert (b"\x03" in device.heard) == answers[0]
    assert ("erases main.py, thesis.csv" in questions[-1]) == (answers[0] or mode == "friendly")


def test_a_running_program_is_replaced_with_consent(host, asked, serial, answer):
    board = MicroPython(["\x1b[2J", *"abcdefghi"], mode="program")
    questions = answer(True, True)
    result = flash_micropython(replace(asked, yes=False), pico_with(board, host, serial))
    assert result["id"] == BOARD_ID
    assert r"erases '\x1b[2J', a, b, c, d, e, f, g and 2 more on" in questions[1]


def test_another_kind_of_board_is_left_alone(asked, serial):
    board = MicroPython(machine="Generic ESP32 module with ESP32")
    with pytest.raises(BadInputError, match="not a Pico"):
        flash_micropython(asked, str(serial(board).path))
    assert board.mode == "friendly"


def test_a_port_with_something_else_points_to_bootsel(asked, serial, impatient):
    with pytest.raises(SxmError, match=r"not MicroPython.*\n.*BOOTSEL"):
        flash_micropython(asked, str(serial(lambda _: b"$GPGGA,,,\r\n").path))


@pytest.mark.parametrize(
    ("disks", "cause"), [((), "no bootloader drive"), (("sdb", "sdc"), "both appeared")]
)
def test_it_needs_exactly_one_new_drive(host, asked, serial, monkeypatch, disks, cause):
    if not disks:
        monkeypatch.setattr(first_flash, "_DRIVE_S", 0)
    with pytest.raises(SxmError, match=cause):
        flash_micropython(asked, pico_with(MicroPython(), host, serial, disks))
    assert host.copied() == []


def test_output_only_writes_the_file(host, asked, tmp_path):
    host.plug_bootloader()
    (folder := tmp_path / "out").mkdir()
    result = write_image(asked, folder / "pico.uf2")
    (written,) = folder.iterdir()
    assert files_in(written.read_bytes()) == INSTALLED | DATA
    assert (result["size"], result["model"]) == (written.stat().st_size, "pico")
    assert host.copied() == []


def test_output_overwrites_nothing_that_matters(host, asked, tmp_path):
    given, earlier = tmp_path / "given.uf2", tmp_path / "earlier.uf2"
    given.write_bytes(fake_runtime.runtime())
    (tmp_path / "alias.uf2").symlink_to(given)
    os.mkfifo(tmp_path / "pipe")
    causes = {
        tmp_path / "alias.uf2": "is the MicroPython runtime",
        tmp_path / "pipe": "not a regular file",
        tmp_path / "absent/out.uf2": "No such file",
        host.plug_bootloader() / "out.uf2": "with --drive",
    }
    for output, cause in causes.items():
        with pytest.raises(BadInputError, match=cause):
            write_image(replace(asked, micropython=given), output)
    assert given.read_bytes() == fake_runtime.runtime()
    given.write_bytes(b"junk")
    earlier.write_bytes(b"earlier")
    with pytest.raises(BadInputError, match="not a UF2"):
        write_image(replace(asked, micropython=given), earlier)
    assert earlier.read_bytes() == b"earlier"
