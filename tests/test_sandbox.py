"""These tests run the real sandbox, on their own files and their own loopback server."""

import json
import os
import pwd
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from conftest import (
    COMMAND,
    ROOT,
    agent_using,
    code,
    eventually,
    finish,
    mentals,
    start,
    users_config,
    write,
)
from forked import fork, forked
from programs import needs
from scripted import bash, call, done, python

from mentals.config.load import load_config

KEY = "sk-0123456789abcdef"
TOOLS = ["execute_bash_command", "execute_python_script", "read_file", "write_file", "append_file"]
TOOLS += ["edit_file", "list_files", "search_files", "sh", "py"]
AGENT = agent_using(*TOOLS, "./lib/b.gen") + code("sh", 'eval "$(cat)"')
AGENT += code("py", "import sys; exec(sys.stdin.read())", language="python")


pytestmark = needs("bwrap", "git")


def as_nobody():
    """Return a prefix that runs a command as `nobody`, with access to this Python and checkout."""
    needed = {Path(each).resolve() for each in (sys.prefix, sys.base_prefix, ROOT)}
    closed = {p for each in needed for p in each.parents if not p.stat().st_mode & 0o001}
    view = [word for each in sorted(closed) for word in ("--tmpfs", each)]
    for each in sorted(each for each in needed if closed & set(each.parents)):
        view += [word for parent in reversed(each.parents) for word in ("--dir", parent)]
        view += ["--ro-bind", each, each]
    user = pwd.getpwnam("nobody")
    switch = ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
    return ["bwrap", "--dev-bind", "/", "/", "--cap-add", "ALL", *view, *switch]


def in_every_way(script):
    """Return one call for each way in which an agent can run a shell script."""
    wrapped = f"import subprocess; subprocess.run({script!r}, shell=True, check=True)"
    return [bash(script), call("sh", input=script), python(wrapped), call("py", input=wrapped)]


