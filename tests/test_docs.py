"""The manual's examples run, its tables match the product, and the example agents are sound."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, code, mentals, write
from programs import needs
from reference import reference
from scripted import call, done

from mentals.base.signatures import native_signatures
from mentals.cli.commands.memory import memory
from mentals.cli.commands.serve import serve as serve_command
from mentals.cli.options import built_in_flags
from mentals.config.load import load_config
from mentals.config.providers import BUILT_IN, KEY_VARIABLES
from mentals.config.tables import TABLE_OF, Mcp, variable_name
from mentals.core.events import Event, Stopped
from mentals.core.hits import Hit
from mentals.run.loader import load_program
from mentals.testing.cases import Case, Expect, Pattern

PAGES = [ROOT / "README.md", ROOT / "agents/README.md", *sorted(ROOT.glob("docs/*.md"))]
AGENTS = sorted(ROOT.glob("agents/*.gen"))
API_EVENTS = [kind for kind in Event.__subclasses__() if kind is not Stopped]


def page(name):
    return (ROOT / name).read_text("utf-8")


def blocks(name, language):
    found = re.findall(rf"^(`{{3,}}){language}\n(.*?)^\1$", page(name), re.DOTALL | re.MULTILINE)
    return [text for _, text in found]


def test_the_readmes_agent_gates_a_diff(run):
    (source,) = blocks("README.md", "markdown")
    assert run(source, call("fail", message="a key"), piped="+KEY = 1").status == 1
    assert run(source, done("approved"), piped="+x = 1").out == "approved\n"


def test_the_tutorial(stage, endpoint, monkeypatch):
    typed = [json.dumps({"reason": "r", "team": team}) for team in ("it", "access", "billing")]
    read = call("read_file", file_path="teams.txt")
    stage("", done("A refund."), read, done("billing"), *map(done, typed))
    name, printed = "docs/tutorial.md", []
    sources, scripts = blocks(name, "markdown"), blocks(name, "sh")
    for file, text in zip(["config.toml", "triage.test.toml"], blocks(name, "toml"), strict=True):
        write(file, text)
    write("teams.txt", *blocks(name, "text"))
    for source, script in zip([*sources, sources[-1]], scripts, strict=True):
        write("triage.gen", source)
        printed.append(subprocess.check_output(["bash", "-ec", script], text=True))
    assert printed[:2] == ["A refund.\n", "billing\n"]
    assert (json.loads(printed[2])["team"], printed[3].count("2 passed")) == ("access", 2)
    monkeypatch.delenv("MENTALS_MODEL")
    monkeypatch.delenv("MENTALS_ENDPOINT")
    steps = re.findall(r"run: (mentals .*)", *blocks(name, "yaml"))
    assert "2 passed" in subprocess.check_output(["bash", "-ec", "\n".join(steps)], text=True)


def test_the_languages_example_and_its_error(run, endpoint):
    (source,) = blocks("docs/language.md", "markdown")
    result = run(
        source, call("critic", input="x"), done(), done(), args=["essay.md", "--tone=warm"]
    )
    assert (result.status, "warning" in result.err) == (0, False)
    assert (
        "Read essay.md, have the critic judge it, and give the verdict in a warm" in endpoint.text()
    )
    write("a.gen", "# root\n## use: read_file, critc\n# critic")
    assert blocks("docs/language.md", "text")[0] in mentals("check", "a.gen").err


def test_the_programs_examples(stage, endpoint):
    write("longest.gen", blocks("docs/programs.md", "markdown")[0])
    write("b.txt", "one\ntwo\n")
    stage("", *(done(json.dumps({"longest": name, "lines": 2})) for name in ("a.txt", "b.txt")))
    command, _, _ = blocks("docs/programs.md", "sh")[0].partition("|")
    assert json.loads(subprocess.check_output(["bash", "-c", command]))["longest"] == "b.txt"
    assert ("2 b.txt" in endpoint.text(), "no such file" in endpoint.told()) == (True, True)
    source = code("root", *blocks("docs/programs.md", "python"), language="python")
    assert load_program(write("a.gen", source)).root.body.dependencies == ("tabulate>=0.9",)


def test_the_replies_of_the_text_protocol_and_the_json_object(run, endpoint):
    write("notes.txt", "buy milk")
    result = run("# root\n## use: read_file", *blocks("docs/models.md", "text"), args=["--json"])
    assert (result.json["output"], "buy milk" in endpoint.told()) == ("The answer.", True)
    shown = json.loads(blocks("docs/command.md", "json")[0])
    assert (shown.keys(), shown["usage"].keys()) == (
        result.json.keys(),
        result.json["usage"].keys(),
    )


def test_the_python_example(stage, endpoint):
    stage("", call("stock", product="lamp"), done("Yes."))
    (text,) = blocks("docs/python.md", "python")
    assert subprocess.check_output([sys.executable, "-c", text], text=True).endswith("ok Yes.\n")
    assert endpoint.told().endswith("4")


def test_the_memorys_examples(stage, endpoint):
    write("handbook/leave.md", "# Leave\n\nEveryone has 28 days of leave.")
    write("talks.jsonl", blocks("docs/memory.md", "jsonl")[0])
    stage(blocks("docs/memory.md", "markdown")[0], done("28"))
    (script,) = blocks("docs/memory.md", "sh")
    hits = json.loads(subprocess.check_output(["bash", "-ec", script]))
    assert hits[0]["source"].endswith("handbook/leave.md")
    assert mentals("a.gen", "Who waters the plants?").status == 0
    assert "on Fridays" in endpoint.text()


def test_the_threads_example(stage, endpoint):
    stage("", done("Noted."), done("Porto."))
    os.symlink(ROOT / "agents", "agents")
    (script,) = blocks("docs/threads.md", "sh")
    assert "answer: Porto." in subprocess.check_output(["bash", "-ec", script], text=True)
    assert "Noted." in endpoint.text()


def test_the_journals_examples(stage):
    say, ask = call("send_message", message="tick"), call("user_input", prompt="What is there?")
    stage("", say, say, done("end"), ask, done("An omelette."))
    os.symlink(ROOT / "agents", "agents")
    stopped, asking = (
        subprocess.check_output(["bash", "-c", script], text=True)
        for script in blocks("docs/journal.md", "sh")
    )
    assert stopped.startswith("tick\ntick\nend\n")
    assert stopped.endswith("\ntick\ntick\nend\n")
    assert asking == "An omelette.\n"


def test_the_testing_example(stage):
    read = call("read_file", file_path="note.txt")
    save = call("write_file", file_path="loud.txt", content="BUY MILK")
    stage("", read, call("loud", input="buy milk"), done("BUY MILK"), save, done(), done("HELLO"))
    (source,) = blocks("docs/testing.md", "markdown")
    write("shout.gen", source)
    write("shout.test.toml", blocks("docs/testing.md", "toml")[0])
    (script,) = blocks("docs/testing.md", "sh")
    assert subprocess.check_output(["bash", "-ec", script], text=True).count("2 passed") == 2
    write("shout.gen", source.replace("capitals", "lower case"))
    assert (
        blocks("docs/testing.md", "text")[0].split()
        == mentals("test", "-k", "capitals").out.partition("0 passed")[0].split()
    )


def test_the_batch_example(stage, endpoint):
    write("triage.gen", blocks("docs/batch.md", "markdown")[0])
    write("tickets.csv", blocks("docs/batch.md", "csv")[0])
    stage("", *[done('{"team": "billing", "urgent": false}')] * 2)
    subprocess.run(["bash", "-ec", blocks("docs/batch.md", "sh")[0]], check=True)
    lines = Path("triaged.csv").read_text().splitlines()
    assert lines[1].startswith('"0017","ok","billing","false"')
    assert "on the pro plan" in endpoint.text(0) + endpoint.text(1)


@needs("curl", "jq")
def test_the_serving_examples(serve, endpoint, monkeypatch):
    monkeypatch.setenv("MENTALS_TOKEN", "tok-0123456789abcdef")
    talk = call("user_input", prompt="What is there?"), done("An omelette.")
    os.symlink(ROOT / "agents", "agents")
    url = serve("", *talk, *talk, paths=["agents"]).url
    for language, command in (("python", sys.executable), ("sh", "bash")):
        script = blocks("docs/serve.md", language)[-1].replace("http://127.0.0.1:8000/", url)
        out = subprocess.check_output([command, "-c", script], text=True)
        assert (out, "eggs" in endpoint.told()) == ("What is there?\nAn omelette.\n", True)


@needs("bwrap")
def test_the_security_examples(stage):
    os.symlink(ROOT / "agents", "agents")
    write("area.py", "")
    write("test_area.py", "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass")
    mending = call("write_file", file_path="f", content="x")
    stage(blocks("docs/security.md", "markdown")[0], done("```\npass\n```"), mending)
    out = subprocess.check_output(["bash", "-ec", *blocks("docs/security.md", "sh")], text=True)
    assert ("root: verify tests_pass" in out, out.endswith("pass\n```\n")) == (True, True)
    assert mentals("a.gen", "f").status == 75


def test_the_configuration_examples(folder, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "key")
    monkeypatch.setenv("TRACKER_TOKEN", "token")
    examples = [*blocks("docs/configuration.md", "toml"), *blocks("docs/mcp.md", "toml")]
    config = load_config({}, write("example.toml", "".join(examples)), None, folder)
    assert (config.limits.max_steps, config.providers.remote("lab/m").key) == (50, "key")
    program = load_program(write("a.gen", blocks("docs/mcp.md", "markdown")[0]))
    time, tracker = map(config.server, program.servers())
    assert (time.command, tracker.headers) == ("uvx", {"Authorization": "Bearer token"})
    assert load_config({}, ROOT / "config.toml", None, folder).llm.model == "local"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("docs/serve.md", {each.opts[0] for each in serve_command.params[:5]}),
        ("docs/command.md", built_in_flags()),
        ("docs/configuration.md", TABLE_OF),
        ("docs/configuration.md", [variable_name(k) for k in TABLE_OF]),
        ("docs/configuration.md", [*KEY_VARIABLES, *(each.endpoint for each in BUILT_IN.values())]),
        ("docs/mcp.md", Mcp._fields),
        ("docs/memory.md", [*memory.commands, *Hit.__struct_fields__]),
        ("docs/testing.md", {*Case.__struct_fields__, *Expect.__struct_fields__}),
        ("docs/testing.md", Pattern.__struct_fields__),
        ("docs/tools.md", native_signatures()),
        ("docs/python.md", [kind.__name__.lower() for kind in API_EVENTS]),
        ("agents/README.md", [agent.name for agent in AGENTS]),
    ],
)
def test_nothing_is_left_out(name, words):
    assert [word for word in words if f"`{word}" not in page(name)] == []


def test_the_reference_is_what_the_commands_say():
    assert page("docs/reference.md") == reference(), "run `make reference`"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page(path)):
        target = path.parent / file if file else path
        assert target.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in page(target).lower()


def test_the_example_agents_check_cleanly_and_are_executables():
    result = mentals("check", *AGENTS)
    assert (result.status, result.err) == (0, "")
    for agent in AGENTS:
        shebang, help, *_ = page(agent).splitlines()
        assert (shebang, help[-1], os.access(agent, os.X_OK)) == (
            "#!/usr/bin/env mentals",
            ".",
            True,
        )
