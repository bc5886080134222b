"""These tests say what a file means; those named `compat` hold for the C++ interpreter's files."""

import re
from pathlib import Path

import pytest
from conftest import code, mentals, write
from scripted import call, done

from mentals.base.errors import UsageError
from mentals.lang.diagnostics import SourceError
from mentals.lang.directives import DIRECTIVES
from mentals.lang.instruction import Prose, fill
from mentals.lang.link import analyze
from mentals.lang.sources import MAIN, Source
from mentals.run.loader import load_program


def load(source):
    return load_program(write("a.gen", source))


def body(source, name="root"):
    (found,) = (each for each in load(source).instructions.values() if each.name == name)
    return fill(found.body.text, {})


def uses(source):
    return [use.name for use in load(source).root.uses]


def warnings(source):
    return [(w.position.line, w.message) for w in load(source).warnings]


def test_compat_comments_are_dropped_outside_fences():
    source = "#!/usr/bin/env mentals\n/// top\nHelp.\n# root\nOne\n/// gone\n```\n/// kept\n```\n"
    assert body(source) == "One\n```\n/// kept\n```"
    assert load(source).help == "Help."


@pytest.mark.parametrize("rule", ["-----", "====================="])
def test_compat_a_rule_may_follow_the_name_and_directives_stand_anywhere(rule):
    source = (
        f"# root\n{rule}\n\n\n## Use: read_file\nFirst.\n\n##max-context:4\nLast.\n## use: fail"
    )
    assert uses(source) == ["read_file", "fail"]
    assert load(source).root.body.max_context == 4
    assert body(source) == "First.\n\nLast."


@pytest.mark.parametrize(
    "directive",
    [
        "## use: read_file,\n    write_file,\n\tfail",
        "## use: read_file\n  write_file, fail",
        "## use:\n  - read_file\n  - write_file\n  - fail",
        "## USE : `Read_File`, write_file,, fail, fail,",
    ],
)
def test_compat_use_continues_on_indented_lines(directive):
    source = f"# root\n{directive}\nText."
    assert uses(source) == ["read_file", "write_file", "fail"]
    assert body(source) == "Text."


def test_indented_prose_after_use_is_body_text():
    assert body("# root\n## use: fail\n    Do the work.") == "    Do the work."


@pytest.mark.parametrize(
    "line",
    [
        "## User: Ann",
        "## Input: 4 5 8 2",
        "## user: Ann",
        "## Model: a linear one",
        "## Steps",
        "### use: fail",
        "## context: a shop",
        "# Two words",
        "# - grass, green",
        "#tag",
        "Title\n=====",
        "```\n# helper\n## use: fail\n```",
        "1. ```sh\n   # helper\n   ```",
        "- item\n  # nested",
        "- steps\n  - ```sh\n    ls\n    ```",
        "a <b> & *c* \\_ &amp;  \n\tindented",
    ],
)
def test_compat_other_headings_are_body_text_as_written(line):
    source = f"# root\n{line}\nEnd."
    assert body(source) == f"{line}\nEnd."
    assert uses(source) == []
    assert warnings(source) == []


@pytest.mark.parametrize("before", ["> a quote", "<task>", "<!-- open", "<script>", "- item"])
def test_nothing_but_a_fence_hides_a_heading(before):
    assert body(f"# root\n## use: helper\n{before}\n# helper\nHelp.", "helper") == "Help."


@pytest.mark.parametrize("name", ["критик", "总结", "ผู้ช่วย", "सहायक", "__init__", "step-2"])
def test_names_are_words_in_any_script_and_case(name):
    assert uses(f"# ROOT #\n## use: {name.upper()}\n# {name}\nHelp.") == [name]


def test_directives_set_their_values():
    root = load(
        "# root\n## Keep Context: FALSE\n## model: small\n## temperature: 0\n"
        "## description: Sums.\n## input: Nothing\nText."
    ).root
    assert root.body.keep_context is False
    assert root.body.model == "small"
    assert root.body.temperature == 0
    assert root.description == ("Sums.",)
    assert root.input == ()


