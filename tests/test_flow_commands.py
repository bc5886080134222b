"""Flows and `## success:` work in tests, batches, threads and servers."""

import json

import pytest
from conftest import finish, mentals, start, write
from flows import flow
from scripted import done
from test_batch import batch, results
from test_serve_mcp import texts, with_client

GATE = flow("root", "return {'n': int(input)}", "output: { n: int }", "success: n == 0")
ASKING = flow(
    "root",
    "import random\nreturn ask(f'Is {random.random()} small?', inner('x'), 'bool')",
    "use: inner",
) + flow("inner", "return input")


def test_a_recording_replays_and_goes_stale_when_the_flow_changes(stage):
    stage(ASKING, "yes")
    write("a.test.toml", '[asks]\nexpect.output = "true"\nexpect.calls = ["inner", "ask"]')
    assert mentals("test", "--update").status == 0
    write("a.gen", ASKING.replace("import random", "import  random  # for a number"))
    assert mentals("test").status == 0
    write("a.gen", ASKING.replace("small", "large"))
    stale = mentals("test")
    assert stale.status == 1
    assert "has changed" in stale.out + stale.err


def test_stand_ins_for_ask_and_for_a_whole_flow(stage):
    text = "return [ask('Well?', type='bool'), inner()]"
    stage(flow("root", text, "use: inner") + flow("inner", "return 1 / int(input)"))
    case = """[mocked]\nstand_ins = { ask = "true", inner = "x" }\nexpect.output = '[true, "x"]'"""
    write("a.test.toml", case)
    assert mentals("test", "--update").status == 0
    assert mentals("test").status == 0


def test_a_batch_row_that_is_no_success_keeps_its_answer():
    write("a.gen", GATE)
    write("in.csv", "input\n0\n1\nx\n")
    assert batch().status == 1
    assert results("status", "output") == [("ok", {"n": 0}), ("failed", {"n": 1}), ("failed", None)]


def test_a_worker_of_a_queue_runs_flows(postgres):
    url = postgres.new_database()
    write("a.gen", GATE)
    write("in.csv", "input\n0\n1\n")
    worker = start("worker", "--queue", url)
    try:
        assert batch("--queue", url).status == 1
    finally:
        worker.kill()
        finish(worker)
    assert results("status", "output") == [("ok", {"n": 0}), ("failed", {"n": 1})]


@pytest.mark.parametrize("answer", ["yes", "no"])
def test_a_thread_keeps_a_callees_context_whether_or_not_it_is_a_success(stage, endpoint, answer):
    source = flow("root", "return judge(input)", "use: judge", "success: answer == 'yes'")
    stage(source + "# judge\nJudge.", done(answer), done("yes"))
    assert mentals("a.gen", "first", "--thread", "t").out == f"{answer}\n"
    assert mentals("a.gen", "second", "--thread", "t").status == 0
    assert "first" in endpoint.text()


def test_a_chat_goes_on_after_an_answer_that_is_no_success():
    write("a.gen", GATE)
    assert mentals("chat", "a.gen", piped="1\n0\n").out.split("\n")[:2] == ['{"n": 1}', '{"n": 0}']


@pytest.mark.parametrize("stream", [False, True])
def test_the_chat_api_gives_an_answer_that_is_no_success(serve, stream):
    request = {"model": "a", "messages": [{"role": "user", "content": "1"}], "stream": stream}
    response = serve(GATE).post("/v1/chat/completions", json=request)
    assert response.status_code == 200
    assert json.dumps('{"n": 1}')[1:-1] in response.text
    assert "`n == 0` is false" in response.text


def test_over_mcp_an_answer_that_is_no_success_is_an_error_with_that_answer():
    write("a.gen", GATE)
    result = with_client(lambda client: client.call_tool("a", {"input": "1"}), "a.gen")
    assert result.is_error
    assert result.structured_content == {"n": 1}
    assert "`n == 0` is false" in texts(result)[1]
