"""The manual's examples run, its tables match the product, and the example agents are sound."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, agent_using, code, mentals, users_config, write
from flows import flow, run_flow
from programs import needs
from reference import reference
from scripted import bash, call, done

from mentals.base.signatures import native_signatures
from mentals.cli.commands.memory import memory
from mentals.cli.commands.serve import serve as serve_command
from mentals.cli.options import built_in_flags
from mentals.config.built_in_providers import BUILT_IN, KEY_VARIABLES
from mentals.config.load import load_config
from mentals.config.tables import TABLE_OF, Mcp, Provider, variable_name
from mentals.core.events import Event, Stopped
from mentals.core.hits import Hit
from mentals.run.loader import load_program
from mentals.testing.cases import Case, Expect, Pattern

PAGES = [ROOT / "README.md", ROOT / "agents/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
AGENTS = sorted(ROOT.glob("agents/*.gen"))
API_EVENTS = [kind for kind in Event.__subclasses__() if kind is not Stopped]


def page(name):
    return (ROOT / name).read_text("utf-8")


def blocks(name, language):
    found = re.findall(rf"^(`{{3,}}){language}\n(.*?)^\1$", page(name), re.DOTALL | re.MULTILINE)
    return [text for _, text in found]


def guide(name, agent):
    """Save a guide's agent under that name, and return a function that runs its commands."""
    (source,) = blocks(f"docs/guides/{name}.md", "markdown")
    (script,) = blocks(f"docs/guides/{name}.md", "sh")
    write(agent, source)
    return lambda: subprocess.run(["bash", "-ec", script], capture_output=True, text=True)


def git(*args):
    return subprocess.check_output(["git", *args], text=True)


@pytest.fixture
def repository():
    git("init", "-q", "--initial-branch=main")
    git("config", "user.name", "Ann")
    git("config", "user.email", "ann@example.com")
    git("add", write("app.py", "x = 1\n"))
    git("commit", "-qm", "Start")


def test_the_readmes_agents(run):
    planned, prose, exact = blocks("README.md", "markdown")
    assert [planned] == blocks("docs/reference/plans.md", "markdown")
    assert blocks("README.md", "python")[0] == blocks("docs/reference/plans.md", "python")[0]
    urgent, calm = (json.dumps({"reason": "r", "urgent": each}) for each in (True, False))
    assert run(prose, done(urgent), piped="The shop is down!").status == 1
    assert run(prose, done(calm), piped="Thank you.").status == 0
    write("lines.txt", "Charged twice\nCharged again\n")
    assert run(exact, "billing", "billing", args=["lines.txt"]).json == ["billing", "billing"]


def test_the_plan_example(stage, monkeypatch):
    name = "docs/reference/plans.md"
    monkeypatch.setenv("MENTALS_PLAN", "true")
    script = blocks(name, "python")[0]
    stage("", script, script)
    write("reorder.gen", *blocks(name, "markdown"))
    write("stock.csv", *blocks(name, "csv"))
    command = blocks(name, "sh")[0].replace("--model local", "").split()
    for _ in range(2):
        result = mentals(*command[1:])
        assert result.out == "Order nuts\nOrder tea\nDone\n"
        assert script.splitlines()[-2].strip() in result.err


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
    assert json.loads(printed[2])["team"] == "access"
    assert printed[3].count("2 passed") == 2
    monkeypatch.delenv("MENTALS_MODEL")
    monkeypatch.delenv("MENTALS_ENDPOINT")
    steps = re.findall(r"run: (mentals .*)", *blocks(name, "yaml"))
    assert "2 passed" in subprocess.check_output(["bash", "-ec", "\n".join(steps)], text=True)


@needs("git")
def test_the_review_gate_guide(stage, endpoint, repository):
    stage("", "true", "false")
    review = guide("review-gate", "review.gen")
    assert review().returncode == 2
    write("app.py", "TOKEN = 1\n")
    blocked = review()
    assert blocked.returncode == 1
    assert blocked.stdout == "a/app.py b/app.py\n"
    assert "+TOKEN = 1" in endpoint.told()
    write("app.py", "x = 2\n")
    assert review().stdout == "approved\n"


@needs("git")
def test_the_commit_message_guide(stage, endpoint, repository):
    stage("", done("word " * 20), done("Raise x"))
    commit = guide("commit-message", "message.gen")
    assert "nothing is staged" in commit().stderr
    git("add", write("app.py", "x = 2\n"))
    assert commit().returncode == 0
    assert "+x = 2" in endpoint.text()
    assert "at most 72 characters" in endpoint.told()
    assert git("log", "--format=%s") == "Raise x\nStart\n"


