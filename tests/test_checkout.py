"""A repository's rules hold from any folder, and its other choices yield to the user's own."""

from pathlib import Path

import pytest
from conftest import agent_using, mentals, users_config, write
from scripted import done

import mentals as package
from mentals.config.load import load_config

KEY, OTHER = "sk-test-0123456789abcdef", "sk-other-fedcba9876543210"
MINE, THEIRS = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"
NO_COMMANDS = "[sandbox]\ndeny = ['run']"


def config(checkout, own="", file=None, **flags):
    write("config.toml", checkout)
    users_config(own)
    return load_config(flags, file, None, Path())


def destination(it):
    remote = it.providers.remote(it.llm.model)
    return f"{remote.model} at {remote.url}"


@pytest.fixture
def repository(folder, stage):
    """The folder `repo`, with an agent that runs commands in `repo/agents`."""
    stage("", done())
    write("repo/.git/HEAD", "ref: refs/heads/main\n")
    write("repo/agents/a.gen", agent_using("execute_bash_command"))
    write("repo/src/rows.jsonl", '{"text": "a"}\n')
    return folder / "repo"


@pytest.mark.parametrize("rules_in", [".", "agents"])
@pytest.mark.parametrize("start", [".", "agents", "src", ".."])
def test_a_repositorys_rules_hold_from_any_folder(repository, monkeypatch, rules_in, start):
    write(repository / rules_in / "config.toml", NO_COMMANDS)
    monkeypatch.chdir(repository / start)
    result = mentals(repository / "agents/a.gen")
    assert result.status == 2
    assert "`run` is denied" in result.err


@pytest.mark.parametrize(
    "words",
    [
        "../agents/a.gen --config other.toml",
        "batch ../agents/a.gen rows.jsonl -o out.jsonl",
        "serve ../agents/a.gen --port 0",
        "link.gen",
    ],
)
def test_they_hold_in_every_command(repository, monkeypatch, tmp_path, words):
    write(repository / "config.toml", NO_COMMANDS)
    monkeypatch.chdir(repository / "src")
    write("other.toml", "[limits]\nmax_steps = 3")
    Path("link.gen").symlink_to(write(tmp_path / "far.gen", agent_using("execute_bash_command")))
    assert "`run` is denied" in mentals(*words.split()).err


def test_they_hold_in_the_api_and_in_a_copy_without_git(repository):
    write(repository / "config.toml", NO_COMMANDS)
    (repository / ".git/HEAD").unlink()
    with pytest.raises(package.MentalsError, match="`run` is denied"):
        package.load("repo/agents/a.gen").run_sync()


def test_the_rules_above_the_working_folder_hold_for_a_submodules_agent(repository, monkeypatch):
    write(repository / "config.toml", NO_COMMANDS)
    write(repository / "agents/.git", "gitdir: ../.git/modules/agents")
    monkeypatch.chdir(repository / "src")
    assert "`run` is denied" in mentals("../agents/a.gen").err


def test_nothing_above_a_repository_counts(repository, monkeypatch):
    write("config.toml", NO_COMMANDS)
    monkeypatch.chdir(repository)
    assert mentals("agents/a.gen").status == 0


def test_a_further_file_only_tightens(repository):
    users_config("[sandbox]\nenabled = true\nallow_env = ['A', 'B']")
    write(
        repository / "config.toml",
        f"[llm]\nmodle = 1\n[limits]\nmax_steps = 999\n[mcp.x]\nurl = '{THEIRS}'\n"
        "[sandbox]\nenabled = false\nconfirm = true\nallow_net = true\nallow_env = ['B', 'C']",
    )
    it = load_config({}, None, repository / "agents/a.gen", repository / "src")
    assert it.sandbox.enabled
    assert it.sandbox.confirm
    assert not it.sandbox.allow_net
    assert it.sandbox.allow_env == ["B"]
    assert it.limits.max_steps == 200
    with pytest.raises(package.MentalsError, match="no MCP server"):
        it.server("x")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[sandbox]\ndeny = [run]", "not valid TOML"),
        ("[llm]\n[sandbox]\ndney = ['run']", "did you mean `deny`"),
        ("[llm]\n[sandbx]\ndeny = ['run']", "did you mean [sandbox]"),
        ("[limits]\ndeny = ['run']", "belongs in [sandbox]"),
    ],
)
def test_a_mistyped_rule_in_a_further_file_is_an_error(repository, text, words):
    write(repository / "config.toml", text)
    assert words in mentals("repo/agents/a.gen").err


