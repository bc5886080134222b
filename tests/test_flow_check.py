"""`check` finds a flow's mistakes at their lines, and passes every flow that works."""

from contextlib import suppress
from pathlib import Path

import pytest
from conftest import code, mentals, source_errors, write
from flows import flow, run_flow
from hypothesis import given, settings
from hypothesis import strategies as st

import mentals as package

USES = "use: read_file, write_file, review, same"
CALLEES = flow(
    "review",
    'return {"score": 2, "tags": ["a"], "notes": [{"line": 1, "text": "x"}]}',
    "output: { score: int, tags: [str], notes: [{ line: int, text: str }] }",
) + flow("same", "return input")
WORKING = Path(__file__).with_name("samples").joinpath("working-flows.txt").read_text()


@pytest.mark.parametrize("text", WORKING.split("\n\n"), ids=lambda text: text.split("\n")[0][2:])
def test_code_that_works_is_accepted(text):
    write("data.csv", "name,age\nAnn,30\nBob,4\n")
    result = package.load(write("a.gen", flow("root", text, USES) + CALLEES)).run_sync(record=False)
    assert result.error is None


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("revew('x')", "did you mean `review`"),
        ("list_files()", "add `## use: list_files`"),
        ("read_file()", "file_path"),
        ("read_file('f', lines=1)", "lines"),
        ("read_file(1)", "`str`"),
        ("review('x')['scor']", "scor"),
        ("same('x').splitline()", "splitline"),
        ("same('x') + 1", "+"),
        ("ask('Well?', type='{')", "bad type"),
        ("input()", "user_input"),
        ("eval('1')", "no `eval`"),
        ("open('f')", "read_file"),
        ("await same('x')", "`await`"),
        ("if True", "syntax error"),
        ("import subprocess", "cannot import"),
        ("from functools import cmp_to_key", "cannot import"),
        ("import statistics as s; s.correlation([1], [2])", "correlation"),
        ("import os; os.system('ls')", "system"),
        ("callable(same)", "callable"),
        ("raise ConnectionError('x')", "ConnectionError"),
        ("input.translate({})", "translate"),
        ("{1}.difference_update({2})", "difference_update"),
        ("del n", "Monty"),
        ("class Odd(Exception): pass", "cannot inherit"),
        ("votes = {'a': 1}; max(votes, key=votes.get)", "lambda item: votes.get(item)"),
        ("list(map(same, 'ab'))", "make the calls first"),
        ("sorted('ab', key=lambda word: review(word)['score'])", "make the calls first"),
        ("', '.join(map(same, 'ab'))", "make the calls first"),
        ("import shlex; ' '.join(map(shlex.quote, 'ab'))", "make the calls first"),
        ("set(map(str.strip, 'ab'))", "cannot pass a method"),
        ("max('ab', key=same)", "make the calls first"),
    ],
)
def test_a_mistake_is_reported_at_its_line(line, words):
    error, *_ = source_errors(flow("root", f"n = 1\n{line}", USES) + CALLEES)
    assert error.startswith("a.gen:7:")
    assert words in error


def test_a_run_spends_nothing_on_a_flow_with_a_mistake():
    result = run_flow("write_file('made', '')\nmissing()", "use: write_file")
    assert result.status == 2
    assert not Path("made").exists()
    assert mentals("check", "a.gen").status == 2


@pytest.mark.parametrize("name", ["ask", "each", "input", "variables"])
def test_a_built_in_name_cannot_be_an_instruction(name):
    assert source_errors(flow("root", "return 1", f"use: {name}") + f"# {name}\nWork.")


def test_a_callee_that_needs_an_input_must_get_one():
    source = flow("root", "job()", "use: job") + code("job", "cat", "input: a text")
    assert "needs an input" in source_errors(source)[0]


def test_the_graph_has_a_flows_callees():
    write("a.gen", flow("root", "return same('x')", USES) + CALLEES)
    graph = mentals("check", "a.gen", "--graph").out
    assert "review" in graph
    assert "read_file" in graph


