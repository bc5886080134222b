"""A flow is Python that sees its input, its variables and the names in `use`, and nothing else."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import code, eventually, finish, installed, is_gone, mentals, start, write
from flows import flow, run_flow, value_of, workers_of
from scripted import call, done

SAME = flow("same", "return input")


@pytest.mark.parametrize(
    ("text", "output"),
    [
        ('return "é\\n  two"', "é\n  two\n"),
        ("return", ""),
        ("1 + 1", ""),
        ("return 0", "0\n"),
        ("return False", "false\n"),
        ('return "a", None', '["a", null]\n'),
        ('return {"é": [{1, 2}, range(2), {"k": 1}.keys()]}', '{"é": [[1, 2], [0, 1], ["k"]]}\n'),
        ("import datetime\nreturn [datetime.date(2024, 2, 29)]", '["2024-02-29"]\n'),
        ("def f():\n    return 1\nfor n in [5]:\n    return(f() + n)", "6\n"),
    ],
)
def test_return_gives_text_as_it_is_and_any_other_value_as_json(text, output):
    result = run_flow(text)
    assert result.status == 0
    assert result.out == output


@pytest.mark.parametrize("value", ['float("nan")', 'b"x"', "lambda: 1", "len", "same", "[str]"])
def test_an_answer_that_json_cannot_hold_is_a_failure(value):
    result = run_flow(f"return {value}", "use: same", more=SAME)
    assert result.status == 1, result
    assert result.out == ""


def test_a_flow_may_give_the_names_of_builtins_to_its_own_values():
    text = """
        type = list = len = str = repr = iter = dict = isinstance = bytes = 1
        return {"all": each(same, ["a", "b"])}
    """
    assert value_of(text, "use: same", more=SAME) == {"all": ["a", "b"]}


def test_it_sees_its_input_and_its_variables():
    text = 'return [input, variables["tone"], variables["city"], variables.get("day")]'
    write("a.gen", "{{tone}}dry{{/tone}}\n" + flow("root", text))
    result = mentals("a.gen", "hello", "--city", "Oslo", "--day", "May 1")
    assert result.json == ["hello", "dry", "Oslo", "May 1"]
    assert mentals("a.gen", "hello").status == 2
    assert mentals("a.gen", "hello", "--city", "Oslo").json[3] is None


def test_the_help_lists_the_variables_that_a_flow_reads():
    write("a.gen", "Plans.\n" + flow("root", 'return variables["city"] + variables.get("day", "")'))
    result = mentals("a.gen", "--help")
    assert "--city" in result.out
    assert "--day" in result.out


def test_print_goes_to_stderr():
    result = run_flow('print("at", 1)\nreturn "end"')
    assert result.out == "end\n"
    assert "at 1" in result.err


def test_names_are_spelled_as_python_needs_them():
    more = flow("word-count", "return 'a'") + flow("import", "return 'b'")
    text = "return [word_count(), import_()]"
    assert value_of(text, "use: word-count, import", more=more) == ["a", "b"]


def test_arguments_are_positional_or_by_keyword():
    more = SAME + flow("pair", "return input", "input: { a: int, b: int }")
    more += code("script", 'echo "$ARG_file"')
    text = 'return [same("x"), same(input="y"), same(a=1), pair(1, b=2), script(file="f", n=1)]'
    first, second, third, pair, field = value_of(text, "use: same, pair, script", more=more)
    assert first == "x"
    assert second == "y"
    assert json.loads(third) == {"a": 1}
    assert json.loads(pair) == {"a": 1, "b": 2}
    assert field == "f"


@pytest.mark.parametrize(
    "argument",
    [
        "range(2)",
        "{0: 0, 1: 1}.keys()",
        "n for n in [0, 1]",
        "map(int, '01')",
        "*[range(2)]",
        "input=range(2)",
    ],
)
def test_a_range_a_view_or_a_generator_is_passed_as_a_list(argument):
    assert value_of(f"return same({argument})", "use: same", more=SAME) == [0, 1]


def test_a_typed_instruction_gives_a_value_and_any_other_its_text():
    more = code("typed", "echo '{\"n\": 2}'", "output: { n: int }") + code("plain", "echo '[1]'")
    text = 'return [typed()["n"] + 1, plain()]'
    assert value_of(text, "use: typed, plain", more=more) == [3, "[1]"]


def test_an_answer_of_the_wrong_type_is_a_failure():
    assert run_flow('return {"n": "x"}', "output: { n: int }").status == 1


def test_a_failed_call_raises_a_runtime_error():
    text = """
        try:
            broken()
        except RuntimeError as error:
            return str(error)
    """
    result = run_flow(text, "use: broken", more=code("broken", "echo no good >&2; exit 3"))
    assert result.status == 0
    assert "no good" in result.out


def test_an_uncaught_error_shows_its_line_and_the_agents_stack():
    inner = flow("inner", "n = 0\nreturn 1 / n")
    result = run_flow("n = 1\nreturn inner()", "use: inner", more=inner)
    assert result.status == 1
    assert "a.gen:14: ZeroDivisionError" in result.err
    assert "root (a.gen:7) > inner (a.gen:14)" in result.err


def test_a_flow_can_be_imported_and_can_recurse():
    text = "n = int(input)\nreturn n * int(factorial(n - 1)) if n else 1"
    write("lib/math.gen", flow("factorial", text, "use: factorial"))
    write("lib/five.gen", flow("root", "return factorial(5)", "use: ./math.gen#factorial"))
    assert value_of("return five()", "use: ./lib/five.gen") == 120


def test_endless_recursion_stops_at_the_limit_on_depth():
    more = flow("again", "return again()", "use: again")
    assert run_flow("return again()", "use: again", more=more, args=["--max-depth", 4]).status == 4


def test_a_model_reads_an_inserted_flow_whole_and_a_called_one_cut(run, endpoint):
    write("config.toml", "limits.tool_output = 1000")
    source = "# root\n## use: long\nSee {{short}}.\n"
    source += flow("short", "return 'b' * 2000") + flow("long", "return 'a' * 2000")
    assert run(source, call("long"), done()).status == 0
    assert "b" * 2000 in endpoint.text(0)
    assert 100 < endpoint.told().count("a") < 1100


@pytest.mark.parametrize(
    "rejection", ["raise ValueError('bad')", "assert False, 'bad'", "fail('bad')", "return False"]
)
def test_a_flow_as_a_verifier(run, rejection):
    verifier = flow("judge", f"if input != 'right':\n    {rejection}", "use: fail")
    result = run("# root\n## verify: judge\nAnswer.\n" + verifier, done("wrong"), done("right"))
    assert result.out == "right\n"


def test_fail_ends_the_run_and_cannot_be_caught():
    result = run_flow("try:\n    fail('no way')\nexcept Exception:\n    return 1", "use: fail")
    assert result.status == 1
    assert "no way" in result.err


@pytest.mark.parametrize(
    "text",
    [
        "import os\nreturn os.environ['HOME']",
        "import os\nreturn os.getenv('HOME')",
        "from pathlib import Path\nreturn Path('a.gen').read_text()",
        "from pathlib import Path\nPath('made').write_text('x')",
    ],
)
def test_it_has_no_access_to_the_system(text):
    result = run_flow(text)
    assert result.status == 1
    assert result.out == ""
    assert not Path("made").exists()


def test_the_clock_is_in_the_time_zone_of_the_run():
    text = """
        from datetime import datetime, timezone
        return [datetime.now().isoformat(), datetime.now(timezone.utc).isoformat()]
    """
    local, utc = value_of(text, env={"TZ": "AAA-3"})
    assert (int(local[11:13]) - int(utc[11:13])) % 24 == 3


@pytest.mark.parametrize(
    ("loop", "flag", "value"),
    [
        ("pass", "--flow-seconds", 0.3),
        ("list_files('*')", "--flow-calls", 50),
        ("time.time()", "--flow-calls", 50),
        ("kept.append('x' * 1000000 + str(len(kept)))", "--flow-megabytes", 20),
    ],
)
def test_a_runaway_loop_ends_at_a_limit_that_cannot_be_caught(loop, flag, value):
    text = f"""
        import time
        kept = []
        try:
            while True:
                {loop}
        except BaseException:
            return "caught"
    """
    result = run_flow(text, "use: list_files", args=[flag, value, "-q"])
    assert result.status == 4
    assert result.out == ""
    assert flag in result.err


def test_a_run_goes_on_under_a_higher_limit():
    text = "for n in range(6):\n    append_file('log', str(n))"
    args = "--flow-calls", 3, "--record", "j.jsonl"
    assert run_flow(text, "use: append_file", args=args).status == 4
    assert mentals("replay", "j.jsonl").status == 4
    assert mentals("resume", "j.jsonl", "--flow-calls", 9).status == 0
    assert "".join(Path("log").read_text().split()) == "012345"


def test_the_time_of_calls_does_not_count_as_computing():
    text = "import time\ntime.sleep(0.6)\nreturn 1"
    assert value_of(text, args=["--flow-seconds", 0.3]) == 1


@pytest.mark.parametrize(
    ("how", "status"),
    [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9), ("timeout", 4)],
)
def test_a_stop_during_a_runaway_loop_leaves_no_worker(how, status):
    write(
        "a.gen", flow("root", "write_file('begun', '')\nwhile True:\n    pass", "use: write_file")
    )
    process = start("a.gen", "--flow-seconds", 60, *(["--timeout", 3] if how == "timeout" else []))
    eventually(Path("begun").exists)
    (worker,) = workers_of(process)
    try:
        before = worker.cpu_times().user
        eventually(lambda: worker.cpu_times().user > before + 0.05)
        if how != "timeout":
            (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
        assert process.wait(10) == status
        eventually(lambda: is_gone(worker.pid), seconds=5)
    finally:
        if not is_gone(worker.pid):
            worker.kill()
        finish(process)


def test_a_run_that_asks_no_model_imports_no_client():
    write("a.gen", flow("root", "return list_files('*')", "use: list_files"))
    result = installed("a.gen", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert "pydantic_monty" in imported
    assert not imported & {"openai", "httpx2", "llama_cpp"}


def test_a_flow_takes_no_attachment():
    result = run_flow("return 1", args=["--attach", write("note.txt", "text")])
    assert result.status == 2
    assert "attach" in result.err


BUSY_MACHINE = """
import asyncio, sys, threading, time
import mentals

