"""A short tour of the dashboard in Debian's Firefox, which Playwright cannot drive."""

import pytest
from marionette_driver import By, Keys
from marionette_driver.marionette import Marionette

from sxmtest.harness import Daemon, Sim, eventually

pytestmark = pytest.mark.xdist_group("dashboard")

KEEP_ERRORS = """
window.errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("unhandledrejection", (event) => errors.push(String(event.reason)));
document.addEventListener("securitypolicyviolation", (event) => errors.push(event.blockedURI));
"""


class Page:
    def __init__(self, driver):
        self.driver = driver

    def run(self, script, *arguments):
        return self.driver.execute_script(script, arguments, sandbox=None)

    def find(self, selector):
        return eventually(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector))[0]

    def await_text(self, selector, text):
        script = "return document.querySelector(arguments[0])?.textContent ?? ''"
        eventually(lambda: text in self.run(script, selector))

    def press(self, within, label):
        path = f".//button[text()='{label}' and not(@disabled)]"
        eventually(lambda: self.find(within).find_elements(By.XPATH, path))[0].click()


@pytest.fixture
def firefox(program, tmp_path, monkeypatch):
    monkeypatch.setenv("MOZ_DISABLE_NONLOCAL_CONNECTIONS", "1")
    driver = Marionette(
        bin=program("firefox-esr"),
        port=0,
        headless=True,
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "firefox.txt"),
    )
    try:
        driver.start_session()
        yield Page(driver)
    finally:
        driver.cleanup()


def test_a_curve_a_fault_its_charts_and_its_clearing(firefox, lab):
    demo = lab.start("demo", "--port", 0, "--sim-port", 0)
    daemon, sim = Daemon(lab, demo), Sim(demo)
    firefox.driver.navigate(daemon.url)
    firefox.run(KEEP_ERRORS)
    firefox.await_text('[data-port="16"]', "x8 Gen3")

    # The charts unfold when they first come into view, which moves the curve.
    firefox.run("arguments[0].scrollIntoView()", firefox.find("#trends"))
    firefox.find('[aria-label="Voltage"] .main-svg')
    handle = firefox.find(".handle")
    firefox.run("arguments[0].scrollIntoView({block: 'center'})", handle)
    rise = round(firefox.find("#curve-plot").rect["height"] / 5)
    mouse = firefox.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    mouse.pointer_move(0, 0, origin=handle).pointer_down()
    mouse.pointer_move(0, -rise, origin="pointer").pointer_up().perform()
    handle.send_keys(Keys.ARROW_RIGHT)
    firefox.press("#curve", "Apply")
    token = (lab.folder / "state/token").read_text().strip()
    firefox.find("dialog input").send_keys(token, Keys.ENTER)
    firefox.await_text("#toast", "the curve of gpu0 is stored")
    assert daemon.board()["zones"]["gpu0"]["points"] == [[41, 45], [80, 100]]

    sim.inject("fuse-blown", "gpu2")
    firefox.await_text("#banner", "gpu2's fuse has blown")
    firefox.find("#banner a").click()
    firefox.press("#faults", "Explain")
    firefox.await_text("dialog .annotation", "gpu2 fuse-blown")
    firefox.press("dialog", "Close")

    sim.repair()
    firefox.press("#headline", "Clear faults")
    firefox.press("dialog", "Clear faults")
    firefox.await_text("#toast", "power is on")
    assert sim.truth()["gpus"]["gpu2"]["powered"]
    assert firefox.run("return window.errors") == []
