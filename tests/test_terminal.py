"""The live view is drawn on a real pseudo-terminal, which a terminal emulator reads."""

import os
import re

import pexpect
import pyte
import pytest
from conftest import agent_using, code
from scripted import HANG, bash, call, calls, done

NESTED = (
    "# root\n## use: helper, send_message\nGo.\n"
    "# helper\n## use: execute_bash_command, user_input\nHelp."
)


class Terminal:
    def __init__(self, command, columns=80, **variables):
        env = {**os.environ, "TERM": "xterm-256color", **variables}
        self.child = pexpect.spawn("bash", ["-c", command], dimensions=(30, columns), env=env)
        self.screen = pyte.Screen(columns, 30)
        self.stream, self.raw = pyte.ByteStream(self.screen), b""

    @property
    def lines(self):
        return [line.rstrip() for line in self.screen.display if line.strip()]

    def read(self):
        data = self.child.read_nonblocking(65536, timeout=60)
        self.raw += data
        self.stream.feed(data)

    def wait_for(self, pattern):
        while not re.search(pattern, "\n".join(self.lines)):
            self.read()

    def end(self):
        with pytest.raises(pexpect.EOF):
            while True:
                self.read()
        return self.child.wait()


def test_calls_that_overlap_have_a_row_each_and_end_as_a_tree(stage):
    job = code("job", "until [ -e go ]; do sleep 0.1; done; grep -v 2")
    several = calls(*({"name": "job", "input": str(n)} for n in range(6)))
    stage("# root\n## use: job\n## parallel: true" + job, several, done("bye"))
    terminal = Terminal("mentals a.gen", columns=120)
    terminal.wait_for(r"(root › job.*\n.*){4}and 2 more")
    open("go", "w").close()
    assert terminal.end() == 0
    endings = [f"return {n}" if n != 2 else "✗ [exit status 1]" for n in range(6)]
    tree = [line for n, end in enumerate(endings) for line in (f"├─ job {n}", f"│  ╰─ {end}")]
    assert terminal.lines[:-1] == ["root", *tree, "╰─ return", "bye"]


def test_the_tree_grows_and_leaves_no_trace_of_the_spinner(stage):
    waits = bash("until [ -e go ]; do sleep 0.1; done")
    ask = call("user_input", prompt="Name?")
    replies = [call("helper", input="look"), waits, ask, done("seen")]
    stage(NESTED, *replies, call("send_message", message="hello"), done("bye"))
    terminal = Terminal("mentals a.gen", columns=120)
    terminal.wait_for(r"root › helper .* execute_bash_command until")
    open("go", "w").close()
    terminal.wait_for(r"\? Name\?")
    terminal.child.sendline("Ann")
    assert terminal.end() == 0
    assert terminal.lines[:-1] == [
        "root",
        "├─ helper look",
        "│  ├─ execute_bash_command until [ -e go ]; do sleep 0.1; done → [exit status 0]",
        "? Name? Ann",
        "│  ├─ user_input Name? → Ann",
        "│  ╰─ return seen",
        "├─ send_message hello",
        "hello",
        "╰─ return",
        "bye",
    ]
    assert terminal.lines[-1].startswith("✓ scripted · 6 steps (NLOP) · 600 tokens in")


def test_a_narrow_screen_cuts_the_tree_but_not_the_answer(stage):
    stage(NESTED, call("helper", input="宽" * 50), done("word " * 50), done("x" * 70))
    terminal = Terminal("mentals a.gen", columns=36)
    assert terminal.end() == 0
    assert [line[-1] for line in terminal.lines[1:3]] == ["…", "…"]
    assert terminal.lines[4] + terminal.lines[5] == "x" * 70


@pytest.mark.parametrize("flag", ["", "-d"])
def test_outside_text_never_controls_the_terminal(stage, flag):
    hostile = "\x1b]0;title\x07\x9b2J[/bold] :smile:"
    stage(
        agent_using("send_message"), hostile, call("send_message", message=hostile), done(hostile)
    )
    terminal = Terminal(f"mentals a.gen {flag}", NO_COLOR="1")
    assert terminal.end() == 0
    assert "\\x1b]0;title\\x07\\x9b2J[/bold] :smile:" in terminal.lines
    assert not re.search(rb"\x1b\]|\x07|\xc2\x9b|\x1b\[[\d;]*m", terminal.raw)


def test_a_question_reaches_the_terminal_when_stdin_was_the_input(stage, endpoint):
    stage("# root\n## use: user_input\n{{input}}", call("user_input", prompt="Merge?"), done())
    terminal = Terminal("echo diff | mentals a.gen 2>/dev/null")
    terminal.wait_for(r"Merge\?")
    terminal.child.sendline("yes")
    assert terminal.end() == 0
    assert endpoint.told().endswith("yes")


def test_ctrl_c_clears_the_live_lines(stage):
    stage(NESTED, HANG)
    terminal = Terminal("exec mentals a.gen")
    terminal.wait_for("step 1")
    terminal.child.sendintr()
    assert terminal.end() == 130
    assert not any("step 1" in line for line in terminal.lines)
    assert terminal.lines[-2] == "  in root (a.gen:1)"
    assert terminal.lines[-1].startswith("  resume: mentals resume ")
