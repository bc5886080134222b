"""Runs that share a process send the same requests, whatever ran before them."""

import json
from pathlib import Path

import pytest
from conftest import agent_using, finish, mentals, start, write, write_rows
from media import png
from scripted import call, calls, done, refusal, text_in

FULL = refusal(400, "too much", code="context_length_exceeded")
AGENT = agent_using("read_file").replace("\n\n", "\n## input: a word\n\n")
TROUBLES = ["failing", "parameter", "oversized", "blind", "thinking"]


@pytest.fixture
def script(stage, folder):
    """Each troubled row teaches its run something that would change the requests of `sound`."""
    text, image = str(write(folder / "f", "words " * 1000)), str(write(folder / "i.png", png()))
    both = calls(*({"name": "read_file", "file_path": path} for path in (text, image)))

    def reply(request):
        messages = request["messages"]
        row, turn = text_in(messages[1]).split()[-1], len(messages) // 2
        if row == "failing":
            return refusal(400, "no")
        if row == "parameter" and "temperature" in request:
            return refusal(400, "Unsupported value", param="temperature")
        if row == "oversized" and len(json.dumps(messages)) > 5000:
            return FULL
        if row == "oversized" and turn > 1:
            return done()
        if row == "blind" and "image_url" in json.dumps(messages):
            return refusal(400, "image input is not supported")
        if row == "thinking":
            return f"Hm.</think>{done()}"
        return {1: both, 2: call("read_file", file_path=text)}.get(turn, done())

    stage(AGENT, *[reply] * 200)


def requests_of_sound_rows(endpoint):
    return [each for each in endpoint.requests if text_in(each["messages"][1]).endswith("sound")]


def assert_alike(endpoint):
    requests = requests_of_sound_rows(endpoint)
    assert len(requests) == 6
    assert requests[3:] == requests[:3]


def run_batch(*options):
    write_rows("in.jsonl", *({"input": row} for row in ["sound", *TROUBLES, "sound"]))
    return mentals("batch", "a.gen", "in.jsonl", "-o", "out.jsonl", *options)


def test_the_rows_of_a_batch(script, endpoint):
    run_batch("-j1")
    assert_alike(endpoint)


def test_the_tasks_of_a_server(script, endpoint, serve):
    server = serve()
    for row in ["sound", *TROUBLES, "sound"]:
        task = server.task(row)
        server.post(f"{task}/steps", json={})
    assert_alike(endpoint)


def test_the_rows_of_a_worker(script, endpoint, postgres):
    url = postgres.new_database()
    worker = start("worker", "--queue", url, "-j1")
    try:
        run_batch("--queue", url)
    finally:
        worker.kill()
        finish(worker)
    assert_alike(endpoint)


def test_refused_rows_are_no_outage_of_a_batch(stage):
    stage(AGENT, *[refusal(403, "Your input was flagged for violence")] * 12, done())
    write_rows("in.jsonl", *({"input": f"row{number}"} for number in range(13)))
    mentals("batch", "a.gen", "in.jsonl", "-o", "out.jsonl", "-j1")
    statuses = [json.loads(line)["status"] for line in Path("out.jsonl").read_text().splitlines()]
    assert statuses == [*["endpoint"] * 12, "ok"]
