"""A candidate leaves judgement to a model, and keeps the data in its commands as data."""

import shlex
import subprocess

import pytest
from conftest import write
from hypothesis import given
from hypothesis import strategies as st

from mentals.compiler.author import _lessons
from mentals.compiler.candidates import CandidateBuilder
from mentals.compiler.file_text import HEADER
from mentals.flows.commands import UnsafeCommand, with_quoted_commands
from mentals.flows.shell import DATA, danger_in
from mentals.run.loader import load_program

KEYWORDS = """\
import re
WORDS: list[str] = "key pin".split()
KINDS = {"a": ["token"]}
def has(text):
    return text in input"""


def faults_in(code, prose, uses="read_file, write_file, send_message"):
    program = load_program(write("a.gen", f"# root\n## use: {uses}\n\n{prose}"))
    return CandidateBuilder(program, HEADER, {}, str).check(program.root, code).faults


@pytest.mark.parametrize(
    "test",
    [
        '"password" in input',
        '"password" not in input.lower()',
        'any([word in input for word in ["secret", "token"]])',
        "any([word in input for word in WORDS])",
        'input.find("password") >= 0',
        'input.lower().count("password")',
        're.search(r"(?i)\\bpassword\\s*=", input)',
        '"yes" in ask("Is there a password?", input)',
        're.search("|".join(WORDS), input)',
        'any([re.search(rf"\\b{word}\\b", input) for word in WORDS])',
        "[kind for kind, words in KINDS.items() if any([word in input for word in words])]",
        'has("password")',
        'set(input.lower().split()) & {"secret", "token"}',
        'set(WORDS).intersection(re.findall(r"\\w+", input))',
        "[word for word in input.split() if word.lower() in WORDS]",
        'any(word == "secret" for word in input.split())',
    ],
)
def test_a_condition_by_meaning_is_no_search_for_words(test):
    code = f"{KEYWORDS}\nreturn bool({test})"
    (fault, *_) = faults_in(code, "Say whether the input reveals a password.")
    assert "cannot tell what a text means" in fault


@pytest.mark.parametrize(
    ("prose", "test"),
    [
        ('Say whether it contains "password".', '"password" in input'),
        ("Say whether it has the word password.", '"password" in input.lower()'),
        ("Say whether it starts with ERROR.", 'input.startswith("ERROR")'),
        ("Say whether it is a .txt file.", 'input.endswith(".txt")'),
        ("Say whether it has a comma.", '"," in input'),
        ("Say whether it has a number.", 're.search(r"\\d+(?P<rest>[a-z]*)", input)'),
        ("Say whether it has an email field.", '"email" in input'),
        ("Find the column price.", 'input.split(",").index("price")'),
        ("Say whether it is a Markdown file.", 'input.endswith(".md")'),
        ("Say whether it has a URL.", 're.search(r"https?://\\S+", input)'),
        ("Say whether it starts with Error or Warning.", 'input.startswith(("Error", "Warning"))'),
        ("Look for the words fig, pear, or plum.", '"pear" in input or "plum" in input'),
        ("Go on if they say yes.", 'input.startswith("yes")'),
        ("Count the glad ones.", '[ask("Mood?", input, ["glad", "sad"])].count("glad")'),
        ('Count the "no" votes.', '[word for word in input.split() if word == "no"]'),
        ("Say whether it is red or blue.", 'input in ["red", "blue"]'),
    ],
)
def test_an_exact_test_that_the_prose_gives_is_fine(prose, test):
    assert faults_in(f"import re\nreturn bool({test})", prose) == []


@pytest.mark.parametrize(
    ("prose", "code", "words"),
    [
        ("{{to}}a{{/to}} Write to {{to}}.", 'write_file("a", "")', 'read variables["to"]'),
        ("Read {{input}}.", 'return read_file("a")', "read `input`"),
        ("Use read_file, then write_file.", 'return read_file("a")', "never calls it"),
        ("Send a greeting.", 'send_message("Hello there, friend")', "have ask() write it"),
        ("Read a.", 'return open("a").read()', "no `open`"),
        ("Read a.", 'print(read_file("a"))\nreturn 1', "no print()"),
        ("Read a.", 'def main():\n    return read_file("a")', "nothing is run"),
        ("Read a.", 'return fetch_url("a")', "`fetch_url` is not defined"),
        ("Read a.", 'return variables["x"]', "no variable `x`"),
        ("Read a.", "return (", "syntax error"),
        ("Read a.", "# nothing", "no steps"),
    ],
)
def test_other_departures_from_the_prose(prose, code, words):
    assert words in "\n".join(faults_in(code, prose))


def test_the_prompts_own_example_passes_the_checks():
    task, reply = _lessons()[:2]
    prose = task.parts[0].text.rpartition("Procedure:\n")[2]
    code = reply.text.removeprefix("```python\n").removesuffix("\n```")
    assert faults_in(code, prose, "read_file, append_file") == []


