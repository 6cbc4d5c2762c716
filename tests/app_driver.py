"""`fewlabel app` in a process of its own, and a person at its page. The benchmark uses them too."""

import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def running_app(*arguments, browser=False):
    """The process, and its address."""
    command = [
        sys.executable,
        "-m",
        "fewlabel",
        "app",
        *map(str, arguments),
        *["--no-browser"] * (not browser),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert address, process.stderr.read()
            yield process, address
        finally:
            process.terminate()


def has_ended(process):
    for _ in range(200):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        yield browser


class Person:
    """Knows each row's true class, and uses the keyboard."""

    def __init__(self, browser, address, truth, **options):
        self.page, self.truth, self.faults = browser.new_page(**options), truth, []
        self.page.set_default_timeout(90_000)
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("console", self._note)
        self.page.goto(address)

    def _note(self, message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.faults.append(message.text)

    def see(self, text):
        self.page.get_by_text(text).first.wait_for()

    def text(self, selector="main"):
        return self.page.inner_text(selector)

    def open(self, view):
        self.page.press(f"nav a[href='#{view}']", "Enter")
        self.page.wait_for_selector(f"[data-view={view}] > *")

    def wait_for_model(self):
        self.page.wait_for_selector("#learning:empty", state="attached")

    @property
    def row(self):
        return int(self.page.get_attribute(".card", "data-row"))

    @contextmanager
    def moving_on(self):
        """Until the view is redrawn."""
        before = self.page.wait_for_selector("main h2")
        yield
        before.wait_for_element_state("hidden")

    def press(self, key):
        with self.moving_on():
            self.page.keyboard.press(key)

    def type_class(self, name):
        self.page.keyboard.type(f"/{name}")
        self.press("Enter")

    def answer(self, count=1):
        """By each class's digit, or else by typing. Gives the rows."""
        rows = []
        for _ in range(count):
            rows.append(self.row)
            name = str(self.truth[rows[-1]])
            digit = self.page.locator(".choice", has=self.page.get_by_text(name, exact=True)).locator("kbd")
            self.press(digit.inner_text()) if digit.count() else self.type_class(name)
        return rows
