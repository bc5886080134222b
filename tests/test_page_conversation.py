"""The conversation on the page is the one that the agent has, and nothing in it is lost."""

import pytest
from browser import PHONE, attach, button, press, send, upload
from compiling import COUNT, COUNTS, compile_with
from conftest import agent_using, code, eventually, users_config, write
from flows import flow
from playwright.sync_api import expect
from programs import needs
from scripted import HANG, bash, call, done

pytestmark = needs("chromium")
AGENT = agent_using("user_input", "execute_bash_command", "fail")
ANSWER = """# Title
Use 2**3 + 4**2, **boldly**.

- one
  ```python
  def f(**options): pass
  ```

> quoted

| item | price |
|---|--:|
| tea | 3 |

![chart](http://example.test/c.png) and [a guide](https://example.test/guide)

```text and it goes on
last
```"""
CLICK_EACH_NEW_BUTTON = """new MutationObserver(
    () => document.querySelector(".approval .primary")?.click()
).observe(document.querySelector(".talk"), {childList: true, subtree: true})"""


def test_an_answer_is_rendered_and_loses_nothing(page, serve):
    page.goto(serve(AGENT, done(ANSWER), done('{"a":[1]}')).link)
    press(page, "Run")
    said = page.locator(".said")
    expect(said.get_by_role("heading")).to_have_text("Title")
    expect(said.locator("p").first).to_have_text("Use 2**3 + 4**2, boldly.")
    expect(said.locator("li pre")).to_have_text("def f(**options): pass")
    expect(said.locator(".keyword")).to_have_text(["def", "pass"])
    expect(said.locator("blockquote")).to_have_text("quoted")
    expect(said.locator("td")).to_have_text(["tea", "3"])
    expect(said).to_contain_text("a guide (https://example.test/guide)")
    expect(said).to_contain_text("text and it goes on")
    expect(said.locator("img")).to_have_count(0)
    button(page, "Copy code").first.click()
    copied = eventually(lambda: page.evaluate("navigator.clipboard.readText()"))
    assert copied == "def f(**options): pass"
    send(page, "Write a message", "As JSON")
    expect(said).to_have_count(2)
    assert said.last.locator("pre").text_content() == '{\n  "a": [\n    1\n  ]\n}'


def test_after_a_failure_or_a_stop_the_request_is_kept(page, serve, endpoint):
    failure = call("fail", message="no total")
    page.goto(serve(AGENT, failure, failure, HANG, done("Paid."), done("Bye.")).link)
    attach(page, upload("bill.txt", "From Norvik"))
    send(page, "Input", "Invoice 77")
    expect(page.locator(".tree .mark.cross").first).to_be_visible()
    expect(button(page, "Resume")).to_have_count(0)
    press(page, "Run again")
    expect(page.locator(".trouble")).to_have_count(2)
    assert endpoint.text(0) == endpoint.text(1)
    send(page, "Write a message", "the total is 40")
    eventually(lambda: page.wait_for_timeout(20) or len(endpoint.requests) == 3)
    button(page, "Stop").dblclick(delay=150)
    expect(button(page, "Resume")).to_be_enabled()
    expect(page.locator(".pill")).to_have_text("Stopped")
    send(page, "Write a message", "in euros")
    expect(page.locator(".said")).to_have_text(["Paid."])
    for words in ("Invoice 77", "From Norvik", "no total", "the total is 40", "in euros"):
        assert endpoint.told().count(words) == 1
    send(page, "Write a message", "Thanks")
    expect(page.locator(".said").last).to_have_text("Bye.")
    assert "Invoice" not in endpoint.told()


def test_attached_files_reach_the_agent_under_names_of_their_own(page, serve, endpoint):
    page.goto(serve(AGENT, call("user_input", prompt="More?"), done()).link)
    attach(page, upload("a.txt", "first"))
    attach(page, upload("a.txt", "second"), upload('at 9\u202fAM "x".txt', "third"))
    attach(page, upload("data.bin", "\0\1\2"))
    press(page, "Run")
    names = ["a.txt", "a (2).txt", 'at 9\u202fAM "x".txt', "data.bin"]
    expect(page.locator(".yours .chip")).to_have_text(names)
    expect(page.locator(".question")).to_be_visible()
    for name, text in zip(names, ["first", "second", "third", "(a file in the"], strict=True):
        assert f"Attached {name}:\n{text}" in endpoint.told()
    attach(page, upload("b.txt", "fourth"))
    send(page, "Your answer", "Here")
    expect(page.locator(".pill")).to_have_text("Finished")
    expect(page.locator(".trouble")).to_contain_text("data.bin")
    assert "Here\n\nAttached b.txt:\nfourth" in endpoint.told()


def test_a_double_click_allows_one_call_and_a_stale_page_none(page, serve, endpoint):
    server = serve(AGENT, bash("touch one"), bash("touch two"), done(), args=["--confirm"])
    page.goto(server.link)
    press(page, "Run")
    expect(button(page, "Allow")).to_be_enabled()
    (task,) = server.ok("GET", "/api/tasks?most=1")["tasks"]
    route = f"/api/tasks/{task['id']}"
    stale = {"kind": "answer", "input": "yes", "after": server.ok("GET", route)["steps"][0]["id"]}
    page.evaluate(CLICK_EACH_NEW_BUTTON)
    press(page, "Allow")
    expect(page.locator(".approval").last).to_contain_text("touch two")
    expect(button(page, "Allow")).to_be_enabled()
    button(page, "Allow").dispatch_event("click", {"detail": 2})
    assert server.post(f"{route}/steps", json=stale).status_code == 409
    press(page, "Refuse")
    expect(page.locator(".pill")).to_have_text("Finished")
    expect(page.locator("aside .row .name")).to_have_text(["one"])


