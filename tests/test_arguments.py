"""`## args:` gives an agent positionals, switches and choices, and `mentals new` a first agent."""

import json
import os
from contextlib import suppress
from pathlib import Path

import pytest
from conftest import code, installed, mentals, source_errors, write
from hypothesis import given
from hypothesis import strategies as st
from scripted import done

from mentals.lang.arguments import as_declaration, declared_arguments
from mentals.lang.diagnostics import Report
from mentals.lang.outline import Line

ARGS = "args: since, until = HEAD, --draft: bool, --for: users | devs = users, --top: int = 3"
NOTES = code("root", 'echo "$VAR_since $VAR_until $VAR_draft $VAR_for $VAR_top"', ARGS)


@pytest.mark.parametrize(
    ("words", "out"),
    [
        ("v1", "v1 HEAD false users 3"),
        ("--draft v1 v2 --for DEVS --top=-1", "v1 v2 true devs -1"),
        ("v1 --draft --no-draft", "v1 HEAD false users 3"),
        ("--since v0 v2 --var draft=Yes", "v0 v2 true users 3"),
        ("-- -v1", "-v1 HEAD false users 3"),
    ],
)
def test_arguments_become_variables(words, out):
    assert mentals(write("a.gen", NOTES), *words.split()).out == f"{out}\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "needs a value for `since`"),
        ("a b c", "takes 2 arguments, so `c` is one too many"),
        ("a --for ops", "`for` is one of users, devs, and not `ops`"),
        ("a --top 1.5", "`top` is a whole number"),
        ("a --draft=maybe", "does not take a value"),
        ("a --var draft=maybe", "true or false"),
        ("a --drafts", "--draft"),
    ],
)
def test_a_wrong_argument_is_exit_2(words, message):
    result = mentals(write("a.gen", NOTES), *words.split())
    assert result.status == 2
    assert message in result.err


def test_the_words_after_the_positionals_are_the_input(run, endpoint):
    source = "# root\n## input: a text\n## args: to, --note = ''\nInto {{to}}.{{note}}"
    run(source, done(), args=["French", "good", "day"])
    assert endpoint.told().startswith("Into French.\n")
    assert "good day" in endpoint.told()
    run(source, done(), args=["Dutch"], piped="from a pipe")
    assert "from a pipe" in endpoint.told()


def test_the_help_shows_them():
    shown = " ".join(mentals(write("a.gen", NOTES), "--help").out.split())
    assert "a.gen SINCE [UNTIL] [OPTIONS]" in shown
    assert "SINCE required UNTIL default: HEAD" in shown
    assert "--draft default: false --for users|devs default: users --top N default: 3" in shown


@pytest.mark.parametrize(
    ("line", "offered"),
    [("--dr", ["--draft"]), ("--for d", ["devs"]), ("x p", ["prod"])],
)
def test_the_shell_completes_them(line, offered):
    write(
        "a.gen", code("root", "true", "args: a, b: prod | test, --draft: bool, --for: users | devs")
    )
    words = f"mentals a.gen {line}"
    env = {"_MENTALS_COMPLETE": "bash_complete", "COMP_WORDS": words}
    result = installed(env=env | {"COMP_CWORD": str(words.count(" "))})
    assert [each.partition(",")[2] for each in result.out.split()] == offered


def test_a_batch_checks_each_rows_values():
    rows = write("in.csv", "since,draft,for\nv1,TRUE,\nv2,,ops\n")
    mentals("batch", write("a.gen", NOTES), rows, "--out=out.jsonl")
    first, second = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert first["output"] == "v1 HEAD true users 3"
    assert "one of users, devs" in second["error"]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("## args: --n: int = many", "a whole number"),
        ("## args: --n: colour", "is not bool, int"),
        ("## args: a = 1, b", "cannot follow one with a default"),
        ("## args: a, a", "already defined"),
        ("## args: a\n{{a}}x{{/a}}", "already defined"),
        ("## args: --a b", "an argument is NAME"),
        ("## args: input", "needs no declaration"),
        ("## use: b\n# b\n## args: a", "whole agent's arguments"),
    ],
)
def test_a_bad_declaration_is_a_source_error(lines, words):
    assert words in " ".join(source_errors(f"# root\n{lines}"))


def test_a_heading_about_arguments_is_still_prose(run, endpoint):
    run("# root\n## args: those of the function\n## Args: x, y", done())
    assert endpoint.told().startswith("## args: those of the function\n## Args: x, y")


@given(st.text("ab1 ,:=|-\"'", max_size=25))
def test_any_declaration_gives_valid_defaults_or_an_error(text):
    with suppress(ValueError):
        as_declaration(text)
    for variable in declared_arguments(Line(1, text), Report("a.gen", text)):
        assert not variable.default or variable.checked(variable.default) == variable.default


def test_strict_checking_fails_on_a_warning():
    write("a.gen", "# root\n## args: --unused = 1\nHi.")
    assert mentals("check", "a.gen").status == 0
    result = mentals("check", "--strict", "a.gen")
    assert result.status == 2
    assert "nothing uses the argument `unused`" in result.err


def test_a_new_agent_is_clean_passes_offline_and_runs(stage):
    assert mentals("new", "team/digest").status == 0
    assert os.access("team/digest.gen", os.X_OK)
    assert mentals("check", "--strict", "team/digest.gen").status == 0
    tested = mentals("test", "team/digest.gen")
    assert tested.status == 0
    assert "2 passed" in tested.out
    stage("", done("Short."))
    assert mentals("team/digest.gen", "one two three four five").out == "Short.\n"


def test_a_new_agent_overwrites_nothing():
    write("a.test.toml", "mine")
    assert mentals("new", "a.gen").status == 2
    assert os.listdir() == ["a.test.toml"]


def test_a_quote_groups_only_at_the_start_of_a_value():
    source = code("root", 'echo "$VAR_a|$VAR_b|$VAR_c"', "args: a = don't, b = won't, c = 'x, y'")
    assert mentals(write("a.gen", source)).out == "don't|won't|x, y\n"
