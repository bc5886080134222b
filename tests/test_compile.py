"""`mentals compile` keeps a flow only if it passes, and tells the model why one does not."""

import json
import sys
from pathlib import Path

import pytest
from compiling import COUNT, COUNT_TESTS, COUNTS, block, compile_with
from conftest import ROOT, code, mentals, users_config, write
from programs import needs

pytestmark = needs("bwrap")
FLOWS = Path("a.flows.py")
SIZE = "# root\n## input: a number\n\nAnswer big from 10 on, and small below."
SIZES = "input,size\n" + "".join(f"{n},{'big' if n >= 10 else 'small'}\n" for n in range(5, 14))
EXAMPLES = "--examples", "t.csv", "--expect", "size"
RIGHT = 'return "big" if int(input) >= 10 else "small"'


def test_a_procedure_is_compiled_and_then_needs_no_model(stage, endpoint):
    text = f"if not input:\n    return 0\n{COUNTS}"
    result = compile_with(stage, COUNT, text, tests=COUNT_TESTS)
    line = FLOWS.read_text().splitlines().index("        return 0") + 1
    assert result.out.splitlines() == [
        f"root: compiled; the cases ran 1 of its 2 statements, and not line {line}",
        "passed 1 of 1 tests",
        "wrote a.flows.py",
    ]
    assert "#   Read the file, and answer with the number" in FLOWS.read_text()
    assert "read_file(file_path, offset=None, limit=None) -> str" in endpoint.told()
    assert "the file a.txt starts with 'one\\ntwo\\n'" in endpoint.told()
    run = mentals("a.gen", write("b.txt", "x\ny\nz"), env={"MENTALS_MODEL": ""})
    assert run.out == "3\n"
    assert "root (compiled)" in run.err
    assert mentals("test").status == 0
    assert len(endpoint.requests) == 1


def test_a_failed_test_goes_back_with_its_calls(stage, endpoint):
    result = compile_with(stage, COUNT, "return len(read_file(input))", COUNTS, tests=COUNT_TESTS)
    assert result.status == 0
    assert "gave 'one\\ntwo\\n'" in endpoint.told()
    assert "+8" in endpoint.told()
    assert "splitlines" in FLOWS.read_text()


def test_without_a_passing_flow_nothing_is_written(stage, endpoint):
    wrong = [f"return len(read_file(input)) + {n}" for n in range(4)]
    result = compile_with(stage, COUNT, *wrong, tests=COUNT_TESTS, args=["--attempts", 4])
    assert result.status == 1
    assert "the best passed 0 of 1 tests" in result.err
    assert not FLOWS.exists()
    sizes = [len(each["messages"]) for each in endpoint.requests]
    assert [size - sizes[0] for size in sizes] == [0, 2, 4, 0]
    assert endpoint.requests[-1]["temperature"] > endpoint.requests[0]["temperature"]


def test_a_model_cannot_give_up_after_a_failure(stage):
    replies = "return len(read_file(input))", "PROSE: too hard"
    result = compile_with(stage, COUNT, *replies, tests=COUNT_TESTS, args=["--attempts", 2])
    assert result.status == 1


def test_a_fixed_answer_after_a_failure_is_no_single_judgement(stage):
    write("t.csv", SIZES)
    result = compile_with(
        stage, SIZE, "return input", 'return "big"', args=[*EXAMPLES, "--attempts", 2]
    )
    assert result.status == 1


def test_a_flow_that_fits_only_the_examples_it_was_shown_is_refused(stage, endpoint):
    write("t.csv", SIZES)
    fitted = 'return "big" if int(input) > 10 else "small"'
    result = compile_with(stage, SIZE, fitted, RIGHT, args=EXAMPLES)
    assert "passed 6 of 6 examples, 2 of 3 held-out examples" in result.err
    assert "passed 6 of 6 examples, 3 of 3 held-out examples" in result.out
    assert endpoint.requests[1]["messages"] == endpoint.requests[0]["messages"]


