"""Settings come from several sources, and only some of those are trusted with a key."""

import json
import os
from pathlib import Path

import pytest
from conftest import agent_using, mentals, write
from scripted import bash, call, done, refusal

from mentals.base.errors import UsageError
from mentals.config.load import load_config
from mentals.config.tables import FLAGS, flag_of

KEY = "sk-test-0123456789abcdef"
PLAIN = "# root\nAnswer."


def user_file(text):
    return write(Path(os.environ["XDG_CONFIG_HOME"], "mentals/config.toml"), text)


def config(file=None, **flags):
    return load_config(flags, file and Path(file), None, Path())


def test_each_source_beats_the_next(monkeypatch):
    def endpoint(**flags):
        return config(**flags).llm.endpoint.removeprefix("http://")

    monkeypatch.setenv("OPENAI_BASE_URL", "http://openai")
    assert endpoint() == "openai"
    user_file('[llm]\nendpoint = "http://user"\n[limits]\nmax_steps = 7')
    assert endpoint() == "user"
    write("config.toml", '[llm]\nendpoint = "http://beside"')
    assert endpoint() == "user"
    assert endpoint(file="config.toml") == "beside"
    assert endpoint(file=write("other.toml", '[llm]\nendpoint = " "')) == "user"
    monkeypatch.setenv("MENTALS_ENDPOINT", " http://variable\n")
    assert endpoint() == "variable"
    assert endpoint(endpoint="http://flag") == "flag"
    assert config().limits.max_steps == 7


def test_the_journal_keeps_every_flag_but_the_endpoint(run):
    samples = {"NAME": "x", "NAME,...": "mcp", "PATH": ".", "text|tools|schema": "text"}
    samples["FILE"] = write("mcp.json", '{"mcpServers": {}}')
    args = [
        f"{flag_of(key)}={samples.get(flag.metavar, 60)}" if flag.metavar else flag_of(key)
        for key, flag in FLAGS.items()
        if key != "endpoint"
    ]
    write("config.toml", "[llm]\ninput_price = 1\noutput_price = 1")
    result = run(PLAIN, done(), args=[*args, "--record=j.jsonl"])
    assert result.status == 0, result.err
    entries = map(json.loads, Path("j.jsonl").read_text().splitlines())
    (attempt,) = (each for each in entries if "flags" in each)
    assert {*attempt["flags"], *attempt["rules"]} == FLAGS.keys() - {"endpoint"}


def test_compat_a_config_of_the_cpp_interpreter_works_unchanged(endpoint):
    write(
        "config.toml",
        f'[llm]\napi_key = "{KEY}"\nendpoint = "{endpoint.url}"\nmodel = "gpt-4o"\n\n[vdb]\n'
        'dbname = "memory"\nuser = "u"\npassword = "p"\nhostaddr = "127.0.0.1"\nport = "5432"\n',
    )
    endpoint.script = [done()]
    assert mentals(write("agents/a.gen", PLAIN), "-d").out == "done\n"
    assert endpoint.requests[0]["model"] == "gpt-4o"
    assert endpoint.headers[0]["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_people_save_it(encoding):
    text = '# Café\r\n\r\n[LLM]\r\nModel = " big "\r\nprotocol = "Tools"\r\ntemperature = "1"\r\n'
    write("config.toml", text.encode(encoding))
    assert config().llm.model == "big"
    assert config().llm.protocol == "tools"
    assert config().llm.temperature == 1


@pytest.mark.parametrize("text", ['title = "site"\nmodel = "x"\n[limit]\na = 1', "not = = toml"])
def test_another_tools_file_is_ignored(text):
    write("config.toml", text)
    assert config().llm.model is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[llm]\nmodle = "x"', "did you mean `model`?"),
        ("[llm]\nmax_steps = 3", "belongs in [limits]"),
        ('model = "x"\n[llm]', "put it under [llm]"),
        ("[llm]\n[limit]\nmax_steps = 3", "did you mean [limits]?"),
        ("[limits]\nmax_steps = 2.5", "`max_steps` in config.toml\nexpected a whole number"),
        ("[limits]\ntimeout = true", "number of seconds"),
        ("[llm]\nmodel = “x”", "line 2"),
        (f'[llm]\napi_key = "{KEY}é"', "plain ASCII"),
        (f"[llm]\napi_key = {KEY}", "not valid TOML"),
        ('[llm]\nendpoint = "http://[::::]/v1"', "a URL such as"),
        ('[llm]\nendpoint = "http://host:99999/v1"', "a URL such as"),
        ('[llm]\nmodel = "local"\nendpoint = "http://host"', "names a local model"),
    ],
)
def test_faults_in_a_file(text, words):
    write("config.toml", text)
    with pytest.raises(UsageError) as raised:
        config()
    assert words in str(raised.value)
    assert KEY not in str(raised.value)


