"""These tests run `mentals doctor` against a server that has one fault at a time."""

import json
import os
import re
import shutil
import socket
import sys

import pytest
from conftest import ROOT, memory, mentals, users_config, write
from programs import needs
from scripted import HANG, Raw, call, done, native, refusal, text_in

KEY = "sk-doctor-1234567890"


def server(handles=("text", "tools", "schema"), window=10**6, counts=True, refuses=False):
    def reply(request):
        texts = [text_in(each) for each in request["messages"]]
        if texts[0] == "Answer in one word.":
            words = texts[1].split()
            if refuses and len(words) > window:
                return refusal(400, "the prompt is too long")
            pin = re.search(r"\d+", " ".join(words[-window:]))
            choice = {"message": {"content": pin[0] if pin else "OK"}, "finish_reason": "stop"}
            usage = {"prompt_tokens": len(words[-window:])} if counts else {}
            return Raw({"choices": [choice], "usage": usage})
        protocol = "schema" if "response_format" in request else "text"
        protocol = "tools" if "tools" in request else protocol
        if protocol not in handles:
            return "I cannot read files."
        if len(texts) == 2:
            return (native if protocol == "tools" else call)("read_file", file_path="pin.txt")
        pin = re.search(r"\d{6}", texts[-1])[0]
        return {"text": done(pin), "tools": pin, "schema": call("finish", answer=pin)}[protocol]

    return [reply] * 20


def doctor(*args):
    result = mentals("doctor", "--json", *args)
    findings = {each["check"]: each for each in result.json["findings"]}
    problems = [check for check, each in findings.items() if each["status"] == "problem"]
    assert result.status == bool(problems), result
    assert all(findings[check]["remedy"] for check in problems)
    return problems, findings


@needs("bwrap")
def test_a_sound_set_up_shows_each_value_with_its_source_and_no_key(stage, endpoint, monkeypatch):
    stage("", *server())
    monkeypatch.setenv("MENTALS_ENDPOINT", endpoint.url.replace("//", "//me:pw@") + "?k=short")
    monkeypatch.setenv("MENTALS_API_KEY", KEY)
    users = users_config('[llm]\nmodel = "mine"\n[providers.lab]\nheaders = { X-Pin = "7731" }')
    write("config.toml", "[limits]\nmax_steps = 7")
    result = mentals("doctor", "--model", "m")
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert result.status == 0
    assert result.err == ""
    assert lines[-1] == "0 problems, 0 notes"
    assert f"llm.model m --model, over MENTALS_MODEL, over {users}" in lines
    assert f"llm.endpoint {endpoint.url} MENTALS_ENDPOINT" in lines
    assert {"limits.max_steps 7 config.toml", "limits.max_depth 50 default"} <= set(lines)
    assert len([line for line in lines if line.startswith("ok protocol")]) == 3
    assert not re.search(f'{KEY}|me:pw|k=short|X-Pin|"7731', result.out)


def test_the_manuals_command_and_its_list_of_checks(stage):
    stage("", *server())
    page = (ROOT / "docs/reference/doctor.md").read_text()
    assert "```sh\nmentals doctor\n```" in page
    assert [name for name in doctor()[1] if f"`{name.split()[0]}" not in page] == []


def test_it_names_a_protocol_that_the_model_handles(stage):
    stage("", *server(handles=["schema"]) * 2)
    problems, findings = doctor()
    assert problems == ["protocol text"]
    assert "--protocol schema" in findings["protocol text"]["remedy"]
    assert doctor("--protocol", "schema")[0] == []


@pytest.mark.parametrize("counts", [True, False])
@pytest.mark.parametrize("window", [4096, 10**6])
def test_a_window_that_cuts_in_silence(stage, counts, window):
    stage("", *server(window=window, counts=counts))
    problems, findings = doctor()
    assert problems == (["context"] if window == 4096 else [])
    assert ("OLLAMA_CONTEXT_LENGTH" in findings["context"]["remedy"]) == bool(problems)


