"""These tests check how the server and MCP treat warnings, secrets and questions."""

import json
import os
import sqlite3
from contextlib import closing

from conftest import ROOT, agent_using, code, write
from mcp_types import ElicitResult
from scripted import call, done
from served import TASKS, page_route
from test_batch_privacy import KEY, SCAN
from test_serve import ASKER, home
from test_serve_mcp import texts, with_client

from mentals.base.folders import prompts_folder

HELPED = agent_using("helper") + code("helper", "exit 1")
LIKE_AN_APPROVAL = "The agent wants to call you Ada.\nAllow it? (yes/no)"


def stored():
    return b"".join(path.read_bytes() for path in home().rglob("*") if path.is_file())


def test_a_step_has_its_warnings(serve):
    server = serve(HELPED, call("helper"), done(), done())
    task = server.task()
    (warning,) = server.step(task)["additional_output"]["warnings"]
    assert "helper" in warning
    assert server.ok("GET", page_route(task))["steps"][0]["ending"]["warnings"] == [warning]
    assert server.step(server.task())["additional_output"]["warnings"] == []


def test_a_chat_reply_has_its_warnings(serve):
    server = serve(HELPED, *[call("helper"), done()] * 2)
    create, hello = server.openai().chat.completions.create, [{"role": "user", "content": "Hi"}]
    assert "helper" in create(model="a", messages=hello).warnings[0]
    *_, last = create(model="a", messages=hello, stream=True)
    assert "helper" in last.warnings[0]


def test_an_mcp_result_has_its_warnings(stage):
    stage(HELPED, call("helper"), done("Fine."))
    answer, warning = texts(with_client(lambda client: client.call_tool("a"), "a.gen"))
    assert answer == "Fine."
    assert warning.startswith("Warning: ")


def test_an_upload_to_the_memory_in_a_legacy_encoding_is_warned_of(serve):
    file = {"file": ("menu.txt", "café".encode("cp1252"))}
    added = serve(SCAN).ok("POST", "/api/memory/files?collection=c&name=menu.txt", files=file)
    assert added["warnings"] == ["menu.txt is not UTF-8, and is read as Windows-1252"]


def test_served_code_computes_on_secrets_that_nothing_stores(serve, monkeypatch):
    monkeypatch.setenv("MENTALS_API_KEY", KEY)
    server = serve(SCAN)
    task = server.task(f"key={KEY}", variables={"more": KEY})
    assert server.step(task, KEY)["output"] == "3"
    messages = [{"role": "user", "content": KEY}]
    reply = server.openai().chat.completions.create(model="a", messages=messages)
    assert reply.choices[0].message.content == "1"
    shown = (
        server.get(task).text + server.get(f"{task}/steps").text + server.get(page_route(task)).text
    )
    assert KEY not in shown
    assert "fingerprints" not in shown
    assert KEY.encode() not in stored()


def test_served_code_never_runs_on_a_mask(serve):
    server = serve(SCAN, env={"MENTALS_API_KEY": KEY})
    in_input, in_variable = server.task(KEY), server.task("text", variables={"more": KEY})
    server.kill()
    server = serve()
    assert "secret that is not set" in server.post(f"{in_input}/steps", json={}).text
    ending = server.step(in_variable)["additional_output"]
    assert ending["status"] == "invalid"
    assert "secret that is not set" in ending["error"]
    server.kill()
    assert serve(env={"MENTALS_API_KEY": KEY}).step(in_variable)["output"] == "1"


def test_mcp_code_computes_on_secrets(stage, monkeypatch):
    monkeypatch.setenv("MENTALS_API_KEY", KEY)
    stage(SCAN)
    arguments = {"input": KEY, "more": KEY}
    assert texts(with_client(lambda client: client.call_tool("a", arguments), "a.gen")) == ["2"]
    assert KEY.encode() not in stored()


def test_deleting_a_task_leaves_none_of_its_words(serve):
    server = serve(ASKER, call("user_input", prompt="Name?"), done("Hello, Zaphod."))
    task = server.task("I am Zaphod")
    server.step(task)
    server.step(task, "Zaphod")
    assert b"Zaphod" in stored()
    prompt = write(prompts_folder() / "prompt", "Zaphod")
    server.ok("DELETE", page_route(task))
    assert not prompt.exists()
    assert b"Zaphod" not in stored()


def test_a_question_that_reads_like_an_approval_takes_any_text(serve, endpoint):
    server = serve(ASKER, call("user_input", prompt=LIKE_AN_APPROVAL), done())
    task = server.task()
    assert server.step(task)["additional_output"]["question"]["kind"] == "text"
    assert server.step(task, "Call me Grace")["is_last"]
    assert "Call me Grace" in endpoint.told()


def test_over_mcp_too_such_a_question_takes_any_text(stage, endpoint):
    stage(ASKER, call("user_input", prompt=LIKE_AN_APPROVAL), done())
    forms = []

    async def person(context, params):
        forms.append(params.requested_schema)
        return ElicitResult(action="accept", content={"answer": "Call me Grace"})

    with_client(lambda client: client.call_tool("a"), "a.gen", elicitation_callback=person)
    assert "enum" not in json.dumps(forms)
    assert "Call me Grace" in endpoint.told()


def test_the_second_format_opens(serve, folder):
    (home() / "tasks").mkdir(parents=True)
    script = (ROOT / "tests/samples/tasks-2.sql").read_text()
    with closing(sqlite3.connect(home() / "tasks/tasks.sqlite")) as database:
        database.executescript(script.replace("/agents", os.path.realpath(folder)))
    server = serve(SCAN, env={"MENTALS_API_KEY": KEY})
    new, chat = (f"{TASKS}/{each['task_id']}" for each in server.ok("GET", TASKS)["tasks"])
    assert server.step(new)["output"] == "2"
    assert server.step(chat)["output"] == "0"
