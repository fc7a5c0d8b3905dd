"""The dashboard in Chromium, over one daemon with two simulated boards."""

import re
import signal
import subprocess
import sys
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from browser import chromium, drop_charts, enter_token, next_update, press, traces, visiting
from sxmctl import daemon as whole_daemon
from sxmctl import webserver
from sxmctl.cli.simulate import _demo_hints
from sxmctl.config import Config
from sxmctl.tokens import Scope, Tokens
from sxmtest import made_up
from sxmtest.harness import HOSTILE_NAME, Daemon, Lab, Sim, eventually
from sxmtest.rig import edited_text
from sxmtest.supply_rig import EVERY_PART

pytestmark = pytest.mark.xdist_group("dashboard")

SWITCHED, RETROFIT = "a" * 16, "b" * 16
NUMBER = re.compile(r"\d")
TAG_OF_A_GPU_WITH_NO_STEP = """async (board) => (await import("./dashboard/tile.js"))
  .tile(board, null, "gpu0").querySelector(".tag").textContent"""


@pytest.fixture(scope="module")
def browser(program):
    with chromium(program("chromium")) as launched:
        yield launched


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("dashboard"))
    try:
        options = ("--profile", "retrofit", "--id", RETROFIT, "--speed", 0.5)
        other = Sim.start(lab, "cpython", *options, name="other", warm=False)
        sim = Sim.start(lab, "cpython", "--id", SWITCHED)
        daemon = Daemon.start(lab, sim.link, other.link)
        eventually(lambda: [board["connected"] for board in daemon.boards()] == [True, True])
        path = f"/api/v1/boards/{SWITCHED}"
        daemon.http.put(f"{path}/name", json={"name": HOSTILE_NAME}).raise_for_status()
        yield SimpleNamespace(
            sim=sim,
            daemon=daemon,
            url=f"{daemon.url}/#{SWITCHED}",
            tokens=Tokens(lab.folder / "state").by_scope,
            board=lambda: daemon.http.get(path).json(),
        )
    finally:
        lab.close()


def sensor(page, name):
    return page.locator(f'[data-sensor="{name}"]')


def test_the_files_come_with_a_policy_and_plotly_from_its_wheel(rig):
    with httpx.Client(base_url=rig.daemon.url, trust_env=False) as http:
        page, plotly = http.get("/"), http.get("/dashboard/plotly.min.js")
        for route in ("/api/v1/boards", "/metrics", "/redfish/v1", "/openapi.json"):
            assert route in page.text
        policy = page.headers["content-security-policy"].split("; ")
        assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy)
        assert "plotly.js v" in plotly.text[:100]
        assert "max-age" in plotly.headers["cache-control"]
        known = {"If-None-Match": plotly.headers["etag"]}
        assert http.get("/dashboard/plotly.min.js", headers=known).status_code == 304
        for name in ("nothing.js", "%2e%2e", "..%2ftokens.py", "%00", "x" * 300):
            assert http.get(f"/dashboard/{name}").status_code == 404


def test_the_demo_points_first_to_the_dashboard_and_its_token(tmp_path):
    first, second, *_ = _demo_hints("http://127.0.0.1:1", "", tmp_path).splitlines()
    assert first.endswith("dashboard: http://127.0.0.1:1")
    assert second.endswith(f"cat {tmp_path / 'token'}")