ERRORS = [
    ("", "1:1", "there is no `root`"),
    ("Text\n#root\n", "2:1", "write exactly `# root`"),
    ("# root\n# a\n# A\n", "3:3", "already defined on line 2"),
    ("{{a}}1{{/a}}\n{{a}}2{{/a}}\n# root", "2:1", "already defined on line 1"),
    ("# root\n## use: fail, read_fiel", "2:15", "did you mean `read_file`?"),
    ("# root\n## use: fail,\n   nope", "3:4", "unknown name `nope`"),
    ("# root\n## use: fail read_file", "2:9", "separated by commas"),
    ("# root\n## keep_context: flase", "2:18", "`true` or `false`"),
    ("# root\n## MAX_CONTEXT: -1", "2:17", "bad value"),
    ("# root\n## temperature: nan", "2:17", "0 to 2"),
    ("# root\n## input:", "2:10", "bad value"),
    ("# root\n## model: a\n## model: b", "3:11", "already set on line 2"),
    ("# root\n## uses: read_file", "2:4", "did you mean `use`?"),
    ("# root\n## ues: read_file", "2:4", "did you mean `use`?"),
    ("# root\n## max_contxt: 5", "2:4", "did you mean `max_context`?"),
    ("# root\n## confirm: fail", "2:13", "can never call `fail`"),
    ("# root\n## confrim: fail", "2:4", "did you mean `confirm`?"),
    ("# root\n```json\n{}\n```<<CALL>>\n# helper", "2:1", "hides `helper` on line 5"),
    ("# root\n## use: b\n```\n# b\n```", "2:9", "inside the code fence of line 3"),
]


@pytest.mark.parametrize(("source", "place", "words"), ERRORS)
def test_source_errors(source, place, words):
    with pytest.raises(SourceError) as raised:
        load(source)
    assert re.search(rf"a\.gen:{place}: error", str(raised.value))
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("# root\n# idle\nText", 2, "nothing reaches `idle`"),
        ("# root\nSay {{what}} and {{what}}", 2, "unknown variable `what`"),
        ("# root\nUse read_file, from memory; do not fail", 2, "names `read_file`"),
        ("# root\nThen call `fail`", 2, "names `fail`"),
        ("# root\n## use: memory\n# memory\nText", 3, "hides the tool"),
        ("---\n# settings\nmodel: x\n---\n# root", 1, "front matter"),
        ("---\nmodel: x\n# note\n---\n# root", 1, "front matter"),
        ("# root\n## Verify: tests", 2, "body text"),
        ("# root\n## output: a short list", 2, "body text"),
        ("# root\n## keep_context false", 2, "body text"),
        ("## use: fail\n# root", 1, "before the first instruction"),
        ("# root\n```\ncode", 2, "never closed"),
        ("# root\n{{/a}}", 2, "closes no variable"),
    ],
)
def test_warnings(source, line, words):
    ((at, message),) = warnings(source)
    assert at == line
    assert words in message


def test_all_errors_come_together_with_a_caret_before_any_request(run, endpoint):
    result = run("# root\n## use: 总结, critc\n## max_context: few\n# critic\nJudge.\n# 总结")
    assert result.status == 2
    assert result.out == ""
    assert endpoint.requests == []
    assert (
        "a.gen:2:13: error: unknown name `critc` in `use`\n"
        "  2 | ## use: 总结, critc\n"
        "    |               ^^^^^ did you mean `critic`?\n"
        "a.gen:3:17: error: bad value for `max_context`\n"
    ) in result.err


def analysis_of(source, files):
    def read(importer, path):
        if path not in files:
            raise UsageError(f"there is no file {path}")
        return Source(path, path, files[path])

    return analyze(Source(MAIN, "a.gen", source), "", read, lambda id: None, ["fail"], ())


def test_an_analysis_keeps_its_scopes_after_errors():
    source = "{{tone}}dry{{/tone}}\n# root\n## use: critc, b.gen, gone.gen\n# critic\nJudge."
    analysis = analysis_of(source, {"b.gen": "# root\n## max_context: few"})
    errors = [str(each.position) for each in analysis.diagnostics if each.severity == "error"]
    assert errors == ["a.gen:3:9", "a.gen:3:23", "b.gen:2:17"]
    assert analysis.program is None
    assert list(analysis.scopes) == [MAIN, "b.gen"]
    assert analysis.scopes[MAIN].sections["critic"].position.line == 4
    assert list(analysis.scopes[MAIN].syntax.variables) == ["tone"]


