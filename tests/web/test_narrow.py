"""The page on a phone's screen, in a browser."""

import threading

import pytest
import uvicorn

from tests.browser import browser_tab
from tests.servers import free_port, wait_for
from tests.web.made_up import id_of, night, nights, sweep

pytestmark = pytest.mark.full

# Parts that stand out of the screen, or whose text is wider than their cell.
MISFITS = """[...document.querySelectorAll(".menu[open] > div, .card, .stack td, .plain td")].filter((part) => {
  const box = part.getBoundingClientRect();
  return box.left < 0 || box.right > innerWidth || part.scrollWidth > part.clientWidth + 1;
}).map((part) => part.textContent)"""


@pytest.fixture
def address(serve, store):
    store.add([*nights(), *sweep(), *(night(f"c{number}", 0, 100 + number) for number in range(18))])
    server = uvicorn.Server(uvicorn.Config(serve(store).app, host="127.0.0.1", port=free_port(), log_level="warning"))
    (thread := threading.Thread(target=server.run)).start()
    wait_for(lambda: server.started, 30, pause=0.05)
    yield f"http://127.0.0.1:{server.config.port}"
    server.should_exit = True
    thread.join()


def test_every_view_and_menu_fits_and_folded_rows_open(address):
    with browser_tab(address) as tab:
        tab.set_viewport_size({"width": 360, "height": 800})
        tab.goto(address)
        incident = tab.locator(".finding a").first.get_attribute("href")
        run = f"/run?id={night('chat', 14, 1).id}"
        for view in ("/", incident, f"/series?id={id_of('chat')}", run, "/health", "/compare", "/pareto"):
            tab.goto(address + view)
            for menu in tab.locator(".menu summary").all():
                menu.click()
                assert tab.evaluate(MISFITS) == [], view
        tab.keyboard.press("Escape")
        rows = tab.locator(".table").first.locator(".name:visible")
        assert rows.count() == 10
        tab.get_by_text("and 10 more").click()
        assert rows.count() == 20