SPELLINGS = [
    'execute_bash_command(f"printf [%s] {data}")',
    "execute_bash_command(f\"printf [%s] '{data}'\")",
    'execute_bash_command(f\'printf "[%s]" "{data}"\')',
    'execute_bash_command(command="printf [%s] " + data)',
    'execute_bash_command("printf [%s] \'" + data + "\'")',
    'execute_bash_command(f"printf [%s] {data!r}")',
    "import shlex\nexecute_bash_command(f\"printf [%s] '{shlex.quote(data)}'\")",
    'line = (f"é=1 ; printf [%s] "\n  f"{data}")\nexecute_bash_command(line)',
    'import shlex\nword = shlex.quote(data)\nexecute_bash_command(f"printf [%s] {word}")',
    'import shlex\nexecute_bash_command(shlex.join(["printf", "[%s]", data]))',
    'import shlex\nexecute_bash_command(shlex.join(["printf", "[%s]", *[data]]))',
]
HOSTILE = st.lists(st.sampled_from([*"'\"\\ \n;`*$#é", "$(echo x)", "{a,b}", "~"])).map("".join)


@pytest.mark.parametrize("code", SPELLINGS)
@given(data=HOSTILE)
def test_data_stays_one_word_however_the_command_is_spelled(code, data):
    commands = []
    names = {"data": data, "execute_bash_command": lambda command: commands.append(command)}
    exec(with_quoted_commands(code, ""), names)
    ended = subprocess.run(["bash", "-c", *commands], capture_output=True, text=True)
    assert ended.stdout == f"[{data}]", shlex.join(commands)


@pytest.mark.parametrize(
    "code",
    [
        "execute_bash_command(data)",
        'execute_bash_command("cat %s" % data)',
        'execute_bash_command("cat {}".format(data))',
        'execute_bash_command(" ".join(["cat", data]))',
        'c = "cat "\nc += data\nexecute_bash_command(c)',
        'execute_bash_command(f"true; {data}")',
        'execute_bash_command(f"bash -c {data}")',
        'execute_bash_command(f"echo {data} | sh")',
        'execute_bash_command(f"echo $(( {data} ))")',
        'execute_bash_command(f"cat <<E\\n{data}\\nE")',
        'execute_bash_command(f"true # {data}")',
        'execute_bash_command(f"echo \\\\{data}")',
        "execute_bash_command(*[data])",
        'execute_bash_command(**{"command": data})',
        "each(execute_bash_command, [data])",
        'execute_bash_command(variables["command"])',
        "execute_python_script(f\"print('{data}')\")",
        "execute_python_script(f\"print('{data!r}')\")",
        'execute_python_script(f"print({data!r:.9})")',
        'execute_bash_command("wc -l " + " ".join(names))',
        'from shlex import quote\nexecute_bash_command(f"cat {quote(data)}")',
    ],
)
def test_a_command_that_cannot_be_made_safe_is_refused(code):
    with pytest.raises(UnsafeCommand):
        with_quoted_commands(code, "Look at {{command}}.")


@pytest.mark.parametrize(
    "command",
    [
        "timeout 5 DATA",
        "sudo -u ann DATA",
        "A=1 DATA",
        "if DATA; then ls; fi",
        "./DATA",
        "a=DATA; cat $a",
        "bash -o pipefail -c 'cat DATA'",
        "echo DATA | /bin/sh",
        "echo DATA | sudo bash -s > log",
        "echo DATA | xargs rm",
        "trap DATA EXIT",
        "sed 's/DATA/x/' a",
        "sed -e p -e DATA a",
        "awk -F , DATA a",
        'echo "it\'s $(cat DATA)"',
    ],
)
def test_data_is_not_run_in_a_roundabout_way(command):
    assert danger_in(command.replace("DATA", DATA))


@pytest.mark.parametrize(
    "command",
    [
        "sed -n 1p DATA",
        "awk -F , '{ s += $(2) } END { print s }' DATA",
        "sed -n 1p a | grep DATA",
        "cat DATA | python3 -m json.tool",
        "git commit -m 'Fix #DATA; let it be (DATA)'",
        "grep ssh DATA 2>&1",
        "timeout 5 ls DATA/*.txt",
    ],
)
def test_data_may_be_a_plain_argument(command):
    assert danger_in(command.replace("DATA", DATA)) is None


def test_a_list_of_words_stays_a_list():
    code = 'import shlex\nexecute_bash_command(f"wc -l {shlex.join(names)}")'
    commands = []
    names = {"names": ["a b", "c"], "execute_bash_command": commands.append}
    exec(with_quoted_commands(code, ""), names)
    assert commands == ["wc -l 'a b' c"]


def test_a_script_may_take_a_value():
    code = 'execute_python_script(f"print(len({data!r}))")'
    assert with_quoted_commands(code, "") == code


def test_a_command_that_the_author_gives_is_left_alone():
    code = 'execute_bash_command(variables["tests"])\nexecute_bash_command("ls | wc -l")'
    assert with_quoted_commands(code, "Run `{{tests}}`.") == code
