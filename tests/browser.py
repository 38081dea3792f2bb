"""A real Chromium that fails a test on any console error, and on any request to another host."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def browser_tab(home):
    """Yield a tab of 1280 px, in which every address must start with `home`."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1280, "height": 860})
        tab.set_default_timeout(60_000)
        tab.faults = faults = []
        tab.on("console", lambda said: said.type == "error" and faults.append(f"{said.text} {said.location}"))
        tab.on("pageerror", lambda error: faults.append(str(error)))
        tab.on("request", lambda sent: sent.url.startswith((home, "data:", "blob:")) or faults.append(sent.url))
        yield tab
        assert not faults
