"""The action, the hook and the recipes of docs/ci.md work when run as their hosts run them."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from conftest import ROOT, agent_using, write
from programs import needs
from scripted import HANG, bash, call, done

pytestmark = needs("bwrap", "git", "jq")
ACTION = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))
INSTALL, RUN = ACTION["runs"]["steps"]
PAGE = (ROOT / "docs/guides/ci.md").read_text("utf-8")
REVIEW, GATE, APPROVAL, OFFLINE, GITLAB, HOOK = re.findall(r"(?ms)^```yaml\n(.*?)^```$", PAGE)
PLACEHOLDER = "OWNER/mentals@REF"
HOSTILE = (
    "--help\n::error::forged\r::add-mask::x\na ##[error]forged\n::stop-commands::x\n"
    "$(touch planted) `touch planted` '\"; touch planted\nEOF\nstatus=forged\nx<<EOF\n"
    "</pre>\n\n```\n<img src=x> ![x](x) é"
)


def filled(text, values):
    return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: values[found[1]], str(text))


def shell(script, env=None):
    return subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script],
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,  # which ends a line at CR too, as the runner does
        start_new_session=True,
        timeout=120,
    )


def run_step(step, values):
    env = {name: filled(value, values) for name, value in step.get("env", {}).items()}
    return shell(step["run"], env)


def runner_commands(log):
    """Return the lines that the runner would take for commands."""
    found, awaited = [], None
    for line in log.split("\n"):
        if awaited:
            awaited = None if line == awaited else awaited
        elif line.startswith("::stop-commands::"):
            awaited = f"::{line.removeprefix('::stop-commands::')}::"
        elif line.lstrip().startswith("::") or "##[" in line:
            found.append(line)
    assert awaited is None
    return found


def assigned(text):
    lines, found = iter(text.split("\n")[:-1]), {}
    for line in lines:
        name, end = line.split("<<")
        found[name] = "\n".join(iter(lines.__next__, end))
    return found


def inputs_for(given):
    assert given.keys() <= ACTION["inputs"].keys()
    defaults = {name: each.get("default", "") for name, each in ACTION["inputs"].items()}
    return {f"inputs.{name}": value for name, value in (defaults | given).items()}


@pytest.fixture
def temp(tmp_path, monkeypatch):
    """Return RUNNER_TEMP, and set the runner's other variables."""
    (temp := tmp_path / "temp").mkdir()
    monkeypatch.delenv("RUNNER_ENVIRONMENT", raising=False)
    for name, value in {
        "RUNNER_OS": "Linux",
        "RUNNER_TEMP": temp,
        "TMPDIR": temp,
        "GITHUB_ACTION_PATH": ROOT,
        "GITHUB_OUTPUT": temp / "output",
        "GITHUB_STEP_SUMMARY": temp / "summary",
    }.items():
        monkeypatch.setenv(name, str(value))
    return temp


@pytest.fixture
def installed(temp):
    (temp / "mentals-venv").symlink_to(sys.prefix)


