"""These tests cover `execute_bash_command`, and check that no process outlives a run."""

import signal
from pathlib import Path

import pytest
from conftest import agent_using, eventually, finish, is_gone, start
from programs import needs
from scripted import bash, done

SHELL = agent_using("execute_bash_command")
STRAYS = """
sleep 300 & echo $! >> started
env -i sleep 300 & echo $! >> started
python -c 'import os, time; os.setsid(); open("left", "w"); time.sleep(300)' & echo $! >> started
until [ -e left ]; do sleep 0.05; done
"""


def test_compat_bash_gives_both_streams_and_the_status(run, endpoint):
    result = run(
        SHELL,
        bash("[[ -n $BASH_VERSION ]] && echo out; echo err >&2; printf 'bad \\xff'; exit 3"),
        bash("cat; read line; echo read=$?"),
        bash(f"text={'x' * 300_000}\necho ${{#text}} $# $0"),
        bash("kill -9 $$"),
        bash("no_such_command"),
        done(),
        piped="for the agent\n",
    )
    assert result.status == 0
    assert result.out == "done\n"
    assert endpoint.told(1).endswith("Failed: out\nbad \ufffd\n[stderr]\nerr\n[exit status 3]")
    assert endpoint.told(2).endswith(":\nread=1\n[exit status 0]")
    assert "300000 0 bash" in endpoint.told(3)
    assert "killed by signal 9" in endpoint.told(4)
    assert "no_such_command: command not found" in endpoint.told(5)


def test_output_is_cut_to_head_and_tail(run_here, endpoint):
    run_here(SHELL, bash("seq 2000000; echo last words >&2"), done(), tool_output=100)
    assert endpoint.told().startswith("Result of execute_bash_command:\n1\n2\n")
    assert endpoint.told().endswith("2000000\n[stderr]\nlast words\n[exit status 0]")
    assert "characters cut" in endpoint.told()
    assert len(endpoint.told()) < 220


@needs("ps")
def test_a_timeout_kills_the_command_and_keeps_what_it_printed(run_here, endpoint):
    check = bash("sleep 0.2; ps -o stat= -p $(cat pid) | grep -v Z || echo gone")
    run_here(
        SHELL, bash("echo begun; sleep 300 & echo $! > pid; wait"), check, done(), tool_timeout=3
    )
    assert "begun\n[timed out after 3 s" in endpoint.told(1)
    assert "gone" in endpoint.told(2)


def test_a_background_child_neither_blocks_nor_breaks(run_here, endpoint):
    serve = "(until [ -e go ]; do sleep 0.05; done; seq 100000 && touch wrote; sleep 300) &"
    wait = "touch go; until [ -e wrote ]; do sleep 0.05; done; echo alive"
    run_here(SHELL, bash(serve), bash(wait), done(), tool_timeout=30)
    assert endpoint.told().endswith(":\nalive\n[exit status 0]")


def test_no_process_outlives_a_run(run, tmp_path):
    (tmp_path / "t").mkdir()
    assert run(SHELL, bash(STRAYS), done(), env={"TMPDIR": str(tmp_path / "t")}).status == 0
    pids = Path("started").read_text().split()
    assert len(pids) == 3
    eventually(lambda: all(map(is_gone, pids)))
    assert list((tmp_path / "t").iterdir()) == []


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_no_process_outlives_a_signal(stage, number, status):
    stage(SHELL, bash(f"{STRAYS}\necho $$ >> started; touch ready; wait"))
    process = start("a.gen", "--json")
    eventually(Path("ready").exists)
    process.send_signal(number)
    result = finish(process)
    assert result.status == status
    eventually(lambda: all(map(is_gone, Path("started").read_text().split())))
    if status > 0:
        assert result.json["status"] == {130: "interrupted", 143: "terminated"}[status]
        assert "in root (a.gen:1)" in result.err
