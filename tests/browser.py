"""These helpers use the web page in Chromium."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

PHONE = {"width": 390, "height": 700}
expect.set_options(timeout=30_000)


@contextmanager
def checked_page():
    """Open a page that fails its test on a script error, or a request to another server."""
    errors, hosts = [], set()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", lambda it: "Security Policy" in it.text and errors.append(it.text))
        page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        browser.close()
    assert errors == []
    assert len(hosts) == 1


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).click()


def send(page, label, text):
    page.get_by_label(label).fill(text)
    page.keyboard.press("Enter")


def upload(name, text):
    return {"name": name, "mimeType": "text/plain", "buffer": text.encode()}


def attach(page, *files):
    page.locator(".composer:visible [type=file]").set_input_files(files)
