"""These tests use the web page in Chromium."""

from pathlib import Path

from browser import press, send, upload
from conftest import agent_using, code, eventually, users_config, write
from flows import flow
from playwright.sync_api import expect
from programs import needs
from scripted import HANG, bash, call, done

pytestmark = needs("chromium")
MARKUP = "<script>document.title='x'</script><img src=x onerror=\"document.title='x'\">"


def test_a_run_from_its_start_to_the_list_of_past_ones(page, serve, endpoint):
    users_config("[llm]\ninput_price = 10\noutput_price = 100")
    source = "Plans trips.\n\n{{city}}{{/city}}\n"
    source += "# root\n## use: guide, user_input, execute_bash_command\n"
    source += "\nPlan {{city}}.\n\n# guide\n## use: send_message\n\nGuide."
    replies = call("guide", input="sights"), call("send_message", message="Looking."), HANG
    server = serve(source, *replies, args=["--confirm"])
    page.goto(server.link)
    expect(page.get_by_text("Plans trips.")).to_be_visible()
    assert server.token not in page.url
    page.get_by_role("link", name="Source").click()
    expect(page.locator(".source")).to_contain_text("Plan {{city}}.")
    page.get_by_role("link", name="Graph").click()
    expect(page.locator(".graph .instruction text")).to_have_text(["root", "guide"])
    expect(page.locator(".edge")).to_have_count(4)
    page.get_by_role("link", name="Run", exact=True).click()
    page.get_by_label("city").fill("Oslo")
    press(page, "Run")

    expect(page.locator(".tree li li li .name")).to_have_text(["send_message", "thinking…"])
    expect(page.locator(".said")).to_have_text(["Looking."])
    endpoint.script += [done("The fjord."), call("user_input", prompt="When?")]
    endpoint.script += [bash("echo no > plan"), bash("echo May > plan"), done("Go."), done("Sure.")]
    press(page, "Stop")
    expect(page.locator(".pill")).to_have_text("Stopped")
    press(page, "Resume")
    expect(page.locator(".question")).to_have_text("When?")
    page.reload()
    send(page, "Your answer", "In May")
    send(page, "Or refuse", "name the month")
    expect(page.locator(".approval").last).to_contain_text("echo May > plan")
    press(page, "Allow")
    expect(page.locator(".pill")).to_have_text("Finished")
    expect(page.locator(".said")).to_have_text(["Looking.", "When?", "Go."])
    with page.expect_download() as download:
        page.get_by_role("button", name="plan").click()
    assert Path(download.value.path()).read_text() == "May\n"

    send(page, "Write a message", "Really?")
    expect(page.locator(".said").last).to_have_text("Sure.")
    assert all(
        words in endpoint.text() for words in ("Oslo", "In May", "name the month", "Really?")
    )
    page.get_by_role("link", name="Runs").click()
    expect(page.locator("tbody td").last).to_have_text("$0.0160")  # eight replies
    page.locator("tbody tr").click()
    press(page, "Delete")
    expect(page.get_by_text("No runs yet")).to_be_visible()


def test_markup_stays_text_and_memories_are_shown(page, serve):
    name = "<img src=x onerror=alert(1)>.txt"
    source = f"{MARKUP}\n\n# root\n## memory: book\n## use: user_input\n\nAnswer."
    server = serve(source, call("user_input", prompt=MARKUP), done(f"**{MARKUP}**"))

    def holds_only_text(*places):
        for place in places:
            expect(page.locator(place).first).to_contain_text("<img src=x")
        assert page.locator("main img, main script").count() == 0

    page.goto(server.link)
    holds_only_text(".lead")
    page.get_by_role("link", name="Memory").click()
    page.get_by_label("Collection").fill("book")
    files = [upload(name, f"Leave is 28 days. {MARKUP}"), upload("bad.txt", "\0\1\2")]
    page.get_by_label("Files to add").set_input_files(files)
    expect(page.get_by_role("alert")).to_contain_text("cannot read bad.txt")
    send(page, "Search", "leave")
    holds_only_text(".hit p", ".hit header", ".uploads", ".rows:not(.uploads)")

    page.get_by_role("link", name="a", exact=True).click()
    page.locator(".composer [type=file]").set_input_files(upload(name, MARKUP))
    send(page, "Input", f"How much leave? {MARKUP}")
    send(page, "Your answer", MARKUP)
    expect(page.locator(".pill")).to_have_text("Finished")
    page.get_by_text("Recalled 1 item").click()
    expect(page.get_by_text("Leave is 28 days.")).to_be_visible()
    holds_only_text(".yours", ".question", ".said strong", ".tree", "aside .row", ".used")
    page.get_by_role("link", name="Runs").click()
    holds_only_text("td")
    page.get_by_role("link", name="Memory").click()
    press(page, "Forget")
    expect(page.locator(".rows:not(.uploads)")).to_have_count(0)