def test_the_table_guide(stage, endpoint):
    stage("", *[done('{"team": "billing", "urgent": false}')] * 2)
    write("tickets.csv", *blocks("docs/guides/classify-a-table.md", "csv"))
    assert guide("classify-a-table", "triage.gen")().returncode == 0
    lines = Path("triaged.csv").read_text().splitlines()
    assert lines[1].startswith('"0017","ok","billing","false"')
    assert "on the pro plan" in endpoint.text(0) + endpoint.text(1)


def test_the_examples_of_providers(provider, monkeypatch):
    name = "docs/reference/providers.md"
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    users_config(blocks(name, "toml")[1])
    provider.script += ["Step two."]
    result = mentals(write("a.gen", *blocks(name, "markdown")), "--max-cost=0.10")
    assert result.out == "Step two.\n"
    assert provider.requests[0]["output_config"] == {"effort": "high"}


def test_the_examples_of_arguments_and_prompts(stage, endpoint):
    stage("", done(), done())
    name = "docs/reference/language.md"
    write("notes.gen", blocks(name, "markdown")[1])
    assert mentals(*blocks(name, "sh")[0].split()[1:]).status == 0
    assert "for devs, from v1.2 to HEAD. Draft: true." in endpoint.told()
    prompt = write("review.md", *blocks("docs/reference/prompts.md", "markdown"))
    assert mentals(prompt, "app.py").err.count("warning") == 0
    assert endpoint.told().startswith("Review app.py, and")


def test_the_example_of_a_new_agent():
    subprocess.run(["bash", "-ec", *blocks("docs/reference/editors.md", "sh")], check=True)


def test_the_scoring_example(stage):
    stage("", *map(done, ["billing", "access", "billing"]))
    write("triage.gen", "# root\n## input: a ticket\nName the team.")
    write("tickets.csv", "input,team\na,billing\nb,access\nc,access\n")
    command = blocks("docs/reference/eval.md", "sh")[0].split()
    result = mentals(*command[1:], "-j", 1)
    assert result.status == 1
    shown = blocks("docs/reference/eval.md", "text")[0].replace("local", "scripted")
    assert result.out.split() == shown.split()


def test_the_nightly_job_guide(stage, endpoint):
    remember = call("memory", keyword="known", content="the disk is full")
    stage("", remember, done("One new error."), done("nothing new"))
    night = guide("nightly-job", "nightly.gen")
    write("app.log", "ERROR no space left\n")
    assert night().returncode == 0
    assert "ERROR no space left" in endpoint.text()
    write("app.log", "INFO all is well\n")
    assert night().returncode == 0
    assert "the disk is full" in endpoint.text()
    assert "One new error." not in endpoint.text()
    assert Path("report.txt").read_text() == "One new error.\nnothing new\n"


def test_the_assistant_guide(stage, endpoint):
    stage("", done("In May."))
    write("notes/house.md", "The boiler is serviced every May.")
    assert guide("assistant-over-notes", "ask.gen")().stdout == "In May.\n"
    assert "serviced every May" in endpoint.told()
    assert "house.md" in endpoint.told()


def test_the_examples_of_tools_encodings_and_secrets(run, endpoint, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "ghp_0123456789abcdefghij")
    run(agent_using("execute_bash_command"), bash("echo $GITHUB_TOKEN"), done())
    assert blocks("docs/reference/secrets.md", "text")[0] in endpoint.told()
    write("menu.txt", "café, recieve".encode("cp1252"))
    edit = call("edit_file", file_path="menu.txt", old="recieve", new="receive")
    result = run(*blocks("docs/reference/tools.md", "markdown"), edit, done())
    assert blocks("docs/reference/text.md", "text")[0] in result.err
    assert Path("menu.txt").read_text("cp1252") == "café, receive"


def test_the_languages_example_and_its_error(run, endpoint):
    source = blocks("docs/reference/language.md", "markdown")[0]
    result = run(
        source, call("critic", input="x"), done(), done(), args=["essay.md", "--tone=warm"]
    )
    assert result.status == 0
    assert "warning" not in result.err
    assert (
        "Read essay.md, have the critic judge it, and give the verdict in a warm" in endpoint.text()
    )
    write("a.gen", "# root\n## use: read_file, critc\n# critic")
    assert blocks("docs/reference/language.md", "text")[0] in mentals("check", "a.gen").err


def test_the_programs_examples(stage, endpoint):
    write("longest.gen", blocks("docs/reference/programs.md", "markdown")[0])
    write("b.txt", "one\ntwo\n")
    stage("", *(done(json.dumps({"longest": name, "lines": 2})) for name in ("a.txt", "b.txt")))
    command, _, _ = blocks("docs/reference/programs.md", "sh")[0].partition("|")
    assert json.loads(subprocess.check_output(["bash", "-c", command]))["longest"] == "b.txt"
    assert "2 b.txt" in endpoint.text()
    assert "no such file" in endpoint.told()
    source = code("root", *blocks("docs/reference/programs.md", "python"), language="python")
    assert load_program(write("a.gen", source)).root.body.dependencies == ("tabulate>=0.9",)


