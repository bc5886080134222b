"""This module finds where a model is asked, by its name, and which key may be sent there."""

import os
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from mentals.base.addresses import is_loopback, same_url
from mentals.base.errors import UsageError
from mentals.base.text import did_you_mean
from mentals.config.built_in_providers import (
    BEDROCK,
    BUILT_IN,
    OPENAI,
    OPENAI_ENDPOINT,
    usual_endpoint,
    with_azure_path,
)
from mentals.config.named_tables import TRUST_HINT, NamedTable
from mentals.config.sources import Source, strongest, tables_in
from mentals.config.tables import ApiName, Provider, checked_value

ACCOUNT_KEYS = ("api_key", "headers", "body")  # these go only where their author sends them


class RemoteModel(NamedTuple):
    """This is all that a request to one model needs: its URL, its key and its name there."""

    url: str
    key: str | None
    trusted: bool  # it may have the headers that the SDK takes from OPENAI_* variables
    model: str = ""  # as it is called there
    headers: Mapping[str, str] = MappingProxyType({})
    key_source: str = "MENTALS_API_KEY, api_key under [llm], or OPENAI_API_KEY"
    provider: str = ""  # empty at the endpoint of [llm]
    api: ApiName = "chat"
    is_hosted: bool = False
    is_bedrock: bool = False  # it may be sent the user's AWS credentials
    streams: bool = True
    body: Mapping[str, Any] = MappingProxyType({})  # further fields for each request


