"""Look up a hosted model's prices and context window, in the data of `genai-prices`."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from mentals.base.addresses import without_secrets
from mentals.base.errors import UsageError
from mentals.config.load import Config
from mentals.config.tables import is_local
from mentals.models.chat import ChatResponse

# The others have the same name there, and further ones are found by their address.
_PROVIDER_IDS = {"bedrock": "aws", "gemini": "google"}
_REPORT_THEIR_COSTS = ("openrouter",)


class ModelFacts:
    """What is known of one model before it is asked. The user's settings come first."""

    def __init__(self, name: str, config: Config) -> None:
        self._name, self._config, self._providers = name, config, config.providers
        self._settings = config.llm_for(name)

    @cached_property
    def _listing(self) -> tuple[Any, Any] | None:
        """Find the provider and the model. The data is slow to load, so others are spared that."""
        if is_local(self._name):
            return None
        remote = self._providers.remote(self._name)
        if not (remote.is_hosted or remote.url.startswith("https://")):
            return None
        from genai_prices.data_snapshot import get_snapshot

        places: list[tuple[str | None, str | None]] = [(None, without_secrets(remote.url))]
        if remote.is_hosted:  # it may be reached through a gateway
            places.append((_PROVIDER_IDS.get(remote.provider, remote.provider), None))
        for provider, url in places:
            try:
                return get_snapshot().find_provider_model(remote.model, None, provider, url)
            except LookupError:
                continue
        return None

    @cached_property
    def _uses_own_prices(self) -> bool:
        return self._config.has_prices_for(self._name) or self._listing is None

    @property
    def context_window(self) -> int | None:
        listed = self._listing[1].context_window if self._listing else None
        return self._settings.context_window or listed

    @property
    def has_prices(self) -> bool:
        has_own = None not in (self._settings.input_price, self._settings.output_price)
        return (
            has_own or self._providers.of(self._name) in _REPORT_THEIR_COSTS or bool(self._listing)
        )

    def cost(self, response: ChatResponse, read: int, wrote: int) -> float | None:
        """Return what a reply has cost, for which `read` and `wrote` count the tokens."""
        if response.cost is not None:
            return response.cost
        input_price, output_price = self._settings.input_price, self._settings.output_price
        if input_price is not None and output_price is not None and self._uses_own_prices:
            return (read * input_price + wrote * output_price) / 1e6
        return self._listed_cost(response, read, wrote)

    def _listed_cost(self, response: ChatResponse, read: int, wrote: int) -> float | None:
        if self._listing is None:
            return None
        from genai_prices import Usage

        provider, model = self._listing
        tokens = response.tokens
        through_cache = tokens.cached + tokens.cache_writes
        usage = Usage(
            input_tokens=read if read >= through_cache else read + through_cache,
            cache_read_tokens=tokens.cached or None,
            cache_write_tokens=tokens.cache_writes or None,
            cache_write_1h_tokens=min(tokens.hour_cache_writes, tokens.cache_writes) or None,
            output_tokens=wrote,
        )
        tier = {"service_tier": response.service_tier, "speed": response.speed}
        return float(model.calc_price(usage, provider, price_context=tier).total_price)


def require_prices(config: Config, models: Collection[str]) -> None:
    """Require prices under --max-cost. Only a local model beside a priced one is exempt."""
    if config.limits.max_cost is None:
        return
    unpriced = [name for name in models if not ModelFacts(name, config).has_prices]
    if lacking := [name for name in unpriced if not is_local(name) or len(unpriced) == len(models)]:
        provider = config.providers.of(lacking[0])
        table = f"providers.{provider}" if provider else "llm"
        raise UsageError(
            f"a limit on cost (--max-cost) needs the model's prices, and `{lacking[0]}` has none",
            f"set input_price and output_price under [{table}], each for a million tokens",
        )