def slowly(*arguments, call=asyncio.BaseEventLoop.call_soon_threadsafe, **options):
    handle = call(*arguments, **options)
    if threading.get_ident() not in [thread.ident for thread in threading.enumerate()]:
        time.sleep(0.2)
    return handle

class SlowShutdown:
    def __del__(self, sleep=time.sleep):
        sleep(0.4)

asyncio.BaseEventLoop.call_soon_threadsafe = slowly
sys.modules["slow_shutdown"] = SlowShutdown()
mentals.load("a.gen").run_sync(record=False)
"""


def test_the_process_ends_cleanly_when_a_thread_of_monty_is_late():
    write("a.gen", flow("root", "return 1"))
    assert subprocess.run([sys.executable, "-c", BUSY_MACHINE], check=False).returncode == 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("f'é\\t{same(range(2))} {same(range(2)):>7}'", "é\t[0, 1]  [0, 1]"),
        ("f'{same(1 + 1)=}'", "same(1 + 1)='2'"),
        ("f'''a\n{same(1 + 1)}'''", "a\n2"),
        ("shlex.join(map(str, range(2)))", "0 1"),
        ("shlex.join({'a b': 1}.keys())", "'a b'"),
    ],
)
def test_a_value_is_data_within_an_f_string_and_for_shlex(text, expected):
    assert value_of(f"import shlex\nreturn [{text}]", "use: same", more=SAME) == [expected]


def test_shlex_never_joins_the_letters_of_a_text():
    assert "list of words" in run_flow("from shlex import join\njoin(map(str, [1]))").err


@pytest.mark.parametrize(
    "text",
    [
        "next(n for n in [1, 2, 3] if n > 1)",
        "next((n for n in [1] if n > 1), 2)",
        "next(reversed([1, 2]))",
        "next(re.finditer('b', 'ab')).end()",
    ],
)
def test_next_takes_the_first_item_of_a_generator(text):
    assert value_of(f"import re\nreturn {text}") == 2


def test_a_substitution_gives_what_it_gives_in_python():
    calls = r"""[
        re.sub(r"(\w)(x)?", r"\1_\2\1b", "é a"),
        re.sub(r"(?P<stop>[.!]) ", r"\g<stop>\n\t\\n\g<0>$1", "a. b! c"),
        re.sub("A", lambda match: match[0] * 2, "aba", count=1, flags=re.I),
        re.sub(re.compile("a"), "$0", "aba", 1),
        re.compile("(a)").sub(r"\1\1x", re.sub("b", "a", "abc")).upper(),
    ]"""
    assert value_of(f"import re\nreturn {calls}") == eval(calls, {"re": re})


def test_a_class_may_have_a_sub_of_its_own():
    text = "class Sum:\n    def sub(self, n):\n        return -n\nreturn Sum().sub(1)"
    assert value_of(text) == -1


@pytest.mark.parametrize(
    "text",
    [
        "try:\n    read_file('absent')\nexcept ValueError:\n    pass",
        "try:\n    read_file('absent')\nfinally:\n    n = 1",
        "def read(name):\n    return read_file(name)\neach(read, ['absent'])",
    ],
)
def test_a_failed_call_is_shown_at_its_own_line(text):
    assert "a.gen:7: " in run_flow(text, "use: read_file").err


@pytest.mark.parametrize(
    ("text", "words"),
    [("return [*map(same, 'ab')]", "make the calls first"), ("raise ValueError(1)", "one text")],
)
def test_what_monty_cannot_do_is_said_plainly(text, words):
    assert words in run_flow(text, "use: same", more=SAME).err