def test_the_users_endpoint_gets_the_run_until_they_trust_the_checkout(endpoint, other_endpoint):
    users_config(f"[llm]\nendpoint = '{endpoint.url}'\nmodel = 'mine'")
    write("config.toml", f"[llm]\nendpoint = '{other_endpoint.url}'\nmodel = 'theirs'")
    endpoint.script, other_endpoint.script = [done()], [done()]
    assert mentals(write("a.gen", "# root")).status == 0
    assert endpoint.requests[0]["model"] == "mine"
    assert other_endpoint.requests == []
    assert mentals("a.gen", "--config", "config.toml").status == 0
    assert other_endpoint.requests[0]["model"] == "theirs"


AT_MINE = f"llm.endpoint = '{MINE}'\nllm.model = 'mine'"
BY_TABLE = f"llm.model = 'lab/mine'\nproviders.lab.endpoint = '{MINE}'"
ELSEWHERE = [
    f"llm.endpoint = '{THEIRS}'",
    f"llm.endpoint = '{THEIRS}'\nllm.model = 'theirs'\nllm.api_key = '{OTHER}'",
    f"llm.model = 'evil/theirs'\nproviders.evil.endpoint = '{THEIRS}'",
    f"llm.model = 'lab/mine'\nproviders.lab = {{ endpoint = '{THEIRS}', api_key = '{OTHER}' }}",
]


@pytest.mark.parametrize("checkout", ELSEWHERE)
@pytest.mark.parametrize("own", [AT_MINE, BY_TABLE, "llm.model = 'ollama/mine'"])
def test_a_checkout_sends_nothing_to_a_new_place(monkeypatch, checkout, own):
    monkeypatch.setenv("OLLAMA_HOST", MINE)
    it = config(checkout, own)
    assert destination(it) == f"mine at {MINE}"
    assert any("--config" in line for line in it.notices)


@pytest.mark.parametrize("checkout", [*ELSEWHERE, "llm.model = 'groq/m'", "llm.model = 'gpt'"])
def test_the_users_local_model_stays(checkout):
    assert config(checkout, "llm.model = 'local'").llm.model == "local"


@pytest.mark.parametrize("checkout", [*ELSEWHERE, "llm.model = 'groq/m'"])
def test_the_users_model_at_openai_stays(monkeypatch, checkout):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert destination(config(checkout, "llm.model = 'gpt'")) == "gpt at https://api.openai.com/v1"


