"""Running the designer, and driving its page in Chromium."""

import asyncio
import shutil
import threading
from contextlib import contextmanager, suppress

from playwright.sync_api import sync_playwright

import sfumato
from sfumato.designer.server import Server
from sfumato.designer.session import Session

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


@contextmanager
def serving(*arguments, port=0, engine=None):
    server = Server(
        Session([str(argument) for argument in arguments], engine or sfumato.default_engine()), port
    )
    loop = asyncio.new_event_loop()
    task = loop.create_task(server.serve())

    def run():
        with suppress(asyncio.CancelledError):
            loop.run_until_complete(task)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield server
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join()
        loop.close()


def settle(page):
    """Wait until the page has drawn all that it asked for."""
    page.evaluate(
        """async () => {
            const drawn = (done) => setTimeout(() => requestAnimationFrame(() => setTimeout(done)), 30);
            do await new Promise(drawn);
            while (document.body.ariaBusy !== "false");
        }"""
    )


def middle_of(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, right, down=0):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(start[0] + right, start[1] + down, steps=3)
    page.mouse.up()