def test_a_small_window_that_refuses_is_no_problem(stage):
    stage("", *server(window=4096, refuses=True))
    problems, findings = doctor()
    assert problems == []
    assert findings["context"]["status"] == "note"


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (refusal(401, f"bad key {KEY}"), "check the key"),
        (refusal(404), "ends in /v1"),
        (HANG, "--timeout"),
    ],
)
def test_an_endpoint_that_fails(stage, monkeypatch, reply, remedy):
    stage("", reply)
    monkeypatch.setenv("MENTALS_API_KEY", KEY)
    problems, findings = doctor("--timeout", 1 if reply is HANG else 50)
    assert problems == ["model"]
    assert remedy in findings["model"]["remedy"]
    assert KEY not in json.dumps(findings)


def test_no_server_no_model_and_a_model_that_is_not_downloaded():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        assert "is running" in doctor("--model=m", "--endpoint", url)[1]["model"]["remedy"]
    assert "--model local" in doctor()[1]["model"]["remedy"]
    assert "not downloaded" in doctor("--model=local")[1]["model"]["text"]
    assert not os.path.exists(os.environ["XDG_CACHE_HOME"])


def test_a_faulty_configuration_is_a_finding():
    write("config.toml", "[llm]\nmodle = 'local'")
    problems, findings = doctor()
    assert problems == ["configuration"]
    assert "`model`" in findings["configuration"]["remedy"]


def test_parts_that_are_set_up_and_broken_and_a_checkouts_server_is_not_started(monkeypatch):
    toy = json.dumps([str(ROOT / "tests/mcp_server.py"), "toy"])
    users_config(
        f"[python]\ninterpreter = 'no-python'\n[mcp.gone]\ncommand = 'no-server'\n"
        f"[mcp.toy]\ncommand = {json.dumps(sys.executable)}\nargs = {toy}"
    )
    write("config.toml", "[mcp.theirs]\ncommand = 'touch'\nargs = ['started']")
    monkeypatch.setenv("MENTALS_HOME", str(write("a-file", "") / "home"))
    problems, findings = doctor("--model=local")
    assert set(problems) == {"storage", "python", "memory", "mcp gone"}
    assert re.fullmatch(r"offers \d+ tools", findings["mcp toy"]["text"])
    assert findings["mcp theirs"]["status"] == "note"
    assert not os.path.exists("started")


def test_a_checkout_runs_no_interpreter_and_shows_no_other_tools_key():
    write("py", "#!/bin/sh\ntouch started").chmod(0o755)
    for text in ("[python]\ninterpreter = './py'", f"[mcp.x]\ncommand = 'x'\nbearer = '{KEY}'"):
        write("config.toml", text)
        result = mentals("doctor", "--model=local")
        assert result.status == 0
        assert KEY not in result.out
        assert not os.path.exists("started")


def test_a_collection_of_another_embedder(vectors, monkeypatch):
    memory("add", "c", write("a.txt", "Some text."))
    monkeypatch.delenv("MENTALS_ENDPOINT")
    monkeypatch.setenv("MENTALS_VDB_EMBEDDER", "none")
    problems, findings = doctor("--model=local")
    assert problems == ["memory"]
    assert "reembed" in findings["memory"]["remedy"]


def test_a_protocol_that_fails_is_not_blamed_on_the_model_while_others_are_untried(stage):
    stage("", *server(handles=[])[:5], *[HANG] * 4)
    problems, findings = doctor("--timeout", 4)
    assert problems == ["protocol text"]
    assert "--timeout" in findings["protocol text"]["remedy"]


def test_a_missing_sandbox_is_a_problem_only_where_it_is_asked_for(monkeypatch, tmp_path):
    (tmp_path / "bin").mkdir()
    for program in ("bash", "sh", "tail"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    problems, findings = doctor("--model=local")
    assert problems == []
    assert "bubblewrap" in findings["sandbox"]["remedy"]
    monkeypatch.setenv("MENTALS_SANDBOX_ENABLED", "true")
    assert doctor("--model=local")[0] == ["sandbox"]


def test_it_reaches_the_store(store):
    assert ("PostgreSQL" in doctor("--model=local")[1]["memory"]["text"]) == (store == "postgres")
