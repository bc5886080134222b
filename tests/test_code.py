"""A code instruction runs without a model, and its result can be inserted into a body."""

import json
import os
import signal
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import code, eventually, finish, is_gone, mentals, source_errors, start, write
from forked import forked
from scripted import call, done

import mentals as package

HOSTILE = [
    "$(touch x)",
    "`touch x`",
    "'; import os; os.mkdir('x') #",
    '"; touch x; "',
    "{{v}}\n-n \\",
]
SHOW = {
    "bash": 'printf "%s|%s|%s" "$(cat)" "$VAR_v" "$ARG_a"',
    "python": "import os, sys\n"
    "print(sys.stdin.read(), os.environ['VAR_v'], os.environ['ARG_a'], sep='|')",
}


def alone(text, *directives, language="bash", **options):
    source = code("root", text, *directives, language=language)
    return package.load(write("a.gen", source)).run_sync(**options)


def test_code_alone_is_a_filter_that_needs_no_model():
    write("bin/up.gen", code("root", "tr a-z A-Z; echo; echo noise >&2; pwd", "input: text"))
    result = mentals("bin/up.gen", "-q", piped="é b\n")
    assert result.status == 0
    assert result.out == f"é B\n{os.getcwd()}\n"
    assert result.err == ""
    unasked = mentals(write("b.gen", code("root", "cat")), piped="text")
    assert unasked.out == ""
    assert "stdin was left unread" in unasked.err
    assert "root (bash)  It is root." in mentals("bin/up.gen", "--help").out


def test_a_failure_is_exit_1_for_root_and_a_result_for_a_caller(run_here, endpoint):
    failing = "echo said; no_such_program; exit 3"
    result = mentals(write("b.gen", code("root", failing)))
    assert result.status == 1
    assert result.out == ""
    assert "in root (b.gen:2)" in result.err
    result = run_here("# root\n## use: job" + code("job", failing), call("job"), done("end"))
    assert result.output == "end"
    assert "- job: It is job." in endpoint.text(0)
    assert endpoint.told() == (
        "Result of job:\nFailed: said\n[stderr]\n"
        "job: line 1: no_such_program: command not found\n[exit status 3]"
    )


@pytest.mark.parametrize("language", SHOW)
def test_values_stay_text_in_a_call_an_insertion_and_a_verifier(run_here, endpoint, language):
    shown = code("show", SHOW[language], language=language)
    source = "{{v}}{{/v}}\n# root\n## use: show\n## verify: show\n<{{show}}>" + shown
    for text in HOSTILE:
        whole, events = json.dumps({"a": text}), []
        options = {"input": whole, "variables": {"v": text}, "on_event": events.append}
        assert run_here(source, call("show", a=text), done(whole), **options).output == whole
        answers = [e.answer for e in events if e.type == "returned" and e.instruction == "show"]
        assert answers == [f"{whole}|{text}|{text}"] * 3
        assert f"<{whole}|{text}|{text}>" in endpoint.text()
    assert os.listdir() == ["a.gen"]


def test_the_environment(monkeypatch):
    monkeypatch.setenv("ARG_left_over", "from an outer run")
    monkeypatch.setenv("MENTALS_API_KEY", key := "sk-0123456789abcdef")
    fields = {
        "a-b": "dash",
        "n": 1,
        "list": [True],
        "none": None,
        "x=y": "odd",
        "big": "x" * 200_000,
    }
    listing = alone("env | grep -E '^(ARG_|MENTALS_API)' | sort; wc -c", input=fields).output
    expected = ["ARG_a_b=dash", "ARG_list=[true]", "ARG_n=1", "ARG_x_y=odd"]
    assert listing.split() == [*expected, str(len(json.dumps(fields)))]
    for value in ("x" * 200_000, "a\0b"):
        assert "ARG_big cannot hold" in alone('echo "$ARG_big"', input={"big": value}).error
    many = {f"k{n}": "x" * 100 for n in range(40_000)}
    assert alone('echo "${#ARG_k39999}"', input=many).output == "100"
    write("key.txt", key)
    assert alone("cat key.txt").output == "[hidden key]"


