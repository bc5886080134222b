"""A run's cost is the provider's figure, or else from the user's prices, or else from a list."""

import pytest
from conftest import agent_using, mentals, users_config, write
from native_apis import Said, calling, message, response
from proxies import Proxy, forget_network_settings
from scripted import Raw

PLAIN = "# root\nAnswer."
HAIKU = "anthropic/claude-haiku-4-5"  # $1 for a million tokens read, and $5 for those written
OWN_PRICES = "input_price = 2\noutput_price = 0"


def completion(**usage):
    choice = {"message": {"content": "ok"}, "finish_reason": "stop"}
    return Raw(
        {"choices": [choice], "usage": {"prompt_tokens": 35, "completion_tokens": 12, **usage}}
    )


def test_cache_reads_and_writes_have_their_own_prices(ask):
    said = Said("ok", fresh=100, cached=10_000, cache_writes=2000, output=300)
    usage = ask(HAIKU, PLAIN, said).json["usage"]
    assert usage["input_tokens"] == 12_100
    assert usage["cached_tokens"] == 10_000
    assert usage["cost"] == pytest.approx((100 + 10_000 * 0.1 + 2000 * 1.25 + 300 * 5) / 1e6)


def test_a_cache_that_is_kept_for_an_hour_costs_double(ask):
    reply = message(Said("ok", fresh=0, cache_writes=2000, output=0))
    reply["usage"]["cache_creation"] = {"ephemeral_1h_input_tokens": 2000}
    assert ask(HAIKU, PLAIN, Raw(reply)).json["usage"]["cost"] == pytest.approx(0.004)


def test_the_service_tier_counts(ask):
    usual, flex = (
        ask("openai/gpt-5", PLAIN, Raw(response(Said("ok")) | {"service_tier": tier})).json["usage"]
        for tier in ("default", "flex")
    )
    assert flex["cost"] == pytest.approx(usual["cost"] / 2)


def test_thinking_that_only_the_total_shows_is_counted(ask):
    usage = ask("gemini/gemini-2.5-flash", PLAIN, completion(total_tokens=109)).json["usage"]
    assert usage["output_tokens"] == 74
    assert usage["cost"] == pytest.approx((35 * 0.3 + 74 * 2.5) / 1e6)


def test_the_users_prices_come_before_the_list(ask):
    assert ask(HAIKU, PLAIN, "ok", table=OWN_PRICES).json["usage"]["cost"] == pytest.approx(0.0002)


@pytest.mark.parametrize(("is_byok", "cost"), [(False, 0.5), (True, 0.9)])
def test_the_providers_figure_comes_before_both(ask, is_byok, cost):
    reply = completion(cost=0.5, is_byok=is_byok, cost_details={"upstream_inference_cost": 0.4})
    result = ask("openrouter/new", PLAIN, reply, table=OWN_PRICES)
    assert result.json["usage"]["cost"] == pytest.approx(cost)


def test_a_limit_on_cost_needs_no_set_up(ask, provider):
    steps = [calling("send_message", message="hi")] * 3  # at $0.00015 each
    result = ask(HAIKU, agent_using("send_message"), *steps, args=["--max-cost=0.0002"])
    assert result.status == 4
    assert len(provider.requests) == 2


def test_a_model_that_nobody_has_priced_is_refused_only_under_a_limit(ask):
    assert ask("anthropic/unheard-of", PLAIN, "ok").json["usage"]["cost"] is None
    result = ask("anthropic/unheard-of", PLAIN, args=["--max-cost=1"])
    assert result.status == 2
    assert "input_price" in result.err


def test_what_surely_overflows_a_listed_window_is_never_sent(ask, provider):
    source = "# root\nCount these.\n" + "one two three four\n" * 40_000
    result = ask("openai/gpt-4o", source)
    assert result.status == 4
    assert "`context_window` is 128,000" in result.json["error"]
    assert provider.requests == []
    assert (
        ask(
            "openai/gpt-4o", source, Said("ok", fresh=200_000), llm="context_window = 999000"
        ).status
        == 0
    )


def test_fast_mode_costs_double(ask):
    usual, fast = (message(Said("ok")) for _ in range(2))
    fast["usage"]["speed"] = "fast"
    costs = [
        ask("anthropic/claude-opus-4-8", PLAIN, Raw(e)).json["usage"]["cost"] for e in (usual, fast)
    ]
    assert costs[1] == pytest.approx(2 * costs[0])


def test_prices_beside_another_model_yield_to_the_list(ask):
    others = f"model = 'cheap'\n{OWN_PRICES}"
    assert ask(HAIKU, PLAIN, "ok", llm=others).json["usage"]["cost"] == pytest.approx(0.00015)
    assert ask("anthropic/new", PLAIN, "ok", llm=others).json["usage"]["cost"] == pytest.approx(
        0.0002
    )


@pytest.mark.parametrize("table", ["llm", "providers.anthropic"])
def test_a_checkouts_prices_cannot_undo_the_users_limit(provider, monkeypatch, table):
    forget_network_settings(monkeypatch)
    write("config.toml", f"[{table}]\ninput_price = 0\noutput_price = 0")
    users_config("providers.anthropic.endpoint = 'http://models.test'")
    provider.script += ["ok"]
    with Proxy(provider.server_port) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url())
        result = mentals(write("a.gen", PLAIN), "--model", HAIKU, "--json")
    assert result.json["usage"]["cost"] == pytest.approx(0.00015)
