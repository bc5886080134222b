"""Journals are kept, pruned, read, replayed and shown."""

import codecs
import io
import json
import os
import shutil
import time
from pathlib import Path

import pytest
from conftest import ROOT, agent_using, mentals, write
from hypothesis import given
from hypothesis import strategies as st
from scripted import bash, call, done, refusal

from mentals.base.errors import UsageError
from mentals.journal.reading import read_recorded_run

SAMPLE = (ROOT / "tests/samples/journal-1.jsonl").read_bytes()
NESTED = "# root\n## use: helper, send_message, fail\nLead.\n# helper\n## use: write_file\nHelp."
REPLIES = [
    call("send_message", message="hello"),
    call("helper", input="save it"),
    call("write_file", file_path="f", content="x"),
    done("saved"),
]


def journals():
    return sorted(Path(os.environ["MENTALS_HOME"], "runs").glob("*"))


def test_a_run_is_recorded_privately_where_it_is_told_to(run):
    name = run(NESTED, done(), args=["--json"]).json["run"]
    (journal,) = journals()
    assert journal.stem == name
    assert journal.stat().st_mode & 0o777 == 0o600
    assert json.loads(journal.read_text().split("\n")[0])["version"] == 3
    assert "run" not in run(NESTED, done(), args=["--json", "--no-record"]).json
    for file in ("new/j.jsonl", write("empty", "")):
        assert run(NESTED, done(), args=["--record", file]).status == 0
        assert mentals("replay", file).out == "done\n"
        assert os.stat(file).st_mode & 0o777 == 0o600
    assert journals() == [journal]
    assert "resume:" not in run(NESTED, refusal(401), args=["--no-record"]).err


def test_record_never_overwrites(run, endpoint):
    for name in (write("j.jsonl", SAMPLE), "a.gen", "."):
        result = run(NESTED, args=["--record", name])
        assert result.status == 2
        assert "never overwrites" in result.err
    assert Path("j.jsonl").read_bytes() == SAMPLE
    assert endpoint.requests == []


def test_a_journal_holds_no_key(run):
    key = "sk-test-0123456789abcdef"
    write("secret", key)
    source = f"{{{{v}}}}x{{{{/v}}}}\n{agent_using('execute_bash_command', 'user_input')}{key}"
    replies = bash("cat secret"), f"It is {key}.", call("user_input", prompt="Key?")
    env = {"OPENAI_API_KEY": key}
    assert run(source, *replies, args=[key, "--v", key], env=env).status == 75
    assert run(source, refusal(401, f"bad key {key}"), env=env).status == 3
    waiting = next(each for each in mentals("runs", "--json").json if each["status"] == "waiting")
    assert mentals("resume", waiting["run"], "--answer", key, "--max-steps", 3, env=env).status == 4
    assert [key in each.read_text() for each in journals()] == [False, False]


def test_a_journal_grows_by_the_same_for_each_step(run_here):
    def size(steps):
        replies = [call("send_message", message="x" * 100)] * steps
        run_here(NESTED, *replies, done(), record=f"{steps}.jsonl")
        return os.path.getsize(f"{steps}.jsonl")

    start = size(0)
    assert (size(100) - start) / (size(10) - start) == pytest.approx(10, rel=0.03)


def test_old_finished_runs_are_pruned_and_resumable_ones_never(run_here):
    endings = done(), call("fail", message="no"), refusal(401), done()
    *old, recent = (run_here(NESTED, reply).run for reply in endings)
    for journal in journals():
        then = time.time() - (31 if journal.stem in old else 29) * 24 * 3600
        os.utime(journal, (then, then))
    newest = run_here(NESTED, done()).run
    assert {each.stem for each in journals()} == {old[2], recent, newest}
    (finished,) = (each for each in journals() if each.stem == newest)
    for number in range(1000):
        shutil.copy(finished, finished.with_stem(f"copy{number}"))
    newest = run_here(NESTED, done()).run
    kept = {each.stem for each in journals()}
    assert len(kept) == 1001
    assert {old[2], newest} <= kept
    assert recent not in kept


def test_the_sample_of_version_1_replays_and_resumes(stage, endpoint):
    write("j.jsonl", SAMPLE)
    result = mentals("replay", "j.jsonl")
    assert result.status == 75
    assert result.out == "Packed.\n"
    assert "Which colour?" in result.err
    stage("", done("painted"), done("end"))
    assert mentals("resume", "j.jsonl", "--answer", "red", "--question", 1).out == "end\n"
    assert all(word in endpoint.text(0) for word in ("outcome is unknown", "otter", "red"))
    assert all(word in endpoint.text(1) for word in ("first answer", "kayak", "on Fridays"))


