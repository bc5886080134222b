"""A guard holds or is an error, and no text of an agent is dropped silently."""

import cProfile
from pathlib import Path

import pytest
from conftest import agent_using, code, mentals, source_errors, write
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scripted import call, done

from mentals.config.tables import Limits, Sandbox
from mentals.lang.instruction import fill
from mentals.lang.link import program_from
from mentals.lang.program import reachable_from
from mentals.lang.reachability import Reachability
from mentals.lang.sources import MAIN, Sources
from mentals.run.loader import load_program

WRITER = (
    "# root\n## use: write_file, append_file, critic\n{}\nWrite.\n# critic\n## use: fail\nJudge."
)
SKILL = "---\nname: style\ndescription: How to write.\n---\n"


def load(source, **options):
    return load_program(write("a.gen", source), **options)


def losses(source):
    return [each.message for each in load(source).warnings if each.is_serious]


def test_a_heading_in_capitals_stops_the_run_even_under_quiet(run, endpoint):
    result = run("# root\nSummarise.\n\n# STEPS\nRead it all.", done(), args=["-q"])
    assert result.status == 2
    assert "a.gen:4:3: error" in result.err
    assert "`## STEPS`" in result.err
    assert endpoint.requests == []


@pytest.mark.parametrize("name", ["OUTPUT", "Steps", "ШАГИ", "STEP_1", "OUTPUT-FORMAT"])
def test_an_unreached_heading_is_an_error(name):
    (error,) = source_errors(f"# root\nGo.\n# {name}\nMore.")
    assert f"`## {name}`" in error


@pytest.mark.parametrize("section", ["# spare\nText", "# 步骤\nText", "# Spare\n## input: a text"])
def test_an_unreached_instruction_is_a_loss(section):
    (message,) = losses(f"# root\nGo.\n{section}")
    assert "never sent" in message


def test_a_name_in_capitals_that_is_used_is_an_instruction():
    assert load("# ROOT\n## use: SQL\nGo.\n# SQL\nWrite a query.").warnings == ()


@pytest.mark.parametrize(("name", "use"), [("root", "./b.gen"), ("sum", "./b.gen#sum")])
def test_a_heading_that_cuts_an_imported_body_short_is_an_error(name, use):
    write("b.gen", f"# {name}\nAdd.\n# STEPS\nOne.\n# OUTPUT\nTwo.")
    errors = source_errors(agent_using(use))
    assert [each.partition(": ")[0] for each in errors] == ["b.gen:3:3", "b.gen:5:3"]
    assert mentals("check", "--libraries", "b.gen").status == 2


@pytest.mark.parametrize(
    "library",
    [
        "# sum\nAdd.\n# other\nText.",
        "# SUM\nAdd.\n# OTHER\nText.",
        "# sum\nAdd.\n# SQL\n## input: a question\nText.",
        "# sum\nAdd.\n# other\n## use: SQL\n# SQL\nText.",
    ],
)
def test_what_is_simply_not_imported_is_no_loss(library):
    write("b.gen", library)
    assert load(agent_using("./b.gen#sum")).warnings == ()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("---\nmodel: x\n---\n# root", "front matter"),
        ("## use: fail\n# root", "before the first instruction"),
        ("# root\n{{input}}text{{/input}}", "sets nothing"),
        ("# root\nAs in {{example}}this one{{/example}}.", "nothing inserts the variable"),
        ("# root\nCafé".encode("cp1252"), "Windows-1252"),
    ],
)
def test_each_loss_of_text_is_marked(source, words):
    (message,) = losses(source)
    assert words in message


def test_a_warning_about_text_that_is_sent_is_no_loss():
    (warning,) = load("# root\nSay {{what}}.").warnings
    assert not warning.is_serious


def test_a_schema_file_in_windows_1252_is_a_loss():
    write("s.json", '{"enum": ["café"]}'.encode("cp1252"))
    assert losses("# root\n## output: s.json") == [
        "s.json is not UTF-8, and was read as Windows-1252"
    ]


