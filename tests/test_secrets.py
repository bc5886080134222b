"""Secrets are masked for the model, the terminal and the disk, while code gets the real data."""

import os
from pathlib import Path

import pexpect
import pytest
from conftest import agent_using, code, installed, mentals, write
from hypothesis import given
from hypothesis import strategies as st
from scripted import bash, call, done, python, refusal

from mentals.config.secrets import HIDDEN, Secrets

TOKEN = "ghp_0123456789abcdefghij"
KEY = "sk-live-0123456789abcdef"
SCAN = "grep -q 'sk-live-' && echo found || echo clean"
SHELL = agent_using("execute_bash_command")


def stored():
    """Return all that mentals has written to its home."""
    files = Path(os.environ["MENTALS_HOME"]).rglob("*")
    return b"".join(each.read_bytes() for each in files if each.is_file()).decode(errors="replace")


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("GITHUB_TOKEN", TOKEN, TOKEN),
        ("AWS_SECRET_ACCESS_KEY", "/wJalr+K7MDENG/bPxRfiCY", "/wJalr+K7MDENG/bPxRfiCY"),
        ("PGPASSWORD", "hunter2-hunter2", "hunter2-hunter2"),
        ("DB_PASSWORD", "SuperSecret", "SuperSecret"),
        ("DBPASS", "Tr0ub4!", "Tr0ub4!"),
        ("TOKEN_FOR_USER", TOKEN, TOKEN),
        ("STRIPE_KEY", KEY, KEY),
        ("npm_config_authToken", TOKEN, TOKEN),
        ("DATABASE_URL", "postgresql://ann:hunter2-hunter2@db/shop", "hunter2-hunter2"),
        ("DEPLOY_KEY", f"-----BEGIN KEY-----\n{TOKEN}\n{KEY}\n-----END KEY-----", KEY),
    ],
)
def test_a_variable_named_like_a_secret_is_masked_at_every_edge(
    run, endpoint, monkeypatch, name, value, secret
):
    monkeypatch.setenv(name, value)
    command = f'echo "${name}" > seen; cat seen; tail -n 2 seen >&2'
    result = run(SHELL, bash(command), done(), args=["-d", "--thread", "t"])
    assert Path("seen").read_text() == f"{value}\n"
    assert HIDDEN in endpoint.told()
    assert secret not in endpoint.text()
    assert secret not in result.err
    assert secret not in stored()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GIT_AUTHOR_NAME", "Ann Example-Smith"),
        ("SONAR_PROJECT_KEY", "acme-shop-2024"),
        ("TOKEN_FILE", "secrets/token-2024.txt"),
        ("TOKEN_LIMIT", "10000000"),
        ("AUTH_SERVICE_URL", "http://localhost:8080"),
        ("JWT_AUDIENCE", "authenticated"),
        ("S3_KEY", "reports/2024/first.csv"),
        ("MONKEY", "curious-george-2"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("SSH_KEY", "/etc/hostname"),
        ("TOKENIZERS_CACHE", "cache-folder-01"),
    ],
)
def test_a_variable_that_holds_no_secret_is_left_alone(use, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert use("execute_bash_command", command=f'echo "${name}"').startswith(value)


def test_a_recording_and_a_report_hold_no_secret(stage, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    stage(SHELL + "{{token}}" + code("token", "echo $GITHUB_TOKEN"), bash("env"), done())
    write("a.test.toml", '[prints]\nexpect.output = "done"')
    write("b.gen", code("root", "echo $GITHUB_TOKEN; exit 1"))
    write("b.test.toml", '[fails]\nexpect.error = "other"')
    result = mentals("test", "--update", "--junit", "report.xml")
    assert "1 passed, 1 failed" in result.out
    for text in (result.out, result.err, Path("report.xml").read_text()):
        assert TOKEN not in text
    recording = Path("a.recordings/prints.jsonl").read_text()
    assert HIDDEN in recording
    assert TOKEN not in recording
    assert '"secrets"' not in recording
    assert "127.0.0.1" not in recording.split("\n")[2]


def test_a_recording_replays_with_another_token(stage, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    stage("# root\nUse {{token}}." + code("token", "echo $GITHUB_TOKEN"), done())
    write("a.test.toml", '[prints]\nexpect.output = "done"')
    mentals("test", "--update")
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN[::-1])
    assert mentals("test").status == 0


def test_a_scan_in_code_finds_the_live_key():
    write("a.gen", code("root", SCAN, "input: a diff"))
    result = installed("a.gen", "-d", piped=f"+key = {KEY}", env={"OPENAI_API_KEY": KEY})
    assert result.out == "found\n"
    assert KEY not in result.err
    assert KEY not in stored()


def test_an_insertion_scans_the_real_input_and_the_model_gets_the_mask(run, endpoint):
    source = "# root\n## input: a diff\nThe scan says: {{scan}}" + code("scan", SCAN)
    run(source, done(), args=[f"key = {KEY}"], env={"MENTALS_API_KEY": KEY})
    assert "The scan says: found" in endpoint.told()
    assert f"key = {HIDDEN}" in endpoint.told()


@pytest.mark.parametrize("as_json", [False, True])
def test_sort_gives_back_a_line_that_equals_the_password(as_json):
    write("a.gen", code("root", "sort", "input: lines"))
    options = ["--json"] if as_json else []
    environment = {"MENTALS_VDB_PASSWORD": "hunter2-hunter2"}
    result = installed("a.gen", *options, piped="zebra\nhunter2-hunter2\nant", env=environment)
    output = result.json["output"] if as_json else result.out.rstrip()
    assert output == "ant\nhunter2-hunter2\nzebra"
    assert "hunter2" not in stored()


def test_what_code_prints_is_whole_in_a_pipe_and_masked_on_a_terminal(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    write(".env", f"B={TOKEN}\nA=1\n")
    write("a.gen", code("root", "sort .env"))
    assert mentals("a.gen").out == f"A=1\nB={TOKEN}\n"
    assert TOKEN not in pexpect.run("mentals a.gen").decode()
    result = mentals("a.gen", "--json").json
    assert result["output"] == f"A=1\nB={HIDDEN}"
    assert result["warnings"] == ["the answer holds a secret, which is masked"]


def test_a_resume_gives_code_the_real_input_or_refuses(run, endpoint):
    source = "# root\n## input: a diff\n## use: scan\nScan it."
    source += code("scan", f'echo "$VAR_input" | {SCAN}')
    environment = {"MENTALS_API_KEY": KEY}
    run(source, refusal(401), call("scan"), done(), args=[KEY], env=environment)
    without_key = mentals("resume", "last")
    assert without_key.status == 2
    assert "a secret that is not set now" in without_key.err
    assert mentals("resume", "last", env=environment).status == 0
    assert endpoint.told().endswith("found")
    assert KEY not in stored()


def test_a_mark_in_an_input_never_turns_into_a_secret(run, endpoint):
    source = "# root\n## input: a text\n## use: save\nSave it."
    source += code("save", 'echo "$VAR_input" > saved')
    environment = {"MENTALS_API_KEY": KEY}
    run(source, refusal(401), call("save"), done(), args=[f"{HIDDEN} {KEY}"], env=environment)
    mentals("resume", "last", env=environment)
    assert Path("saved").read_text() == f"{HIDDEN} {KEY}\n"


@pytest.mark.parametrize(
    "reply",
    [
        bash(f"echo 'KEY={HIDDEN}' > .env"),
        python(f"open('.env', 'w').write('KEY={HIDDEN}')"),
        call("write_file", file_path=".env", content=f"KEY={HIDDEN}"),
        call("append_file", file_path=".env", content=f"KEY={HIDDEN}"),
        call("save", input=f"KEY={HIDDEN}"),
    ],
    ids=["bash", "kernel", "write", "append", "code"],
)
def test_a_call_with_effects_that_holds_the_mark_is_refused(run_here, endpoint, reply):
    tools = "execute_bash_command", "execute_python_script", "write_file", "append_file", "save"
    write(".env", f"KEY={KEY}")
    run_here(agent_using(*tools) + code("save", "cat > .env"), reply, done(), api_key=KEY)
    assert Path(".env").read_text() == f"KEY={KEY}"
    assert "stands for a key" in endpoint.told()


_PIECES = st.lists(st.sampled_from([KEY, TOKEN, HIDDEN, KEY[:9], " ", "é", "s", "\n"]), max_size=8)


@given(st.lists(_PIECES.map("".join), max_size=3))
def test_what_is_concealed_holds_no_secret_and_is_revealed_whole(texts):
    secrets = Secrets([], [KEY, TOKEN])
    concealed, fingerprints = secrets.conceal({"texts": texts})
    assert KEY not in str(concealed)
    assert TOKEN not in str(concealed)
    assert secrets.reveal(concealed, fingerprints) == {"texts": texts}


@given(_PIECES.map("".join), st.integers(1, 30))
def test_a_stream_is_masked_like_its_whole_text(text, size):
    secrets = Secrets([], [KEY, TOKEN])
    stream = secrets.stream()
    shown = [stream.add(text[at : at + size]) for at in range(0, len(text), size)]
    assert "".join(shown) + stream.flush() == secrets.hide(text)
