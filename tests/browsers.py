"""Chromium and Firefox behind one interface. Playwright drives only its own Firefox, so Marionette drives that."""

import base64
import html
import os
import shutil
import socket
import tempfile
from contextlib import contextmanager

import pytest
from marionette_driver.marionette import Marionette
from playwright.sync_api import sync_playwright

from pymodels import Refusal
from pymodels.plots.saving import launch

PATIENCE = 120  # seconds
DRAWN = "while (!document.body?.dataset.drawn) await new Promise((done) => setTimeout(done, 100));"


def _missing(name):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed. With CI set, that is an error.")


class Chromium:
    def __init__(self, browser):
        self.browser, self.page, self.faults = browser, None, []

    def _heard(self, message):
        if message.type in ("error", "warning") and "readback" not in message.text:
            self.faults.append(message.text)

    def open(self, path, width=1280):
        if self.page:
            self.page.close()
        self.page, self.faults = self.browser.new_page(viewport={"width": width, "height": 800}), []
        self.page.on("console", self._heard)
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        own = (path.as_uri(), "blob:")
        self.page.on("request", lambda request: request.url.startswith(own) or self.faults.append(request.url))
        self.page.goto(path.as_uri())
        self.page.wait_for_selector("body[data-drawn]", timeout=1000 * PATIENCE)
        assert not self.faults

    def run(self, body):
        return self.page.evaluate(f"async () => {{ {body} }}")

    def point_at(self, x, y):
        self.page.mouse.move(x, y)

    def pdf(self):
        return self.page.pdf(format="A4")


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, width=1280):
        """Its window cannot be as narrow as a phone, but a frame can."""
        if width < 500:
            frame = f'<iframe src="{html.escape(path.name)}" style="width: {width}px; height: 700px; border: 0">'
            path.with_name("phone.html").write_text(frame)
            self.driver.navigate(path.with_name("phone.html").as_uri())
            self.driver.switch_to_frame(0)
        else:
            self.driver.switch_to_frame()
            self.driver.set_window_rect(width=width, height=900)
            self.driver.navigate(path.as_uri())
        self.run(DRAWN)

    def run(self, body):
        script = f"(async () => {{ {body} }})().then((value) => arguments[0]([value]), (e) => arguments[0](`${{e}}`));"
        outcome = self.driver.execute_async_script(script, sandbox=None, script_timeout=1000 * PATIENCE)
        assert isinstance(outcome, list), outcome
        return outcome[0]

    def point_at(self, x, y):
        self.driver.actions.sequence("pointer", "mouse").pointer_move(round(x), round(y)).perform()

    def pdf(self):
        sheet = {"page": {"width": 21.0, "height": 29.7}, "shrinkToFit": False}
        return base64.b64decode(self.driver._send_message("WebDriver:Print", sheet, key="value"))


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        try:
            browser = launch(playwright)
        except Refusal:
            _missing("Chromium")
        yield Chromium(browser)
        browser.close()


@contextmanager
def firefox():
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        _missing("Firefox")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    logs = tempfile.TemporaryDirectory()  # Marionette deletes any file that it is told to log to, even a device
    driver = Marionette(bin=program, port=port, headless=True, gecko_log=os.path.join(logs.name, "gecko.log"))
    try:
        driver.start_session()
        yield Firefox(driver)
    finally:
        profile = driver.instance.profile
        driver.cleanup()
        profile.cleanup()
        logs.cleanup()