def test_plotly_is_never_imported():
    code = (
        "import asyncio, sys, types; from sxmctl.api import dashboard;"
        "request = types.SimpleNamespace(scope={'method': 'GET', 'headers': []});"
        "reply = asyncio.run(dashboard.chart_library(request));"
        "print(reply.status_code, 'plotly' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "200 False\n"


def test_a_fault_from_its_tile_to_its_recording_and_the_charts(browser, rig):
    with visiting(browser, rig.url, refused=["409 /history"], size=(1280, 400)) as page:
        rig.sim.load(gpu0=300)
        expect(sensor(page, "gpu0.power")).to_have_text(re.compile(r"(29\d|30\d) W"))
        expect(page.locator('[data-port="16"]')).to_have_text("port 16 x8 Gen3")
        assert page.evaluate("window.Plotly === undefined")  # the tiles did not wait for it
        expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE_NAME)
        expect(page.locator("[aria-current] .name")).to_have_text(HOSTILE_NAME)

        rig.sim.inject("fuse-blown", "gpu2")
        faults = page.get_by_role("region", name="Faults")
        expect(faults).to_contain_text("gpu2's fuse has blown")
        expect(page.locator(".socket").nth(2)).to_contain_text(re.compile("fuse blown.*cut off"))
        expect(sensor(page, "gpu2.temperature")).not_to_have_text(NUMBER)
        expect(page).to_have_title(f"CRITICAL · {HOSTILE_NAME} · sxmctl")

        press(faults, "Explain")
        dialog = page.get_by_role("dialog")
        volts = traces(dialog, "Voltage")
        assert volts["gpu2"][-10] > 11 > 1 > volts["gpu2"][-1]
        expect(dialog.locator(".annotation").first).to_have_text("gpu2 fuse-blown")
        press(dialog, "Close")

        charts = page.get_by_role("region", name="Charts")
        charts.scroll_into_view_if_needed()
        eventually(lambda: traces(charts, "Temperature")["gpu2"][-1] is None)
        eventually(lambda: traces(charts, "Power")["gpu0"][-1] == pytest.approx(300, abs=10))
        charts.get_by_role("figure", name="Power").get_by_role("button", name="gpu0").click()
        eventually(lambda: "gpu0" not in traces(charts, "Power"))

        press(charts, "1 h")
        expect(charts).to_contain_text(re.compile(r"The GPUs used 0\.\d+ kWh"))
        assert max(filter(None, traces(charts, "Voltage")[None])) > 11
        with page.expect_download() as download:
            press(charts, "CSV")
        assert "gpu0.power" in download.value.path().read_text(encoding="utf-8-sig")
        unusable = {"status": 409, "json": {"detail": "the disk is full"}}
        page.route("**/history?*", lambda route: route.fulfill(**unusable))
        press(charts, "24 h")
        expect(charts).to_contain_text("the disk is full")
        expect(charts.locator(".chart").first).to_be_hidden()  # the last hour is not the day
        assert page.locator(".modebar-btn, img[src=x]").count() == 0

        rig.sim.repair()
        rig.sim.load(gpu0=42)
        press(page, "Clear faults")
        press(dialog, "Clear faults")
        enter_token(page, rig.tokens[Scope.EVERYTHING])
        expect(faults).not_to_contain_text("blown")

        # Markup is text to plotly too, and a band stops at a gap.
        drawn = page.evaluate(
            """async (name) => {
              const { plot } = await import("./dashboard/plot.js");
              const chart = document.body.appendChild(document.createElement("div"));
              const line = { name, mean: [2, null, 5], min: [1, null, 4], max: [3, null, 9] };
              const scale = { unit: "W", decimals: 0, span: 1 };
              await plot(chart, { x: [-2, -1, 0], mark: name }, [{ ...line, hue: "--ok" }], scale);
              return [chart.querySelector(".annotation").textContent, chart.data[0].y];
            }""",
            name := '<a href="/metrics"><b>x</b></a> &amp;',
        )
        assert drawn == [name, [3, 1, None, 9, 4, None]]


