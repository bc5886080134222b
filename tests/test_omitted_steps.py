"""A small model cannot end with exit 0 before a step that the prose surely demands."""

from pathlib import Path

import pytest
from conftest import write
from plans import procedure
from scripted import call

TOOLS = "read_file", "write_file", "send_message", "user_input", "execute_bash_command"
FINISH = call("finish", answer="done")
SCHEMA = ["--protocol", "schema"]


@pytest.mark.parametrize(
    ("prose", "step"),
    [
        ("Read a.txt. Write a summary to out.txt.", "written to out.txt"),
        ("Go through every line. The result is saved as out.txt.", "written to out.txt"),
        ('Send "Ready", and then answer.', "used send_message"),
        ("Ask me for my name.", "used user_input"),
        ("Could you ask me for my name?", "used user_input"),
        ("In out.txt, write the date.", "written to out.txt"),
        ('Then print a message "Ready".', "used send_message"),
        ("Run `sh build.sh`.", "used execute_bash_command"),
        ("Call `clerk`, and answer.", "used clerk"),
    ],
)
def test_answers_that_leave_a_step_out_fail_the_run(run, endpoint, prose, step):
    source = procedure(prose, *TOOLS, "clerk") + "# clerk\nHelp."
    result = run(source, *[FINISH] * 3, args=SCHEMA)
    assert result.status == 1
    assert result.out == ""
    assert f"without having {step}" in result.err
    assert f"you have not {step} yet" in endpoint.told()


def test_the_model_may_make_up_for_it(run):
    wrong, right = (call("write_file", file_path=it, content="x") for it in ("b.txt", "./out.txt"))
    result = run(
        procedure("Write x to out.txt.", *TOOLS), wrong, FINISH, right, FINISH, args=SCHEMA
    )
    assert result.out == "done\n"
    assert Path("out.txt").read_text() == "x"


def test_a_write_that_failed_does_not_count(run):
    write("out.txt/inner", "")
    save = call("write_file", file_path="out.txt", content="x")
    assert (
        run(procedure("Write x to out.txt.", *TOOLS), save, *[FINISH] * 3, args=SCHEMA).status == 1
    )


@pytest.mark.parametrize(
    "prose",
    [
        "If it is late, write a note to out.txt.",
        "Do not write to out.txt.",
        'For each late row, send "Late".',
        'If a.txt is empty, answer "none". Write the rest to out.txt.',
        "Say which of the names stored in out.txt is longest.",
        'Answer with what "write it to out.txt" means.',
        "You may ask me for help.",
        "There is no need to ask me for the name.",
        "Escribe un resumen en out.txt.",
    ],
)
def test_a_step_that_is_not_certain_is_not_demanded(run_here, prose):
    assert run_here(procedure(prose, *TOOLS), FINISH, protocol="schema").output == "done"


def test_a_command_may_have_written_the_file(run_here):
    source, command = procedure("Write the date to out.txt.", *TOOLS), "date > out.txt"
    steps = call("execute_bash_command", command=command), FINISH
    assert run_here(source, *steps, protocol="schema").output == "done"


@pytest.mark.parametrize("step", ['Then send "Ready".', "Then write it to out.txt."])
@pytest.mark.parametrize(("uses", "status"), [("read_file", 1), ("execute_bash_command", 0)])
def test_only_a_helper_with_effects_may_have_taken_the_step(run, step, uses, status):
    source = procedure(f"Call `clerk`. {step}", *TOOLS, "clerk") + f"# clerk\n## use: {uses}\nHelp."
    answers = [FINISH] * (4 if status else 2)
    assert run(source, call("clerk", input="x"), *answers, args=SCHEMA).status == status