def test_drafts_survive_everything_but_sending(page, serve, endpoint, folder):
    wait = bash(f"touch made; until [ -e {folder}/go ]; do sleep 0.1; done")
    source = "{{notes}}{{/notes}}\n" + AGENT + "{{notes}}"
    page.goto(serve(source, wait, call("user_input", prompt="When?"), done(), done("Fine.")).link)
    page.get_by_label("notes").fill("one\ntwo")
    page.get_by_label("Input").fill("Plan it")
    attach(page, upload("map.txt", "north"))
    page.get_by_role("link", name="Source").click()
    page.get_by_role("link", name="Run", exact=True).click()
    expect(page.locator(".composer .chip")).to_have_text("map.txt")
    page.reload()
    expect(page.locator(".composer .chip")).to_have_text("map.txt")
    press(page, "Run")
    expect(page.locator("aside .row .name")).to_have_text(["made", "map.txt"])  # while it runs
    assert all(words in endpoint.text() for words in ("one\ntwo", "Plan it", "north"))

    message = page.get_by_label("Write a message")
    message.press_sequentially("And also ")
    write("go", "")
    expect(page.locator(".question")).to_be_visible()
    page.keyboard.type("book a hotel\n")
    expect(message).to_have_value("And also book a hotel")
    page.reload()
    send(page, "Your answer", "May")
    expect(page.locator(".pill")).to_have_text("Finished")
    assert "hotel" not in endpoint.text()
    press(page, "Send")
    expect(page.locator(".said").last).to_have_text("Fine.")
    expect(message).to_have_value("")
    page.get_by_role("link", name="New").click()
    expect(page.get_by_label("Input")).to_have_value("")
    expect(page.locator(".composer .chip")).to_have_count(0)


def test_resume_is_offered_at_a_limit_only_once_it_is_raised(page, serve, monkeypatch):
    monkeypatch.setenv("MENTALS_TOKEN", "tok-0123456789abcdef")
    users_config("[llm]\ninput_price = 0.2\noutput_price = 0.1")
    server = serve(AGENT, bash("true"), done(), args=["--max-steps", 1])
    page.goto(f"{server.link}#token={server.token}")
    press(page, "Run")
    expect(page.locator(".trouble p")).to_contain_text("limit on model replies, which is 1.")
    assert "--max" not in page.locator(".talk").inner_text()
    expect(page.locator(".spent")).to_contain_text("$0.000021")
    expect(page.locator(".way-on button")).to_have_text(["Run again"])
    expect(page.locator(".tree .mark").first).to_have_class("mark cross")
    server.kill()
    serve(args=["--port", server.base_url.port])
    press(page, "Resume")
    expect(page.locator(".said")).to_have_text("done")


def test_an_empty_answer_is_shown_as_one(page, serve):
    page.goto(serve(code("root", "true")).link)
    press(page, "Run")
    expect(page.locator(".talk")).to_contain_text("an empty answer")


def test_on_a_phone_the_approval_the_memories_and_the_calls_are_in_view(page, serve):
    source = "# root\n## memory: book\n## use: execute_bash_command\n\nAnswer."
    script = bash("\n".join(["true"] * 60)), done("Line.\n\n" * 40)
    server = serve(source, *script, args=["--confirm"])
    server.ok("POST", "/api/memory/files?collection=book&name=b.txt", files={"file": b"Leave: 28"})
    page.set_viewport_size(PHONE)
    page.goto(server.link)
    send(page, "Input", "How much leave?")
    expect(page.locator(".approval")).to_be_visible()
    page.reload()
    expect(button(page, "Allow")).to_be_in_viewport(ratio=1)
    press(page, "Allow")
    expect(page.locator(".pill")).to_have_text("Finished")
    page.get_by_text("Recalled 1 item").click()
    expect(page.locator(".hit")).to_be_in_viewport(ratio=0.9)
    press(page, "Calls and files")
    assert page.locator("aside").bounding_box()["height"] > 450


def test_each_is_one_row_that_opens_to_its_items(page, serve):
    text = """
def check(number):
    try:
        return look(str(number))
    except RuntimeError:
        return each(lambda word: look(word), ["a", "b"])
return len(each(check, range(1000)))"""
    looking = flow("look", "assert input != '7'\nreturn input", "input: a number")
    page.goto(serve(flow("root", text.strip(), "use: look") + looking).link)
    press(page, "Run")
    expect(page.locator(".said")).to_have_text("1000")
    row = page.locator(".each summary").first
    expect(row).to_contain_text("1,000 items, 1 failed")
    expect(page.locator(".tree summary:visible")).to_have_count(2)
    row.click()
    items = page.locator(".tree > li > ul > .each > details > ul > li")
    expect(items).to_have_count(1000)
    expect(items.nth(7).locator(".each summary").first).to_contain_text("2 items")


@pytest.mark.parametrize("has_file", [False, True])
def test_a_compiled_agent_shows_its_flow_and_is_interpreted_for_a_file(
    page, serve, stage, has_file
):
    assert compile_with(stage, COUNT, COUNTS).status == 0
    page.goto(serve(COUNT, done("by the model")).link)
    page.get_by_role("link", name="Source").click()
    prose, python = page.locator(".flow > .prose").nth(0), page.locator(".flow figure")
    expect(prose).to_contain_text("lines")
    expect(python).to_contain_text("return")
    assert prose.bounding_box()["x"] < python.bounding_box()["x"]
    page.get_by_role("link", name="Run", exact=True).click()
    if has_file:
        attach(page, upload("b.txt", "x"))
    send(page, "Input", "b.txt")
    expect(page.locator(".tree .name").first).to_have_text(
        "root" if has_file else "root (compiled)"
    )
