"""These tests run `mentals batch --queue` with real workers and a real PostgreSQL."""

import os
import signal
import threading
from collections import Counter
from pathlib import Path

import psycopg
import pytest
from compiling import compile_with
from conftest import ROOT, code, eventually, finish, mentals, start, write
from procrastinate.schema import SchemaManager
from programs import needs
from scripted import bash, refusal
from test_batch import PLAIN, WORKER, all_files, batch, echo, results, word_in, words
from test_batch_privacy import KEY, SCAN


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def worker(url):
    started = []

    def start_worker(*args, **options):
        started.append(start("worker", "--queue", url, "--takeover", 5, *args, **options))
        return started[-1]

    yield start_worker
    for each in started:
        each.kill()
        finish(each)


def query(url, sql):
    with psycopg.connect(url, autocommit=True, options="-c search_path=mentals_queue") as database:
        cursor = database.execute(sql)
        return cursor.fetchall() if cursor.description else None


def test_a_killed_worker_a_frozen_one_and_a_restart_lose_and_repeat_nothing(
    stage, endpoint, postgres, url, worker
):
    released, held, asked = threading.Event(), [], Counter()

    def reply(request):
        word, turn = word_in(request), len(request["messages"]) // 2
        asked[word, turn] += 1
        if turn == 2 and not released.is_set():
            held.append(word)
            released.wait(60)
        return bash(f"echo {word}-{turn} >> log") if turn < 3 else echo(request)

    stage(WORKER, *[reply] * 200)
    words(24)
    killed, frozen, _ = (worker("-j", 2) for _ in range(3))
    submitter = start("batch", "a.gen", "in.csv", "-o", "out.jsonl", "--queue", url)
    eventually(lambda: len(held) >= 6, 60)
    before = asked.copy()
    killed.kill()
    frozen.send_signal(signal.SIGSTOP)
    released.set()
    eventually(lambda: len(results("id")) >= 3)
    postgres.restart()
    assert finish(submitter).status == 0
    frozen.send_signal(signal.SIGCONT)  # with replies in hand that ask for an effect
    for _ in range(2):
        assert any(b"taken it over" in line for line in frozen.stderr)

    assert results("id", "output") == [(f"r{n}", f"word{n}") for n in range(24)]
    effects = sorted(f"word{n}-{turn}" for n in range(24) for turn in (1, 2))
    assert sorted(Path("log").read_text().split()) == effects
    again = [turn for word, turn in asked - before if (word, turn) in before]
    assert len(again) >= 4
    assert set(again) == {2}  # only what was under way
    assert query(url, "SELECT count(*) FROM journals UNION SELECT count(*) FROM batches") == [(0,)]


def test_workers_go_on_alone_and_caps_and_retries_hold(stage, endpoint, postgres, url, worker):
    stage(WORKER, bash("echo x >> log"), refusal(400), *[echo] * 6)
    words(6)
    submitter = start(
        "batch", "a.gen", "in.csv", "-o", "out.jsonl", "--queue", url, "--max-tokens=400"
    )
    eventually(lambda: query(url, "SELECT to_regclass('rows')")[0][0] and query(url, "TABLE rows"))
    submitter.kill()
    finish(submitter)
    assert "begun with --queue" in batch().err
    os.rename("a.gen", "moved.gen")
    assert batch("--queue", url, "--cancel").status == 0
    assert query(url, "TABLE rows") == []
    os.rename("moved.gen", "a.gen")
    assert "another queue" in batch("--queue", postgres.new_database()).err
    submitter = start(*submitter.args[1:])
    eventually(lambda: query(url, "TABLE rows"))
    submitter.kill()
    finish(submitter)
    first = worker("-j1")
    eventually(lambda: len(query(url, "SELECT key FROM rows WHERE stage != 'open'")) == 6)
    assert batch("--queue", url, "--max-tokens=400").status == 4
    assert len(results("id")) == 4
    assert batch("--queue", url).status == 1
    assert "begun with --queue" in batch("--retry-failed").err
    (journal,) = Path("out.jsonl.batch/journals").iterdir()
    assert "echo x" in mentals("show", journal).out
    first.terminate()
    assert finish(first).status == 143
    worker()
    last = batch("--queue", url, "--retry-failed")
    assert last.status == 0
    assert "770 tokens" in last.err
    assert results("output") == [(f"word{n}",) for n in range(6)]
    assert Path("log").read_text() == "x\n"


def test_a_worker_has_its_own_key_and_rules(
    stage, endpoint, other_endpoint, url, worker, monkeypatch
):
    stage(PLAIN)
    words(14)
    other_endpoint.script += [refusal(401)] * 40
    broken = worker("-j1", "--endpoint", other_endpoint.url)
    monkeypatch.setenv("MENTALS_API_KEY", "sk-submitter-1234567890")
    submitter = start("batch", "a.gen", "in.csv", "-o", "out.jsonl", "--queue", url, "--model=m")
    assert any(b"pausing" in line for line in broken.stderr)
    assert b"sk-submitter" not in b"".join(
        plan for (plan,) in query(url, "SELECT plan FROM batches")
    )
    endpoint.script += [echo] * 14
    worker("--deny", "run", env={"MENTALS_API_KEY": "sk-worker-1234567890"})
    assert finish(submitter).status == 0
    assert endpoint.headers[0]["authorization"] == "Bearer sk-worker-1234567890"
    assert endpoint.requests[0]["model"] == "m"

    stage(WORKER)
    assert batch("--queue", url, out="other.jsonl").status == 1
    assert all("is denied" in error for (error,) in results("error", out="other.jsonl"))