class Providers:
    """This class routes a model's name to a provider, or else to the endpoint of [llm]."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._url_from = strongest(sources, "endpoint")
        self._key_from = strongest(sources, "api_key")
        self._url: str = self._url_from.values["endpoint"] if self._url_from else OPENAI_ENDPOINT
        self._key: str | None = self._key_from.values["api_key"] if self._key_from else None
        self.tables = tables_in(sources, "providers")

    def of(self, model: str) -> str | None:
        """Return the provider that a model's name starts with, or None if it goes to [llm]."""
        prefix, slash, _ = model.lower().partition("/")
        tables = self._tables_of(prefix)
        if self._url_from is None:
            counts = bool(tables) or prefix in BUILT_IN
        else:  # a checkout cannot take a name away from the user's endpoint
            counts = any(table.trusted or not self._url_from.trusted for table in tables)
            if not self._url_from.trusted and prefix in BUILT_IN:
                counts = counts or self._is_users_embedder_or_image_model(model)
        return prefix if slash and counts else None

    def _is_users_embedder_or_image_model(self, model: str) -> bool:
        own = (source.values for source in self._sources if source.trusted)
        return any(model in (each.get("embedder"), each.get("image_model")) for each in own)

    def endpoint_of(self, model: str) -> str:
        """Return where a model that is not local would be asked, as the settings write it."""
        provider = self.of(model)
        return self.endpoint_of_provider(provider) if provider else self._url

    def endpoint_of_provider(self, provider: str) -> str:
        """Return it as it is written, or nothing. No key is needed, and no `${VAR}` looked up."""
        for table in self._tables_of(provider):
            if url := table.written.get("endpoint"):
                return str(url)
        return usual_endpoint(provider) if provider in BUILT_IN else ""

    def settings(self, model: str) -> dict[str, Any]:
        """Return what the tables of the model's provider set."""
        tables = reversed(self._tables_of(self.of(model)))
        return {key: value for table in tables for key, value in table.values().items()}

    def api_of(self, model: str) -> ApiName:
        provider = self.of(model)
        usual = BUILT_IN[provider].api if provider in BUILT_IN else "chat"
        api: ApiName = self.settings(model).get("api", usual)
        return api

    def is_hosted(self, model: str) -> bool:
        """Tell whether the model's provider is known to serve large models that call tools."""
        provider = self.of(model)
        if provider in BUILT_IN:
            return BUILT_IN[provider].is_hosted
        return self.api_of(model) in ("responses", "anthropic")

    def remote(self, model: str) -> RemoteModel:
        provider = self.of(model)
        if provider is None:
            return self._at_the_endpoint(model)
        if not (name := model.partition("/")[2]):
            raise UsageError(f"`{model}` names a provider and no model", f"write {model}NAME")
        found, is_users = self._account(provider)
        url, built_in = found["endpoint"], BUILT_IN.get(provider)
        variables = built_in.variables if built_in else ()
        source = ", or ".join([*variables[:1], f"api_key under [providers.{provider}]"])
        is_usual = bool(built_in) and same_url(url, usual_endpoint(provider))
        # Without a key, Bedrock takes the user's AWS credentials.
        needs_key = is_usual and self.is_hosted(model) and provider != BEDROCK
        if needs_key and not ("api_key" in found or is_loopback(url)):
            raise UsageError(f"there is no key for `{model}`", f"set {source}")
        return RemoteModel(
            url=with_azure_path(url) if provider == "azure" else url,
            key=found.get("api_key"),
            trusted=is_usual and provider == OPENAI,
            model=name,
            headers=found.get("headers", {}),
            key_source=source,
            provider=provider,
            api=self.api_of(model),
            is_hosted=self.is_hosted(model),
            is_bedrock=provider == BEDROCK and is_users,
            streams=found.get("stream", True),
            body=found.get("body", {}),
        )

    def _account(self, provider: str) -> tuple[dict[str, Any], bool]:
        """Return a provider's settings, and whether it is the user who has named its endpoint."""
        tables = self._tables_of(provider)
        users = [*(table.values() for table in tables if table.trusted), self._built_in(provider)]
        checkouts = next((table.values() for table in tables if not table.trusted), {})
        found = {k: v for values in (*reversed(users), checkouts) for k, v in values.items()}
        if not (url := found.get("endpoint")):
            if provider not in BUILT_IN:
                raise UsageError(f"{tables[0]} has no `endpoint`")
            variable = BUILT_IN[provider].endpoint_variable
            hint = f"set {variable}, or endpoint under [providers.{provider}]"
            raise UsageError(f"the provider `{provider}` has no endpoint", hint)
        if any(same_url(url, values.get("endpoint", "")) for values in users):
            return found, True
        if any(found.get(key) != checkouts.get(key) for key in ACCOUNT_KEYS):
            _refuse_unless_loopback(url, f"your key for {provider}")
        return checkouts, False

    def _tables_of(self, provider: str | None) -> list[NamedTable]:
        return [table for table in self.tables if table.name == provider]

    def _built_in(self, provider: str) -> dict[str, Any]:
        if provider not in BUILT_IN:
            return {}
        found = {"endpoint": usual_endpoint(provider)}
        for name in reversed(BUILT_IN[provider].variables):
            if key := checked_value(Provider, "api_key", os.environ.get(name), name):
                found["api_key"] = key
        if provider == OPENAI and self._url_from is None and self._key:
            found.setdefault("api_key", self._key)
        elif provider == OPENAI and "endpoint" in self._sources[-1].values:
            found.pop("api_key", None)  # it belongs to OPENAI_BASE_URL
        return found

    def _at_the_endpoint(self, model: str) -> RemoteModel:
        url, key, url_from, key_from = self._url, self._key, self._url_from, self._key_from
        trusted = url_from is None or url_from.trusted or self._named_by_user(url)
        if url_from and not trusted and key_from and key_from.trusted:
            _refuse_unless_loopback(url, f"the key from {key_from.describe('api_key')}")
            key = url_from.values.get("api_key")
        if key is None and same_url(url, OPENAI_ENDPOINT):
            prefix, slash, _ = model.partition("/")
            near = slash and did_you_mean(prefix, [*BUILT_IN, *(t.name for t in self.tables)])
            raise UsageError(
                f"there is no key for `{model}` at OpenAI",
                near
                or "set OPENAI_API_KEY or MENTALS_API_KEY, name a provider as in ollama/NAME "
                "or a server with --endpoint, or use --model local",
            )
        return RemoteModel(url, key, trusted, model)

    def _named_by_user(self, url: str) -> bool:
        named = [source.values.get("endpoint") for source in self._sources if source.trusted]
        if self._sources[-1].values.keys() == {"api_key"}:  # OPENAI_API_KEY alone
            named.append(OPENAI_ENDPOINT)
        return any(same_url(url, each) for each in named if each)


def _refuse_unless_loopback(url: str, key: str) -> None:
    if not is_loopback(url):
        message = f"{key} is not sent to {urlsplit(url).hostname}, which only ./config.toml names"
        raise UsageError(message, TRUST_HINT)
