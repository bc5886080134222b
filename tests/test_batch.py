"""These tests run `mentals batch` on one machine."""

import csv
import json
import os
import re
import resource
import signal
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from conftest import (
    ROOT,
    agent_using,
    code,
    eventually,
    finish,
    mentals,
    start,
    users_config,
    write,
)
from media import png
from programs import needs
from scripted import HANG, Raw, bash, call, done, refusal, text_in

PLAIN = "# root\n## input: a word\n\nRepeat it."
WORKER = agent_using("execute_bash_command", "fail", "user_input")


def word_in(request):
    return re.search(r"word\d+", text_in(request["messages"][1]))[0]


def echo(request):
    return done(word_in(request))


def words(number):
    return write("in.csv", "id,input\n" + "".join(f"r{n},word{n}\n" for n in range(number)))


def batch(*more, out="out.jsonl", inputs="in.csv"):
    return mentals("batch", "a.gen", inputs, "-o", out, *more)


def results(*fields, out="out.jsonl"):
    rows = map(json.loads, Path(out).read_text().splitlines())
    return [tuple(row[field] for field in fields) for row in rows]


def all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_rows_overlap_and_stay_in_order_and_a_failed_one_stops_no_other(stage, endpoint):
    together = threading.Barrier(4)

    def reply(request):
        together.wait(30)
        time.sleep(0.2 * (word_in(request) == "word0"))
        return {"word1": call("fail", message="no"), "word2": refusal(400)}.get(
            word_in(request)
        ) or echo(request)

    stage(WORKER, *[reply] * 4)
    words(4)
    result = batch("-j", 4)
    assert result.status == 1
    assert result.out == ""
    assert "2 ok · 2 failed" in result.err
    assert results("id", "status", "output") == [
        ("r0", "ok", "word0"),
        ("r1", "failed", None),
        ("r2", "endpoint", None),
        ("r3", "ok", "word3"),
    ]
    assert results("usage", "error")[1][0]["input_tokens"] == 100
    assert batch().status == 1
    assert len(endpoint.requests) == 4
    assert len(os.listdir("out.jsonl.batch/journals")) == 2

    endpoint.script += [echo] * 3
    write("in.csv", "id,input\nnew,word9\nr2,word2\nr1,word7\nr0,word0")
    assert batch("--retry-failed").status == 0
    expected = [
        ("new", "word9"),
        ("r2", "word2"),
        ("r1", "word7"),
        ("r0", "word0"),
        ("r3", "word3"),
    ]
    assert results("id", "output") == expected
    assert mentals("runs").out == ""
    os.remove("out.jsonl")
    assert "written again" in batch().err
    assert results("id", "output") == expected


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_the_same_command_resumes_and_repeats_no_effect(stage, endpoint, number):
    is_slow = True

    def reply(request):
        if len(request["messages"]) == 2:
            return bash(f"echo {word_in(request)} >> log")
        return HANG if is_slow and int(word_in(request)[4:]) in (3, 5) else echo(request)

    stage(WORKER, *[reply] * 30)
    words(8)
    process = start("batch", "a.gen", "in.csv", "-o", "out.jsonl", "-j", 2)
    eventually(lambda: len(endpoint.requests) == 12 and len(results("id")) == 4)
    second = batch()
    assert second.status == 2
    assert "another batch" in second.err
    process.send_signal(number)
    assert finish(process).status == {signal.SIGKILL: -9, signal.SIGINT: 130}[number]
    is_slow = False
    assert batch().status == 0
    expected = [f"word{n}" for n in range(8)]
    assert sorted(Path("log").read_text().split()) == expected
    assert len(endpoint.requests) == 18
    assert results("output") == [(each,) for each in expected]


def test_kills_at_any_moment_lose_and_repeat_nothing():
    write("a.gen", code("root", 'word=$(cat); echo "$word" >> log; echo "$word"'))
    words(200)
    for lines in (5, 40, 80):
        process = start("batch", "a.gen", "in.csv", "-o", "out.jsonl", "-j", 4)
        eventually(lambda: os.path.exists("log") and Path("log").read_text().count("\n") > lines)  # noqa: B023
        process.kill()
        assert finish(process).status == -9
    batch()
    log, rows = Path("log").read_text().split(), results("id", "output", "error")
    assert [id for id, _, _ in rows] == [f"r{n}" for n in range(200)]
    assert len(set(log)) == len(log)
    assert all(output in log or "outcome is unknown" in error for _, output, error in rows)


def test_a_disk_that_fills_up_loses_nothing():
    write("a.gen", code("root", "echo x >> log; head -c 9000 /dev/zero | tr '\\0' '\\1'"))
    words(20)

    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, resource.RLIM_INFINITY))

    full = mentals("batch", "a.gen", "in.csv", "-o", "out.jsonl", preexec_fn=small_files)
    assert full.status == 3, full
    assert "cannot use" in full.err, full
    assert batch().status == 0
    assert len(results("id")) == 20
    assert Path("log").read_text() == "x\n" * 20