FILLERS = ["", "# é 😀", "a = 'é😀\u2028\x0c'", 'b = """\n# x\n## y: z\n"""', "c = [1,\n     2]"]


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(FILLERS), max_size=4),
    st.sampled_from(["", "   "]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["missing", "eval", "callable", "$", "1 // int('0')"]),
)
def test_an_error_points_at_its_place_in_an_imported_file(fillers, indent, newline, mistake):
    block = "\n".join(["```python", *fillers, f"d = ['é😀', {mistake}]", "return 1", "```"])
    lines = ["Tëxt.", "# root", "## run: flow", *(indent + line for line in block.split("\n"))]
    write("lib.gen", newline.join(lines))
    write("a.gen", flow("root", "return lib()", "use: ./lib.gen"))
    place = f"lib.gen:{len(lines) - 2}:"
    try:
        assert place in package.load("a.gen").run_sync(record=False).error
    except package.MentalsError as error:
        assert error.diagnostics[0].lines()[0].startswith(f"{place}{len(indent) + 12}:")


WORDS = """return yield lambda: def f(): class import from . * os re if else for in while global
    nonlocal del try: except finally: with as match case async raise break ask( each( same( input
    variables[ variables.get( answer n ( ) [ ] { } , : = := == 'é' "x.json" f"{ ' \"\"\" 1 \\ # @
    type= ** 1e999 b'x' '\\ud800' __future__ __debug__ None"""
PIECES = WORDS.split()
TEXTS = st.lists(st.sampled_from([*PIECES, "\n", "\n  ", "\0", "\r", "\x0c", "\t"]), max_size=8)
STATEMENTS = ["return", "yield 1", "break", "nonlocal n", "global n", "from . import x", "del n"]
STATEMENTS += [
    "from os import *",
    "from __future__ import annotations",
    "import a.b as c",
    "n: int",
]
STATEMENTS += ["x = " + "-" * 900 + "1", "x = 1" + " + 1" * 900, "'\\ud800'", "return *[1], 2"]
STATEMENTS += ["variables['']", "variables['a b']", "variables['input']", "ask('?', 1, '\\0.json')"]
STATEMENTS += ["ask('?', 1, '\\ud800.json')", "x = " + "9" * 5000, "def f(a, a): pass", "f'{n!z}'"]


def check(source):
    with suppress(package.MentalsError):
        package.load(write("a.gen", source))


@settings(max_examples=60)
@given(TEXTS.map(" ".join) | st.lists(st.sampled_from(STATEMENTS), max_size=3).map("\n".join))
def test_no_block_crashes_check(text):
    check(f"# root\n## run: flow\n## use: same\n```\n{text}\n```\n# same\nSay it.")


@pytest.mark.parametrize("text", STATEMENTS, ids=lambda text: text[:20])
def test_no_odd_statement_crashes_check(text):
    check(flow("root", text))


@given(TEXTS.map(" ".join) | st.text(max_size=20))
def test_no_condition_crashes_check(text):
    check(f"# root\n## output: {{ n: int }}\n## success: {text}\nWork.")


@pytest.mark.parametrize(
    ("text", "warns"),
    [
        ("all(same(word) for word in 'ab')", True),
        ("next(word for word in 'ab' if ask(word, type='bool'))", True),
        ("all([same(word) for word in 'ab'])", False),
        ("any(len(word) for word in same('ab'))", False),
    ],
)
def test_calls_that_python_would_leave_out_get_a_warning(text, warns):
    write("a.gen", flow("root", f"return {text}", USES) + CALLEES)
    result = mentals("check", "a.gen")
    assert ("does not stop early" in result.out + result.err) == warns


def test_a_flows_own_name_is_not_taken_for_a_tool_of_its_server():
    text = "data = {}\ndef field(name):\n    return data[name]\nreturn field(lookup())"
    assert mentals("check", write("a.gen", flow("root", text, "use: mcp:any"))).status == 0
