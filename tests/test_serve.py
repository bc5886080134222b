"""These tests cover access, limits, Agent Protocol and restarts of `mentals serve`."""

import os
import re
import signal
import socket
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from conftest import ROOT, agent_using, code, eventually, mentals, write
from programs import needs
from scripted import HANG, bash, call, done, refusal, text_in
from served import TASKS, page_route

ECHO = code("root", "cat")
ASKER = agent_using("user_input", "send_message", "execute_bash_command")


def home():
    return Path(os.environ["MENTALS_HOME"])


def test_only_the_token_from_the_servers_own_page_and_name_is_accepted(serve):
    server = serve(ECHO, args=["--allow-host", "Agents.example:8443"])
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/#token=[\w-]{32}", server.link)
    host = server.url.split("/")[2]
    for status, headers in [
        (200, {}),
        (200, {"Authorization": f"bearer {server.token}"}),
        (401, {"Authorization": ""}),
        (401, {"Authorization": "Bearer"}),
        (401, {"Authorization": f"Bearer {server.token[:-1]}"}),
        (401, {"Authorization": "Bearer é".encode()}),
        (200, {"Host": "localhost:1"}),
        (200, {"Host": "[::1]"}),
        (200, {"Host": "agents.example", "Origin": "https://agents.example"}),
        (200, {"Origin": f"http://{host}"}),
        (403, {"Host": "other.example"}),
        (403, {"Host": "127.0.0.1.other.example"}),
        (403, {"Host": "["}),
        (403, {"Origin": "http://other.example"}),
        (403, {"Origin": "http://127.0.0.1:1"}),
        (403, {"Origin": "null"}),
    ]:
        assert server.get(TASKS, headers=headers).status_code == status, headers
    del server.headers["Authorization"]
    for status, origin in ((200, "app://agents.example"), (403, "http://other.example")):
        preflight = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        assert server.options("/v1/models", headers=preflight).status_code == status
    for path in ("/v1/models", "/api/agents", "/api/memory", "/nowhere"):
        assert server.get(path).status_code == 401
    assert "default-src 'self'" in server.get("/").headers["content-security-policy"]
    assert server.get("/page/%2e%2e/app.py").status_code == 404


def test_a_given_token_reaches_no_output_no_command_and_no_file(serve, monkeypatch):
    monkeypatch.setenv("MENTALS_TOKEN", token := "tok-0123456789abcdef")
    server = serve(code("root", 'echo "[$MENTALS_TOKEN]"; cat'))
    assert token not in server.link
    assert server.step(server.task(token, note=token))["output"] == "[]\n[hidden key]"
    stored = b"".join(each.read_bytes() for each in home().rglob("*") if each.is_file())
    assert token.encode() not in stored


def test_a_task_runs_in_a_folder_of_its_own(serve, folder):
    server = serve(
        "{{mark}}!{{/mark}}\n"
        + code("root", 'mkdir o; tr a-z A-Z < in/a.txt > o/b; echo "$(cat)$VAR_mark"')
    )
    first, second = server.task("one"), server.task(variables={"mark": "?"})
    for task, text in ((first, b"x"), (second, b"y")):
        sent = {"files": {"file": ("a.txt", text)}, "data": {"relative_path": "in/"}}
        assert server.ok("POST", f"{task}/artifacts", **sent)["agent_created"] is False
    step = server.step(first)
    assert step["output"] == "one!"
    assert step["status"] == "completed"
    assert step["is_last"] is True
    assert [(each["file_name"], each["agent_created"]) for each in step["artifacts"]] == [
        ("b", True)
    ]
    assert server.step(second, "two")["output"] == "two?"
    assert server.files(first) == {"in/a.txt": b"x", "o/b": b"X"}
    assert server.files(second)["o/b"] == b"Y"
    assert os.listdir(folder) == ["a.gen"]

    assert server.step(first) == step == server.ok("GET", f"{first}/steps/{step['step_id']}")
    assert server.post(f"{first}/steps", json={"input": "again"}).status_code == 409
    assert mentals("replay", step["additional_output"]["run"]).out == "one!\n"

    server.ok("DELETE", page_route(first))
    assert server.get(first).status_code == 404
    assert len(mentals("runs", "--json").json) == len(list(home().glob("tasks/*/work"))) == 1