def test_the_user_and_the_model_are_told_of_a_skill_in_windows_1252(run, endpoint):
    write("style/SKILL.md", f"{SKILL}Say café.".encode("cp1252"))
    result = run(agent_using("./style/SKILL.md"), call("style"), done())
    assert "style/SKILL.md is not UTF-8" in result.err
    assert "Say café.\n\n[not UTF-8: read as Windows-1252]" in endpoint.told()


def test_a_capitalised_confirm_writes_nothing(run):
    writing = call("write_file", file_path="f", content="x")
    result = run(WRITER.format("## Confirm: write_file"), writing, done(), args=["-q"])
    assert result.status == 2
    assert "`## confirm: NAME`" in result.err
    assert not Path("f").exists()


@pytest.mark.parametrize(
    "line",
    [
        "## CONFIRM: Write_File, append_file",
        "## Confirm: write_file and append_file",
        "## Confirm: `write_file`.",
        "## Confirm: write_file (always)",
        "## Confirm: write_flie",
        "## Confirm: mcp:git",
        "## Confrim: write_file",
        "## **Confirm:** write_file",
        "### confirm: write_file",
        "# confirm: write_file",
        "##Confirm:write_file",
        "##confirm write_file",
        "## Confirm write_file",
        "### confirm mcp:git",
        "## confirm = write_file",
        "## confirm\uff1awrite_file",
        "confirm: write_file",
        "Text.\n    ## confirm: write_file",
        "## confirm: write_file,\n   append_file",
        "## confirm: write_file\n   append_file",
        "## Verify: critic",
        "## VERIFY: critc",
        "## Verfiy: critic",
        "## verify critic",
        "## Verify: ./checks.gen#short",
    ],
)
def test_a_guard_that_would_be_prose_is_an_error(line):
    (error,) = source_errors(WRITER.format(line))
    assert "guards nothing" in error


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("## confirm: write_file\n" + agent_using("write_file"), "below `# root`"),
        ("## Confirm: write_file\n" + agent_using("write_file"), "below `# root`"),
        ("---\nconfirm: [write_file]\n---\n" + agent_using("write_file"), "front matter"),
        ("---\nconfirm:\n  - write_file\n---\n" + agent_using("write_file"), "front matter"),
        ("---\nsandbox: true\n---\n# root", "under [sandbox]"),
        (agent_using("write_file") + "```\n## confirm: write_file", "close the code fence"),
        (agent_using("mcp:db") + "## Confirm: query", "guards nothing"),
        (agent_using("./b.gen") + "## Confirm: refund", "guards nothing"),
    ],
)
def test_a_guard_in_the_wrong_place_or_on_a_distant_name_is_an_error(source, words):
    write("b.gen", agent_using("refund") + code("refund", "true"))
    errors = [each for each in source_errors(source) if ": error: " in each]
    assert len(errors) == 1
    assert words in errors[0]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("## sandbox: true", "`enabled` under [sandbox] in config.toml, or pass --sandbox"),
        ("## deny: network", "`deny` under [sandbox]"),
        ("## max_steps: 5", "`max_steps` under [limits]"),
        ("## timeout: 30", "`timeout` under [limits]"),
        ("## Sandbox: Yes", "--sandbox"),
        ("## sandbox true", "--sandbox"),
        ("## sandbx: true", "--sandbox"),
        ("## Confirm: true", "--confirm"),
        ('## DENY = ["run", "write_file"]', "--deny"),
        ("## Allow-Net: false", "--allow-net"),
        ("## allow_write: out/, /tmp/x", "--allow-write"),
        ("### Max Steps: 1,000", "--max-steps"),
        ("## limits.max_cost: $0.50", "--max-cost"),
        ("## Timeout: 5 minutes", "--timeout"),
        ("## notes: 3", "`notes` under [limits]"),
        ("## toolTimeout: 30s", "`tool_timeout` under [limits]"),
    ],
)
def test_a_setting_in_an_agent_is_an_error_that_says_where_it_belongs(line, words):
    result = mentals("check", write("a.gen", f"# root\n{line}\nGo."))
    assert result.status == 2
    assert words in result.err


