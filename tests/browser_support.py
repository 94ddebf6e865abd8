"""Headless Chromium against a real hub, and axe's accessibility check of a page."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import Browser, Page, TimeoutError, expect, sync_playwright

from tests.hub_support import PATIENCE, Hub, wait_for
from tests.support import lacking

QUIET = ["--disable-background-networking", "--disable-component-update"]
DESKTOP = {"width": 1280, "height": 900}


@contextmanager
def chromium() -> Iterator[Browser]:
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if not program:
        lacking("Chromium is not installed")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@contextmanager
def visitors(browser: Browser, hub: Hub) -> Iterator[Callable[..., Page]]:
    """Gives `log_in(name)`, which gives a page. A request to another host is stopped, and fails.

    With a `path` in the service, a student goes there, and no JupyterLab starts.
    """
    outside, contexts = [], []

    def stop(route):
        outside.append(route.request.url)
        route.abort()

    def log_in(name: str, password: str | None = None, path: str | None = None) -> Page:
        contexts.append(context := browser.new_context(viewport=DESKTOP, timezone_id="Asia/Tokyo"))
        context.set_default_timeout(PATIENCE * 1000)
        context.route(re.compile(f"^(?!{hub.url}/)https?:"), stop)
        page = context.new_page()
        page.goto(f"{hub.url}/" if path is None else f"{hub.service}/{path}")
        page.get_by_label("Username").fill(name)
        page.get_by_label("Password:").fill(password or hub.password(name))
        page.keyboard.press("Enter")
        page.wait_for_url(lambda url: "/hub/" not in url, wait_until="commit")
        return page

    yield log_in
    for context in contexts:
        context.close()
    assert outside == []


def open_from_list(lab: Page, notebook: str) -> None:
    """nbgrader's list folds its rows up whenever it is drawn anew."""
    link = lab.get_by_role("link", name=notebook, exact=True)

    def is_opened():
        with suppress(TimeoutError):
            if not link.is_visible():
                lab.locator(".assignment-notebooks-link").click()
            link.click(timeout=10_000)
            return True

    wait_for(is_opened, f"the link to {notebook}")


def look_at(page: Page, name: str) -> None:
    """Leaves a picture in the folder that SCREENSHOTS names, if it is set."""
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def assert_accessible(page: Page) -> None:
    """No finding of axe-core in light or dark colours, and no scrolling sideways."""
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        found = Axe().run(page)
        assert not found.violations_count, f"{page.url}, {scheme}: {found.generate_report()}"
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