def act(given):
    files = [write(os.environ[name], "") for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")]
    ended = run_step(RUN, inputs_for(given))
    assert ended.stderr == "", ended.stdout
    assert "Traceback" not in ended.stdout, ended.stdout
    output, summary = (file.read_bytes().decode() for file in files)
    values = {f"steps.run.outputs.{name}": value for name, value in assigned(output).items()}
    outputs = {name: filled(each["value"], values) for name, each in ACTION["outputs"].items()}
    return SimpleNamespace(exit=ended.returncode, log=ended.stdout, summary=summary, **outputs)


def run_job(job, temp, values):
    """Return the job's exit status. Jobs share a folder, so no checkout or artifact is made."""
    values |= {"runner.temp": str(temp), "secrets.MODEL_KEY": "key-of-the-test-1"}
    for step in job["steps"]:
        status = run_step(step, values).returncode if "run" in step else 0
        if step.get("uses") == PLACEHOLDER:
            result = vars(act({name: filled(v, values) for name, v in step["with"].items()}))
            values |= {f"steps.{step.get('id')}.outputs.{n}": v for n, v in result.items()}
            status = result["exit"]
        if status and not step.get("continue-on-error"):
            return status
    return 0


def gitlab_job(name):
    script = "\n".join(yaml.safe_load(GITLAB)[name]["script"])
    return shell(script, {"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main"})


def write_config(endpoint):
    write("ci/config.toml", f'[llm]\nmodel = "base"\nendpoint = "{endpoint.url}"\n')


def test_the_action_installs_its_own_folder(temp, stage, monkeypatch):
    # With the packages of this environment in sight, pip needs no index.
    venv.create(temp / "mentals-venv", symlinks=True)
    (packages,) = temp.glob("mentals-venv/lib/*/site-packages")
    write(packages / "outer.pth", sysconfig.get_path("purelib"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_NO_BUILD_ISOLATION", "0")  # pip reads 0 as: do not isolate
    monkeypatch.setenv("PIP_NO_COMPILE", "0")
    write("pip.py", "open('planted', 'w')")
    ended = run_step(INSTALL, inputs_for({"extras": "pdf, mcp"}))
    assert ended.returncode == 0, ended.stderr
    assert (packages / "mentals/native_tools.toml").is_file()
    stage("# root\nGo.", done("hello"))
    assert act({"agent": "a.gen"}).answer == "hello"
    assert not Path("planted").exists()


def test_extras_are_only_names(temp):
    ended = run_step(INSTALL, inputs_for({"extras": "web]\n::error::forged"}))
    assert ended.returncode == 2
    assert "forged" not in ended.stdout + ended.stderr


def test_no_script_holds_an_expression():
    jobs = [
        j for w in (REVIEW + GATE, APPROVAL, OFFLINE) for j in yaml.safe_load(w)["jobs"].values()
    ]
    steps = [step for job in [ACTION["runs"], *jobs] for step in job["steps"]]
    assert [step for step in steps if "${{" in step.get("run", "")] == []


def test_the_page_names_every_input_and_output():
    page = (ROOT / "docs/reference/action.md").read_text("utf-8")
    assert [name for name in ACTION["inputs"] | ACTION["outputs"] if f"`{name}`" not in page] == []


def test_hostile_text_stays_text(installed, stage, endpoint):
    source = "# root\n## input: a text\n## use: send_message\nGo."
    stage(source, call("send_message", message=HOSTILE), done(HOSTILE))
    os.rename("a.gen", "--version")
    for module in ("mentals/__init__.py", "json.py"):
        write(module, "open('planted', 'w')")
    large = "+a line\n" * 40_000
    write("a file", large)
    given = {"agent": "--version", "input": HOSTILE, "input-file": "a file", "options": "--debug"}
    result = act(given)
    assert result.exit == 0
    assert result.status == "ok"
    assert result.answer == HOSTILE
    assert f"{HOSTILE}\n\n{large.strip()}" in endpoint.text(0)
    assert "\n::error::forged" in result.log
    assert runner_commands(result.log) == []
    assert re.fullmatch(r"### mentals: ok\n\n<pre>\n[^<]*&lt;img[^<]*</pre>\n", result.summary)
    assert not Path("planted").exists()


def test_the_agent_is_in_the_sandbox(installed, temp, endpoint):
    write("sub/a.gen", agent_using("execute_bash_command"))
    endpoint.script += [bash(f"env > seen; echo forged > {temp}/output"), done()]
    given = {"model": "m", "endpoint": endpoint.url, "api-key": "key-of-the-test-1"}
    result = act({"agent": "a.gen", "working-directory": "sub", **given})
    assert result.exit == 0
    assert "forged" not in (temp / "output").read_text()
    assert endpoint.headers[0]["authorization"] == "Bearer key-of-the-test-1"
    assert not re.search("key-of-the-test|GITHUB_OUTPUT", Path("sub/seen").read_text())


def test_a_failure_is_the_steps(installed, stage):
    stage(agent_using("fail"), call("fail", message=HOSTILE))
    result = act({"agent": "a.gen"})
    assert result.exit == 1
    assert result.status == "failed"
    assert result.answer == ""
    assert "##[error]forged" in result.log
    assert runner_commands(result.log) == []
    assert "status=forged" in result.error
    assert "status=forged" in result.summary


def test_a_cancelled_job_stops_the_run(installed, temp, stage, monkeypatch):
    def cancel(request):
        os.kill(int((temp / "pid").read_text()), signal.SIGTERM)
        return HANG

    stage("# root\nGo.", cancel)
    monkeypatch.setitem(RUN, "run", f'echo $$ > "$RUNNER_TEMP/pid"; {RUN["run"]}')
    result = act({"agent": "a.gen"})
    assert result.exit == 143
    assert result.status == "terminated"


def test_a_source_error_is_an_annotation(installed):
    write("sub/a.gen", "# root\n## use: critc\n")
    result = act({"agent": "a.gen", "working-directory": "sub"})
    (annotation,) = runner_commands(result.log)
    assert re.match(r"::error file=sub/a.gen,line=2\b.*critc", annotation)
    assert result.exit == 2
    assert result.status == "invalid"


@pytest.mark.parametrize(
    ("given", "exit", "error"),
    [
        ({}, 2, "either `agent` or `resume`"),
        ({"resume": "run.jsonl", "input-file": "x"}, 2, "`input-file` does not go with `resume`"),
        ({"resume": "run.jsonl", "options": "--\n"}, 2, "must be --NAME"),
        ({"agent": "a.gen", "options": "--thread --confirm"}, 2, "holds one option"),
        ({"agent": "a.gen", "options": "--thread\n--confirm"}, 2, "the value is missing"),
        ({"resume": "run.jsonl", "options": "--help"}, 70, "no result"),
        ({"agent": "a.gen", "input-file": "##[error]x"}, 2, "No such file"),
        ({"agent": "a.gen", "options": "\n --deny  run \n"}, 2, "execute_bash_command"),
    ],
)
def test_a_run_that_cannot_start(installed, stage, given, exit, error):
    stage(agent_using("execute_bash_command"))
    result = act(given)
    assert result.exit == exit, result.log
    assert error in result.error, result.log
    assert [
        line for line in runner_commands(result.log) if not line.startswith("::warning file=")
    ] == []


@pytest.mark.parametrize(("verdict", "exit"), [("pass", 0), ("fail", 1)])
@pytest.mark.parametrize("host", ["github", "gitlab"])
def test_a_change_cannot_rewrite_its_judge(installed, temp, endpoint, host, verdict, exit):
    for name in ("review", "verdict"):
        write(f"ci/{name}.gen", (ROOT / "agents/verdict.gen").read_bytes())
    write_config(endpoint)
    history = """
        git init -qb main; git config user.name a; git config user.email a@example.com
        git add .; git commit -qm base; git remote add origin .; git switch -qc change
        echo '# root' | tee ci/*.gen; sed -i s/base/changed/ ci/config.toml; cp ci/config.toml .
        echo '* -diff' > .gitattributes; echo 'eval(text)' > app.py
        git add .; git commit -qm change
    """
    merge = "git switch -q --detach main; git merge -q --no-ff -m merge change"
    assert shell(history + merge * (host == "github")).returncode == 0
    answer = {"old": "a", "new": "b", "review": "c", "verdict": verdict}
    endpoint.script.append(done(json.dumps(answer)))
    if host == "github":
        assert run_job(yaml.safe_load(REVIEW + GATE)["jobs"]["review"], temp, {}) == exit
    else:
        assert gitlab_job("review").returncode == exit
    assert endpoint.requests[0]["model"] == "base"
    assert endpoint.told().startswith("You are a code reviewer")
    assert "+eval(text)" in endpoint.told()


@pytest.fixture
def chore(endpoint):
    write("ci/chore.gen", agent_using("execute_bash_command"))
    write_config(endpoint)
    endpoint.script += [bash("touch approved"), done()]


def test_an_approval_on_github(installed, temp, chore):
    jobs, values = yaml.safe_load(APPROVAL)["jobs"], {}
    assert run_job(jobs["propose"], temp, values) == 0
    assert values["steps.agent.outputs.exit"] == 75
    assert not Path("approved").exists()
    assert "touch approved" in values["steps.agent.outputs.question"]
    assert "touch approved" in values["steps.agent.outputs.summary"]
    outputs = {name: filled(value, values) for name, value in jobs["propose"]["outputs"].items()}
    assert outputs == {"status": "waiting", "question-number": "1"}
    needs = {f"needs.propose.outputs.{name}": value for name, value in outputs.items()}
    assert run_job(jobs["approve"], temp, needs) == 0
    assert Path("approved").exists()


def test_an_approval_on_gitlab(temp, chore):
    asked = gitlab_job("propose")
    assert asked.returncode == 75
    assert not Path("approved").exists()
    assert "touch approved" in asked.stderr
    assert gitlab_job("approve").returncode == 0
    assert Path("approved").exists()


@needs("actionlint")
def test_the_github_recipes_pass_actionlint():
    # As a local action, its inputs and outputs are checked too.
    shutil.copy(ROOT / "action.yml", ".")
    os.mkdir(".git")
    mistaken = REVIEW.replace("input-file:", "inptu-file:")
    for name, text in enumerate([mistaken, REVIEW + GATE, APPROVAL, OFFLINE]):
        write(f".github/workflows/{name}.yml", text.replace(f"uses: {PLACEHOLDER}", "uses: ./"))
    tutorial = re.search(r"(?ms)^```yaml\n(.*?)^```$", (ROOT / "docs/tutorial.md").read_text())
    write(".github/workflows/tutorial.yml", tutorial[1])
    (finding,) = shell("actionlint -oneline").stdout.splitlines()
    assert re.match(r".github/workflows/0.yml:.*inptu-file", finding)


def test_the_hook():
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text("utf-8"))
    assert yaml.safe_load(HOOK)["repos"][0]["hooks"] == [{"id": hook["id"]}]
    write("library.gen", "# critic\nJudge it.\n")
    write("broken.gen", "# root\n## use: critc\n")
    write("notes.gen.md", "# root\n## use: critc\n")

    def status(*names):
        files = [name for name in names if re.search(hook["files"], name)]
        return shell(f"{hook['entry']} {shlex.join(files)}").returncode

    assert status("library.gen", "notes.gen.md") == 0
    assert status("library.gen", "broken.gen") == 2
