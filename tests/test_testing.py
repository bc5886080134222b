"""`mentals test` records, replays and checks the tests of agents."""

import os
import shutil
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import ROOT, agent_using, code, finish, mentals, start, write
from scripted import bash, call, done, python, refusal

import mentals as package

AGENT = """Help text.
{{tone}}dry{{/tone}}
# root
## use: read_file, write_file, critic, user_input, execute_bash_command, fail
Judge {{input}} in a {{tone}} way.
# critic
## input: a text
Find a flaw.
# unused
Never called.
"""
TESTS = """[judges]
input = "in.txt"
files."in.txt" = "a draft"
expect.output = "weak"
expect.files."out.txt" = "too long"
expect.calls = ["read_file", { name = "critic", arguments.input.contains = "draft" }]
"""
REPLIES = [
    call("read_file", file_path="in.txt"),
    call("critic", input="a draft"),
    done("too long"),
    call("write_file", file_path="out.txt", content="too long"),
    done("weak"),
]


@pytest.fixture
def record(stage):
    def go(tests=TESTS, replies=REPLIES, source=AGENT):
        stage(source, *replies)
        write("a.test.toml", tests)
        return mentals("test", "--update", "-q")

    return go


def change(file, old, new):
    assert old in Path(file).read_text()
    write(file, Path(file).read_text().replace(old, new))