@pytest.mark.parametrize("key", [*Sandbox._fields, *Limits._fields])
def test_the_language_knows_every_rule_and_limit(key):
    (error,) = source_errors(f"# root\n## {key.replace('confirm', 'Confirm')}: 1")
    assert f"set `{key}` under" in error


@pytest.mark.parametrize(
    "line",
    ["## Verify tests", "## Verify memory", "### VERIFY TESTS", "## Confirm tests", "## Notes: 3"],
)
def test_an_ordinary_heading_that_happens_to_hold_a_name_is_sent(run, endpoint, line):
    result = run(f"# root\n## use: tests, memory\n{line}\nGo.\n# tests\nRun them.", done())
    assert result.status == 0
    assert f"{line}\nGo." in endpoint.text()


@pytest.mark.parametrize(
    ("value", "meant"),
    [
        ("bash", "execute_bash_command"),
        ("Shell", "execute_bash_command"),
        ("bash commands", "execute_bash_command"),
        ("write", "write_file"),
        ("writes", "write_file"),
        ("write file", "write_file"),
        ("write_file, bash", "execute_bash_command"),
    ],
)
def test_a_confirm_of_part_of_a_tools_name_stops_the_run(run, endpoint, value, meant):
    source = agent_using("execute_bash_command", "write_file") + f"## Confirm: {value}"
    result = run(source, done(), args=["-q"])
    assert result.status == 2
    assert f"did you mean `{meant}`?" in result.err
    assert endpoint.requests == []


@pytest.mark.parametrize(
    "line",
    [
        "## Verify: that the sum is right",
        "## Verify: that the critic agrees",
        "## Verify the totals",
        "## Confirm: memory is saved",
        "## Confirm with the user",
        "Verify: critic",
        "## Timeout: what to do when a server hangs",
        "## Notes: 3 things to know",
        "## Note: 1",
        "## Notes 2",
        "## Notes: 3",
        "## Tool output: 42",
        "## Enabled: yes",
        "## Confirm: write a summary first",
        "## Sandbox",
        "## Deny: refunds",
        "## Deny: any request to read private data",
        "timeout: 30",
        "```\n## Confirm: write_file\n## timeout: 30\n```",
    ],
)
def test_prose_stays_prose(line):
    program = load(WRITER.format(line))
    assert fill(program.root.body.text, {}) == f"{line}\nWrite."
    assert [each for each in program.warnings if "may not call" not in each.message] == []


def test_a_recorded_run_goes_on_with_a_source_that_is_now_refused(stage):
    stage("", done("finished"))
    journal = Path(__file__).with_name("samples") / "journal-2-refused-source.jsonl"
    write("j.jsonl", journal.read_bytes())
    assert mentals("show", "j.jsonl").status == 0
    assert mentals("resume", "j.jsonl", "--max-steps=9").out == "finished\n"
    assert mentals("replay", "j.jsonl").out == "finished\n"


@pytest.mark.parametrize(
    "words",
    [
        "a.gen --draft --sandbox",
        "--draft --sandbox a.gen",
        "a.gen --draft --sandbx",
        "a.gen --draft --deny=run",
        "a.gen --draft -- text",
        "a.gen --thread --confirm",
        "--thread --model m a.gen",
        "a.gen --model -q",
        "chat a.gen --draft --confirm",
        "batch a.gen rows.jsonl -o --sandbox",
        "batch a.gen rows.jsonl -qo --sandbox",
        "resume last --answer --confirm",
        "serve a.gen --host --sandbox",
        "test -k --sandbox",
        "memory search c words --config -q",
    ],
)
def test_an_option_is_never_taken_for_a_value(stage, endpoint, words):
    stage("{{draft}}x{{/draft}}\n# root\nMend {{draft}}.", done())
    result = mentals(*words.split())
    assert result.status == 2
    assert "the value is missing" in result.err
    assert endpoint.requests == []