def test_the_example_of_success(run):
    source = blocks("docs/reference/programs.md", "markdown")[1]
    result = run(source, done('{"reason": "r", "risk": "high"}'), piped="Sign here.")
    assert result.status == 1
    assert result.json["risk"] == "high"


def test_the_flows_examples(stage, run):
    def judge(request):
        return json.dumps("broken" in json.dumps(request))

    name = "docs/reference/flows.md"
    write("inbox.gen", *blocks(name, "markdown"))
    write("inbox/a.txt", "Thank you.")
    write("inbox/b.txt", "It came broken.")
    stage("", judge, judge)
    ended = subprocess.run(["bash", "-c", *blocks(name, "sh")], capture_output=True)
    assert ended.returncode == 1
    assert json.loads(ended.stdout) == {"read": 2, "complaints": ["inbox/b.txt"]}
    *_, calls, questions = blocks(name, "python")
    assert run_flow(calls, "use: read_file, write_file").status == 0
    assert Path("copy.toml").read_text() == ""
    source = flow("root", questions + "return [team, count, reply]")
    assert run(source, "billing", "2", "Sorry.", args=["Hi"]).json == ["billing", 2, "Sorry."]
    assert blocks(name, "text")[0] in run_flow('return read_file("notes.txt")').err


@needs("bwrap")
def test_the_compiling_example(stage):
    name = "docs/reference/compile.md"
    write("total.gen", *blocks(name, "markdown"))
    write("total.test.toml", *blocks(name, "toml"))
    (function,) = blocks(name, "python")
    stage("", f"```python\n{function.partition('def root():')[2]}```")
    subprocess.run(["bash", "-ec", blocks(name, "sh")[0]], check=True)
    written = re.sub(r'"[0-9a-f]{8,}"', '"HASH"', Path("total.flows.py").read_text())
    assert written.endswith(function)


def test_the_replies_of_the_text_protocol_and_the_json_object(run, endpoint):
    write("notes.txt", "buy milk")
    result = run(
        "# root\n## use: read_file", *blocks("docs/reference/models.md", "text"), args=["--json"]
    )
    assert result.json["output"] == "The answer."
    assert "buy milk" in endpoint.told()
    shown = json.loads(blocks("docs/reference/running.md", "json")[0])
    assert shown.keys() == result.json.keys()
    assert shown["usage"].keys() == result.json["usage"].keys()


def test_the_python_example(stage, endpoint):
    stage("", call("stock", product="lamp"), done("Yes."))
    (text,) = blocks("docs/reference/python.md", "python")
    assert subprocess.check_output([sys.executable, "-c", text], text=True).endswith("ok Yes.\n")
    assert endpoint.told().endswith("4")


def test_the_memorys_examples(stage, endpoint):
    write("handbook/leave.md", "# Leave\n\nEveryone has 28 days of leave.")
    write("talks.jsonl", blocks("docs/reference/memory.md", "jsonl")[0])
    stage(blocks("docs/reference/memory.md", "markdown")[0], done("28"))
    (script,) = blocks("docs/reference/memory.md", "sh")
    hits = json.loads(subprocess.check_output(["bash", "-ec", script]))
    assert hits[0]["source"].endswith("handbook/leave.md")
    assert mentals("a.gen", "Who waters the plants?").status == 0
    assert "on Fridays" in endpoint.text()


def test_the_threads_example(stage, endpoint):
    stage("", done("Noted."), done("Porto."))
    os.symlink(ROOT / "agents", "agents")
    (script,) = blocks("docs/reference/threads.md", "sh")
    assert "answer: Porto." in subprocess.check_output(["bash", "-ec", script], text=True)
    assert "Noted." in endpoint.text()


def test_the_journals_examples(stage):
    say, ask = call("send_message", message="tick"), call("user_input", prompt="What is there?")
    stage("", say, say, done("end"), ask, done("An omelette."))
    os.symlink(ROOT / "agents", "agents")
    stopped, asking, again = (
        subprocess.check_output(["bash", "-c", script], text=True)
        for script in blocks("docs/reference/journal.md", "sh")
    )
    assert stopped.startswith("tick\ntick\nend\n")
    assert stopped.endswith("\ntick\ntick\nend\n")
    assert asking == "An omelette.\n"
    assert again == "tick\ntick\nend\n" * 2


