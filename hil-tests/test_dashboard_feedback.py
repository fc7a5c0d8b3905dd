"""The dashboard loses no edit and no place, and shows each command's outcome and each alarm."""

import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from browser import chromium, drop_charts, hold_token, next_update, press, region, traces, visiting
from sxmtest.harness import Daemon, Lab, Sim, eventually

pytestmark = pytest.mark.xdist_group("dashboard")

LEFT, RIGHT = "a" * 16, "b" * 16
NO_RECORDING = {"summary": "no cause shows", "recording": None}
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("body *")]
  .filter((each) => [...each.childNodes].some((node) => node.data?.trim()))
  .map((each) => parseFloat(getComputedStyle(each).fontSize)))"""


@pytest.fixture(scope="module")
def browser(program):
    with chromium(program("chromium")) as launched:
        yield launched


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("feedback"))
    try:
        right = Sim.start(
            lab, "cpython", "--profile", "passive", "--id", RIGHT, name="b", warm=False
        )
        left = Sim.start(lab, "cpython", "--id", LEFT)
        daemon = Daemon.start(lab, left.link, right.link)
        eventually(lambda: [board["power"] for board in daemon.boards()] == ["on", "on"])
        for board, name in ((LEFT, "Left rack"), (RIGHT, "Right")):
            daemon.http.put(f"/api/v1/boards/{board}/name", json={"name": name}).raise_for_status()
        token = (lab.folder / "state/token").read_text().strip()
        yield SimpleNamespace(
            lab=lab, left=left, right=right, daemon=daemon, token=token, url=f"{daemon.url}/#{LEFT}"
        )
    finally:
        lab.close()


def curves(rig):
    zones = rig.daemon.http.get(f"/api/v1/boards/{LEFT}").json()["zones"]
    return [zone["points"] for zone in zones.values()]


def hold_next(page, pattern):
    """Leaves the next such request unanswered. The function that is returned waits for it."""
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)
    return lambda: eventually(lambda: page.evaluate("true") and held)[0]  # it lets handlers run


def top_of(locator):
    return locator.bounding_box()["y"]


def test_a_typed_curve_is_read_by_the_daemon_and_no_edit_is_lost(browser, rig):
    with visiting(browser, rig.url) as page:
        hold_token(page, rig.token)
        editor, dialog = region(page, "Fan curve"), page.get_by_role("dialog")
        text, usual = editor.get_by_role("textbox"), curves(rig)
        text.fill("40:25 70:6O")
        expect(editor).to_contain_text("'70:6O' is not a point")
        editor.locator(".handle").first.click(force=True)
        page.keyboard.press("ArrowUp")
        expect(editor.get_by_role("button", name="Add point")).to_be_disabled()
        page.reload()
        drop_charts(page)
        expect(text).to_have_value("40:25 70:6O")

        press(editor, "gpu1")
        held = hold_next(page, "**/gpu1/curve")
        text.fill("40:30%, 70:90")
        page.keyboard.press("Enter")
        expect(page.locator("#pending")).to_contain_text("Left rack: storing the curve of gpu1")
        text.fill("40:0 80:5")
        held().continue_()
        expect(page.locator("#toast")).to_contain_text("Left rack: the curve of gpu1 is stored")
        assert curves(rig)[1] == [[40, 30], [70, 90]]
        expect(text).to_have_value("40:0 80:5")

        press(editor, "Apply to all")
        expect(dialog).to_contain_text("gpu3: this curve asks for only 5% at 80 °C")
        expect(dialog).to_contain_text("Your edits of gpu0 are kept")
        press(dialog, "Apply to all")
        expect(editor).to_contain_text("fan1 never runs under its minimum duty")
        expect(page.locator("#toast")).to_contain_text("gpu3 is stored")
        press(editor, "gpu0 •")
        expect(text).to_have_value("40:25 70:6O")

        press(editor, "Reset all")
        expect(dialog).to_contain_text("Your edits of gpu0 are discarded")
        press(dialog, "Reset")
        expect(text).to_have_value("40:25 80:100")
        expect(page.locator("#toast")).to_contain_text("gpu3 is stored")
        assert curves(rig) == usual


def test_the_live_chart_keeps_a_peak_that_no_poll_saw_and_gives_it_as_text(browser, rig):
    with visiting(browser, rig.url, timezone_id="Asia/Tokyo") as page:
        charts = region(page, "Charts")
        charts.scroll_into_view_if_needed()
        expect(charts).to_contain_text("Time zone: Asia/Tokyo")
        key = charts.get_by_role("figure", name="Power").locator(".legend button")
        expect(key.nth(3)).to_have_text(re.compile(r"gpu3.* 4\d$"))
        poll = hold_next(page, "**/boards?*")()
        for watts in (300, 42):
            rig.left.load(gpu3=watts)
            rig.daemon.board(
                lambda board, watts=watts: (
                    board["id"] == LEFT and abs(board["sensors"]["gpu3.power"]["value"] - watts) < 9
                )
            )
        poll.continue_()
        expect(key.nth(3)).to_have_text(re.compile(r"gpu3 \d+ to (29|30)\d"))
        assert traces(charts, "Power")["gpu3"][-1] < 50


def test_another_boards_critical_fault_stays_in_view_and_each_command_has_an_outcome(browser, rig):
    with visiting(browser, f"{rig.daemon.url}/#LEFT%20rack", size=(360, 600)) as page:
        drop_charts(page)
        hold_token(page, rig.token)
        expect(page.get_by_role("heading", level=1)).to_have_text("Left rack")
        banner, dialog = page.get_by_role("alert"), page.get_by_role("dialog")
        expect(banner).to_be_empty()
        region(page, "Events").scroll_into_view_if_needed()
        rig.right.inject("fuse-blown", "gpu2")
        alarm = banner.get_by_role("link", name=re.compile("Critical on Right: gpu2's fuse"))
        expect(alarm).to_be_in_viewport()
        alarm.click()
        expect(region(page, "Faults").locator(".advice").first).to_be_in_viewport()
        assert page.evaluate(SMALLEST_TEXT) >= 11

        page.route("**/explanation?*", lambda route: route.fulfill(json=NO_RECORDING))
        held = hold_next(page, "**/events")
        region(page, "Faults").get_by_role("button").first.dblclick()
        held().continue_()
        next_update(page)
        expect(dialog).to_have_count(1)
        expect(dialog.get_by_role("heading")).to_contain_text("Right")
        press(dialog, "Close")

        press(page, "Clear faults")
        expect(dialog.get_by_role("heading")).to_have_text("Right: clear faults?")
        press(dialog, "Clear faults")
        expect(dialog).to_contain_text(re.compile("Right: clear faults did not succeed.*fuse"))
        press(dialog, "Close")

        rig.right.repair()
        press(page, "Clear faults")
        held = hold_next(page, "**/boards/*/power")  # as a daemon that hangs would
        press(dialog, "Clear faults")
        expect(page.locator("#pending")).to_contain_text("Right: clear faults: still pending")
        held().continue_()
        expect(page.locator("#toast")).to_contain_text("Right: power is on")
        expect(page.locator("#pending")).to_be_empty()
        assert rig.right.truth()["gpus"]["gpu2"]["powered"]


def test_the_second_click_of_a_double_click_confirms_nothing(browser, rig):
    with visiting(browser, rig.url, size=(1280, 400)) as page:
        dialog = page.get_by_role("dialog")
        press(page, "Power off")
        box = dialog.get_by_role("button", name="Power off").bounding_box()
        page.mouse.move(box["x"] + 5, box["y"] + 5)  # as if the dialog had opened right there
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        next_update(page)
        expect(dialog.get_by_role("heading")).to_have_text("Left rack: power off?")


def test_a_pending_split_is_shown_beside_the_running_one_and_a_plan_from_its_top(browser, rig):
    widths = {"widths": ["keep", "keep", "x8x4x4"], "force": True}
    rig.daemon.http.put(f"/api/v1/boards/{LEFT}/switch/widths", json=widths).raise_for_status()
    with visiting(browser, rig.url, size=(360, 400)) as page:
        hold_token(page, rig.token)
        dialog = page.get_by_role("dialog")
        expect(page.locator(".switch")).to_contain_text("A change is pending")
        press(page, "Port widths…")
        expect(dialog.locator("th")).to_have_text(["Port", "Running", "Pending"])
        expect(dialog.locator(".changed").first).to_have_text("17x8x4")
        dialog.get_by_label("Station 2").select_option("x16")
        press(dialog, "Show the plan")
        expect(dialog.locator("th")).to_have_text(["Port", "Running", "Pending", "New"])
        expect(dialog.get_by_role("heading", name="Left rack")).to_be_in_viewport()


def test_a_limit_is_set_and_lifted_for_one_of_two_boards(browser, rig):
    def limited():
        limits = rig.daemon.http.get("/api/v1/governor").json()["fan_limits"]
        return [each["board"] for each in limits]

    with visiting(browser, rig.url) as page:
        drop_charts(page)
        hold_token(page, rig.token)
        limits, dialog = region(page, "Limits"), page.get_by_role("dialog")
        expect(limits).to_contain_text("Limits of all boards")
        for choice, boards in (("Right", [RIGHT]), ("Every board", [LEFT, RIGHT])):
            press(limits, "Set the fan limit")
            dialog.get_by_label("Highest duty").fill("60")
            dialog.get_by_role("combobox").select_option(label=choice)
            press(dialog, "Set")
            expect(limits.locator("li")).to_have_count(len(boards))
            assert sorted(limited()) == boards
        for name, left in (("Right", [LEFT]), ("Left rack", [])):
            press(limits, f"Lift the fan limit of {name}")
            expect(dialog.get_by_role("heading")).to_have_text(f"Lift the fan limit of {name}?")
            press(dialog, "Lift")
            expect(page.locator("#toast")).to_have_text(f"The fan limit of {name} is lifted")
            assert limited() == left


@pytest.mark.parametrize("profile", ["host", "retrofit"])
def test_a_restart_of_the_daemon_keeps_the_scroll_and_the_focus(browser, lab, profile):
    options = ("--sim-port", 0, "--profile", profile, "--state", lab.folder / "state")
    first = Daemon(lab, lab.start("demo", "--port", 0, *options))
    refused = ["409 /config", "offline"]
    with visiting(browser, first.url + "/", refused=refused, size=(360, 300)) as page:
        drop_charts(page)
        button = region(page, "Limits").get_by_role("button", name="Set the idle clock")
        expect(region(page, "GPUs").locator("tbody tr")).to_have_count(4)
        expect(region(page, "Faults")).to_be_empty()
        button.focus()
        before = top_of(button)
        first.process.terminate()
        first.process.wait(30)
        expect(page.get_by_role("alert")).to_contain_text("Daemon lost")
        lab.start("demo", "--port", first.url.rpartition(":")[2], *options)
        expect(page.get_by_role("alert")).to_be_empty()
        expect(button).to_be_focused()
        expect(page.locator("main")).to_have_css("min-height", "0px")
        assert top_of(button) == pytest.approx(before, abs=3)
