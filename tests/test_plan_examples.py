"""The planner's worked examples are plans that it would accept, and it shows the closest ones."""

import tomllib

import pytest
from conftest import ROOT, write
from plans import Names, procedure

EXAMPLES = {
    f"{file.stem}-{number}": example
    for file in sorted((ROOT / "prompts/plan_examples").glob("*.toml"))
    for number, example in enumerate(tomllib.loads(file.read_text("utf-8"))["examples"], 1)
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_opens_as_a_real_script_does_and_passes_the_checks(plan, endpoint, folder, name):
    task, script, trial = (EXAMPLES[name][key] for key in ("task", "script", "trial"))
    for path, text in trial.get("files", {}).items():
        write(path, text)
    source = f"# root\n{trial['directives']}\n\n{task}\n\n{trial.get('helpers', '')}\n"
    lines = script.splitlines(keepends=True)
    opening = lines[: lines.index("\n") + 1] if "\n" in lines else []
    given = [trial["input"]] if "input" in trial else []
    replies = [*map(Names, trial.get("columns", [])), *["".join(lines[len(opening) :])] * 2]
    result = plan(source, replies, args=[*given, "-d", "--max-steps", 1])
    assert endpoint.requests[len(replies) - 1]["messages"][-1]["content"] == (
        f"```python\n{''.join(opening)}"
    )
    assert "is dropped" not in result.err
    assert lines[-1].strip()[:40] in result.err


def shown_scripts(endpoint):
    messages = endpoint.requests[-2]["messages"][:-1]
    return [each["content"] for each in messages if each["role"] == "assistant"]


def test_the_last_example_is_of_the_same_kind_as_the_procedure(plan, endpoint, folder):
    write("votes.txt", "Ann 3\nBo 1\nAnn 2\n")
    prose = "Total the votes per person in votes.txt, and answer with who has the most."
    script = """
        totals = {}
        for name, count in votes:
            totals[name] = totals.get(name, 0) + count
        return max(totals, key=totals.get)
        """
    replies = [Names('"Ann" is the name, 3 is the count'), script, script]
    assert plan(procedure(prose, "read_file", "send_message"), replies).out == "Ann\n"
    closest = shown_scripts(endpoint)[-1]
    assert "  # [{" in closest
    assert "totals.get(" in closest


def test_the_examples_that_are_added_call_nothing_that_the_procedure_lacks(plan, endpoint, folder):
    prose = 'Send "Week N" for each of the weeks 1 to 3, but skip week 2.'
    script = 'for week in range(1, 4):\n    if week != 2:\n        send_message(f"Week {week}")'
    assert plan(procedure(prose, "send_message"), script).out == "Week 1\nWeek 3\n"
    fixed = tomllib.loads((ROOT / "prompts/plan.toml").read_text("utf-8"))["examples"]
    added = "".join(shown_scripts(endpoint)[len(fixed) :])
    assert "range(" in added
    assert not any(name in added for name in ("_file(", "run(", "user_input(", "judge("))