def test_a_question_ends_a_step_and_the_next_input_answers_it(serve, endpoint):
    say, ask = call("send_message", message="Hello."), call("user_input", prompt="Name?")
    replies = say, ask, bash("echo x >> log"), done("Bye.")
    server = serve(ASKER, *replies, args=["--confirm"])
    first = server.step(task := server.task())
    assert first["output"] == "Hello.\nName?"
    assert first["is_last"] is False
    assert server.step(task) == first

    server.kill()
    server = serve()  # without --confirm, which the run keeps
    approval = server.step(task, "Ada", question=1)
    assert approval["output"].startswith("The agent wants to call execute_bash_command:\n> echo x")
    assert approval["additional_output"]["question"]["callee"] == "execute_bash_command"
    assert approval["additional_output"]["question"]["preview"].startswith("echo x")
    for status, body in [
        (409, {"input": "yes", "additional_input": {"question": 1}}),
        (422, {"input": "hm"}),
    ]:
        assert server.post(f"{task}/steps", json=body).status_code == status
    assert server.files(task) == {}
    last = server.step(task, "yes")
    assert last["output"] == "Bye."
    assert last["is_last"] is True
    assert server.files(task) == {"log": b"x\n"}
    assert "Ada" in endpoint.text()
    assert last["additional_output"]["usage"]["steps"] == 4
    assert [each["input"] for each in server.ok("GET", f"{task}/steps")["steps"]] == [
        "",
        "Ada",
        "yes",
    ]


