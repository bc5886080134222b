"""Each failure of a provider or a network is named by its cause, and retried only if that helps."""

import json
import ssl
import subprocess

import pytest
from conftest import agent_using, mentals, serving, users_config, write, write_rows
from native_apis import NativeEndpoint, calling
from proxies import Proxy, forget_network_settings
from scripted import Raw, refusal, stream

GPT, CLAUDE, OLLAMA = "openai/gpt-5", "anthropic/claude-opus-5", "ollama/qwen3"
every_api = pytest.mark.parametrize("model", [GPT, CLAUDE, OLLAMA, "groq/m"])
PLAIN = "# root\nAnswer."
NO_CREDIT = refusal(400, "Your credit balance is too low to access the Anthropic API.")
WRAPPED = {"provider_name": "P", "raw": json.dumps({"error": {"message": "Images are too big."}})}
DOWN = [refusal(503, "down")] * 6


@pytest.mark.parametrize(
    ("model", "reply", "words"),
    [
        (CLAUDE, NO_CREDIT, "add credit"),
        (CLAUDE, refusal(400, "You have reached your specified API usage limits."), "add credit"),
        (GPT, refusal(429, "You exceeded your quota", code="insufficient_quota"), "add credit"),
        (
            GPT,
            stream({"type": "error", "code": "insufficient_quota", "message": "no"}),
            "add credit",
        ),
        (CLAUDE, refusal(401, "invalid x-api-key"), "check the key: ANTHROPIC_API_KEY"),
        ("gemini/m", refusal(400, "API key not valid."), "check the key: GEMINI_API_KEY"),
        ("openrouter/m", refusal(400, "Provider returned error", metadata=WRAPPED), "too big."),
        (CLAUDE, refusal(400, "This model does not support effort level 'xhigh'."), "`reasoning`"),
        (CLAUDE, stream({"type": "error", "error": {"type": "invalid_request_error"}}), "HTTP 400"),
        (OLLAMA, Raw({"error": "model requires more system memory"}, 500), "`context_window`"),
    ],
)
def test_what_waiting_cannot_fix_is_asked_once(ask, provider, model, reply, words):
    result = ask(model, PLAIN, reply)
    assert result.status == 3
    assert words in result.json["error"]
    assert len(provider.requests) == 1


def test_a_request_above_a_minutes_quota_is_too_large(ask, provider):
    words = "Request too large for gpt-5 on tokens per min (TPM): Limit 30000, Requested 45000."
    result = ask(GPT, PLAIN, refusal(429, words, code="rate_limit_exceeded"))
    assert result.status == 4
    assert "Limit 30000" in result.json["error"]
    assert len(provider.requests) == 1


def test_a_batch_pauses_when_the_credit_runs_out(provider):
    users_config(f"providers.anthropic.endpoint = '{provider.url}'")
    provider.script += [NO_CREDIT] * 10 + ["ok"] * 12
    agent, rows = write("a.gen", PLAIN), write_rows("in.jsonl", *"abcdefghijkl")
    command = "batch", agent, rows, "--out=out.jsonl", "--jobs=1", "--model", CLAUDE
    assert mentals(*command).status == 3
    assert len(provider.requests) == 10
    assert mentals(*command).status == 0


@every_api
@pytest.mark.parametrize("scheme", ["http", "socks"])
def test_a_proxy_is_used_unless_the_host_is_exempt(provider, monkeypatch, model, scheme):
    forget_network_settings(monkeypatch)
    table = f"providers.{model.partition('/')[0]}.endpoint = '%s'"
    provider.script += "ok", "ok"
    with Proxy(provider.server_port) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url(scheme))
        for url in ("http://models.test/v1", provider.url):
            users_config(table % url)
            assert mentals(write("a.gen", PLAIN), "--model", model).out == "ok\n"
            assert set(proxy.asked) == {"models.test:80"}
    assert [each["host"] == "models.test" for each in provider.headers] == [True, False]


@pytest.mark.parametrize("url", ["http://models.test/v1", "https://models.test/v1"])
def test_a_proxy_that_wants_a_password_is_named(provider, monkeypatch, url):
    forget_network_settings(monkeypatch)
    with Proxy(provider.server_port, login="ann:right-pass-1") as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url().replace("right", "wrong"))
        result = mentals(write("a.gen", PLAIN), "--model=m", "--endpoint", url)
    assert len(proxy.asked) == 1
    assert "the proxy's user and password" in result.err
    assert "wrong-pass" not in result.err


