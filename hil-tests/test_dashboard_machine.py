"""The dashboard's panels that cover every board: GPUs, watts, energy, limits and notifications."""

import re
import signal
from datetime import datetime

import pytest
from playwright.sync_api import expect

from browser import chromium, drop_charts, enter_token, hold_token, press, region, visiting
from sxmproto.switch_chips import family_of
from sxmtest.harness import Daemon, Sim, eventually
from sxmtest.phone import SECRET, listening

pytestmark = pytest.mark.xdist_group("dashboard")

NUMBER = re.compile(r"\d")


@pytest.fixture(scope="module")
def browser(program):
    with chromium(program("chromium")) as launched:
        yield launched


def demo(lab, *options, config=""):
    (path := lab.folder / "demo.yaml").write_text(config, encoding="utf-8")
    process = lab.start("demo", "--port", 0, "--sim-port", 0, "--config", path, *options)
    return Daemon(lab, process), Sim(process), (lab.folder / "state/token").read_text().strip()


def test_with_no_pico_a_phone_shows_gpus_energy_and_failing_notifications(browser, lab):
    with listening() as phone:
        phone.status = 403
        config = f"energy: {{price_per_kwh: 9000, currency: '<b>€'}}\nnotify: ['{phone.ntfy_url}']"
        daemon, sim, token = demo(lab, "--profile", "host", "--speed", 5, config=config)
        with visiting(browser, daemon.url + "/", size=(360, 700)) as page:
            drop_charts(page)
            expect(page.get_by_role("heading", level=1)).to_have_text("host")
            sim.load(gpu0=300)
            expect(page.locator("#total")).to_have_text(re.compile(r"4\d\d W in all"))
            expect(region(page, "Energy")).to_contain_text(re.compile(r"[1-9]\d*\.\d\d <b>€"))

            sim.inject("fan-stall", "fan0")
            expect(region(page, "Faults")).to_contain_text("gpu0 is too hot")
            expect(page.get_by_role("article", name="gpu0")).to_contain_text("by the guard, for")
            expect(region(page, "Limits")).to_contain_text("It needs a Pico")
            notifications = region(page, "Notifications")
            expect(notifications).to_contain_text(re.compile("failing.*HTTP 403.*waiting"))
            assert page.evaluate("document.documentElement.scrollWidth") == 360
            phone.status = 200
            press(notifications, "Send a test")
            enter_token(page, token)
            expect(page.get_by_role("dialog")).to_contain_text("URL 1 (ntfy): sent")
            expect(notifications).to_contain_text("working")
            assert SECRET not in page.content()

            daemon.process.send_signal(signal.SIGSTOP)
            try:
                expect(page.get_by_role("alert")).to_contain_text("Daemon lost")
                expect(page.get_by_role("alert")).not_to_contain_text("goes on protecting")
                expect(page.locator(".amount").filter(has_text=NUMBER)).to_have_count(0)
            finally:
                daemon.process.send_signal(signal.SIGCONT)


def test_a_card_shows_its_bad_packets_and_what_a_power_cut_would_do_to_a_write(browser, lab):
    daemon, _, token = demo(lab, "--profile", "host")
    with visiting(browser, daemon.url + "/", size=(360, 500)) as page:
        hold_token(page, token)
        page.get_by_role("link", name="switch-card").click()
        expect(region(page, "Summary")).to_contain_text("A PCIe switch card")
        expect(region(page, "Summary")).not_to_contain_text(re.compile("firmware|power", re.I))
        dialog = page.get_by_role("dialog")
        press(page, "Port widths…")
        dialog.get_by_label("Station 2").select_option("x8x4x4")
        with page.expect_response("**/widths") as dry_run:
            press(dialog, "Show the plan")
        expect(dialog).to_contain_text(dry_run.value.json()["power_cut"].replace("`", ""))
        press(dialog, "Cancel")

        def counted_and_of_another_family(route):
            """A rate takes 40 s to measure, and the demo has only one chip."""
            boards = route.fetch().json()
            switch = boards[-1]["switch"]
            switch["read_only"] = family_of("pex8796").read_only
            switch["link_health"][2] |= {"bad_tlps_per_minute": 300, "bad_dllps_per_minute": 120}
            route.fulfill(json=boards)

        page.route("**/boards?*", counted_and_of_another_family)
        expect(page.locator('[data-port="9"]')).to_contain_text("420 bad packets a minute")
        expect(page.locator(".switch")).to_contain_text("Read-only: its family's split register")
        expect(page.locator(".switch button")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.unroute_all(behavior="ignoreErrors")


def test_beside_a_pico_unbound_gpus_show_their_own_readings(browser, lab):
    daemon, sim, _ = demo(lab, "--profile", "retrofit", "--unbound")
    with visiting(browser, daemon.url + "/") as page:
        drop_charts(page)
        sim.load(gpu1=250)
        expect(region(page, "GPUs").locator("tbody tr").nth(1)).to_contain_text("250 W")
        expect(page.locator("#total")).to_have_text(re.compile(r"37\d W in all"))
        expect(region(page, "Notifications")).to_be_hidden()
        page.get_by_role("link", name="host").click()
        expect(page.locator('[data-sensor="gpu1.power"]')).to_have_text("250 W")


def test_each_limit_is_refused_set_and_lifted(browser, lab):
    daemon, sim, token = demo(lab, "--profile", "retrofit", "--speed", 3)
    with visiting(browser, daemon.url + "/", refused=["422 /budget", "422 /fan-limit"]) as page:
        drop_charts(page)
        limits, dialog = region(page, "Limits"), page.get_by_role("dialog")

        def gpus(key):
            return [each[key] for each in sim.truth()["gpus"].values()]

        def lift(what):
            press(limits, f"Lift the {what}")
            press(dialog, "Lift")
            expect(page.locator("#toast")).to_have_text(f"The {what} is lifted")

        sim.load(gpu0=300, gpu1=300, gpu2=300)
        press(limits, "Set the budget")
        dialog.get_by_label("Watts").fill("20")
        press(dialog, "Set")
        enter_token(page, token)
        expect(dialog.locator(".problem")).to_contain_text("20 W")
        expect(dialog.get_by_label("Watts")).to_have_value("20")
        dialog.get_by_label("Watts").fill("700")
        press(dialog, "Set")
        expect(limits).to_contain_text("700 W for all the GPUs in force")
        expect(region(page, "GPUs")).to_contain_text("held back by the budget of 700 W")
        eventually(lambda: sum(gpus("power")) < 714)
        lift("budget")
        eventually(lambda: sum(gpus("power")) > 900)

        press(limits, "Set the fan limit")
        dialog.get_by_label("Highest duty").fill("45")
        dialog.get_by_label("Hours").fill("<b>night")
        press(dialog, "Set")
        expect(dialog).to_contain_text("'<b>night' is not two times")
        start, end = (f"{(datetime.now().hour + each) % 24:02}:00" for each in (-2, 2))
        dialog.get_by_label("Hours").fill(f"{start}-{end}")
        press(dialog, "Set")
        expect(limits).to_contain_text(f"45 % from {start} to {end} in force")
        lift("fan limit")

        press(limits, "Set the idle clock")
        expect(dialog).to_contain_text("1.2 s longer")
        press(dialog, "Set")
        expect(page.get_by_role("article", name="gpu3")).to_contain_text("by the idle clock")
        eventually(lambda: gpus("clock")[3] == 135)
        lift("idle clock")
        eventually(lambda: gpus("clock")[3] > 135)
        view = daemon.http.get("/api/v1/governor").json()
        assert (view["budgets"], view["fan_limits"], view["idle_clock"]) == ([], [], None)