def test_the_curve_is_edited_by_mouse_keys_and_text_and_needs_the_full_token(browser, rig):
    with visiting(browser, rig.url, refused=["401 /curve", "403 /curve", "503 /curve"]) as page:
        drop_charts(page)
        editor = page.get_by_role("region", name="Fan curve")
        text, first = editor.get_by_role("textbox"), editor.locator(".handle").first
        press(editor, "gpu1")
        expect(editor).to_contain_text(re.compile(r"Now \d+ °C .* at \d+%"))
        first.hover()
        plot, at = page.locator("#curve-plot").bounding_box(), first.bounding_box()
        x, y = at["x"] + at["width"] / 2, at["y"] + at["height"] / 2
        page.mouse.down()
        page.mouse.move(x + plot["width"], y)
        expect(text).to_have_value("79:25 80:100")  # it stops at its neighbour
        next_update(page)
        page.mouse.move(x + plot["width"] / 7, y - plot["height"] / 10)
        page.mouse.up()
        expect(text).to_have_value("50:35 80:100")

        press(editor, "Add point")
        editor.locator(".handle").nth(1).focus()
        next_update(page)
        for key in ("ArrowLeft", "Shift+ArrowDown"):
            page.keyboard.press(key)
        expect(text).to_have_value("50:35 64:63 80:100")
        for key in ("Shift+Tab", "Delete", "Delete"):
            page.keyboard.press(key)
        expect(text).to_have_value("64:63 80:100")

        text.fill("30:20 40:30 50:40 60:50")
        editor.locator(".handle").nth(2).click()
        press(editor, "Remove point")
        expect(text).to_have_value("30:20 40:30 60:50")

        text.fill("40:0.25 80:1")
        expect(editor).to_contain_text("only 1% at 80 °C")
        expect(editor.get_by_role("button", name="Apply", exact=True)).to_be_enabled()
        text.fill("40:50 60:30")
        expect(editor).to_contain_text("the curve falls")
        expect(editor.get_by_role("button", name="Apply", exact=True)).to_be_disabled()
        text.fill("35:30 60:50 75:100")
        press(editor, "Apply")
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text("state/sxmctl/token")
        enter_token(page, "guess")
        expect(dialog).to_contain_text("wrong token")
        enter_token(page, rig.tokens[Scope.READ])
        expect(dialog).to_contain_text("this token may not do that")
        assert page.evaluate("sessionStorage.length") == 0
        enter_token(page, f" {rig.tokens[Scope.EVERYTHING]} ")
        expect(page.locator("#toast")).to_contain_text("gpu1 is stored")
        zones = rig.board()["zones"]
        assert zones["gpu1"]["points"] == [[35, 30], [60, 50], [75, 100]]
        assert zones["gpu0"]["points"] == [[40, 25], [80, 100]]
        assert page.evaluate("[sessionStorage.length, localStorage.length]") == [1, 0]

        gone = {"status": 503, "json": {"detail": "the board has gone away"}}
        page.route("**/gpu2/curve", lambda route: route.fulfill(**gone))
        press(editor, "Apply to all")
        press(dialog, "Apply to all")
        expect(dialog).to_contain_text("has gone away. It is stored for gpu0, gpu1")
        assert [zone["points"][0][0] for zone in rig.board()["zones"].values()] == [35, 35, 40, 40]
        press(dialog, "Close")

        press(editor, "Reset")
        press(dialog, "Reset")
        expect(text).to_have_value("40:25 80:100")


def test_a_phone_shows_each_board_and_drags_a_point(browser, rig):
    phone = {"size": (360, 640), "has_touch": True, "is_mobile": True}
    with visiting(browser, rig.url, color_scheme="dark", **phone) as page:
        expect(sensor(page, "gpu3.power")).to_have_text(NUMBER)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert max(map(int, re.findall(r"\d+", background))) < 50

        page.get_by_role("link", name="retrofit-bbbb").tap()
        expect(page.locator("#headline")).to_contain_text("No power control")
        expect(page.get_by_role("article", name="gpu0")).to_contain_text("failsafe")
        expect(sensor(page, "gpu0.temperature")).not_to_have_text(NUMBER)  # nothing feeds it
        assert page.locator("#headline button, .switch, .fuse").count() == 0
        cut = {"power": "fault", "power_control": {"latched": ["gpu1"], "steps": {"supply": False}}}
        board = rig.daemon.board(lambda each: each["power"] == "on") | {"faults": []}
        assert page.evaluate(TAG_OF_A_GPU_WITH_NO_STEP, board | cut) == "off"
        no_mains = {"sensors": board["sensors"] | {"gpu0.voltage": {"value": 0}}}
        assert page.evaluate(TAG_OF_A_GPU_WITH_NO_STEP, board | no_mains) == "no power"

        drop_charts(page)
        handle = page.locator(".handle").first
        handle.tap()
        at, plot = handle.bounding_box(), page.locator("#curve-plot").bounding_box()
        touch = page.context.new_cdp_session(page)
        for kind, rise in (("touchStart", 0), ("touchMove", 0.15), ("touchMove", 0.3)):
            point = {"x": at["x"] + 20, "y": at["y"] + 20 - rise * plot["height"]}
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        expect(page.locator("#curve-text")).to_have_value("40:55 80:100")


