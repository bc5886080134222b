"""`each` returns its results in order, and overlaps the calls that may overlap."""

import re
import threading
from pathlib import Path

import pytest
from conftest import code, mentals, write
from flows import flow, run_flow, value_of
from scripted import done, text_in

SAME = flow("same", "return input")
JUDGE = "# judge\nJudge it.\n"


def word_in(request):
    return re.findall(r"word\d", text_in(request["messages"][-1]))[0]


@pytest.mark.parametrize("function", ["judge", "lambda w: judge(w)", "lambda w: ask('Well?', w)"])
def test_calls_overlap_and_their_results_keep_their_order(run, function):
    all_asked = threading.Barrier(3)

    def reply(request):
        all_asked.wait(20)
        return done(word_in(request))

    text = f"return each({function}, ['word1', 'word2', 'word3'])"
    result = run(flow("root", text, "use: judge") + JUDGE, reply, reply, reply)
    assert result.json == ["word1", "word2", "word3"]


def test_effects_keep_their_order_unless_the_author_allows_otherwise():
    job = code("job", "n=$(cat); [ $n = 1 ] && sleep 0.5; echo $n >> log")
    run_flow("each(job, [1, 2])", "use: job", more=job)
    assert Path("log").read_text() == "1\n2\n"
    Path("log").unlink()
    run_flow("each(job, [1, 2])", "use: job", "parallel: true", more=job)
    assert Path("log").read_text() == "2\n1\n"


def test_each_item_has_a_fresh_context(run, endpoint):
    text = "judge('word1')\neach(judge, ['word2', 'word3'])\njudge('word4')"
    source = flow("root", text, "use: judge") + JUDGE
    assert run(source, *[done()] * 4, args=["--concurrency", 1]).status == 0
    seen = [re.findall(r"word\d", endpoint.text(index)) for index in range(4)]
    assert seen == [["word1"], ["word2"], ["word3"], ["word1", "word4"]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("each(same, [])", []),
        ("each(same, {'a': 1})", ["a"]),
        ("each(len, ['ab'])", [2]),
        ("each(function=same, items=(w for w in 'ab'))", ["a", "b"]),
        ("each(lambda w: same(w) + '!', ['a', 'b'])", ["a!", "b!"]),
        ("each(lambda w: same(same(w) + '!'), ['a', 'b'])", ["a!", "b!"]),
        ("each(lambda w: each(same, list(w)), ['ab', 'c'])", [["a", "b"], ["c"]]),
        ("each(lambda w: [it for it in map(same, w)], ['ab', 'c'])", [["a", "b"], ["c"]]),
        ("each(lambda w: each(len, map(same, w)), ['ab', 'c'])", [[1, 1], [1]]),
        ("each(lambda w: same(*map(same, w)), ['a', 'c'])", ["a", "c"]),
    ],
)
def test_any_function_and_any_items(text, expected):
    assert value_of(f"return {text}", "use: same", more=SAME) == expected


def test_a_text_is_no_list_of_items():
    result = run_flow("return each(same, 'ab')", "use: same", more=SAME)
    assert result.status == 1
    assert "splitlines" in result.err


@pytest.mark.parametrize(("parallel", "made"), [("false", "ab"), ("true", "abcd")])
def test_the_first_failure_is_raised_with_its_item(parallel, made):
    job = code("job", "w=$(cat); echo $w >> log; [ $w = a ] || [ $w = c ]")
    result = run_flow("each(job, list('abcd'))", "use: job", f"parallel: {parallel}", more=job)
    assert result.status == 1
    assert "item 2 of 4, 'b'" in result.err
    assert "".join(sorted(Path("log").read_text().split())) == made


def test_an_error_in_the_function_keeps_its_class_and_names_the_item():
    text = """
        try:
            each(int, ["x"])
        except ValueError:
            each(lambda n: 1 / n, [1, 0])
    """
    assert "item 2 of 2, 0: ZeroDivisionError" in run_flow(text).err


def test_a_missing_key_names_the_item():
    result = run_flow("each(lambda row: row['n'], [{'n': 1}, {}])")
    assert "item 2 of 2, {}: KeyError" in result.err


def test_a_later_error_is_not_blamed_on_an_item():
    result = run_flow("try:\n    each(int, ['x'])\nexcept ValueError:\n    raise KeyError('k')")
    assert "KeyError" in result.err
    assert "item 1" not in result.err


def test_a_flow_goes_on_after_it_has_caught_a_failed_item():
    write("f", "text")
    text = """
        try:
            each(read_file, ["absent", "f"])
        except RuntimeError:
            return each(read_file, ["f", "f"])
    """
    assert value_of(text, "use: read_file") == ["text", "text"]


def test_nested_flows_need_only_one_slot():
    row = flow("row", "return each(same, list(input))", "use: same", "output: [str]")
    write("a.gen", flow("root", "return each(row, ['ab', 'cd'])", "use: row") + row + SAME)
    assert mentals("a.gen", "--concurrency", 1).json == [["a", "b"], ["c", "d"]]