@pytest.mark.parametrize(("options", "status"), [((), 1), (("--min", 0.85), 0)])
def test_a_wrong_label_needs_a_lower_minimum(stage, options, status):
    write("t.csv", SIZES.replace("5,small", "5,big"))
    result = compile_with(stage, SIZE, RIGHT, args=[*EXAMPLES, "--attempts", 1, *options])
    assert result.status == status
    assert FLOWS.exists() is (status == 0)


def test_examples_that_were_not_tried_get_a_warning(stage):
    write("t.csv", SIZES)
    assert "not tried" not in compile_with(stage, SIZE, RIGHT, args=EXAMPLES).err
    assert "the examples were not tried" in mentals("compile", "a.gen", *EXAMPLES).err


def test_one_model_writes_and_another_runs_the_trials(stage, endpoint):
    source = "# root\n## input: a text\n## use: send_message\nIf it is rude, send a warning."
    text = 'if ask("Is it rude?", input, "bool"):\n    send_message("warning")'
    stage(source, block(text), "true")
    write("a.test.toml", '[rude]\ninput = "Fool!"\nexpect.output = "warning"')
    assert mentals("compile", "a.gen", "--compiler", "strong").status == 0
    assert [each["model"] for each in endpoint.requests] == ["strong", "scripted"]


def test_a_cap_covers_the_whole_compilation(stage):
    wrong = [f"return len(read_file(input)) + {n}" for n in range(4)]
    result = compile_with(stage, COUNT, *wrong, tests=COUNT_TESTS, args=["--max-tokens", 200])
    assert result.status == 4


def test_only_the_flow_that_failed_is_written_again(stage, endpoint):
    source = COUNT.replace("read_file", "lines") + COUNT.replace("# root", "# lines")
    replies = "return lines(input)", "return read_file(input).splitlines()[9]", COUNTS
    assert compile_with(stage, source, *replies, tests=COUNT_TESTS).status == 0
    assert "IndexError" in endpoint.told()
    assert len(endpoint.requests) == 3


@pytest.mark.parametrize(
    ("source", "replies", "reason"),
    [
        (COUNT, ["PROSE: it is research"], "it is research"),
        ("# root\nIs {{input}} polite?", ['return ask("Polite?", input)'], "single judgement"),
        ("# root\nWrite a haiku.", ['return "An old pond"'], "single judgement"),
        ("# root\nIs {{input}} polite?", ["return len(input) > 20"], "no case checks that"),
        ("# root\n## memory: notes\nAnswer.", [], "`## memory:`"),
    ],
)
def test_what_stays_prose(stage, source, replies, reason):
    result = compile_with(stage, source, *replies)
    assert result.status == 0
    assert result.out.startswith("root: stays prose: ")
    assert reason in result.out
    assert not FLOWS.exists()


def test_a_question_with_a_calculation_is_no_single_judgement(stage):
    source = "# root\n## input: a mail\nFind the number of parcels, and multiply it by 4.35."
    result = compile_with(stage, source, 'return ask("How many parcels?", input, "int") * 4.35')
    assert result.out.startswith("root: compiled")


def test_a_flow_that_no_case_has_run_gets_a_warning(stage):
    result = compile_with(stage, COUNT, COUNTS)
    assert "the cases ran 0 of its 1 statement" in result.out
    assert "warning: no case has run `root`" in result.err


def test_compiling_again_leaves_what_is_current_and_keeps_a_persons_edits(stage, endpoint):
    source = COUNT + "# chat\n## use: user_input\nTalk.\n"
    compile_with(stage, source, COUNTS, "PROSE: a conversation")
    edited = FLOWS.read_text().replace("return len(", "return 100 + len(")
    FLOWS.write_text(edited)
    again = mentals("compile", "a.gen")
    assert again.out == "root: up to date\nchat: stays prose: a conversation\nnothing to write\n"
    assert FLOWS.read_text() == edited
    result = compile_with(stage, source.replace("its lines", "lines"), COUNTS)
    assert "kept as a comment" in result.err
    assert "#     return 100 + len(" in FLOWS.read_text()
    assert mentals("a.gen", write("b.txt", "x")).out == "1\n"
    compile_with(stage, COUNT, COUNTS)
    assert "return 100 + len(" in FLOWS.read_text()
    assert "chat" not in FLOWS.read_text()
    assert len(endpoint.requests) == 4