@pytest.fixture
def secure_provider(monkeypatch):
    """Serve with a certificate of its own, which is in the file `c`."""
    forget_network_settings(monkeypatch)
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout k -out c"
    names = "-subj /CN=lab -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{make} {names}".split(), check=True, capture_output=True)
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), NativeEndpoint()
    context.load_cert_chain("c", "k")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = server.url.replace("http", "https")
    yield from serving(server)


@every_api
def test_an_unknown_certificate_is_not_retried_and_a_bundle_helps(
    secure_provider, monkeypatch, model
):
    users_config(f"providers.{model.partition('/')[0]}.endpoint = '{secure_provider.url}'")
    result = mentals(write("a.gen", PLAIN), "--model", model)
    assert result.status == 3
    assert "REQUESTS_CA_BUNDLE" in result.err
    assert "retry" not in result.err
    secure_provider.script += ["ok"]
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "c")
    assert mentals("a.gen", "--model", model).out == "ok\n"


def test_https_to_a_plain_server_says_so(provider):
    url = provider.url.replace("http", "https")
    assert "try http://" in mentals(write("a.gen", PLAIN), "--model=m", "--endpoint", url).err


@pytest.fixture
def with_fallback(ask, provider):
    def go(source, *replies, **options):
        table = f"[providers.openai]\nendpoint = '{provider.url}'"
        return ask(CLAUDE, source, *replies, llm=f"fallback = ['{GPT}']", table=table, **options)

    return go


def test_an_outage_goes_on_with_the_fallback_and_says_so(with_fallback, provider):
    first, second = (calling("send_message", "plan", message=text) for text in "ab")
    replies = first, *DOWN, second, "ok"
    result = with_fallback(agent_using("send_message"), *replies, args=["-q", "--record=j.jsonl"])
    assert result.json["messages"] == ["a", "b"]
    (warning,) = result.json["warnings"]
    assert f"`{CLAUDE}` is down, so the run goes on with the fallback `{GPT}`" in warning
    assert provider.paths[-2:] == ["/v1/responses"] * 2
    assert b"plan" not in provider.bodies[-2]
    assert (
        mentals("show", "j.jsonl", "--step=2", "--json").json["input"]
        == provider.requests[-2]["input"]
    )


@pytest.mark.parametrize(
    ("source", "replies"),
    [(PLAIN, [refusal(401)]), (PLAIN, [NO_CREDIT]), (f"# root\n## model: {CLAUDE}", DOWN)],
)
def test_the_fallback_is_only_for_an_outage_of_the_configured_model(
    with_fallback, provider, source, replies
):
    assert with_fallback(source, *replies).status == 3
    assert "/v1/responses" not in provider.paths


def test_when_every_model_is_down_the_run_is_exit_3(with_fallback, provider):
    assert with_fallback(PLAIN, *DOWN, *DOWN).status == 3
    assert provider.script == []


def test_a_fallback_without_its_key_is_found_before_any_request(ask, provider):
    result = ask(CLAUDE, PLAIN, llm="fallback = 'groq/m'")
    assert result.status == 2
    assert "GROQ_API_KEY" in result.err


def test_a_checkout_cannot_add_a_fallback_or_a_body_to_the_users_model(
    ask, provider, other_endpoint
):
    write(
        "config.toml",
        f"llm.fallback = 'lab/m'\nproviders.lab.endpoint = '{other_endpoint.url}'\n"
        "providers.openai.body.store = true",
    )
    result = ask(GPT, PLAIN, *DOWN)
    assert result.status == 3
    assert "names the fallback lab/m, but your own settings outrank it" in result.err
    assert provider.requests[0]["store"] is False


def test_a_score_never_comes_from_a_fallback(provider):
    users_config(
        f"llm.fallback = '{GPT}'\nproviders.anthropic.endpoint = '{provider.url}'\n"
        f"providers.openai.endpoint = '{provider.url}'"
    )
    provider.script += DOWN
    table = write("t.csv", "text,label\na,b\n")
    assert (
        mentals("eval", write("a.gen", PLAIN), table, "--expect=label", "--model", CLAUDE).status
        == 3
    )
    assert "/v1/responses" not in provider.paths


def test_a_fallback_that_could_mean_the_users_endpoint_must_be_made_clear(
    run, provider, monkeypatch
):
    monkeypatch.setenv("MENTALS_FALLBACK", CLAUDE)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
    assert "[providers.anthropic], which may be empty" in run(PLAIN).err
    users_config("[providers.anthropic]")
    provider.script += ["ok"]
    assert run(PLAIN, *DOWN).out == "ok\n"