def test_an_analysis_with_only_warnings_has_a_program():
    analysis = analysis_of("# root\nSay {{what}}.", {})
    assert [each.severity for each in analysis.diagnostics] == ["warning"]
    assert analysis.program.root.name == "root"


def test_each_directive_for_a_model_has_a_field_and_is_idle_on_code():
    keys = {key for key, row in DIRECTIVES.items() if row.is_for_model}
    assert keys - {"use"} == set(Prose._fields) - {"text", "insertions", "is_question"}
    ((_, message),) = warnings(code("root", "true", "memory: notes"))
    assert "`memory` does nothing here" in message


def test_a_closing_tag_pairs_with_the_nearest_opening_tag():
    program = load("# root\nBe {{tone}}.\n{{tone}}\ndry\n# not_one\n## use: fail\n{{/tone}}\nEnd.")
    assert (
        fill(program.root.body.text, program.values({})[""])
        == "Be dry\n# not_one\n## use: fail.\nEnd."
    )
    assert len(program.instructions) == 1
    assert program.root.uses == ()


def test_tags_in_a_fence_define_nothing():
    text = "Greet {{a}}.\n```\n{{a}}x{{/a}}\n```"
    assert body(f"# root\n{text}") == text


def test_compat_input_reaches_every_instruction_and_unknown_names_stay(run, endpoint):
    source = (
        "{{a}}{{b}}{{/a}}{{b}}B{{/b}}\n# root\n## use: x\n{{a}} {{odd}}\n# x\n\nX\n\n<{{input}}>"
    )
    run(source, call("x"), done(), done(), args=["--input=# y {{b}}"])
    assert endpoint.told(0) == "{{b}} {{odd}}\n\nInput:\n# y {{b}}"
    assert endpoint.told(1) == "X\n\n<# y {{b}}>"


def test_input_that_root_inserts_is_sent_once(run_here, endpoint):
    run_here('# root\necho "{{input}}"', done(), input="marco")
    assert endpoint.text().count("marco") == 1


def test_compat_an_instruction_hides_the_tool_of_its_name(run, endpoint):
    source = "# root\n## use: write_file\nGo.\n# write_file\nPretend."
    run(source, call("write_file", file_path="f", content="x"), done(), done())
    assert "Pretend." in endpoint.told(1)
    assert not Path("f").exists()


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_as_people_save_them(encoding, line_end):
    source = "#!/usr/bin/env mentals\n# root\n## use: fail\n\nCafé “crème”, 5 €.\nEnd.\n"
    program = load(source.replace("\n", line_end).encode(encoding))
    assert program.root.body.text == ("Café “crème”, 5 €.\nEnd.",)
    assert len(program.warnings) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"\x7fELF\0\0\x81\x8d", "is not text"), (b"a" * (5 * 2**20 + 1), "limit of 5 MB")],
    ids=["binary", "large"],
)
def test_a_file_that_is_no_agent(content, words):
    result = mentals(write("a.gen", content))
    assert result.status == 2
    assert words in result.err


def test_check_reports_every_file_and_draws_the_graph():
    write("good.gen", "{{model}}x{{/model}}\n# root\n## use: end, fail\n# end\n## use: root, fail")
    write("bad.gen", "# root\n## use: nope")
    result = mentals("check", "bad.gen", "missing.gen", "good.gen")
    assert result.status == 2
    assert result.out == ""
    assert all(text in result.err for text in ["bad.gen:2:9", "missing.gen", "option --model"])
    result = mentals("--graph", "check", "good.gen")
    assert result.status == 0
    assert [line.strip() for line in result.out.splitlines()] == [
        *("flowchart TD", 'i0["root"]', 'i1["end"]', 't0(["fail"])'),
        *("i0 --> i1", "i0 --> t0", "i1 --> i0", "i1 --> t0"),
    ]