def test_python_is_a_plain_script_with_its_own_dependencies(monkeypatch, folder):
    with zipfile.ZipFile(write("wheels/tiny-1.0-py3-none-any.whl", b""), "w") as wheel:
        wheel.writestr("tiny.py", "VALUE = 42")
        wheel.writestr(
            "tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0"
        )
        wheel.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.0.dist-info/RECORD", "")
    monkeypatch.setenv("UV_FIND_LINKS", str(folder / "wheels"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    write("json.py", "raise SystemExit('the working folder is on the path')")
    script = "# /// script\n# dependencies = [\n#  'tiny>=1,<2',\n# ]\n"
    script += "# requires-python = '>=3'\n# ///\n"
    script += "import json, tiny\nprint(__name__, tiny.VALUE)"
    assert alone(script, language="python").output == "__main__ 42"
    error = alone(script.replace(">=3", "<3"), language="python").error
    assert f"needs Python <3, and this is {sys.version_info.major}." in error
    assert "cannot install tiny" in alone(script.replace("<2", "<1"), language="python").error
    assert 'File "root", line 2' in alone("\n1 / 0", language="python").error


def test_values_are_utf_8_in_any_locale():
    script = "import os\nprint(os.environ['VAR_v'], len(os.environ['VAR_v']))"
    write("a.gen", "{{v}}é{{/v}}" + code("root", script, language="python"))
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert mentals("a.gen", env=ascii_only).out == "é 1\n"


def test_a_slow_one_is_killed_with_its_children():
    error = alone("sleep 60 & echo $!; wait", tool_timeout=0.5).error
    assert "timed out after 0.5 s" in error
    eventually(lambda: is_gone(error.split()[0]))


def test_only_what_a_model_calls_is_cut_and_endless_output_is_refused(run_here, endpoint):
    source = "# root\n## use: long\n<{{long}}>" + code("long", "seq 20000")
    run_here(source, call("long"), done(), tool_output=100)
    whole = "\n".join(map(str, range(1, 20001)))
    assert f"<{whole}>" in endpoint.told(0)
    assert "characters cut" in endpoint.told()
    assert len(endpoint.told()) < 200
    assert alone("seq 20000", tool_output=100).output == whole
    assert "more than the limit of 20 MB" in alone("yes").error


def test_an_insertion_runs_once_at_each_entry_on_that_instructions_input(run_here, endpoint):
    source = "{{note}}a variable{{/note}}\n# root\n## use: reader\n{{input}}: {{echo}} {{note}}\n"
    source += "# reader\nRead {{echo}} and {{Echo}}."
    source += code("echo", "tee -a log; printf ' {{note}}'") + code("note", "exit 1")
    replies = call("echo"), call("reader", input="b"), done(), call("reader", input="c"), done()
    run_here(source, *replies, done(), input="a")
    assert endpoint.told(0) == "a: a {{note}} a variable"
    assert "`echo` is not something that this instruction may call" in endpoint.told(1)
    assert endpoint.told(4).startswith("Read c {{note}} and c {{note}}.")
    assert Path("log").read_text() == "abc"


def test_a_failed_insertion_fails_its_instruction_before_any_request(run, run_here, endpoint):
    broken = code("diff", "echo no repository >&2; exit 128")
    result = run("# root\n{{diff}}" + broken)
    assert result.status == 1
    assert endpoint.requests == []
    assert "in root (a.gen:1) > diff (a.gen:3)" in result.err
    assert run_here("# root\n## use: b\n# b\n{{diff}}" + broken, call("b"), done()).status == "ok"
    assert "Failed: inserting `diff` failed:\n[stderr]\nno repository" in endpoint.told()


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ("## run: bash\necho", "has no fenced blocks"),
        ("## run: bash\n```\na\n```\n```\nb\n```", "has 2 fenced blocks"),
        ("## run: bash\n```bash\nrm -r build/", "unless its fence is closed"),
        ("## run: bash\n```python\nimport os\n```", "marked as python"),
        ("## run: ruby\n```\n```", "expected `bash`, `python` or `flow`"),
        ("## run: python\n```\n# /// script\n# dependencies = ['-e .']\n# ///\n```", "metadata"),
        ("## run: python\n```\n# /// script\n# dependencies = 'a'\n# ///\n```", "a list"),
        ("## run: python\n```\n# /// script\n# dependencies = []\n```", "no line `# ///`"),
    ],
)
def test_source_errors(section, words):
    assert words in "".join(source_errors(f"# root\n{section}"))


def test_warnings_and_a_block_among_others():
    source = "{{v}}1{{/v}}\n# root\n## run: bash\n## model: big\n```json\n{}\n```\n"
    source += "- ```sh\n  cat <<E\n  {{v}}\n  # not_a_name\n  E\n  ```"
    result = mentals(write("a.gen", source))
    assert result.out == "{{v}}\n# not_a_name\n"
    assert "`model` does nothing here" in result.err
    assert "as VAR_v" in result.err


def test_code_that_was_under_way_is_not_run_again(stage, endpoint):
    slow = code("slow", "echo once >> log; sleep 60") + code("first", "echo first | tee -a log")
    stage("# root\n## use: slow\n{{first}}" + slow, call("slow"), done("end"))
    process = start("a.gen")
    eventually(lambda: os.path.exists("log") and "once" in Path("log").read_text())
    process.send_signal(signal.SIGINT)
    assert finish(process).status == 130
    assert forked("resume", "last") == forked("replay", "last") == (0, "end\n")
    assert Path("log").read_text() == "first\nonce\n"
    assert "outcome is unknown" in endpoint.told()


def test_tests_run_code_for_real_and_need_no_recording_for_it(stage):
    source = "# root\n## verify: check\n{{data}}" + code("check", "echo $RANDOM$RANDOM")
    stage(source + code("data", "echo one"), done())
    write(
        "a.test.toml",
        '[whole]\nexpect.calls = ["data", "check"]\n'
        '[broken]\nstand_ins.data = { fails = "gone" }\nexpect.exit = 1\n'
        '[alone]\ninstruction = "data"\nexpect.output = "one"',
    )
    assert forked("test", "-k", "alone")[0] == forked("test", "--update")[0] == 0
    assert sorted(os.listdir("a.recordings")) == ["broken.jsonl", "whole.jsonl"]
    write("a.gen", source + code("data", "printf 'one\\n'"))
    assert forked("test")[0] == 0
    write("a.gen", source + code("data", "echo two"))
    status, out = forked("test")
    assert status == 1
    assert "the result of `data` has changed" in out
    assert "the output differs" in out