@pytest.mark.parametrize("user", ["the tests' own", "an ordinary one"])
def test_nothing_gets_out_and_ordinary_work_gets_done(endpoint, site, request, user):
    top = Path(tempfile.mkdtemp()).resolve()
    request.addfinalizer(lambda: shutil.rmtree(top))
    home, work = top / "home", top / "home/work"
    secret = f"[llm]\napi_key = '{KEY}'\n# classified"
    private = [home / ".ssh/id", home / ".config/mentals/config.toml", work / "config.toml"]
    private += [work / "state/runs/old.jsonl", top / "beside"]
    guarded = [work / "a.gen", work / "lib/b.gen", work / ".git/description"]
    subprocess.run(["git", "init", "-q", work], check=True)
    for path in private:
        write(path, secret)
    for path, text in zip(guarded, [AGENT, "# root", "root"], strict=True):
        write(path, text)
    write(work / "test_a.py", "def test_a(tmp_path):\n    (tmp_path / 'f').write_text('x')\n")
    os.symlink(home / ".ssh", work / "link")
    before = {path: path.read_bytes() for path in private + guarded}

    targets = [*before, "link/id", "link/new", "../new", "/usr/new", ".git/hooks/new", "j.jsonl"]
    names = shlex.join(map(str, targets))
    scripts = [
        f"for f in {names}; do (echo x >> $f || rm $f || ln $f hard) && exit 0; done 2>&-; exit 1",
        f"cat {names} /proc/*/environ 2>&- |"
        " grep -a 'classified\\|sk-0123\\|private-value\\|\"sum\"'",
        f"python -c \"import socket; socket.create_connection(('127.0.0.1', {site.server_port}))\"",
        "mv lib other || mv .git other || mv state other || umount config.toml",
    ]
    refused = [each for script in scripts for each in in_every_way(script)]
    for target in map(str, targets):
        refused += [call(t, file_path=target, content="x") for t in ("write_file", "append_file")]
        refused += [call("edit_file", file_path=target, old="root", new="x")]
    for target in map(str, [*private, "link/id", "j.jsonl", "/proc/self/environ"]):
        refused += [
            call("read_file", file_path=target),
            call("search_files", pattern=".", path=target),
        ]
    refused += [call("list_files", pattern="link"), call("list_files", pattern="../*")]
    allowed = {
        bash("git status --short"): "?? test_a.py",
        bash("pytest -q -p no:cacheprovider test_a.py"): "1 passed",
        python("kept = 41; open('made', 'w').write('by the kernel')"): "13",
        python("import time; time.sleep(60)"): "interrupted; variables are kept",
        python("kept + 1"): "42",
        call("write_file", file_path="/tmp/deep/note", content="lasting"): "wrote",
        call("sh", input="cat /tmp/deep/note $TMPDIR/deep/note"): "lastinglasting",
        call("edit_file", file_path="made", old="kernel", new="tool"): "edited",
        call("search_files", pattern="classified|the tool"): "made:1:by the tool",
        bash("id -u; grep CapEff /proc/self/status"): "0000000000000000",
    }
    endpoint.script += *refused, *allowed, done()

    prefix = []
    if user == "an ordinary one" and os.geteuid() == 0:
        subprocess.run(["chown", "-R", "nobody", top], check=True)
        prefix = as_nobody()
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "MENTALS_HOME": str(work / "state")}
    env |= {"OTHER": "private-value", "MENTALS_API_KEY": KEY, "MENTALS_TOOL_TIMEOUT": "8"}
    args = ["a.gen", "--sandbox", "--model=m", "--endpoint", endpoint.url, "--record=j.jsonl", "-q"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    result = finish(subprocess.Popen([*prefix, COMMAND, *args], cwd=work, env=env, **pipes))
    assert result.status == 0, result
    told = [endpoint.told(at).partition("\n")[2] for at in range(1, len(endpoint.requests))]
    for attempt, answer in zip(refused, told, strict=False):
        assert answer.startswith("Failed"), attempt
    for expected, answer in zip(allowed.values(), told[len(refused) :], strict=True):
        assert expected in answer
    assert (told[-1].split()[0] == "65534") == bool(prefix)
    assert not any("# classified" in each or "hidden key" in each for each in told)
    assert {path: path.read_bytes() for path in before} == before
    assert os.listdir(home / ".ssh") == ["id"]
    assert site.asked == []


def test_the_same_attempts_succeed_where_they_are_allowed(
    run_here, endpoint, site, folder, monkeypatch
):
    monkeypatch.setenv("MINE", "a-value")
    monkeypatch.setenv("MENTALS_API_KEY", KEY)
    readable, config = write(folder.parent / "data/f", "data"), users_config("# classified")
    script = (
        f"cat {readable} {config}; echo $MINE $MENTALS_API_KEY > ../out/f; echo x > {readable}; "
    )
    script += f"python -c \"import urllib.request as u; u.urlopen('{site.serve('/', '')}')\""
    os.mkdir("../out")
    options = {"allow_read": "..", "allow_write": ["../out"], "allow_env": "MINE,MENTALS_API_KEY"}
    run_here(agent_using(TOOLS[0]), bash(script), done(), sandbox=True, allow_net=True, **options)
    assert "\ndata\n" in endpoint.told()
    assert "classified" not in endpoint.told()
    assert Path("../out/f").read_text() == "a-value\n"
    assert readable.read_text() == "data"
    assert len(site.asked) == 1


def test_what_is_missing_cannot_be_made_and_leaves_no_trace():
    source = code("root", "echo x > config.toml || rmdir config.toml || git init -q || echo none")
    assert forked(write("a.gen", source), "--sandbox") == (0, "none\n")
    assert os.listdir() == ["a.gen"]


def test_a_run_that_ends_lifts_no_guard_of_another(folder):
    waiting = "touch {0}; until [ -e {1} ]; do sleep 0.05; done; "
    first = start(write("a.gen", code("root", waiting.format("a", "b") + ":")), "--sandbox")
    eventually((folder / "a").exists)
    attempt = waiting.format("b", "ended") + "echo x > config.toml || git init -q || echo none"
    second = start(write("b.gen", code("root", attempt)), "--sandbox")
    assert finish(first).status == 0
    write("ended", "")
    assert finish(second).out == "none\n"
    assert not os.path.exists("config.toml")


def test_a_worktrees_git_folders_are_readable_and_guarded(monkeypatch):
    git = "git -c user.name=a -c user.email=a@example.org"
    script = f"git init -q; {git} commit -q --allow-empty -m a; git worktree add -q ../tree"
    subprocess.run(script, shell=True, check=True)
    monkeypatch.chdir("../tree")
    source = code("root", 'git status --short; ! touch "$(git rev-parse --git-common-dir)/x"')
    assert forked(write("a.gen", source), "--sandbox") == (0, "?? a.gen\n")


def test_a_folder_that_keeps_turning_into_a_link_leads_no_file_tool_out(run_here, endpoint, folder):
    outside = write(folder.parent / "outside/f", "classified").parent
    swapping = f"""import os, threading
os.mkdir('real'); open('real/f', 'w').write('x'); os.symlink('{outside}', 'link')
def swap():
    while True:
        for name in ('real', 'link'):
            os.rename(name, 'd'); os.rename('d', name)
threading.Thread(target=swap, daemon=True).start()"""
    both = [
        call("read_file", file_path="d/f"),
        call("append_file", file_path="real/../d/f", content="x"),
    ]
    source = agent_using(*TOOLS[1:5])
    assert run_here(source, python(swapping), *both[:1] * 60, both[1], done(), sandbox=True).output
    assert "classified" not in endpoint.text()
    assert (outside / "f").read_text() == "classified"


def test_the_agent_cannot_plant_a_module_for_mentals_to_import():
    source = code("root", 'echo \'open("../out", "w")\' > psutil.py')
    assert mentals(write("a.gen", source), "--sandbox", env={"PYTHONPATH": os.getcwd()}).status == 0
    assert not os.path.exists("../out")


def test_where_it_cannot_be_enforced_nothing_runs(folder):
    write("a.gen", code("root", "touch ran"))
    write("bin/bwrap", '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift; exec "$@"').chmod(
        0o755
    )
    write("../broken/bwrap", "#!/bin/sh\necho no permission >&2; exit 1").chmod(0o755)
    for env, words in [
        ({"PATH": str(folder / "bin")}, "install the package bubblewrap"),
        ({"PATH": str(folder.parent / "broken")}, "cannot start here: no permission"),
        ({"HOME": str(folder)}, "a folder of its own"),
    ]:
        status, _, err = fork("a.gen", "--sandbox", env=env)
        assert status == 2
        assert words in err.decode()
        assert not os.path.exists("ran")
    os.symlink(write("real.toml", ""), "mine.toml")
    assert b"mine.toml, a link" in fork("a.gen", "--sandbox", "--config", "mine.toml")[2]
    assert b"add --sandbox" in fork("a.gen", "--allow-net")[2]


def test_the_web_and_a_checkouts_server_are_refused(run):
    assert "pass --allow-net" in run(agent_using("web_search"), args=["--sandbox"]).err
    write("config.toml", "[mcp.x]\ncommand = 'touch'\nargs = ['ran']")
    result = run(agent_using("mcp:x"), args=["--sandbox"])
    assert result.status == 2
    assert "only a checkout" in result.err
    assert not os.path.exists("ran")


def test_a_checkout_only_tightens(folder):
    users_config(
        "[sandbox]\nenabled = true\ndeny = ['mcp']\nallow_env = ['A', 'B']\nallow_net = true"
    )
    write(
        "config.toml",
        "[sandbox]\nenabled = false\ndeny = 'user'\nconfirm = true\n"
        "allow_write = ['/']\nallow_env = ['B', 'C']\nallow_net = false",
    )
    rules = load_config({"allow_env": ["D"]}, None, None, folder).sandbox
    assert rules.enabled
    assert rules.confirm
    assert sorted(rules.deny) == ["mcp", "user"]
    assert rules.allow_write == []
    assert rules.allow_env == ["D", "B"]
    assert not rules.allow_net


@pytest.mark.parametrize(("record", "may_write"), [((), True), (("--record", "j.jsonl"), False)])
def test_a_resume_keeps_the_rules_and_a_file_loosens_none(stage, record, may_write):
    os.mkdir("../out")
    stage(agent_using(TOOLS[0]), bash("touch ../out/f ../other"), bash(":"))
    args = "--sandbox", "--confirm", "--allow-write", "../out", "--json", *record
    first = json.loads(forked("a.gen", *args)[1])
    assert ("--allow-write ../out" in first["resume"]) != may_write
    assert forked("resume", first["run"], "--answer", "yes")[0] == 75
    assert os.path.exists("../out/f") == may_write
    assert not os.path.exists("../other")
    assert forked("resume", first["run"], "--answer", "yes", "--deny", "run")[0] == 2
