"""These tests use `mentals mcp` through the MCP SDK's client."""

import asyncio
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import COMMAND, agent_using, code, eventually, is_gone, mentals, start, write
from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult
from scripted import bash, call, done


def with_client(work, *args, **options):
    async def main():
        server = StdioServerParameters(command=COMMAND, args=["mcp", *args], env=dict(os.environ))
        async with Client(server, read_timeout_seconds=60, **options) as client:
            return await work(client)

    return asyncio.run(main())


def texts(result):
    return [block.text for block in result.content]


def test_agents_are_tools_with_their_help_variables_and_output(stage, endpoint):
    source = "Rates a text.\n\n{{tone}}dry{{/tone}} {{scale}}{{/scale}}\n"
    source += "# root\n## input: a text\n## use: send_message\n"
    stage(f"{source}## output: {{score: integer}}\n\n{{{{tone}}}} of {{{{scale}}}}")
    endpoint.script += [call("send_message", message="Reading."), done('{"score": 7}')]
    write("my list.gen", code("root", "ls *.gen | wc -l | sed 's/.*/[&]/'", "output: [integer]"))
    write("bad.gen", code("root", "echo no good >&2; exit 1"))
    activities = []

    async def note(progress, total, message):
        activities.append(message)

    async def work(client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert list(tools) == ["a", "bad", "my_list"]
        assert tools["a"].description == "Rates a text."
        schema = tools["a"].input_schema
        assert schema["required"] == ["input", "scale"]
        assert schema["properties"]["tone"]["default"] == "dry"
        assert tools["a"].output_schema["properties"] == {"score": {"type": "integer"}}
        rated = await client.call_tool(
            "a", {"input": "A poem", "scale": 10}, progress_callback=note
        )
        assert rated.structured_content == {"score": 7}
        assert texts(rated) == ["Reading.", '{"score": 7}']
        assert (await client.call_tool("my_list")).structured_content == {"result": [3]}
        for words, name, arguments in [
            ("no good", "bad", {}),
            ("needs an input", "a", {"scale": "1"}),
            ("did you mean `tone`", "a", {"input": "x", "ton": "1"}),
            ("no tool `c`", "c", {}),
        ]:
            result = await client.call_tool(name, arguments)
            assert result.is_error is True, result
            assert words in texts(result)[0], result

    with_client(work, ".")
    assert "dry of 10" in endpoint.text()
    assert activities == ["root", "send_message"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_questions_and_approvals_go_to_the_clients_user(stage, endpoint, mode):
    calls = call("user_input", prompt="Name?"), bash("touch refused"), bash("echo x >> allowed")
    source = agent_using("user_input", "execute_bash_command", "send_message")
    stage(source, call("send_message", message="Hi."), *calls, done("Bye."))
    asked, answers = [], ["Ada", None, "yes"]

    async def person(context, params):
        asked.append(params.message)
        if (answer := answers.pop(0)) is None:
            return ElicitResult(action="decline")
        return ElicitResult(action="accept", content={"answer": answer})

    options = {"elicitation_callback": person, "mode": mode}
    result = with_client(lambda client: client.call_tool("a"), "a.gen", "--confirm", **options)
    assert texts(result) == ["Hi.", "Bye."]
    assert asked[0] == "Hi.\n\nName?"
    assert "touch refused" in asked[1]
    assert "Ada" in endpoint.text()
    assert Path("allowed").read_text() == "x\n"
    assert not Path("refused").exists()


def test_a_client_that_cannot_ask_is_told_how_a_person_goes_on(stage):
    stage(agent_using("user_input"), call("user_input", prompt="Name?"), done("Bye."))
    result = with_client(lambda client: client.call_tool("a"), "a.gen")
    assert result.is_error is True
    assert "Name?" in texts(result)[0]
    (run,) = re.findall(r"mentals resume (\w+)", texts(result)[0])
    assert mentals("resume", run, "--answer", "Ada").out == "Bye.\n"


@pytest.mark.parametrize("ending", ["cancel", "close", "signal"])
def test_a_call_that_is_cancelled_leaves_a_journal_and_no_process(ending):
    write("a.gen", code("root", "echo $$ > pid; sleep 60"))
    process = start("mcp", "a.gen", stdin=subprocess.PIPE, bufsize=0)

    def send(method, **rest):
        process.stdin.write(
            json.dumps({"jsonrpc": "2.0", "method": method, **rest}).encode() + b"\n"
        )

    try:
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
        send("initialize", id=1, params=hello | {"clientInfo": {"name": "test", "version": "1"}})
        process.stdout.readline()
        send("notifications/initialized")
        send("tools/call", id=2, params={"name": "a"})
        pid = eventually(lambda: Path("pid").exists() and Path("pid").read_text())
        if ending == "cancel":
            send("notifications/cancelled", params={"requestId": 2})
        elif ending == "close":
            process.stdin.close()
            assert process.wait(20) == 0
        else:
            process.send_signal(signal.SIGTERM)
            assert process.wait(20) == 143
        eventually(lambda: mentals("runs", "--json").json[0]["status"] == "interrupted")
        assert is_gone(pid)
    finally:
        process.kill()
    assert b"Traceback" not in process.stderr.read()


def test_declared_arguments_have_their_types_in_the_schema():
    args = "args: since, --draft: bool, --top: int = 3, --for: users | devs = users"
    write("a.gen", code("root", 'echo "$VAR_draft $VAR_top"', args))

    async def work(client):
        (tool,) = (await client.list_tools()).tools
        return tool.input_schema, await client.call_tool(
            "a", {"since": "v1", "draft": True, "top": 5}
        )

    schema, result = with_client(work, "a.gen")
    assert schema["required"] == ["since"]
    assert schema["properties"]["draft"] == {"type": "boolean", "default": False}
    assert schema["properties"]["top"] == {"type": "integer", "default": 3}
    assert schema["properties"]["for"]["enum"] == ["users", "devs"]
    assert texts(result) == ["true 5"]