def test_what_does_not_fit_the_batch_is_refused_and_nothing_is_touched(stage):
    stage(PLAIN, echo, echo)
    words(2)
    write("other.jsonl", "mine\n")
    write("twice.csv", "id,input\na,x\nb,y\na,z")
    write("changed.csv", "id,input\nr5,new\nr1,other")
    os.symlink("in.csv", "link.csv")
    assert batch().status == 0

    def refuses(words, *args, **files):
        before, result = all_files(), batch(*args, **files)
        assert result.status == 2, result
        assert words in result.err, result
        assert all_files() == before, result

    refuses("not this batch's", out="other.jsonl")
    refuses("is the inputs", out="link.csv")
    refuses("lies among them", out="new.jsonl", inputs=".")
    refuses("lines 2 and 4 have the same id", inputs="twice.csv")
    refuses("the same id", inputs="twice.csv", out="new.csv")
    refuses("`r1` has changed", "--retry-failed", inputs="changed.csv")
    refuses("cannot read", inputs="none.csv")
    refuses("end its name", out="out.xlsx")
    refuses("cannot write", out="none/out.csv")
    refuses("have changed", "--instructions", write("rules.md", "Be brief."))
    assert not os.path.exists("new.csv.batch")
    write("out.jsonl", Path("out.jsonl").read_text().replace("word1", "edit1"))
    refuses("was changed")
    write("a.gen", PLAIN + " Twice: {{times}}\n\n{{times}}{{/times}}")
    refuses("have changed")
    refuses("add a column", out="new.jsonl")


def test_typed_output_becomes_columns_and_no_cell_is_a_formula(stage):
    answers = [{"status": "=1+1", "n": -3, "tags": ["a"]}, {"status": " @x;=2", "n": 1, "tags": []}]
    source = "# root\n## input: x\n## output: {status: string, n: integer, tags: [string]}\n\nGo."
    stage(source, *[done(json.dumps(each)) for each in answers * 2])
    write("in.csv", "id,input\n+1,a\n007,b\n-x,")
    assert batch("-j1", out="o.csv").status == 1
    assert batch("-j1").status == 1
    with open("o.csv", newline="", encoding="utf-8-sig") as file:
        assert [row[:6] for row in csv.reader(file)] == [
            ["id", "status", "output.status", "n", "tags", "error"],
            ["'+1", "ok", "'=1+1", "-3", '["a"]', ""],
            ["007", "ok", "' @x;=2", "1", "[]", ""],
            ["'-x", "invalid", "", "", "", "a.gen needs an input, and got none"],
        ]
    assert results("output") == [(answers[0],), (answers[1],), (None,)]


def test_each_file_of_a_folder_is_a_row(stage, endpoint):
    stage(PLAIN, *[done("seen")] * 2)
    write("in/b/é.txt", "café".encode("utf-16"))
    write("in/.hidden", "no")
    write("in/a.png", png())
    write("in/binary", b"\0\1\2")
    assert batch("-j1", inputs="in").status == 1
    assert results("id", "status") == [("a.png", "ok"), ("binary", "invalid"), ("b/é.txt", "ok")]
    assert len(endpoint.images(0)) == 1
    assert "café" in endpoint.told(1)


def test_the_caps_hold_for_the_whole_batch_across_commands(stage, endpoint):
    users_config("[llm]\ninput_price = 10000\noutput_price = 0")  # 1.00 for a request
    stage(PLAIN, *[echo] * 10)
    words(10)
    for cap, asked in (("--max-tokens=300", 3), ("--max-tokens=300", 3), ("--max-cost=6", 6)):
        result = batch(cap, "-j", 1 if asked == 3 else 8)
        assert result.status == 4
        assert len(endpoint.requests) == asked
        assert len(results("id")) == asked
    result = batch()
    assert result.status == 0
    assert "$10.0000" in result.err
    assert len(results("id")) == 10


def test_a_429_slows_all_rows_and_fails_none(stage, endpoint):
    lock, under_way, refused = threading.Lock(), [], []

    def reply(request):
        with lock:
            if len(under_way) == 2:
                refused.append(request)
                return Raw({"error": "slow down"}, 429, {"retry-after-ms": "20"})
            under_way.append(request)
        time.sleep(0.02)
        with lock:
            under_way.remove(request)
        return echo(request)

    stage(PLAIN, *[reply] * 2000)
    words(100)
    assert batch("-j", 50).status == 0
    assert 0 < len(refused) < 130  # rows that each retried alone would be refused 240 times or more


def test_an_outage_stops_the_batch_and_costs_no_row(stage, endpoint):
    stage(PLAIN, *[refusal(401)] * 10)
    words(30)
    result = batch("-j1")
    assert result.status == 3
    assert "HTTP 401" in result.err
    assert results("id") == []
    endpoint.script += [refusal(400)] * 12 + [echo] * 18
    assert batch("-j1").status == 1
    assert results("status").count(("ok",)) == 18


def test_a_question_can_be_answered_before_a_retry(stage):
    stage(WORKER, call("user_input", prompt="Sure?"), done("Fine."))
    words(1)
    assert batch().status == 1
    assert results("status", "error") == [("waiting", "it asks: Sure?")]
    ((journal,),) = results("journal")
    assert mentals("resume", journal, "--answer", "yes").status == 0
    assert batch("--retry-failed").status == 0
    assert results("output") == [("Fine.",)]


@needs("bwrap")
def test_the_sandbox_hides_the_state():
    write("a.gen", code("root", "ls -A out.jsonl.batch | wc -l"))
    words(3)
    assert batch("--sandbox").status == 0
    assert results("output") == [("0",)] * 3


def test_the_first_format_opens_and_a_newer_one_is_refused(stage, endpoint):
    stage(PLAIN, echo)
    words(3)
    os.mkdir("out.jsonl.batch")
    with closing(sqlite3.connect("out.jsonl.batch/state.sqlite")) as database:
        database.executescript((ROOT / "tests/samples/batch-1.sql").read_text())
        assert batch().status == 0
        assert results("output") == [("word0",), ("word1",), ("word2",)]
        database.execute("PRAGMA user_version = 3")
    result = batch()
    assert result.status == 2
    assert "format version 3" in result.err