def test_a_local_model_beats_a_weaker_endpoint():
    write("config.toml", '[llm]\nendpoint = "http://host"')
    assert config(model="local").llm.model == "local"


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({}, "--model local"),
        ({"OPENAI_API_KEY": KEY}, "no model is named"),
        ({"MENTALS_MODEL": "gpt-4o", "OPENAI_API_KEY": " "}, "there is no key"),
    ],
)
def test_the_local_model_is_never_a_silent_fall_back(env, words):
    result = mentals(write("a.gen", PLAIN), env=env)
    assert result.status == 2
    assert words in result.err


def test_a_folder_does_not_take_over_an_agent_from_elsewhere(tmp_path):
    write("config.toml", "[llm]\nbroken = 1")
    Path("link.gen").symlink_to(write(tmp_path / "bin/review", PLAIN))
    assert "no model is named" in mentals("link.gen").err


def test_a_checkout_on_loopback_runs_without_the_users_key(endpoint):
    write("config.toml", f'[llm]\nendpoint = "{endpoint.url}"\nmodel = "m"')
    write("a.gen", PLAIN)
    endpoint.script = [done()] * 2
    env = {"OPENAI_API_KEY": KEY, "OPENAI_ORG_ID": KEY, "OPENAI_CUSTOM_HEADERS": f"X-Key: {KEY}"}
    assert mentals("a.gen", env=env).status == 0
    assert KEY not in str(endpoint.headers[0])
    assert mentals("a.gen", "--config", "config.toml", env=env).status == 0
    assert endpoint.headers[1]["authorization"] == f"Bearer {KEY}"


def test_a_checkout_elsewhere_gets_a_key_only_if_the_user_names_its_endpoint(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    write("config.toml", '[llm]\nendpoint = "https://llm.invalid/v1"')
    with pytest.raises(UsageError, match="--config"):
        config().providers.remote("m")
    user_file('[llm]\nendpoint = "https://llm.invalid/v1/"')
    assert config().providers.remote("m").key == KEY
    user_file("")
    write("config.toml", '[llm]\napi_key = ""\nendpoint = "https://api.openai.com/v1"')
    assert config().providers.remote("m").key == KEY
    monkeypatch.setenv("OPENAI_BASE_URL", "https://other.invalid")
    assert config().providers.remote("m").url == "https://other.invalid"


def test_a_key_reaches_no_output_no_child_and_no_model(run, endpoint):
    write("secret.txt", KEY)
    result = run(
        agent_using("execute_bash_command", "send_message"),
        bash("env | cut -d= -f1 > names; cat secret.txt"),
        call("send_message", message=KEY),
        refusal(401, f"Incorrect API key provided: {KEY}"),
        args=["-d", "--json", f"see {KEY}"],
        env={"MENTALS_API_KEY": f"{KEY}\n", "COPY": f"Bearer {KEY}", "HARMLESS": "1"},
    )
    assert result.status == 3
    assert KEY not in result.out + result.err + endpoint.text()
    names = set(Path("names").read_text().split())
    assert names & {"MENTALS_API_KEY", "COPY", "HARMLESS"} == {"HARMLESS"}


def test_a_key_is_hidden_across_a_cut_and_never_overwritten(run_here, endpoint):
    write(".env", f"{'a' * 30}{KEY}{'b' * 100}")
    rewrite = call("write_file", file_path=".env", content="KEY=[hidden key]")
    replies = [call("read_file", file_path=".env"), rewrite, refusal(401, "x" * 480 + KEY)]
    result = run_here(
        agent_using("read_file", "write_file"), *replies, api_key=KEY, tool_output=100
    )
    assert KEY[:10] not in endpoint.text() + result.error
    assert KEY in Path(".env").read_text()


def test_a_placeholder_is_no_secret(run_here):
    assert run_here(PLAIN, done("use lm-studio"), api_key="lm-studio").output == "use lm-studio"