def test_a_stopped_run_goes_on_unless_its_journal_is_gone(serve):
    server = serve(ASKER, bash("echo x >> log"), refusal(400), refusal(400), done())
    task, other = server.task(), server.task()
    stopped, lost = server.step(task), server.step(other)["additional_output"]
    assert stopped["additional_output"]["status"] == "endpoint"
    assert stopped["is_last"] is True
    assert server.step(task)["output"] == "done"
    assert server.files(task) == {"log": b"x\n"}
    mentals("runs", "delete", lost["run"])
    assert "is gone" in server.post(f"{other}/steps").json()["message"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_server_that_ends_in_mid_run_goes_on_at_its_next_start(serve, endpoint, number):
    server = serve(ASKER, bash("echo one >> log"), HANG, bash("echo two >> log; sleep 60"), done())
    server.begin(task := server.task())
    eventually(lambda: len(endpoint.requests) == 2)
    other = serve()  # leaves the task to the first
    assert other.post(f"{task}/steps").status_code == 409
    other.kill()

    def restarted(server):
        server.process.send_signal(number)
        assert server.process.wait(20) == {signal.SIGKILL: -9, signal.SIGTERM: 143}[number]
        return serve()

    server = restarted(server)  # in a request
    eventually(lambda: server.files(task) == {"log": b"one\ntwo\n"})
    server = restarted(server)  # in a command
    eventually(lambda: server.ok("GET", f"{task}/steps")["steps"][0]["is_last"])
    assert server.step(task)["output"] == "done"
    assert server.files(task) == {"log": b"one\ntwo\n"}
    assert "outcome is unknown" in endpoint.told()


def test_a_killed_run_whose_journal_was_deleted_does_not_start_over(serve, endpoint):
    server = serve(ASKER, bash("echo x >> log"), HANG)
    server.begin(task := server.task())
    eventually(lambda: len(endpoint.requests) == 2)
    server.kill()
    assert mentals("runs", "delete", "last").status == 0
    step = serve().ok("GET", f"{task}/steps")["steps"][0]
    assert step["is_last"] is True
    assert "is gone" in step["output"]
    assert len(endpoint.requests) == 2


def test_a_task_catches_up_with_an_answer_that_was_given_in_a_shell(serve, endpoint):
    questions = (call("user_input", prompt=each) for each in ("One?", "Two?"))
    server = serve(ASKER, *questions, done())
    task = server.task()
    assert server.step(task) == server.step(task, "")
    assert mentals("resume", "last", "--answer", "shell").status == 75
    asked = server.step(task, "late")["additional_output"]["question"]
    assert asked == {"number": 2, "kind": "text", "text": "Two?"}
    assert server.step(task, "", question=2)["output"] == "done"
    assert "late" not in endpoint.text()


def test_two_hundred_runs_run_at_once_without_mixing(serve, endpoint):
    everyone = threading.Barrier(200)

    def reply(request):
        (word,) = set(re.findall(r"word\d+", "".join(map(text_in, request["messages"]))))
        if len(request["messages"]) > 2:
            return done(word)
        everyone.wait(60)
        return call("write_file", file_path="mine", content=word)

    server = serve(agent_using("write_file"), *[reply] * 400)
    words = [f"word{number}" for number in range(200)]

    def outcome(word):
        return server.step(task := server.task(word))["output"], server.files(task)["mine"].split()

    with ThreadPoolExecutor(200) as pool:
        assert list(pool.map(outcome, words)) == [(word, [word.encode()]) for word in words]

    pages = [
        server.ok("GET", TASKS, params={"current_page": n, "page_size": 70}) for n in (1, 2, 3, 4)
    ]
    assert sorted(each["input"] for page in pages for each in page["tasks"]) == sorted(words)
    counts = {"total_items": 200, "total_pages": 3, "current_page": 4, "page_size": 70}
    assert pages[3] == {"tasks": [], "pagination": counts}


def test_runs_steps_bodies_and_uploads_have_limits(serve, endpoint):
    server = serve(ASKER, HANG, bash("true"), args=["--max-runs", 1, "--max-steps", 1])
    first, second = server.task(), server.task()
    server.begin(first)
    busy = server.post(f"{second}/steps")
    assert busy.status_code == 429
    assert busy.headers["retry-after"] == "1"
    assert server.delete(page_route(first)).status_code == 409
    assert endpoint.asked.wait(30)
    server.ok("POST", f"{page_route(first)}/stop")
    assert server.ok("GET", page_route(first))["status"] == "interrupted"
    assert server.step(second)["additional_output"]["status"] == "limit"

    megabyte = b" " * 2**20
    for body in (megabyte * 6, iter([megabyte] * 6)):
        large = server.post(TASKS, content=body)
        assert large.status_code == 413
        assert "5 MB" in large.json()["message"]
    for status, size in ((200, 6), (413, 101)):
        sent = server.post(f"{first}/artifacts", files={"file": ("f", megabyte * size)})
        assert sent.status_code == status


def test_bad_requests_are_refused_with_the_cause(serve):
    write("b.gen", "{{city}}{{/city}}\n# root\n## input: a date\n\n{{city}}")
    server = serve(ECHO, paths=["."])
    for words, body in [
        ("one of: a, b", b""),
        ("malformed", b"{x"),
        ("Expected `object`", b"[]"),
        ("`$.input`", b'{"input": 1}'),
        ("bad body", b'{"input": "\\ud800"}'),
        ("bad body", b'{"input": "\xff"}'),
        ("nested", b'{"additional_input": {"x": %b}}' % (b"[" * 100 + b"]" * 100)),
        ("nested", b"[" * 100_000),
        ("no agent `c`", b'{"additional_input": {"agent": "c"}}'),
        ("a value for `city`", b'{"additional_input": {"agent": "b"}}'),
        ("did you mean", b'{"additional_input": {"agent": "b", "variables": {"cty": 1}}}'),
    ]:
        response = server.post(TASKS, content=body)
        assert response.status_code == 422, response.text
        assert words in response.json()["message"], response.text
    task = server.task(agent="b", variables={"city": "Oslo"})
    assert "needs an input" in server.post(f"{task}/steps").text
    for query in ("page_size=0", "current_page=x", f"current_page={2**70}"):
        assert server.get(f"{TASKS}?{query}").status_code == 422
    for path in (f"{TASKS}/%00", f"{TASKS}/..%2f", f"{task}/steps/x", f"{task}/artifacts/x"):
        assert server.get(path).status_code == 404
        assert "message" in server.get(path).json()
    assert server.put(TASKS).headers["allow"] == "POST, GET"


def test_an_artifact_cannot_leave_its_folder(serve, folder):
    write("outside/secret", "private")
    made = f"ln -s {folder}/outside d; ln -s {folder}/outside/secret s; "
    made += "mkfifo p; echo x > $'\\xff\\n\"'"
    server = serve(code("root", made))
    server.step(task := server.task())
    assert server.files(task) == {'�\n"': b"x\n"}

    def upload(within, name):
        sent = {"files": {"file": (name, b"new")}, "data": {"relative_path": within}}
        return server.post(f"{task}/artifacts", **sent).status_code

    outward = [("..", "f"), ("a/../..", "f"), ("", "../f"), (str(folder), "f"), ("", f"{folder}/f")]
    for within, name in [*outward, ("d", "secret"), ("", "."), ("\0", "f"), ("", "x" * 300)]:
        assert upload(within, name) == 422, (within, name)
    assert upload("", "s") == 200
    assert server.files(task)["s"] == b"new"
    assert Path("outside/secret").read_text() == "private"
    assert [each.name for each in folder.parent.rglob("f")] == []


@needs("bwrap")
def test_in_the_sandbox_a_task_sees_no_other(serve):
    server = serve(
        code("root", "cat > mine; cat ../../*/work/mine; ls ../.. | wc -l"), args=["--sandbox"]
    )
    assert [server.step(server.task(word))["output"] for word in ("a\n", "b\n")] == ["a\n1", "b\n1"]


def test_what_cannot_be_served_is_named_at_the_start(serve, stage):
    stage(ECHO)
    write("more/a.gen", ECHO)
    write("more/lib.gen", "# helper\n\nHelp.")
    write("more/broken.gen", "# root\n## use: nothing")
    write("more/reader.gen", agent_using("read_file"))
    os.mkdir("empty")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for words, args in [
            ("both be served as `a`", ["a.gen", "more"]),
            ("no `root`", ["more/lib.gen"]),
            ("no agent in empty", ["empty"]),
            ("is denied", ["a.gen", "--deny", "run"]),
            ("variable `x`", ["a.gen", "--var", "x=1"]),
            ("in use", ["a.gen", "--port", taken.getsockname()[1]]),
        ]:
            result = mentals("serve", *args)
            assert result.status == 2, result
            assert result.out == "", result
            assert words in result.err, result
    server = serve(paths=["more"], args=["--deny", "read_file"])
    assert [each["id"] for each in server.ok("GET", "/v1/models")["data"]] == ["a"]
    assert re.findall(r"(\w+)\.gen is left out", server.kill()) == ["broken", "reader"]


def test_the_first_format_opens_and_a_newer_one_is_refused(serve, endpoint, folder):
    (home() / "tasks").mkdir(parents=True)
    script = (
        (ROOT / "tests/samples/tasks-1.sql")
        .read_text()
        .replace("/agents", os.path.realpath(folder))
    )
    with closing(sqlite3.connect(home() / "tasks/tasks.sqlite")) as database:
        database.executescript(script)
        server = serve(ASKER, done("Again."))
        (task,) = (f"{TASKS}/{each['task_id']}" for each in server.ok("GET", TASKS)["tasks"])
        steps = server.ok("GET", f"{task}/steps")["steps"]
        assert [(each["input"], each["output"]) for each in steps] == [
            ("Hi", "Hello.\nName?"),
            ("Ada", "Bye."),
        ]
        server.begin(task, "More")
        assert server.step(task)["output"] == "Again."
        assert "Ada" in endpoint.text()
        server.kill()
        database.execute("PRAGMA user_version = 3")
    result = mentals("serve", "a.gen", "--port", 0)
    assert result.status == 2
    assert "format version 3" in result.err


def test_a_waiting_task_keeps_to_its_endpoint(serve, endpoint, other_endpoint):
    server = serve(ASKER, call("user_input", prompt="Who?"))
    server.step(task := server.task("private"))
    server.kill()
    moved = serve(env={"MENTALS_ENDPOINT": other_endpoint.url})
    refused = moved.post(f"{task}/steps", json={"input": "Ada"})
    assert refused.status_code == 409
    assert f"context to {other_endpoint.url}" in refused.json()["message"]
    assert "start the server again" in refused.json()["message"]
    assert moved.step(task)["output"] == "Who?"
    assert other_endpoint.requests == []
    moved.kill()
    other_endpoint.script.append(done())
    assert serve(args=["--endpoint", other_endpoint.url]).step(task, "Ada")["output"] == "done"


def test_a_killed_step_keeps_to_its_endpoint(serve, endpoint, other_endpoint):
    server = serve(ASKER, HANG, done())
    server.begin(task := server.task())
    eventually(lambda: endpoint.requests)
    server.kill()
    moved = serve(env={"MENTALS_ENDPOINT": other_endpoint.url})
    eventually(lambda: moved.ok("GET", f"{task}/steps")["steps"][0]["is_last"])
    assert f"went to {endpoint.url}" in moved.ok("GET", f"{task}/steps")["steps"][0]["output"]
    assert other_endpoint.requests == []
    moved.kill()
    assert serve().step(task)["output"] == "done"


def test_a_tasks_earlier_runs_keep_to_their_endpoint(serve, endpoint, other_endpoint):
    server = serve(ASKER, done())
    server.step(task := server.task("private"))
    server.kill()
    moved = serve(env={"MENTALS_ENDPOINT": other_endpoint.url})
    refused = moved.post(f"{page_route(task)}/steps", json={"kind": "start", "input": "more"})
    assert refused.status_code == 409
    assert f"the task went to {endpoint.url}" in refused.json()["message"]
    assert other_endpoint.requests == []
    assert len(list(home().glob("runs/*.jsonl"))) == 1
    other_endpoint.script.append(done())
    assert moved.step(moved.task("new"))["output"] == "done"
