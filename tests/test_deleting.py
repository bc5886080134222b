"""Deleting a run or a thread removes every copy of its words, and pruning removes nothing else."""

import os
import shutil
from pathlib import Path

from conftest import agent_using, mentals, write
from scripted import bash, call, done, refusal

ECHO = "# root\n## input: a text\nAnswer."


def files_holding(word):
    folders = (Path(os.environ[name]) for name in ("MENTALS_HOME", "XDG_CACHE_HOME"))
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    return [file.name for file in files if word.encode() in file.read_bytes()]


def cache_a_prompt(text):
    write(Path(os.environ["XDG_CACHE_HOME"], "mentals/prompts/0123.00000000"), text)


def test_deleting_a_thread_deletes_its_journals_and_the_cached_prompts(run):
    run(ECHO, done(), args=["otter", "--thread", "private"])
    run(ECHO, refusal(401), args=["more", "--thread", "private"])
    run(ECHO, done(), args=["badger", "--thread", "other"])
    cache_a_prompt("otter")
    assert mentals("threads", "delete", "private").status == 0
    assert files_holding("otter") == []
    assert len(files_holding("badger")) == 2


def test_a_thread_whose_only_run_failed_can_be_deleted(run):
    run(ECHO, refusal(401), args=["otter", "--thread", "private"])
    assert mentals("threads", "delete", "private").status == 0
    assert files_holding("otter") == []
    assert "there is no thread" in mentals("threads", "delete", "private").err


def test_deleting_a_run_deletes_the_cached_prompts(run):
    run(ECHO, done(), args=["otter"])
    cache_a_prompt("otter")
    assert mentals("runs", "delete", "last").status == 0
    assert files_holding("otter") == []


def test_deleting_a_killed_run_deletes_the_index_of_its_notes(run):
    notes = [call("memory", keyword=f"k{n}", content=f"otter {n} " * 5) for n in range(3)]
    source = agent_using("memory", "execute_bash_command")
    run(source, *notes, bash("kill -9 $PPID"), env={"MENTALS_NOTES": "60"})
    assert any(name.startswith("memory.sqlite") for name in files_holding("otter"))
    assert mentals("runs", "delete", "last").status == 0
    assert files_holding("otter") == []


def test_deleting_a_run_of_a_thread_says_that_the_thread_stays(run):
    run(ECHO, done(), args=["otter", "--thread", "private"])
    assert "mentals threads delete private" in mentals("runs", "delete", "last").err


def test_waiting_runs_do_not_push_a_finished_one_out(run_here):
    runs = Path(os.environ["MENTALS_HOME"], "runs")
    finished = run_here(ECHO, done(), input="first").run
    waiting = run_here(agent_using("user_input"), call("user_input", prompt="Name?")).run
    for number in range(1000):
        shutil.copy(runs / f"{waiting}.jsonl", runs / f"copy{number}.jsonl")
    run_here(ECHO, done(), input="last")
    assert (runs / f"{finished}.jsonl").exists()
    assert len(list(runs.iterdir())) == 1003