def test_a_candidate_cannot_change_the_users_files(stage, folder):
    data = write("a.txt", "mine")
    source = COUNT.replace("read_file", "read_file, write_file, execute_bash_command")
    attempts = [
        f"write_file({str(folder / 'a.txt')!r}, '')\n{COUNTS}",
        f"execute_bash_command('rm {folder}/a.txt')\n{COUNTS}",
        f"write_file(input, 'x\\ny')\n{COUNTS}",
    ]
    compile_with(stage, source, *attempts, tests=COUNT_TESTS)
    assert data.read_text() == "mine"


def test_the_web_needs_a_stand_in_or_consent(stage, endpoint):
    source = "# root\n## use: fetch_url\nFetch the page, and answer with its length."
    tests, text = '[a]\nexpect.output = "4"\n', 'return len(fetch_url("http://127.0.0.1:1/"))'
    refused = compile_with(stage, source, text, tests=tests)
    assert refused.status == 2
    assert "--allow-net" in refused.err
    assert endpoint.requests == []
    write("a.test.toml", tests + 'stand_ins.fetch_url = "page"')
    assert mentals("compile", "a.gen").status == 0


def test_an_mcp_tool_is_described_and_needs_consent(stage, endpoint):
    args = json.dumps([str(ROOT / "tests/mcp_server.py"), "toy"])
    users_config(f"[mcp.toy]\ncommand = '{sys.executable}'\nargs = {args}")
    source = "# root\n## use: mcp:toy/echo\nEcho Ann."
    text, tests = 'return echo("Ann")[2]["name"]', '[a]\nexpect.output = "Ann"'
    assert "--allow-mcp" in compile_with(stage, source, text, tests=tests).err
    assert mentals("compile", "a.gen", "--allow-mcp").status == 0
    assert 'echo(name: str, at: {"x": int, "next": any}=None)  # It will' in endpoint.told()
    assert mentals("a.gen").out == "Ann\n"


def test_slips_that_have_only_one_meaning_are_mended(stage):
    source = "# root\n## use: read_file\nAnswer with the text of the file n."
    code = 'number = json.loads(read_file("n"))\nidle = number["x"]\nprint(number)'
    write("n", "7")
    assert compile_with(stage, source, code).status == 0
    assert mentals("a.gen").out == "7\n"


@pytest.mark.parametrize(
    "code",
    [
        "def read_file(path):\n    return open(path).read()\n\nreturn read_file(input())",
        'with open(input, "r") as f:\n    return f.read()',
        "with open(input) as f:\n    lines = f.readlines()\nreturn ''.join(lines)",
        "with open(input) as f:\n    rows = csv.reader(f)\n    return next(rows)[0]",
        "with open(input) as f:\n    return json.load(f)",
        "return sum(int(line) for line in read_file(input))",
        "with open(input) as f:\n    return sum(float(line) for line in f)",
    ],
)
def test_a_draft_may_read_its_input_as_python_would(stage, code):
    write("n", "7\n")
    assert compile_with(stage, COUNT, code).status == 0
    assert mentals("a.gen", "n").out == "7\n"


COPY = "# root\n## use: read_file, write_file, append_file\nCopy the lines of in to out."


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ('with open("out", "w") as f:\n    f.write(read_file("in"))', "a\nb\n"),
        ('with open("out", mode="a") as f:\n    f.writelines(["a", "b\\n"])', "old\nab\n"),
        (
            'with open("out", "w") as out:\n    with open("in") as f:\n        for line in f:\n'
            "            out.write(line)\n            break",
            "a\n",
        ),
    ],
)
def test_a_draft_may_write_a_file_as_python_would(stage, code, text):
    write("in", "a\nb\n")
    write("out", "old\n")
    assert compile_with(stage, COPY, code).status == 0
    assert mentals("a.gen").status == 0
    assert Path("out").read_text() == text