def test_the_testing_example(stage):
    read = call("read_file", file_path="note.txt")
    save = call("write_file", file_path="loud.txt", content="BUY MILK")
    stage("", read, call("loud", input="buy milk"), done("BUY MILK"), save, done(), done("HELLO"))
    (source,) = blocks("docs/reference/testing.md", "markdown")
    write("shout.gen", source)
    write("shout.test.toml", blocks("docs/reference/testing.md", "toml")[0])
    (script,) = blocks("docs/reference/testing.md", "sh")
    assert subprocess.check_output(["bash", "-ec", script], text=True).count("2 passed") == 2
    write("shout.gen", source.replace("capitals", "lower case"))
    assert (
        blocks("docs/reference/testing.md", "text")[0].split()
        == mentals("test", "-k", "capitals").out.partition("0 passed")[0].split()
    )


@needs("curl", "jq")
def test_the_serving_examples(serve, endpoint, monkeypatch):
    monkeypatch.setenv("MENTALS_TOKEN", "tok-0123456789abcdef")
    talk = call("user_input", prompt="What is there?"), done("An omelette.")
    os.symlink(ROOT / "agents", "agents")
    url = serve("", *talk, *talk, paths=["agents"]).url
    for language, command in (("python", sys.executable), ("sh", "bash")):
        script = blocks("docs/reference/serve.md", language)[-1].replace(
            "http://127.0.0.1:8000/", url
        )
        out = subprocess.check_output([command, "-c", script], text=True)
        assert out == "What is there?\nAn omelette.\n"
        assert "eggs" in endpoint.told()


@needs("bwrap")
def test_the_security_examples(stage):
    os.symlink(ROOT / "agents", "agents")
    write("area.py", "")
    write("test_area.py", "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass")
    fix = call("write_file", file_path="f", content="x")
    stage(blocks("docs/reference/security.md", "markdown")[0], done("```\npass\n```"), fix)
    out = subprocess.check_output(
        ["bash", "-ec", *blocks("docs/reference/security.md", "sh")], text=True
    )
    assert "root: verify tests_pass" in out
    assert out.endswith("pass\n```\n")
    assert mentals("a.gen", "f").status == 75


def test_the_configuration_examples(folder, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "key")
    monkeypatch.setenv("TRACKER_TOKEN", "token")
    examples = [
        *blocks("docs/reference/configuration.md", "toml"),
        blocks("docs/reference/providers.md", "toml")[0],
        *blocks("docs/reference/mcp.md", "toml"),
    ]
    config = load_config({}, write("example.toml", "".join(examples)), None, folder)
    assert config.limits.max_steps == 50
    assert config.providers.remote("lab/m").key == "key"
    program = load_program(write("a.gen", blocks("docs/reference/mcp.md", "markdown")[0]))
    time, tracker = map(config.server, program.servers())
    assert time.command == "uvx"
    assert tracker.headers == {"Authorization": "Bearer token"}
    assert load_config({}, ROOT / "config.toml", None, folder).llm.model == "local"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("docs/reference/serve.md", {each.opts[0] for each in serve_command.params[:5]}),
        ("docs/reference/running.md", built_in_flags()),
        ("docs/reference/configuration.md", TABLE_OF),
        ("docs/reference/configuration.md", [variable_name(k) for k in TABLE_OF]),
        (
            "docs/reference/providers.md",
            [*KEY_VARIABLES, *(each.endpoint for each in BUILT_IN.values()), *Provider._fields],
        ),
        ("docs/reference/mcp.md", Mcp._fields),
        ("docs/reference/memory.md", [*memory.commands, *Hit.__struct_fields__]),
        ("docs/reference/testing.md", {*Case.__struct_fields__, *Expect.__struct_fields__}),
        ("docs/reference/testing.md", Pattern.__struct_fields__),
        ("docs/reference/tools.md", native_signatures()),
        ("docs/reference/python.md", [kind.__name__.lower() for kind in API_EVENTS]),
        ("docs/reference/python.md", Event.__struct_fields__),
        ("agents/README.md", [agent.name for agent in AGENTS]),
    ],
)
def test_nothing_is_left_out(name, words):
    assert [word for word in words if f"`{word}" not in page(name)] == []


def test_the_reference_is_what_the_commands_say():
    assert page("docs/reference/commands.md") == reference(), "run `make reference`"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page(path)):
        target = path.parent / file if file else path
        assert target.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in page(target).lower()


def test_the_readme_links_to_every_page():
    pages = (path.relative_to(ROOT) for path in ROOT.glob("docs/**/*.md"))
    assert [path for path in pages if f"]({path})" not in page("README.md")] == []


def test_the_example_agents_check_cleanly_and_are_executables():
    result = mentals("check", *AGENTS)
    assert result.status == 0
    assert result.err == ""
    for agent in AGENTS:
        shebang, help, *_ = page(agent).splitlines()
        assert shebang == "#!/usr/bin/env mentals"
        assert help.endswith(".")
        assert os.access(agent, os.X_OK)
