"""The page's lists stay fresh, keep their place and lose no upload."""

import pytest
from browser import PHONE, button, press, send, upload
from conftest import agent_using, code, eventually, write
from playwright.sync_api import expect
from programs import needs
from scripted import HANG
from served import page_route

pytestmark = needs("chromium")
ECHO = code("root", "cat", "input: a text")


@pytest.fixture
def fixed_token(monkeypatch):
    monkeypatch.setenv("MENTALS_TOKEN", "tok-0123456789abcdef")


def test_the_token_screen_takes_the_link_and_a_new_tab_needs_none(page, serve):
    server = serve(ECHO)
    page.goto(server.url)
    expect(page.locator(".lock")).to_contain_text("MENTALS_TOKEN")
    send(page, "Token", server.link)
    send(page, "Input", "one")
    expect(page.locator(".said")).to_have_text(["one"])
    second = page.context.new_page()
    second.goto(page.url)
    expect(second.locator(".said")).to_have_text(["one"])
    send(page, "Write a message", "two")
    expect(second.locator(".said")).to_have_text(["one", "two"])
    assert server.token not in page.evaluate("JSON.stringify(localStorage)")


def test_a_lost_server_is_shown_and_a_broken_agent_keeps_its_runs(
    page, serve, endpoint, fixed_token
):
    write("b.gen", ECHO)
    server = serve(agent_using("send_message"), HANG, paths=["."])
    page.goto(f"{server.link}#token={server.token}")
    send(page, "Input", "Hello")
    expect(page.locator(".working")).to_be_visible()
    server.kill()
    expect(page.get_by_text("No connection to the server")).to_be_visible()
    expect(page.get_by_text("Running")).to_be_hidden()
    write("a.gen", agent_using("send_mesage"))
    server = serve(paths=["."], args=["--port", server.base_url.port])
    expect(page.locator(".trouble")).to_contain_text("send_mesage")
    page.get_by_role("link", name="Runs").click()
    expect(page.locator(".what span")).to_have_text(["Hello"])
    server.step(server.task("New", agent="b"))
    expect(page.locator(".what span")).to_have_text(["New", "Hello"])


def test_runs_can_be_told_apart_searched_and_paged_on_a_phone(page, serve):
    server = serve(ECHO)
    tasks = [server.task(f"Please check the invoice of Ærø, number {at}.") for at in range(53)]
    page.set_viewport_size(PHONE)
    page.goto(server.link)
    press(page, "Menu")
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="Runs")).to_be_hidden()
    expect(button(page, "Menu")).to_be_focused()
    press(page, "Menu")
    page.get_by_role("link", name="Runs").click()
    expect(page.locator(".when").first).to_be_visible()
    assert page.locator(".what").first.evaluate("it => it.scrollHeight <= it.clientHeight + 1")
    assert page.locator(".what").first.bounding_box()["width"] > 300
    server.ok("DELETE", page_route(tasks[30]))
    press(page, "Show more")
    links = page.locator("tbody a")
    expect(links).to_have_count(52)
    expect(links.nth(50)).to_be_focused()
    links.last.click()
    expect(page.locator(".head")).to_be_visible()
    page.go_back()
    expect(links.nth(51)).to_be_in_viewport()
    page.get_by_label("Search runs").fill("ærø 17.")
    expect(links).to_have_text(["aPlease check the invoice of Ærø, number 17."])


def test_no_upload_to_the_memory_is_lost(page, serve, fixed_token):
    server = serve(ECHO)
    page.goto(f"{server.link}#token={server.token}")
    page.get_by_role("link", name="Memory").click()
    page.get_by_label("Collection").fill("book")
    picker, held = page.get_by_label("Files to add"), []
    page.route("**/api/memory/files?*name=slow*", lambda route: held.append(route))
    picker.focus()
    picker.set_input_files(upload("slow.txt", "\0\1\2"))
    picker.set_input_files([upload("a.txt", "first"), upload('9\u202fAM "x".txt', "second")])
    page.get_by_role("link", name="Runs").click()
    eventually(lambda: page.wait_for_timeout(20) or held)[0].continue_()
    expect(page.locator(".toast")).to_contain_text("slow.txt")
    page.get_by_role("link", name="Memory").click()
    expect(page.locator(".uploads")).to_contain_text("cannot read slow.txt")
    files = page.locator(".rows:not(.uploads) .name")
    expect(files).to_have_count(2)

    picker.focus()
    picker.set_input_files(upload("a.txt", "third"))
    expect(button(page, "Keep both")).to_be_visible()
    expect(picker).to_be_focused()
    press(page, "Keep both")
    expect(files).to_have_count(3)
    assert sorted(files.all_text_contents()) == ['9\u202fAM "x".txt', "a (2).txt", "a.txt"]
    picker.set_input_files(upload("a.txt", "fourth"))
    press(page, "Replace it")
    expect(page.locator(".state").last).to_have_text("Added 1 item to book")
    assert server.ok("GET", "/api/memory/search?collection=book&query=first") == []
    press(page, "Delete this collection")
    expect(files).to_have_count(0)
    assert server.ok("GET", "/api/memory") == []
    server.kill()
    picker.set_input_files(upload("late.txt", "fifth"))
    expect(page.locator(".state").last).to_contain_text("cannot be reached")
