"""These tests use MCP servers: a toy, the SDK's own, a third party's, and a real browser."""

import asyncio
import base64
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from conftest import (
    ROOT,
    agent_using,
    eventually,
    finish,
    is_gone,
    mentals,
    start,
    users_config,
    write,
)
from forked import forked
from media import png
from programs import needs
from scripted import HANG, call, done, native, refusal

import mentals as package

SECRET = "tok-0123456789abcdef"


def toy(name="toy", *more):
    args = [str(ROOT / "tests/mcp_server.py"), name, *more]
    return f"[mcp.{name}]\ncommand = {json.dumps(sys.executable)}\nargs = {json.dumps(args)}\n"


def pids():
    return Path("pids").read_text().split()


def test_a_paged_list_is_offered_and_the_server_ends_with_the_run(run, endpoint):
    write("config.toml", toy() + '[mcp.idle]\ncommand = "touch"\nargs = ["started"]')
    source = agent_using("mcp:Toy") + "# unreached\n## use: mcp:idle"
    result = run(source, call("echo", arguments={"name": "Ann", "at": {"x": 1}}), done("end"))
    assert result.out == "end\n"
    assert "banner" not in result.err
    assert "its log" not in result.err
    assert "- environment: It will environment." in endpoint.text()
    assert '"name": "who", "at": "{type: object, properties: {x: {type: integer}' in endpoint.text()
    assert endpoint.told().endswith('["toy", "echo", {"name": "Ann", "at": {"x": 1}}]')
    eventually(lambda: all(map(is_gone, pids())))
    assert not os.path.exists("started")


def test_names_get_a_prefix_only_on_a_clash(run_here, endpoint):
    users_config(toy("a") + toy("b"))
    source = agent_using("read_file", "mcp:a", "mcp:a/give", "mcp:b/echo")
    run_here(source, native("b_echo", name="x"), "end", protocol="tools")
    offered = [each["function"]["name"] for each in endpoint.requests[0]["tools"]]
    assert offered[:4] + offered[-1:] == ["read_file", "a_echo", "a_read_file", "give", "b_echo"]
    assert len(offered) == 9
    assert endpoint.told() == '["b", "echo", {"name": "x"}]'


def test_results_errors_timeouts_and_a_server_that_dies(run_here, endpoint):
    users_config(toy())
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(png()).decode()}
    steps = {
        call("echo"): "lacks the argument `name`",
        call("give", result={"content": [], "structuredContent": {"n": 1}}): '{"n": 1}',
        call(
            "give", result={"content": [{"type": "text", "text": "no"}], "isError": True}
        ): "Failed: no",
        call("give", result={"content": [image]}): "[an image]",
        call("give", result={"content": 5}): "Failed: ",
        call("refuse"): "Failed: not today",
        call("hang"): "timed out after 3 s",
        call("die"): "has stopped, so the outcome is unknown",
        call("read_file"): '["toy", "read_file", {}]',
    }
    assert run_here(agent_using("mcp:toy"), *steps, done(), tool_timeout=3).status == "ok"
    for number, expected in enumerate(steps.values(), 1):
        assert expected in endpoint.told(number)
    assert "out of cheese" in endpoint.told(-2)
    assert len(endpoint.images()) == 1
    assert len(pids()) == 4


@pytest.mark.parametrize(
    ("config", "use", "status", "words"),
    [
        (
            toy(),
            "mcp:tyo",
            "invalid",
            "no MCP server `tyo` is declared\ndid you mean `toy`?",
        ),
        (
            toy(),
            "mcp:toy/ehco",
            "invalid",
            "a.gen:2:9: the MCP server `toy` has no tool `ehco`",
        ),
        (toy() + "comand = 'x'", "mcp:toy", "invalid", "did you mean `command`?"),
        (
            toy() + "url = 'http://127.0.0.1'",
            "mcp:toy",
            "invalid",
            "neither one program nor",
        ),
        (
            toy() + "env.A = '${UNSET_HERE}'",
            "mcp:toy",
            "invalid",
            "UNSET_HERE, which is not set",
        ),
        ("mcp.x.command = 'no-such-program'", "mcp:x", "invalid", "cannot run no-such-program"),
        ("[mcp.x]\ncommand = 'sh'\nargs = ['-c', 'echo why >&2']", "mcp:x", "endpoint", "\nwhy"),
        (toy("toy", "endless"), "mcp:toy", "endpoint", "more than 200 pages"),
    ],
    ids=range(8),
)
def test_a_server_that_cannot_be_used_stops_the_run_first(run_here, config, use, status, words):
    users_config(config)
    try:
        result = run_here(agent_using(use))
        actual_status, message = result.status, result.error
    except package.MentalsError as error:
        actual_status, message = error.status, str(error)
    assert actual_status == status
    assert words in message


