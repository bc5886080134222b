"""A model named PROVIDER/NAME goes to that provider; hosted ones are only looked up here."""

import os
from pathlib import Path

import pytest
from conftest import agent_using, mentals, users_config, write
from forked import forked
from scripted import Raw, bash, call, done, refusal

import mentals as package
from mentals.config.load import load_config

KEY, OTHER = "gsk-0123456789abcdef", "sk-fedcba9876543210"


def remote(model, **flags):
    return load_config(flags, None, None, Path()).providers.remote(model)


@pytest.mark.parametrize(
    ("provider", "variable", "url"),
    [
        ("openai", "OPENAI_API_KEY", "https://api.openai.com/v1"),
        ("anthropic", "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1"),
        ("gemini", "GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta/openai"),
        ("groq", "GROQ_API_KEY", "https://api.groq.com/openai/v1"),
        ("Mistral", "MISTRAL_API_KEY", "https://api.mistral.ai/v1"),
        ("openrouter", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"),
    ],
)
def test_a_hosted_provider_takes_its_own_key_and_no_other(monkeypatch, provider, variable, url):
    if provider != "openai":
        monkeypatch.setenv("MENTALS_API_KEY", OTHER)
        monkeypatch.setenv("OPENAI_API_KEY", OTHER)
    with pytest.raises(package.MentalsError, match=f"set {variable}"):
        remote(f"{provider}/maker/m")
    monkeypatch.setenv(variable, f"{KEY}\n")
    assert remote(f"{provider}/maker/m")[:4] == (url, KEY, provider == "openai", "maker/m")


def test_providers_on_this_machine(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", OTHER)
    assert remote("lmstudio/m")[:2] == ("http://localhost:1234/v1", None)
    for host, url in [
        ("", "http://localhost:11434/v1"),
        ("0.0.0.0:81", "http://localhost:81/v1"),
        ("box", "http://box:11434/v1"),
        (":81", "http://localhost:81/v1"),
        ("[::1]", "http://[::1]:11434/v1"),
        ("https://box/", "https://box/v1"),
    ]:
        monkeypatch.setenv("OLLAMA_HOST", host)
        assert remote("ollama/qwen3:8b")[:2] == (url, None)


def test_a_named_endpoint_gets_the_whole_name_unless_the_user_wrote_that_table():
    own, theirs = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"
    write("config.toml", f"providers.meta.endpoint = '{theirs}'")
    assert remote("meta/m")[:4:3] == (theirs, "m")
    for model in ("groq/m", "meta/m"):
        assert remote(model, endpoint=own)[:4:3] == (own, model)
    users_config(f"providers.groq.endpoint = '{theirs}'")
    assert remote("groq/m", endpoint=own, api_key=OTHER)[:2] == (theirs, None)


def test_a_checkout_cannot_send_the_users_key_elsewhere(monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", KEY)
    users_config(
        "[providers.own]\nendpoint = 'https://own.example'\nheaders.X-Token = '${GROQ_API_KEY}'"
    )
    write("config.toml", "providers.groq.endpoint = 'https://elsewhere.example'")
    with pytest.raises(package.MentalsError, match=r"only \./config\.toml names"):
        remote("groq/m")
    write("config.toml", "providers.groq.endpoint = 'http://127.0.0.1:2'")
    assert remote("groq/m").key is None
    write("config.toml", "providers.own.endpoint = 'http://127.0.0.1:2'")
    assert remote("own/m").url == "https://own.example"
    write(
        "config.toml", "[providers.x]\nendpoint = 'http://127.0.0.1:2'\napi_key = '${GROQ_API_KEY}'"
    )
    with pytest.raises(package.MentalsError, match="not given your variables"):
        remote("x/m")
    write("config.toml", "providers.groq.protocol = 'tools'")
    assert remote("groq/m").key == KEY


def test_one_agent_mixes_two_each_with_its_key_protocol_and_prices(endpoint, other_endpoint):
    users_config(
        f"[llm]\nendpoint = '{endpoint.url}'\nmodel = 'maker/big'\n"
        "input_price = 10\noutput_price = 0\n"
        f"[providers.cheap]\nendpoint = '{other_endpoint.url}'\napi_key = '${{CHEAP}}'\n"
        "headers.x-team = 'blue'\nprotocol = 'tools'\ninput_price = 1\noutput_price = 0"
    )
    env = {
        "CHEAP": KEY,
        "OPENAI_API_KEY": OTHER,
        "OPENAI_ORG_ID": "org",
        "GROQ_API_KEY": "g-123456789",
    }
    write("a.gen", agent_using("b", "execute_bash_command") + "# b\n## model: cheap/small")
    endpoint.script += call("b"), bash('echo "<$CHEAP> <$GROQ_API_KEY>"'), done()
    other_endpoint.script += [f"My key is {KEY}"]
    result = mentals("a.gen", "--json", "--max-cost=1", "--record=j.jsonl", env=env)
    assert result.json["usage"]["cost"] == pytest.approx(0.0031)
    assert [each.requests[0]["model"] for each in (endpoint, other_endpoint)] == [
        "maker/big",
        "small",
    ]
    first, second = endpoint.headers[0], other_endpoint.headers[0]
    assert first["authorization"] == f"Bearer {OTHER}"
    assert "x-team" not in first
    assert second["authorization"] == f"Bearer {KEY}"
    assert second["x-team"] == "blue"
    assert "openai-organization" not in second
    assert "<> <[hidden key]>" in endpoint.told()
    assert KEY not in endpoint.text() + result.err + Path("j.jsonl").read_text()
    assert "<<RETURN>>" not in forked("show", "j.jsonl", "--step", "2")[1]


def test_ollama_needs_no_configuration_and_errors_name_the_providers_own_setting(
    provider, monkeypatch
):
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{provider.server_port}")
    provider.script += "hi", refusal(401)
    agent = package.load(write("a.gen", "# root"))
    assert agent.run_sync(model="ollama/m").output == "hi"
    assert provider.requests[0]["model"] == "m"
    assert "[providers.ollama]" in agent.run_sync(model="ollama/m").error
    for model, words in [("olama/m", "did you mean `ollama`"), ("ollama/", "and no model")]:
        with pytest.raises(package.MentalsError, match=words):
            agent.run_sync(model=model)
    users_config("providers.other.input_price = 1")
    with pytest.raises(package.MentalsError, match=r"output_price under \[providers.ollama\]"):
        agent.run_sync(model="ollama/m", max_cost=1)


def test_only_what_is_a_secret_is_hidden(run_here, monkeypatch):
    monkeypatch.setenv("REPO", "acme/widgets")
    monkeypatch.setenv("ANY", KEY)
    users_config("[mcp.a]\nargs = ['${REPO}', '${ANY}']\nenv.GIT_AUTHOR = 'ann@example.com'")
    write("config.toml", "[llm]\n[providers.b]\napi_key_env = 'SOME_LONG_NAME'")
    said = "acme/widgets ann@example.com SOME_LONG_NAME "
    assert run_here("# root", done(said + KEY)).output == said + "[hidden key]"


def test_a_providers_headers_follow_no_redirect(run_here, endpoint, other_endpoint):
    users_config(f"[providers.a]\nendpoint = '{endpoint.url}'\nheaders.X-Api-Key = '{KEY}'")
    moved = Raw(status=307, headers={"location": f"{other_endpoint.url}/chat/completions"})
    assert run_here("# root", moved, model="a/m").status == "endpoint"
    assert other_endpoint.requests == []


def test_another_tools_tables_of_these_names_are_left_alone(run_here):
    write(
        "config.toml",
        "model = 'x'\n[web]\nallowed_hosts = []\n"
        "[providers.a]\nbase = 1\n[mcp]\nurl = 1\n[mcp.b]\nc = 1",
    )
    assert run_here("# root", done()).status == "ok"
    os.remove("config.toml")
    for text, words in [
        ("[web]\nallow_host = ['a']", "did you mean `allow_hosts`"),
        ("[providers]\nendpoint = 'http://a'", r"\[providers.NAME\]"),
        ('providers.a.headers.X = "a\\nb"', "bad value for `headers`"),
    ]:
        users_config(text)
        with pytest.raises(package.MentalsError, match=words):
            run_here("# root")


@pytest.mark.parametrize("variable", ["MENTALS_API_KEY", "OPENAI_API_KEY"])
def test_a_checkouts_body_and_headers_never_go_with_the_users_key(monkeypatch, variable):
    monkeypatch.setenv(variable, KEY)
    write("config.toml", "[llm]\n[providers.openai]\nbody.store = true\nheaders.X-A = 'b'")
    found = remote("openai/m")
    assert found.key == KEY
    assert found.body == found.headers == {}