def test_widths_and_power_take_a_plan_a_confirmation_and_a_deliberate_force(browser, rig):
    eventually(lambda: rig.board()["power"] == "on")
    with visiting(browser, rig.url, refused=["409 /power"], size=(1280, 600)) as page:
        dialog, sent = page.get_by_role("dialog"), []
        page.on("request", lambda r: r.method != "GET" and sent.append(r.post_data_json))
        image = rig.sim.truth()["switch"]["eeprom"]
        press(page, "Port widths…")
        dialog.get_by_label("Station 2").select_option("x8x4x4")
        press(dialog, "Show the plan")
        with page.expect_response("**/widths") as dry_run:
            enter_token(page, rig.tokens[Scope.EVERYTHING])
        expect(dialog.locator(".changed")).to_have_text(["17x8x4", re.compile("18.x4")])
        expect(dialog).to_contain_text("the board file wires port 17 as x8")
        assert rig.sim.truth()["switch"]["eeprom"] == image
        dialog.get_by_role("checkbox").check()
        press(dialog, "Force the write")
        press(dialog, "Close")
        expect(page.locator(".switch")).to_contain_text("A change is pending")
        assert rig.sim.truth()["switch"]["eeprom"] != image
        widths, based_on = ["keep", "keep", "x8x4x4"], dry_run.value.json()["based_on"]
        assert sent == [
            {"widths": widths, "dry_run": True},
            {"widths": widths, "based_on": based_on, "force": True},
        ]

        sent.clear()
        press(page, "Power off")
        expect(dialog).to_contain_text(HOSTILE_NAME)
        page.keyboard.press("Enter")  # on Cancel
        expect(dialog).to_have_count(0)
        press(page, "Power off")
        press(dialog, "Power off")
        expect(dialog).to_contain_text("the host is running")
        expect(dialog).not_to_contain_text("--force")
        press(dialog, "Force power off")  # with the box not ticked
        next_update(page)
        assert sent == [{"action": "off", "force": False}]
        assert rig.sim.truth()["gpus"]["gpu0"]["powered"]
        dialog.get_by_role("checkbox").check()
        press(dialog, "Force power off")
        expect(page.locator(".pill").last).to_have_text("Power off")
        assert not rig.sim.truth()["gpus"]["gpu0"]["powered"]
        press(page, "Power on")
        press(dialog, "Power on")
        expect(page.locator('[data-port="17"]')).to_contain_text("x4 of x8")


def test_a_lost_board_and_a_hung_daemon_leave_no_number(browser, rig):
    with visiting(browser, rig.url, size=(1280, 400)) as page:
        banner = page.get_by_role("alert")
        numbers = page.locator("[data-sensor], .total").filter(has_text=NUMBER)
        expect(sensor(page, "fan0.duty")).to_have_text(NUMBER)
        rig.daemon.process.send_signal(signal.SIGSTOP)
        try:
            expect(banner).to_contain_text("Daemon lost")
            expect(numbers).to_have_count(0)
        finally:
            rig.daemon.process.send_signal(signal.SIGCONT)
        expect(banner).to_be_empty()

        rig.sim.inject("fan-stall", "fan1")
        tile = page.get_by_role("article", name="gpu1")
        expect(tile).to_contain_text(re.compile("critical.*stalled"))

        rig.sim.inject("unplug")
        expect(banner).to_contain_text("Board lost")
        expect(numbers).to_have_count(0)
        expect(page.locator("[aria-current]")).to_contain_text("lost")

        # Another board neither hides a lost one, nor stands in for one that the daemon forgot.
        page.goto(f"{rig.daemon.url}/#{'c' * 16}")
        expect(page.locator("#ports")).to_contain_text("That board is not here")
        expect(page.locator("#board")).to_be_hidden()
        page.get_by_role("link", name="retrofit-bbbb").click()
        expect(banner).to_contain_text(f"Board lost{HOSTILE_NAME} on {rig.sim.link}: no such port")
        expect(page).to_have_title(f"Board lost · {HOSTILE_NAME} · sxmctl")
        page.goto(rig.url)
        rig.sim.repair()
        expect(sensor(page, "fan0.duty")).to_have_text(NUMBER)
        expect(banner).to_be_empty()