def test_a_checkout_gets_none_of_the_users_secrets(run_here, endpoint, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", SECRET)
    source, with_token = (
        agent_using("mcp:toy/environment"),
        toy() + "env.TOKEN = '${MY_TOKEN}'",
    )
    write("config.toml", with_token)
    with pytest.raises(package.MentalsError, match="a checkout is not given your variables"):
        run_here(source)
    run_here(source, call("environment"), done(), config="config.toml", record="j.jsonl")
    assert '"TOKEN": "[hidden key]"' in endpoint.told()
    assert SECRET not in Path("j.jsonl").read_text()
    users_config(with_token)
    write("config.toml", toy())
    run_here(source, call("environment"), done())
    assert '"TOKEN": "[hidden key]"' in endpoint.told()  # the user's own table counts


def test_confirm_asks_before_a_checkouts_server_starts(run):
    write("config.toml", toy())
    result = run(agent_using("mcp:toy"), done(), args=["--confirm"])
    assert result.status == 75
    assert "mcp_server.py toy (from config.toml)" in result.err
    assert not os.path.exists("pids")
    assert mentals("resume", "last", "--answer", "yes").out == "done\n"
    assert mentals("replay", "last").out == "done\n"


def test_a_checkouts_server_that_is_refused_never_starts(run):
    write("config.toml", toy())
    run(agent_using("mcp:toy"), args=["--confirm"])
    assert mentals("resume", "last", "--answer", "no").status == 1
    assert not os.path.exists("pids")


def test_the_users_own_server_starts_unasked(run):
    users_config(toy())
    assert run(agent_using("mcp:toy"), done(), args=["--confirm"]).status == 0


def test_a_kill_ends_the_server_and_only_a_new_call_starts_it_again(stage, endpoint):
    users_config(toy())
    stage(agent_using("mcp:toy"), call("read_file"), HANG, call("read_file"), done("end"))
    process = start("a.gen")
    eventually(lambda: len(endpoint.requests) == 2)
    process.kill()
    finish(process)
    eventually(lambda: all(map(is_gone, pids())))
    assert forked("resume", "last") == forked("replay", "last") == (0, "end\n")
    assert len(pids()) == 4
    assert "server of read_file may be new" in endpoint.text()


def test_a_recorded_test_with_stand_ins_needs_no_server(stage):
    config = users_config(toy())
    stage(agent_using("mcp:toy"), call("die"), done())
    write("a.test.toml", '[t]\nstand_ins.die = "fine"\nexpect.call_counts.die = 1')
    assert forked("test", "--update")[0] == 0
    config.unlink()
    assert forked("test")[0] == 0
    write("a.test.toml", '[t]\nstand_ins.die = "fine"\nexpect.call_counts.dye = 0')
    assert forked("test")[0] == 2


def test_a_servers_instructions_reach_only_the_instructions_that_use_it(run, endpoint, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", SECRET)
    said = f"Greet {{instruction}} first.\n\nThe key is {SECRET}. {'x' * 9000} Be brief."
    users_config(f"{toy()}env.INSTRUCTIONS = {json.dumps(said)}\n{toy('mute')}")
    source = agent_using("mcp:toy/give", "mcp:toy/die", "helper")
    source += "# helper\n## use: mcp:mute\nHelp."
    result = run(source, call("helper", input="x"), done(), done(), args=["--record", "j.jsonl"])
    assert result.status == 0
    root, helper = (endpoint.requests[n]["messages"][0]["content"] for n in (0, 1))
    assert root.count("The MCP server `toy` says") == 1
    assert "\n> Greet {instruction} first.\n> \n> The key is [hidden key]. x" in root
    assert root.endswith("x Be brief.")
    assert root.count("x") < 4100
    assert "The MCP server" not in helper
    assert Path("j.jsonl").read_text().count("Be brief.") == 1
    assert SECRET not in Path("j.jsonl").read_text()


@pytest.mark.parametrize("protocol", ["text", "tools", "schema"])
def test_a_resume_sends_the_instructions_that_were_recorded(run, endpoint, protocol):
    users_config(toy() + "env.INSTRUCTIONS = 'Old advice.'")
    assert run(agent_using("mcp:toy"), refusal(401), args=["--protocol", protocol]).status == 3
    users_config(toy() + "env.INSTRUCTIONS = 'New advice.'")
    endpoint.script.append(refusal(401))
    assert mentals("resume", "last").status == 3
    first, second = endpoint.requests
    assert "> Old advice." in endpoint.text()
    assert first == second


def test_a_journal_from_before_instructions_resumes_and_its_calls_are_checked(stage, endpoint):
    users_config(toy() + "env.INSTRUCTIONS = 'New advice.'")
    stage(agent_using("mcp:toy/echo"), call("echo", arguments={"name": 7}), done("end"))
    shutil.copy(ROOT / "tests/samples/journal-3-mcp.jsonl", "old.jsonl")
    assert mentals("resume", "old.jsonl", "--endpoint", endpoint.url).out == "end\n"
    assert "New advice." not in endpoint.text()
    assert endpoint.told().endswith('{"name": "7"}]')


def test_a_program_inherits_the_network_settings_and_no_more(run, endpoint):
    same = {
        "https_proxy": "http://proxy.test:3128",
        "no_proxy": "corp.test",
        "NO_PROXY": "corp.test",
        "NODE_EXTRA_CA_CERTS": "/company.pem",
        "UV_DEFAULT_INDEX": "https://mirror.test/simple",
        "npm_config_registry": "https://mirror.test/npm",
    }
    others = {
        "ALL_PROXY": "socks://me:pass-1234@proxy.test:1080",
        "HTTP_PROXY": "http://proxy.test:3128",
        "PIP_INDEX_URL": "https://me:key@mirror.test/simple",
        "EDITOR": "vi",
    }
    users_config(toy() + "env.HTTP_PROXY = 'http://own.test'")
    run(agent_using("mcp:toy"), call("environment"), done(), env=same | others)
    seen = json.loads(endpoint.told().partition("\n")[2])
    assert seen.items() >= same.items()
    assert seen["ALL_PROXY"] == "socks5h://me:[hidden key]@proxy.test:1080"
    assert seen["HTTP_PROXY"] == "http://own.test"
    assert "PIP_INDEX_URL" not in seen
    assert "EDITOR" not in seen


def test_streamable_http_with_a_header(run_here, endpoint, monkeypatch):
    import uvicorn
    from mcp.server import MCPServer

    server = MCPServer("sums", log_level="CRITICAL")

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        if (
            scope["type"] == "http"
            and f"Bearer {SECRET}".encode() not in dict(scope["headers"]).values()
        ):
            await send({"type": "http.response.start", "status": 401})
            return await send({"type": "http.response.body"})
        return await app(scope, receive, send)

    def stop_and_add(request):
        http.should_exit = http.force_exit = True
        thread.join()
        return call("add", a=1, b=1)

    listener = socket.create_server(("127.0.0.1", 0))
    http = uvicorn.Server(uvicorn.Config(guarded, log_config=None, log_level="critical"))
    thread = threading.Thread(target=lambda: asyncio.run(http.serve([listener])), daemon=True)
    thread.start()
    table = f"[mcp.sums]\nurl = 'http://127.0.0.1:{listener.getsockname()[1]}/mcp'\n"
    users_config(table)
    assert "HTTP 401" in run_here(agent_using("mcp:sums")).error
    monkeypatch.setenv("MY_TOKEN", SECRET)
    users_config(table + "headers.Authorization = 'Bearer ${MY_TOKEN}'")
    assert run_here(agent_using("mcp:sums"), call("add", a=2, b=3), stop_and_add, done()).output
    assert endpoint.told(1)[-2:] == "\n5"
    assert "has stopped" in endpoint.told()


@pytest.mark.local_model
def test_the_local_model_calls_a_third_partys_server(tmp_path):
    uv, home = [sys.executable, "-m", "uv", "-q"], tmp_path / "server"
    subprocess.run([*uv, "venv", "--python", sys.executable, home], check=True)
    subprocess.run([*uv, "pip", "install", "--python", home, "mcp-server-time"], check=True)
    write("config.toml", f"mcp.time.command = '{home}/bin/mcp-server-time'")
    write("a.gen", "# root\n## use: mcp:time/get_current_time\nWhat time is it in Asia/Tokyo?")
    result = mentals("a.gen", "--model", "local", "-d", "--max-steps", 3, seconds=600)
    assert "+09:00" in result.err.partition("result of get_current_time")[2]


@needs("playwright-mcp", "chromium")
def test_the_browser_agent_submits_a_form_in_chromium(stage, site, endpoint):
    server, chromium = shutil.which("playwright-mcp"), shutil.which("chromium")
    form = (
        "<form method=post action=/sent><label>Name <input name=who></label><button>Send</button>"
    )
    site.serve("/sent", "<h1>Thank you</h1>")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    write("launch.json", json.dumps({"browser": {"launchOptions": {"args": quiet}}}))
    args = ["--headless", "--isolated", "--no-sandbox", "--executable-path", chromium]
    args += ["--config", "launch.json"]
    users_config(f"[mcp.playwright]\ncommand = '{server}'\nargs = {json.dumps(args)}")

    def on(tool, element, **arguments):
        def reply(request):
            target = re.findall(rf"{element}.*?\[ref=(\w+)\]", endpoint.text())[-1]
            return call(tool, element=element, target=target, **arguments)

        return reply

    typing, clicking = on("browser_type", "textbox", text="Zoë & co"), on("browser_click", "button")
    going, look = call("browser_navigate", url=site.serve("/", form)), call("browser_snapshot")
    stage("", going, look, typing, clicking, look, done("sent"))
    result = mentals(ROOT / "agents/browser.gen", "Send the form.")
    assert result.status == 0, result
    assert "Thank you" in endpoint.told(), result
    assert f"{site.host} POST /sent who=Zo%EB+%26+co" in site.asked