def test_on_a_phone_with_a_token_and_across_a_restart(page, serve, endpoint, monkeypatch):
    monkeypatch.setenv("MENTALS_TOKEN", "tok-0123456789abcdef")
    write("b.gen", code("root", "true"))
    server = serve(
        agent_using("send_message"),
        call("send_message", message="x" * 300),
        HANG,
        done(),
        paths=["."],
    )
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(server.link)
    send(page, "Token", "wrong")
    expect(page.get_by_role("alert")).to_have_text("That is not the token.")
    send(page, "Token", server.token)
    press(page, "Menu")
    page.get_by_role("link", name="a", exact=True).click()
    press(page, "Run")
    expect(page.get_by_text("thinking…")).to_be_attached()
    expect(page.locator(".said")).to_have_count(1)
    eventually(lambda: len(endpoint.requests) == 2)
    server.kill()
    serve(args=["--port", server.base_url.port])
    expect(page.locator(".said")).to_have_text(["x" * 300, "done"])
    assert page.locator("main").evaluate("main => main.scrollWidth") == 360
    colours = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.add(page.locator("body").evaluate("it => getComputedStyle(it).backgroundColor"))
    assert len(colours) == 2


def test_a_run_shows_its_warnings(page, serve):
    server = serve(agent_using("helper") + code("helper", "exit 1"), call("helper"), done())
    server.step(task := server.task())
    page.goto(server.link)
    page.goto(f"{server.url}#/tasks/{task.rpartition('/')[2]}")
    expect(page.locator(".trouble[data-status=warning]")).to_contain_text("helper")


def test_a_flow_with_an_unknown_outcome_and_an_answer_that_is_no_success(page, serve):
    text = "job()\nreturn each(lambda word: ask('Well?', word), ['a'])[0]"
    source = flow("root", text, "use: job", "success: answer == 'yes'")
    source += code("job", "[ -e ran ] || { touch ran; echo > $HOME_OF_TEST/begun; sleep 60; }")
    server = serve(source, "no", env={"HOME_OF_TEST": str(Path.cwd())})
    page.goto(server.link)
    page.get_by_role("link", name="Graph").click()
    expect(page.locator(".graph .code text")).to_have_text(["root", "flow", "job", "bash"])
    page.get_by_role("link", name="Run", exact=True).click()
    press(page, "Run")
    eventually(Path("begun").exists)
    press(page, "Stop")
    press(page, "Resume")
    expect(page.locator(".question")).to_contain_text("Make it again?")
    send(page, "Your answer", "repeat")
    expect(page.locator(".said").last).to_have_text("no")
    expect(page.locator(".trouble").last).to_contain_text("is false")
    expect(page.locator(".tree .name")).to_contain_text(["root", "job", "ask"])


def test_declared_arguments_are_fields_of_their_kind(page, serve):
    args = "args: --top: int, --draft: bool, --for: users | devs = devs"
    page.goto(serve(code("root", 'echo "$VAR_top $VAR_draft $VAR_for"', args)).link)
    expect(page.get_by_role("combobox", name="for")).to_have_value("devs")
    page.get_by_role("spinbutton", name="top").fill("7")
    page.get_by_role("combobox", name="draft").select_option("true")
    press(page, "Run")
    expect(page.get_by_text("7 true devs").first).to_be_visible()