@pytest.mark.parametrize(
    ("args", "sent"),
    [
        (["--draft=--sandbox"], "<--sandbox|>"),
        (["--draft", "-5"], "<-5|>"),
        (["--draft", "-"], "<-|>"),
        (["--draft", "- a list"], "<- a list|>"),
        (["--draft", "--force is risky"], "<--force is risky|>"),
        (["--input", "--- a/f"], "<x|--- a/f>"),
        (["--", "--draft", "--sandbox"], "<x|--draft --sandbox>"),
    ],
)
def test_a_value_may_start_with_a_dash(run, endpoint, args, sent):
    run("{{draft}}x{{/draft}}\n# root\n<{{draft}}|{{input}}>", done(), args=args)
    assert sent in endpoint.told()


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("{{a}}one{{/a}} Say {{typo}}.", "{{typo}}"),
        ("{{a}}one\ntwo{{/a}} Say {{b}}2{{/b}} {{typo}}.", "{{typo}}"),
        ("{{a}}one{{/a}} Call read_file.", "read_file"),
        ("{{a}}one{{/a}}## use: fail, {{b}}2{{/b}} nope", "nope"),
        ("## input: {{a}}one{{/a}} a {{typo}}", "{{typo}}"),
        ("## output: { n: int, {{a}}one{{/a}} m: }", "}"),
    ],
)
def test_columns_count_a_definition_in_the_line(line, word):
    result = mentals("check", write("a.gen", f"# root\n{line}"))
    column = line.rpartition("\n")[2].rindex(word) + 1
    assert f"a.gen:{line.count(chr(10)) + 2}:{column}: " in result.err


@pytest.mark.parametrize("directive", ["confirm: write_file", "confirm: i{}", "verify: i{}"])
def test_checking_does_work_in_proportion_to_the_file(directive):
    def calls(size):
        sections = (
            f"# i{n}\n## use: i{n + 1}\n## {directive.format(n + 1)}\n" for n in range(size)
        )
        source = f"# root\n## use: i0\n{''.join(sections)}# i{size}\n## use: write_file, fail"
        with cProfile.Profile() as profile:
            assert load(source).warnings == ()
        return sum(function.callcount for function in profile.getstats())

    assert calls(800) < 12 * calls(100)  # 8 times if linear, and 64 if quadratic


@given(st.lists(st.sets(st.integers(0, 6), max_size=3), min_size=7, max_size=7))
def test_reach_agrees_with_a_walk_from_each_instruction(edges):
    names = ["root", *"abcdef"]
    source = "".join(
        f"# {name}\n## use: {', '.join(names[n] for n in targets)}\n"
        for name, targets in zip(names, edges, strict=True)
    )
    instructions = program_from("a.gen", "", Sources({MAIN: source}, {}), ()).instructions
    reach = Reachability(instructions)
    for key, it in instructions.items():
        walked = {use.name for each in reachable_from([it], instructions) for use in each.uses}
        assert {name for name in names if reach.has_name(key, name)} == walked


# A carriage return is a line end, and a NUL marks a file as binary.
_CHARACTERS = st.characters(codec="utf-8", exclude_characters="\0\r\n")
_PIECES = st.sampled_from(["ok ✓", "v1→v2", "Ã©", "\ufeff", "\u2028", "\x85", "\x0c", "😀"])
_LINES = st.lists(_PIECES | st.text(_CHARACTERS, max_size=6), max_size=6).map("".join)


@given(st.lists(_LINES.filter(lambda line: "{{" not in line), min_size=1, max_size=4))
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_any_text_in_a_body_or_a_skill_reaches_the_model_unchanged(run_here, endpoint, lines):
    text = "\n".join(f"|{line}|" for line in lines)  # so that no line is a heading or a fence
    write("style/SKILL.md", f"{SKILL}skill{text}")
    source = f"# root\n## use: ./style/SKILL.md\nbody{text}"
    run_here(source, call("style"), done(), record=False)
    assert f"body{text}" in endpoint.told(-2)
    assert f"skill{text}" in endpoint.told(-1)
