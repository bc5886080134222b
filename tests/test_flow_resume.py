"""A flow that is killed at any moment resumes on its recorded results, and repeats no effect."""

import json
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest
from conftest import ROOT, code, eventually, finish, mentals, start, thorough, write
from flows import flow, workers_of
from forked import forked

KILLED, WAITING = -signal.SIGKILL, 75
AGENT = flow(
    "root",
    """
    import random, time
    stamp = f"{time.time()} {random.random()}"
    write_file("stamp.txt", stamp)
    parts = each(part, ["a", "b"])
    time.sleep(0.001)
    return [parts, read_file("stamp.txt") == stamp]
    """,
    "use: part, read_file, write_file",
    "parallel: true",
)
AGENT += flow(
    "part",
    """
    append_file(f"{input}.txt", "one\\n")
    job(input)
    return input + ask("Well?", input)
    """,
    "use: append_file, job",
)
AGENT += code("job", 'echo two >> "$(cat).txt"')
OUTPUT = '[["a!", "b!"], true]\n'


@pytest.fixture
def run_to_end(stage, endpoint, folder, monkeypatch):
    """Take a new run to its end after a kill, and return whether the kill came in time.

    As a careful person would, it repeats a call only if the call has left no trace.
    """
    stage(AGENT)

    def has_happened(question):
        if "write_file" in question:
            return False
        file = Path("a.txt" if any(a in question for a in ['"a.txt"', "> a\n"]) else "b.txt")
        return file.exists() and ("one" if "append_file" in question else "two") in file.read_text()

    def go(*args, **kill):
        monkeypatch.chdir(write(folder / str(time.monotonic_ns()) / "a.gen", AGENT).parent)
        endpoint.script = ["!"] * 10
        new, journal = ("a.gen", "--record", "j.jsonl", *args), Path("j.jsonl")
        is_killed = forked(*new, "-q", **kill)[0] == KILLED
        if not journal.exists() or b'"sitting"' not in journal.read_bytes().rpartition(b"\n")[0]:
            journal.unlink(missing_ok=True)
            result = mentals(*new, "--json")
        else:
            result = mentals("resume", "j.jsonl", "--json")
        while result.status == WAITING:
            time.sleep(0.1)  # for a script that has outlived the run
            answer = "skip" if has_happened(result.json["question"]) else "repeat"
            result = mentals("resume", "j.jsonl", "--json", "--answer", answer)
        assert forked("replay", "j.jsonl", "-q") == (0, OUTPUT), result
        assert Path("a.txt").read_text() == "one\ntwo\n"
        assert Path("b.txt").read_text() == "one\ntwo\n"
        return is_killed

    return go


@pytest.mark.parametrize("case", [(8, 1), *map(thorough, [(1, 1), (8, 0.5), (1, 0.5)])], ids=str)
def test_a_kill_at_every_line_of_the_journal(run_to_end, case):
    concurrency, share = case
    run_to_end("--concurrency", concurrency)
    for number in range(1, len(Path("j.jsonl").read_text().splitlines()) + 1):
        assert run_to_end("--concurrency", concurrency, kill_at=(number, share))


@pytest.mark.parametrize("case", [(1, 4), thorough((8, 40)), thorough((1, 40))], ids=str)
def test_kills_at_random_moments(run_to_end, case):
    concurrency, kills = case
    run_to_end()  # the first fork waits for the imports
    began = time.monotonic()
    forked("a.gen", "--no-record", "-q")
    seconds, moments = time.monotonic() - began, random.Random(kills)
    while kills:
        kills -= run_to_end("--concurrency", concurrency, kill_after=moments.uniform(0, seconds))


def kill_during(text, *directives, calls=1):
    """Kill a run while so many calls of `job` are under way. Later calls of it end at once."""
    script = 'echo "$(cat)" >> log; until [ -e go ]; do sleep 0.05; done; echo 7'
    write(
        "a.gen", flow("root", text, "use: job", "parallel: true") + code("job", script, *directives)
    )
    log = write("log", "")
    process = start("a.gen", "--record", "j.jsonl")
    try:
        eventually(lambda: len(log.read_text().split()) == calls)
    finally:
        process.kill()
        write("go", "")
        finish(process)


def test_an_unknown_outcome_cannot_be_caught_and_waits_for_a_person():
    kill_during("try:\n    return job('a')\nexcept BaseException:\n    return 'caught'")
    waiting = mentals("resume", "j.jsonl")
    assert waiting.status == WAITING
    assert "repeat/skip" in waiting.err
    assert mentals("resume", "j.jsonl", "--answer", "yes").status == 2
    assert mentals("resume", "j.jsonl", "--answer", "repeat").out == "7\n"
    assert Path("log").read_text() == "a\na\n"


@pytest.mark.parametrize(("directives", "value"), [((), ""), (("output: [int]",), None)])
def test_a_skipped_call_gives_nothing_and_a_warning(directives, value):
    kill_during("return [job('a')]", *directives)
    assert mentals("resume", "j.jsonl").status == WAITING
    result = mentals("resume", "j.jsonl", "--answer", "skip")
    assert result.json == [value]
    assert "outcome unknown" in result.err
    assert Path("log").read_text() == "a\n"


def test_each_of_two_unknown_outcomes_gets_its_own_answer():
    kill_during("return each(job, ['first', 'second'])", calls=2)
    result = mentals("resume", "j.jsonl", "--json")
    for _ in range(2):
        answer = "repeat" if "second" in result.json["question"] else "skip"
        result = mentals("resume", "j.jsonl", "--json", "--answer", answer)
    assert json.loads(result.json["output"]) == ["", "7"]
    assert sorted(Path("log").read_text().split()) == ["first", "second", "second"]


def test_a_resume_of_many_nested_flows_starts_few_processes():
    source = flow("root", "return len(each(item, range(300)))", "use: item")
    text = "return each(read_file, ['f', 'f']) + [read_file('f')]"
    write("a.gen", source + flow("item", text, "use: read_file"))
    write("f", "text")
    assert forked("a.gen", "--record", "j.jsonl", "-q", kill_at=(850, 1))[0] == KILLED
    process, most = start("resume", "j.jsonl", "-q"), 0
    while process.poll() is None:
        most = max(most, len(workers_of(process)))
        time.sleep(0.05)
    assert finish(process).out == "300\n"
    assert most <= 30


def test_a_resume_needs_the_secret_that_the_flow_has_read(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "tok-0123456789abcdef")
    write("key", os.environ["MY_TOKEN"])
    text = "key = read_file('key')\nuser_input('Go?')\nwrite_file('copy', key)"
    write("a.gen", flow("root", text, "use: read_file, user_input, write_file"))
    assert mentals("a.gen", "--record", "j.jsonl").status == WAITING
    assert mentals("resume", "j.jsonl", "--answer", "y", env={"MY_TOKEN": ""}).status == 2
    assert mentals("resume", "j.jsonl", "--answer", "y").status == 0
    assert Path("copy").read_text() == os.environ["MY_TOKEN"]


def test_the_stored_sample_goes_on(stage, endpoint):
    """It has steps for the clock, a pause, a seed, an `ask` and a skip, and waits on a second."""
    stage("")
    shutil.copy(ROOT / "tests/samples/journal-3-flow.jsonl", "j.jsonl")
    assert mentals("show", "j.jsonl").status == 0
    result = mentals("resume", "j.jsonl", "--answer", "repeat", "--endpoint", endpoint.url)
    assert result.json == ["2026-12-29", 387, True, "", "b"]