@needs("bwrap")
def test_an_agent_gets_neither_the_queues_password_nor_the_submitters_files(url, worker, folder):
    write("a.gen", code("root", f'echo "[$PGPASSWORD]"; cat {folder}/a.gen 2>/dev/null; true'))
    words(1)
    os.mkdir(elsewhere := folder.with_name("worker"))
    rules = "--sandbox", "--allow-env", "PGPASSWORD"
    worker(*rules, cwd=elsewhere, env={"PGPASSWORD": "hunter2-0123456789"})
    assert batch("--queue", url).status == 0
    assert results("output") == [("[]",)]


def test_the_first_format_opens_and_a_newer_one_is_refused(stage, endpoint, url, worker):
    stage("", echo)
    query(url, f"CREATE SCHEMA mentals_queue; {SchemaManager.get_schema()}")
    query(url, (ROOT / "tests/samples/queue-1.sql").read_text())
    worker()
    ((outcome,),) = eventually(lambda: query(url, "SELECT outcome FROM rows WHERE stage = 'ended'"))
    assert b'"output":"word0"' in outcome
    assert not os.path.exists("log")
    assert "Result of execute_bash_command" in endpoint.told()
    query(url, "UPDATE format SET version = 3")
    result = mentals("worker", "--queue", url)
    assert result.status == 2
    assert "format version 3" in result.err


def test_a_queue_that_cannot_be_used_shows_no_password(postgres):
    absent = postgres.url("absent").replace("postgres@", "postgres:hunter2222@")
    for status, url in ((3, absent), (2, "postgres:/me:hunter2222@x")):
        result = mentals("worker", "--queue", url)
        assert result.status == status
        assert "hunter" not in result.err


def test_a_row_that_was_stored_but_not_marked_runs_again_on_a_retry(stage, url, worker):
    stage(PLAIN, refusal(400), echo)
    words(1)
    worker()
    assert batch("--queue", url).status == 1
    query(url, "UPDATE rows SET stage = 'ended'")  # as a kill between the two leaves it
    assert batch("--queue", url, "--retry-failed").status == 0
    assert results("output") == [("word0",)]


def test_warnings_and_the_model_come_back_from_a_worker(stage, endpoint, url, worker):
    stage(PLAIN, echo)
    write("in.csv", "input\nword0 café".encode("cp1252"))
    worker("--model", "theirs")
    assert " · 1 warning · by theirs" in batch("--queue", url).err
    assert "Windows-1252" in results("warnings")[0][0][0]
    assert "Windows-1252" in endpoint.text()


def test_a_workers_code_gets_the_real_secret_or_does_not_run(url, worker, monkeypatch):
    write("a.gen", SCAN)
    write("in.csv", f"input\n{KEY}\nclean\n")
    lacking = worker()
    monkeypatch.setenv("DEPLOY_TOKEN", KEY)
    assert batch("--queue", url).status == 1
    assert results("status") == [("invalid",), ("ok",)]
    assert "secret that is not set" in results("error")[0][0]
    assert KEY not in str(query(url, "SELECT encode(row, 'escape') FROM rows"))
    lacking.terminate()
    finish(lacking)
    worker()
    assert batch("--queue", url, "--retry-failed").status == 0
    assert results("output") == [("1",), ("0",)]
    assert batch("--queue", url, "--var", f"more={KEY}", out="b.jsonl").status == 0
    assert results("output", out="b.jsonl") == [("2",), ("1",)]


def test_the_queues_password_is_masked_in_a_row_and_real_for_its_code(url, worker):
    url = url.replace("postgres@", f"postgres:{KEY}@")
    write("a.gen", code("root", "sort"))
    write("../in.csv", f'input\n"z\n{KEY}\nb"')
    worker("--queue", url)
    assert batch("--queue", url, inputs="../in.csv").status == 0
    assert results("output") == [("b\n[hidden key]\nz",)]
    assert not any(KEY.encode() in content for content in all_files().values())


def test_the_second_format_opens(url, worker):
    query(url, f"CREATE SCHEMA mentals_queue; {SchemaManager.get_schema()}")
    query(url, (ROOT / "tests/samples/queue-2.sql").read_text())
    worker(env={"MENTALS_API_KEY": KEY})
    ((outcome,),) = eventually(lambda: query(url, "SELECT outcome FROM rows WHERE stage = 'ended'"))
    assert b'"output":"2"' in outcome


def test_a_worker_runs_the_compiled_flow_without_its_file(stage, endpoint, url, worker):
    source = (
        "# root\n## input: a word\n## use: send_message\nSend the word, and answer it in capitals."
    )
    assert compile_with(stage, source, "send_message(input)\nreturn input.upper()").status == 0
    words(2)
    submitter = start("batch", "a.gen", "in.csv", "-o", "out.jsonl", "--queue", url)
    eventually(lambda: query(url, "SELECT to_regclass('procrastinate_jobs')") != [(None,)])
    Path("a.flows.py").unlink()
    worker()
    assert finish(submitter).status == 0
    assert results("output") == [("WORD0",), ("WORD1",)]
    assert len(endpoint.requests) == 1  # the compiler's