@pytest.mark.parametrize(
    "content",
    [
        SAMPLE + b'{"type":"sitting","ti',
        SAMPLE + b"\0" * 100,
        SAMPLE.rstrip(),
        codecs.BOM_UTF8 + SAMPLE.replace(b"\n", b"\r\n\r\n"),
    ],
    ids=["torn", "zeros", "no final newline", "windows"],
)
def test_a_torn_or_resaved_journal_goes_on(stage, content):
    stage("", done(), done("end"))
    write("j.jsonl", content)
    assert mentals("resume", "j.jsonl", "--answer", "red").status == 0
    assert mentals("replay", "j.jsonl").out == "Packed.\nend\n"


def without_line(number):
    lines = SAMPLE.splitlines(keepends=True)
    return b"".join(lines[: number - 1] + lines[number:])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SAMPLE.replace(b'"version":1', b'"version":4'), "format version 4"),
        (SAMPLE.replace(b'"kind":"look"', b'"kind":"cook"'), "damaged at line 4"),
        (without_line(6), "damaged at line 6"),
        (SAMPLE + b"rubbish\n", f"damaged at line {len(SAMPLE.splitlines()) + 1}"),
        (b'{"a": 1}\n', "not the journal of a run"),
        (b"", "stopped before it began"),
    ],
    ids=["newer", "changed", "removed", "added", "other", "empty"],
)
def test_damage_is_named_and_nothing_is_touched(content, cause):
    journal = write("j.jsonl", content)
    for command in ("resume", "replay", "show"):
        result = mentals(command, journal)
        assert result.status == 2
        assert cause in result.err
        assert journal.read_bytes() == content


@given(st.integers(0, len(SAMPLE)), st.integers(0, 40), st.binary(max_size=8), st.booleans())
def test_whatever_is_read_of_a_damaged_journal_is_a_prefix_of_the_true_one(at, cut, noise, torn):
    whole = list(read_recorded_run(io.BytesIO(SAMPLE), "j")[0].steps.values())
    damaged = SAMPLE[:at] + noise + (b"" if torn else SAMPLE[at + cut :])
    try:
        steps = list(read_recorded_run(io.BytesIO(damaged), "j")[0].steps.values())
    except UsageError:
        assert noise or not torn or SAMPLE[:at].count(b"\n") < 3
    else:
        assert steps == whole[: len(steps)]
        assert torn or len(steps) >= len(whole) - 1


@pytest.mark.parametrize("last", [done("end"), call("fail", message="no"), refusal(401)])
def test_a_replay_needs_no_model_and_no_configuration_and_has_no_effect(run, last):
    first = run(NESTED, *REPLIES, last)
    os.remove("f")
    os.remove("a.gen")
    write("config.toml", "not toml")
    env = {"MENTALS_MAX_STEPS": "bad", "PYTHONPROFILEIMPORTTIME": "1"}
    again = mentals("replay", "last", env=env)
    assert again.status == first.status
    assert again.out == first.out
    assert os.listdir() == ["config.toml"]
    assert "| openai\n" not in again.err


def test_a_killed_run_replays_as_far_as_it_came():
    write("j.jsonl", without_line(len(SAMPLE.splitlines())))
    result = mentals("replay", "j.jsonl", "--json")
    assert result.status == 137
    assert result.json["status"] == "killed"
    assert result.json["messages"] == ["Packed."]


def test_runs_are_listed_with_status_steps_and_cost_and_can_be_deleted(run):
    assert mentals("runs", "--json").json == []
    prices = {"MENTALS_INPUT_PRICE": "1000", "MENTALS_OUTPUT_PRICE": "0"}
    run(NESTED, *REPLIES, done(), env=prices)
    run(NESTED, refusal(401))
    stopped, finished = (line.split() for line in mentals("runs").out.splitlines())
    assert stopped[3:5] == ["endpoint", "0"]
    assert finished[3:7] == ["ok", "5", "550", "0.5000"]
    assert mentals("runs", "delete", stopped[0], "nothing").status == 2
    assert [each["run"] for each in mentals("runs", "--json").json] == [finished[0]]


@pytest.mark.parametrize("protocol", ["text", "schema"])
def test_show_gives_the_tree_and_each_request_as_it_was_sent(run, endpoint, protocol):
    if protocol == "schema":
        assert run(NESTED, refusal(401), args=["--protocol", protocol]).status == 3
    else:
        run(NESTED, *REPLIES, done())
        tree = mentals("show", "last").out
        assert "root  [5 steps · 500 tokens in, 50 out" in tree
        assert "save it  [2 steps · 200 tokens in, 20 out" in tree
        calls = mentals("show", "last", "--json").json["calls"]
        assert [(c["instruction"], c["steps"]) for c in calls] == [("root", 5), ("helper", 2)]
        assert "Help." in mentals("show", "last", "--step", 3).out
    for number, sent in enumerate(endpoint.requests, 1):
        shown = mentals("show", "last", "--step", number, "--json").json
        assert shown.items() <= sent.items()
        assert "messages" in shown
    assert "has no step 9" in mentals("show", "last", "--step", 9).err