def test_a_recording_replays_anywhere_with_no_model_and_leaves_nothing(record, folder, monkeypatch):
    assert record().status == 0
    assert sorted(os.listdir()) == ["a.gen", "a.recordings", "a.test.toml"]
    assert str(folder.parent) not in Path("a.recordings/judges.jsonl").read_text()
    monkeypatch.delenv("MENTALS_MODEL")
    monkeypatch.delenv("MENTALS_ENDPOINT")
    moved = shutil.copytree(folder, folder.with_name("moved"))
    for path in (moved, moved / "a.gen", moved / "a.test.toml"):
        result = mentals("test", path, env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert result.status == 0
        assert "1 passed" in result.out
        assert " openai\n" not in result.err
    assert not os.path.exists(os.environ["MENTALS_HOME"])


def test_each_kind_of_expectation_can_fail(record):
    record()
    problems = {
        "exit = 1": "the exit status is 0, and not 1",
        'output = "strong"': "-strong\n      | +weak",
        'output.contains = ["weak", "x"]': "does not contain `x`",
        'output.lacks = "ea"': "contains `ea`",
        'output.matches = "^eak"': "does not match `^eak`",
        'output.never_matches = "k$"': "matches `k$`",
        'error.contains = "bad"': "the error does not contain",
        'files."out.txt" = false': "out.txt exists",
        "files.other = true": "there is no file other",
        'files."out.txt" = "short"': "out.txt differs",
        'calls = ["critic", "read_file"]': "no call of `read_file` after that of `critic`",
        'calls = [{ name = "critic", arguments.input = "x" }]': "with such arguments",
        "call_counts.critic = 2": "`critic` was called 1 time, and not 2",
    }
    given = TESTS.partition("\n")[2].partition("expect")[0]
    write("a.test.toml", "".join(f"[t{n}]\n{given}expect.{e}\n" for n, e in enumerate(problems)))
    for number in range(len(problems)):
        shutil.copy("a.recordings/judges.jsonl", f"a.recordings/t{number}.jsonl")
    result = mentals("test")
    reports = result.out.split("FAIL ")[1:]
    assert result.status == 1
    assert [
        f for f, report in zip(problems.values(), reports, strict=True) if f not in report
    ] == []


@pytest.mark.parametrize(
    ("file", "old", "new", "report"),
    [
        ("a.gen", "a flaw", "two flaws", ["`critic` has changed", "-Find a flaw", "+Find two"]),
        ("a.gen", "dry", "warm", ["`root` has changed", "+Judge in.txt in a warm way."]),
        ("a.gen", ", fail", "", ["`root` has changed", "-## use:"]),
        ("a.test.toml", "a draft", "a poem", ["result of `read_file` has changed", "+a poem"]),
    ],
)
def test_a_change_that_the_model_would_see_is_shown_as_stale(record, file, old, new, report):
    record()
    change(file, old, new)
    result = mentals("test")
    assert result.status == 1
    assert [each for each in [*report, "test --update a.test.toml"] if each not in result.out] == []


def test_other_changes_leave_a_recording_valid(record):
    record()
    change("a.gen", "Help text.", "Other help.")
    change("a.gen", "Never called.", "Still not.")
    change("a.gen", "Find a flaw.", "/// A comment.\nFind a flaw.")
    change("a.gen", "\n", "\r\n")
    change("a.recordings/judges.jsonl", "\n", "\r\n")
    assert mentals("test", env={"MENTALS_PROTOCOL": "schema"}).status == 0


def test_an_upgrade_of_the_prompts_leaves_a_recording_valid(record, endpoint, tmp_path):
    record()
    upgraded = shutil.copytree(Path(package.__file__).parent, tmp_path / "new/mentals")
    for prompt in upgraded.rglob("*.prompt"):
        write(prompt, f"Upgraded. {prompt.read_text()}")
    (tools,) = upgraded.rglob("native_tools.toml")
    change(tools, 'description = "', 'description = "Upgraded. ')
    env = {"PYTHONPATH": str(upgraded.parent)}
    assert mentals("test", env=env).status == 0
    endpoint.script.append(done())
    mentals("a.gen", "x", env=env)
    assert ["Upgraded." in endpoint.text(n) for n in (0, -1)] == [False, True]


def test_an_instruction_with_variables_answers_and_stand_ins(record, endpoint, folder):
    tests = f"""[inner]
instruction = "critic"
input = "x"
expect.output = "none"
[staged]
input = "x"
variables.tone = "warm"
answers = ["go on"]
stand_ins.critic = ["first", "then"]
stand_ins.execute_bash_command = {{ fails = "no shell" }}
files.copy = {{ from = "{write("fixture/f.txt", "copied").parent}" }}
expect.files."copy/f.txt" = "copied"
expect.call_counts.critic = 3
expect.exit = 75
"""
    critic, question = call("critic", input="x"), call("user_input", prompt="More?")
    replies = done("none"), critic, critic, critic, bash(f"touch {folder}/ran"), question, question
    assert record(tests, replies).status == 0
    assert "in a warm way" in endpoint.text()
    told = ["first", "then", "then", "no shell", "go on"]
    assert [word in endpoint.told(n) for n, word in enumerate(told, 2)] == [True] * 5
    assert "2 passed" in mentals("test").out
    assert not os.path.exists("ran")
    shown = mentals("show", "a.recordings/staged.jsonl", "--step", 2, "--json").json
    assert shown["messages"] == endpoint.requests[2]["messages"]


def test_tools_really_run_in_a_replay_and_the_scratch_folders_name_does_not_matter(record, folder):
    replies = bash(f"pwd; echo ran >> {folder}/count"), done()
    assert record("[t]", replies, agent_using("execute_bash_command")).status == 0
    assert mentals("test").status == 0
    assert Path("count").read_text() == "ran\nran\n"


def test_pythons_warnings_and_tracebacks_replay(record, endpoint):
    replies = python("import warnings\nwarnings.warn('old')\n1 / 0"), done()
    tests = "[t]\nexpect.output.never_matches = '^$'"
    assert record(tests, replies, agent_using("execute_python_script")).status == 0
    assert ["UserWarning: old" in endpoint.told(), "1 / 0" in endpoint.told()] == [True, True]
    assert mentals("test").status == 0


def test_a_replay_keeps_the_limits(record):
    write("config.toml", "[limits]\nmax_tokens = 150")
    assert record('[t]\ninput = "x"\nexpect.exit = 4', ["One.", "Two."]).status == 0
    assert mentals("test").status == 0
    assert "(1 step," in mentals("test", "--max-tokens", 1).out


def test_a_report_shows_no_key_from_a_file(record, monkeypatch):
    key = "sk-test-0123456789abcdef"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    write("secret", key)
    result = record('[t]\nfiles.f.from = "secret"\nexpect.files.f = "x"', [done()], "# root\nGo.")
    assert key not in result.out
    assert "+[hidden key]" in result.out


def test_files_that_cannot_be_made_stop_only_their_own_test(record):
    result = record('[bad]\nfiles = { a = "", "a/b" = "" }\n[good]', [done()], "# root\nGo.")
    assert result.status == 2
    assert "1 passed, 1 error" in result.out


def test_ctrl_c_stops_a_replay(record):
    record("[t]", [done()], "# root\nGo.")
    write("a.test.toml", "".join(f"[t{number}]\n" for number in range(3000)))
    for number in range(3000):
        os.link("a.recordings/t.jsonl", f"a.recordings/t{number}.jsonl")
    process = start("test")
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    result = finish(process)
    assert result.status == 130
    assert "interrupted" in result.err
    assert "t2999" not in result.out


def test_an_update_that_fails_keeps_a_recording_that_passes(record):
    assert record(replies=[done("wrong")]).status == 1
    assert "FAIL" in mentals("test").out
    assert record().status == 0
    for replies, status in [([done("wrong")], 1), ([refusal(401)], 3)]:
        assert record(replies=replies).status == status
        assert mentals("test").status == 0


def test_live_runs_give_a_table_for_each_model(stage, endpoint):
    stage("# root\nGreet.", done("hi"), done("hi"), done("hi"), done("no"))
    write("a.test.toml", '[greets]\nlive_only = true\nexpect.output = "hi"')
    assert "only with --live" in mentals("test").err
    prices = {"MENTALS_INPUT_PRICE": "1000", "MENTALS_OUTPUT_PRICE": "0"}
    result = mentals("test", "--live", "--repeat", 2, "--model", "a", "--model", "b", env=prices)
    rows = [line.split()[:-1] for line in result.out.splitlines() if " all " in line]
    assert rows == [
        ["a", "all", "2/2", "100%", "1.0", "110", "0.1000"],
        ["b", "all", "1/2", "50%", "1.0", "110", "0.1000"],
    ]
    assert [request["model"] for request in endpoint.requests] == list("aabb")
    assert result.status == 1
    assert not os.path.exists("a.recordings")


def test_the_junit_report(record):
    record('[good]\n["bad <&>"]\nexpect.output = "x"', [done(), done("\x01<y>")], "# root\nGo.")
    write("b.test.toml", "[lonely]")
    assert mentals("test", "--junit", "out/report.xml").status == 2
    root = ElementTree.parse("out/report.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert "<y>" in root.find(".//testcase[@name='bad <&>']/failure").text


def test_no_tests_or_no_recording_is_a_failure():
    write(".venv/a.test.toml", "[t]")
    result = mentals("test")
    assert result.status == 1
    assert "no tests were found" in result.err
    write("a.gen", "# root\nGo.")
    write("a.test.toml", "[t]")
    assert mentals("test", "-k", "other").status == 1
    result = mentals("test")
    assert result.status == 1
    assert "it has no recording" in result.out


def test_a_mistake_in_a_test_file_is_named():
    slips = {
        "[t": "not valid TOML",
        "": "holds no test",
        'input = "x"': "is no table",
        '[t]\ninstruction = "critic"': "needs an input",
        '[t]\noutput = "x"': "did you mean `expect.output`",
        '[t]\nexpect.output.contain = "x"': "did you mean `contains`",
        '[t]\nexpect.output.matches = "("': "bad regular expression",
        "[t]\nexpect.output = {}": "checks nothing",
        '[t]\nexpect.error.contains = ""': "checks nothing",
        "[t]\nexpect.call_counts.critc = 0": "can never call `critc`",
        '[t]\ninstruction = "critc"': "did you mean `critic`",
        '[t]\ninput = "x"\nvariables.tune = "x"': "tune",
        '[t]\nfiles."../f" = "x"': "outside the scratch folder",
        '[t]\ninput = "x"\nfiles.f.from = "gone"': "gone to copy",
    }
    for number, text in enumerate(slips):
        write(f"{number:02}.gen", AGENT)
        write(f"{number:02}.test.toml", text)
    result = mentals("test")
    reports = result.err.split("mentals: error:")[1:]
    assert result.status == 2
    assert [s for s, report in zip(slips.values(), reports, strict=True) if s not in report] == []


@pytest.mark.parametrize(("name", "number"), [("small", 45), ("procedures", 40)])
def test_the_benchmarks_tests_are_valid(name, number):
    result = mentals("test", ROOT / "benchmarks" / name)
    assert result.status == 1
    assert f"{number} tests can run only with --live" in result.err


@pytest.mark.parametrize(
    ("expected", "status"),
    [('{"a":1,"b":[true]}', 0), ('{\n "b": [true],\n "a": 1.0\n}', 0), ('{"a":1,"b":[1]}', 1)],
)
def test_a_typed_answer_is_compared_as_a_value(expected, status):
    write("a.gen", code("root", """echo '{"a": 1, "b": [true]}'""", "output: {a: int, b: [any]}"))
    write("a.test.toml", f"[typed]\nexpect.output = '''{expected}'''")
    assert mentals("test").status == status