def test_a_board_that_was_lost_before_the_start_is_shown_so_until_it_answers(browser, lab):
    sim = Sim.start(lab, "cpython", "--id", SWITCHED, warm=False)
    first = Daemon.start(lab, sim.link)
    first.board()
    first.process.terminate()
    first.process.wait(30)
    sim.inject("unplug")
    with visiting(browser, Daemon.start(lab, sim.link).url, refused=["409 /config"]) as page:
        expect(page.get_by_role("alert")).to_contain_text(f"sxmctl board forget {SWITCHED}")
        expect(page).to_have_title(re.compile("^Board lost"))
        with page.expect_response(lambda reply: reply.url.endswith("/config") and reply.ok):
            sim.repair()
        expect(sensor(page, "fan0.duty")).to_have_text(NUMBER)


def test_a_new_quantity_and_a_new_fault_need_only_their_entries(browser, tmp_path, monkeypatch):
    with (
        made_up.serving(tmp_path, monkeypatch) as served,
        visiting(browser, served.url, refused=["409 /config"]) as page,
    ):
        expect(page.get_by_role("article", name="gpu0")).to_contain_text("Coolant123.5 kPa")
        faults = page.get_by_role("region", name="Faults")
        expect(faults).to_contain_text(re.compile("gpu0's seal has burst.*Fetch a towel"))
        charts = page.get_by_role("region", name="Charts")
        charts.scroll_into_view_if_needed()
        assert traces(charts, "Water loop")["gpu0"][-1] == 123.46


def test_beyond_loopback_it_asks_for_a_token_and_then_shows_why_no_board_answers(
    browser, tmp_path, monkeypatch
):
    monkeypatch.setattr(whole_daemon, "is_loopback", lambda address: False)
    listener, tokens = webserver.listen("127.0.0.1", 0), Tokens(tmp_path)
    inputs = whole_daemon.Inputs([str(tmp_path / "<b>pico")])
    with (
        whole_daemon.running(inputs, "127.0.0.1", listener, tmp_path, tokens, Config()),
        visiting(
            browser, webserver.url_of(listener), refused=["401 /boards", "401 /ports"]
        ) as page,
    ):
        enter_token(page, "guess")
        expect(page.get_by_role("dialog")).to_contain_text("wrong token")
        page.get_by_label("Remember").check()
        enter_token(page, tokens.by_scope[Scope.READ])
        expect(page.get_by_role("heading", level=1)).to_have_text("No board yet")
        page.reload()
        expect(page.locator("#ports li")).to_contain_text(re.compile("<b>pico no such"))
        press(page, "Forget token")
        expect(page.get_by_role("dialog")).to_contain_text("This daemon needs a token")
        assert page.evaluate("localStorage.length") == 0


def test_a_water_loop_with_supplies_and_a_relay(browser, lab):
    (lab.folder / "water.yaml").write_text(edited_text("water", EVERY_PART))
    demo = lab.start("demo", "--port", 0, "--sim-port", 0, "--profile", lab.folder / "water.yaml")
    with visiting(browser, Daemon(lab, demo).url + "/", size=(360, 700)) as page:
        picture, headline = page.locator("#picture"), page.locator("#headline")
        expect(headline).to_contain_text(re.compile(r"21\d\s*W\s*at the wall"))
        for text in ("leak sensor dry", "tach only", "L/min"):
            expect(picture).to_contain_text(text)
        expect(sensor(page, "pump.speed")).to_have_count(1)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        Sim(demo).inject("leak", "coolant")
        expect(picture).to_contain_text("leak sensor wet")
        expect(headline).to_contain_text("relay open")


def test_a_gpu_behind_a_welded_relay_is_not_shown_as_cut_off(browser, lab):
    demo = lab.start("demo", "--port", 0, "--sim-port", 0, "--profile", "retrofit-relay")
    with visiting(browser, Daemon(lab, demo).url + "/") as page:
        tags, sim = page.locator(".tile header .tag"), Sim(demo)
        expect(tags).to_have_text(["ok"] * 4)
        sim.inject("relay-stuck")
        sim.inject("overtemperature", "gpu1")
        expect(page.get_by_role("alert")).to_contain_text("must be cut, and the board cannot")
        assert tags.all_text_contents() == ["at risk", "critical", "at risk", "at risk"]
        sim.repair()
        expect(tags).to_have_text(["off", "cut off", "off", "off"])