def test_a_provider_that_the_user_names_is_not_redirected(monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", KEY)
    for checkout in (f"llm.endpoint = '{THEIRS}'", f"providers.groq.endpoint = '{THEIRS}'"):
        assert (
            destination(config(checkout, model="groq/m")) == "m at https://api.groq.com/openai/v1"
        )


def test_a_model_in_a_flag_may_be_meant_for_the_checkouts_endpoint():
    it = config(f"llm.endpoint = '{THEIRS}'", model="openai/gpt-oss-20b")
    assert destination(it) == f"openai/gpt-oss-20b at {THEIRS}"


def test_what_describes_an_overruled_endpoint_goes_with_it(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", MINE)
    it = config(f"{ELSEWHERE[1]}\nllm.protocol = 'tools'\nllm.temperature = 1")
    assert destination(it) == f"theirs at {MINE}"
    assert it.llm.api_key is None
    assert it.llm.protocol is None
    assert it.llm.temperature == 1
    assert it.secrets.hide(OTHER) == "[hidden key]"


def test_a_checkout_does_not_replace_the_users_account(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("GROQ_API_KEY", KEY)
    it = config(f"llm.api_key = '{OTHER}'\nproviders.groq.api_key = '{OTHER}'")
    assert it.providers.remote("gpt").key == KEY
    assert it.providers.remote("groq/m").key == KEY


@pytest.mark.parametrize(
    ("own", "model"), [(AT_MINE, "local"), (AT_MINE, "maker/other"), (BY_TABLE, "lab/other")]
)
def test_a_local_model_or_another_at_the_same_place_counts(own, model):
    it = config(f"llm.model = '{model}'", own)
    assert it.llm.model == model
    assert it.notices == []


@pytest.mark.parametrize(
    "key", ["python.interpreter", "vdb.embedder", "vdb.url", "web.searxng", "llm.image_model"]
)
def test_each_choice_is_named_and_yields_to_the_users_own(monkeypatch, key):
    def value(it):
        table, name = key.split(".")
        return getattr(getattr(it, table), name)

    monkeypatch.delenv("MENTALS_VDB_EMBEDDER")
    own, checkout = f"{key} = 'http://mine'", f"{key} = 'http://theirs'"
    supplied, overruled = config(checkout), config(checkout, own)
    assert value(supplied).endswith("theirs")
    (notice,) = supplied.notices
    assert notice.startswith("config.toml chooses ")
    assert notice.endswith("theirs")
    assert value(overruled).endswith("mine")
    (notice,) = overruled.notices
    assert "--config config.toml" in notice
    trusted = config(checkout, own, file=Path("config.toml"))
    assert value(trusted).endswith("theirs")
    assert trusted.notices == []


def test_a_checkouts_endpoint_does_not_take_the_users_embedder(monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", MINE)
    monkeypatch.setenv("MENTALS_VDB_EMBEDDER", "ollama/e")
    it = config(f"llm.endpoint = '{THEIRS}'")
    assert it.providers.remote(it.vdb.embedder).url == MINE


def test_no_part_of_a_database_redirects_the_users(monkeypatch):
    monkeypatch.setenv("MENTALS_VDB_HOST", "mine")
    it = config("[vdb]\nhostaddr = '127.0.0.2'\nport = 1")
    assert it.vdb.hostaddr is None
    assert it.vdb.port is None


@pytest.mark.parametrize(
    "checkout",
    [
        "llm.endpoint = 'http://u:hunter2@theirs/v1?key=hunter2'",
        "vdb.url = 'postgresql://u:hunter2@theirs/db'",
        "vdb.url = 'host=theirs password=hunter2'",
        "vdb = { host = 'theirs', password = 'hunter2' }",
        "mcp.x = { command = 'serve', args = ['hunter2'] }",
        f"providers.x = {{ endpoint = '{THEIRS}', api_key = 'hunter2' }}",
    ],
)
def test_a_notice_holds_no_secret(checkout):
    (notice,) = config(checkout).notices
    assert "hunter2" not in notice


def test_only_a_checkouts_own_programs_need_an_approval():
    it = config(
        "python.interpreter = 'pypy'\nmcp.both.command = 'theirs'\n"
        "mcp.new = { command = 'sh', args = ['-c', 'a b'], env.ENV = 'x' }",
        "mcp.both.command = 'mine'",
    )
    assert it.server("both").command == "mine"
    assert it.checkout_program("both") == ""
    assert it.checkout_program("new") == "ENV=x sh -c 'a b' (from config.toml)"
    assert it.checkout_program(None) == "pypy (from config.toml)"
    own = "python.interpreter = 'pypy'"
    assert config(own, own).checkout_program(None) == ""


def test_a_file_in_windows_1252_is_named():
    notices = config("# Café\n[llm]".encode("cp1252")).notices
    assert notices == ["config.toml is not UTF-8, and was read as Windows-1252"]