@pytest.mark.parametrize(
    "code",
    [
        'with open("out", "w") as f:\n    f.write("a")\n    return "done"',
        'with open("out", "w") as f:\n    json.dump([], f)',
        'for it in "ab":\n    with open("out", "a") as f:\n        f.write(it)',
        'it = "out"\nwith open(it, "w") as f:\n    for it in "ab":\n        f.write(it)',
        'with open("out", "r+") as f:\n    f.write("a")',
        'with open("in") as f:\n    first = next(f)\nreturn len(list(f))',
    ],
)
def test_an_open_file_that_tools_cannot_stand_for_goes_back_to_the_model(stage, code):
    result = compile_with(stage, COPY, code, args=["--attempts", "1"])
    assert result.status == 1
    assert "no `open`" in result.err


def test_a_whole_reply_may_lack_its_closing_fence(stage):
    stage(COUNT, f"```python\n{COUNTS}")
    write("a.test.toml", COUNT_TESTS)
    assert mentals("compile", "a.gen").status == 0


def test_the_layout_that_a_trial_has_shown_is_declared_to_a_fresh_draft(stage, endpoint):
    args = json.dumps([str(ROOT / "tests/mcp_server.py"), "toy"])
    users_config(f"[mcp.toy]\ncommand = '{sys.executable}'\nargs = {args}")
    source = "# root\n## use: mcp:toy/environment\nAnswer whether the environment has a path."
    guess, right = 'return bool(environment()["path"])', 'return bool(environment()["PATH"])'
    tests = '[a]\nexpect.output = "true"'
    assert compile_with(stage, source, guess, right, tests=tests, args=["--allow-mcp"]).status == 0
    first, second = (each["messages"] for each in endpoint.requests)
    assert len(second) == len(first)
    assert '"PATH": str' in second[-1]["content"]
    assert '"PATH"' not in first[-1]["content"]


def test_an_insertion_runs_as_before_and_cannot_be_called(stage, endpoint):
    source = "# root\n## use: send_message\nSend each line of {{names}}.\n" + code("names", "seq 2")
    sends = "for line in {}.splitlines():\n    send_message(line)"
    compile_with(stage, source, sends.format("names('x')"), sends.format('variables["names"]'))
    assert "`names` is not defined" in endpoint.told()
    assert mentals("a.gen").out == "1\n2\n"


def test_no_secret_reaches_the_compiler(stage, endpoint, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "tok-0123456789abcdef")
    tests = COUNT_TESTS.replace("one", f"{'x' * 181} tok-0123456789abcdef")
    result = compile_with(stage, COUNT, "return read_file(input)", COUNTS, tests=tests)
    assert result.status == 0
    assert "0123456789" not in json.dumps(endpoint.requests) + result.err


@pytest.mark.parametrize("before", [0, 480], ids=["whole", "across a cut"])
def test_no_secret_in_a_wrong_answer_reaches_the_compiler(stage, endpoint, monkeypatch, before):
    secret = "tok-" + "0123456789" * 8
    monkeypatch.setenv("MY_TOKEN", secret)
    file = write("b.txt", f"{'x' * before} {secret}")
    write("t.csv", f"input,size\n{file.resolve()},1\n")
    result = compile_with(stage, COUNT, "return read_file(input)", COUNTS, args=EXAMPLES)
    assert result.status == 0
    assert "it returned" in endpoint.told()
    assert "0123456789" not in json.dumps(endpoint.requests) + result.err


@pytest.mark.parametrize(
    "options", [("--expect", "size"), ("--min", 0), ("--examples", "t.csv")], ids=str
)
def test_options_for_a_table_go_together(stage, options):
    assert compile_with(stage, COUNT, args=options).status == 2
