"""Debian's Chromium, and pages in it that fail a test if they misbehave."""

import contextlib
import re

from playwright.sync_api import expect, sync_playwright

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
_OFFLINE = re.compile("net::ERR_(CONNECTION|EMPTY_RESPONSE)")
_PATIENCE_MS = 60_000  # only ends a test that has failed


@contextlib.contextmanager
def chromium(path):
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@contextlib.contextmanager
def visiting(browser, url, *, refused=(), size=(1280, 700), **options):
    """Chromium logs each 4xx as an error. `refused` has those that are meant, as `409 /power`.

    With `offline` among them, the daemon may be stopped.
    """
    viewport = {"width": size[0], "height": size[1]}
    context = browser.new_context(viewport=viewport, reduced_motion="reduce", **options)
    context.set_default_timeout(_PATIENCE_MS)
    page, problems = context.new_page(), []
    origin = re.match("http://[^/]+", url)[0] + "/"

    def logged(message):
        status = re.match(r"Failed to load resource: .* status of (\d+)", message.text)
        route = message.location["url"].partition("?")[0].rpartition("/")[2]
        kind = f"{status[1]} /{route}" if status else _OFFLINE.search(message.text) and "offline"
        if message.type == "error" and kind not in refused:
            problems.append(f"{message.text} {message.location['url']}")

    def requested(request):
        if not request.url.removeprefix("blob:").startswith(origin):
            problems.append(f"another origin: {request.url}")
        if re.search("[0-9a-f]{48}", request.url):
            problems.append(f"a token in {request.url}")

    def alerted(dialog):
        problems.append(f"a dialog: {dialog.message}")
        dialog.dismiss()

    page.on("console", logged)
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("request", requested)
    page.on("dialog", alerted)
    with contextlib.closing(context):
        page.goto(url)
        yield page
    assert problems == []


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def drop_charts(page):
    page.evaluate("document.getElementById('trend-panels').remove()")  # spares the CPU


def hold_token(page, token):
    page.evaluate("token => sessionStorage.setItem('sxmctl-token', token)", token)


def enter_token(page, token):
    page.get_by_label("Token", exact=True).fill(token)
    page.keyboard.press("Enter")


def next_update(page):
    """Returns once a poll that began after this call has been drawn."""
    for _ in range(2):
        page.wait_for_event("request", lambda request: "/boards?" in request.url)


def traces(within, title):
    """What a chart holds: each line's values by name, and under None the outline of a band."""
    chart = within.get_by_role("figure", name=title).locator(".chart")
    expect(chart.locator(".main-svg").first).to_be_visible()
    return dict(chart.evaluate("chart => chart.data.map(each => [each.name ?? null, each.y])"))
