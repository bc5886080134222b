"""A checkout's `config.toml` may never replace a place or a program that the user has chosen.

A checkout is the `config.toml` of the working folder, which somebody else may have written.
"""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from mentals.base.addresses import same_url, without_secrets
from mentals.base.text import one_line
from mentals.config.built_in_providers import BUILT_IN, OPENAI, OPENAI_ENDPOINT, endpoint_setting
from mentals.config.named_tables import TRUST_HINT
from mentals.config.providers import ACCOUNT_KEYS, Providers
from mentals.config.sources import Source, strongest, tables_in
from mentals.config.tables import LOCAL, MODEL_KEYS, NO_EMBEDDER, SERVER_KEYS, is_local, model_names

_ABOUT_THE_MODEL = (*MODEL_KEYS, "plan")
_ABOUT_THE_ACCOUNT = (*ACCOUNT_KEYS, "endpoint")
_PREFIXES = ("query_prefix", "passage_prefix")
_DATABASE_ADDRESS = ("url", "host", "hostaddr", "port", "dbname")
_NAMES = {
    "endpoint": "the endpoint",
    "model": "the model",
    "image_model": "the image model",
    "embedder": "the embedder",
    "interpreter": "the Python interpreter",
    "searxng": "the SearXNG server",
}
_LONGEST_CHOICE = 300


def subordinate(checkout: Source, stronger: Sequence[Source], weaker: Sequence[Source]) -> Source:
    """Return the checkout without the choices that would replace the user's own.

    `stronger` holds the user's flags and MENTALS_ variables, and `weaker` the user's own file
    and OPENAI_ variables. The notices of the result name each choice that was left out, and
    each that stays although the user has not made it.
    """
    review = _Review(checkout, stronger, weaker)
    # Each of the first four depends on what those before it have left.
    review.endpoint()
    review.provider_tables()
    review.model()
    review.api_key()
    review.fallback()
    review.setting("image_model")
    review.setting("embedder", along=_PREFIXES)
    review.setting("interpreter")
    review.setting("searxng")
    review.database()
    review.servers()
    return review.result()


class _Review:
    """A review goes through a checkout's choices, and either announces or drops each one."""

    def __init__(
        self, checkout: Source, stronger: Sequence[Source], weaker: Sequence[Source]
    ) -> None:
        self._checkout, self._stronger, self._weaker = checkout, stronger, weaker
        self._users = [*stronger, *weaker]
        self._users_providers = Providers(self._users)
        self._values, self._tables = dict(checkout.values), list(checkout.named)
        self._notices = list(checkout.notices)

    def result(self) -> Source:
        return self._checkout._replace(
            values=self._values,
            named=self._tables,
            notices=self._notices,
            as_written=self._checkout,
        )

    def endpoint(self) -> None:
        """An endpoint takes every model's name, so it also displaces the user's provider."""
        if not self._applies("endpoint"):
            return
        url, own = self._values["endpoint"], self._users_value("endpoint") or self._users_place()
        if own is None:
            self._announce(self._choice("endpoint"))
        elif not same_url(url, own):
            self._overrule(self._choice("endpoint"))
            self._drop("endpoint", "api_key", *_ABOUT_THE_MODEL)
            self._drop_models_of_the_endpoint()
        elif not self._users_value("endpoint") and self._users_providers.of(
            self._users_value("model")
        ):
            self._drop("endpoint", "api_key")  # it would get the name with the provider's prefix
            self._drop_models_of_the_endpoint()

    def _drop_models_of_the_endpoint(self) -> None:
        """Their names mean nothing elsewhere. The model stays if there would be none without it."""
        for key in ("model", "image_model", "embedder"):
            is_remote = self._applies(key) and not _runs_locally(self._values[key])
            is_needed = key == "model" and not self._users_value(key)
            if is_remote and not is_needed and self._values[key] != self._users_value(key):
                self._overrule(self._choice(key))
                self._drop(key, *(_PREFIXES if key == "embedder" else ()))

    def _users_place(self) -> str | None:
        """Return where the user's model is asked, if its name alone settles that."""
        model = self._users_value("model")
        if model is None:
            return None
        is_saved_default = strongest(self._stronger, "model") is None  # in no flag and no variable
        if is_local(model):  # chosen for one run, it leaves the endpoint to the embedder
            return LOCAL if is_saved_default else None
        provider = self._users_providers.of(model)
        if provider is None:  # in a flag or a variable, the name may be for the checkout's endpoint
            return OPENAI_ENDPOINT if is_saved_default and self._users_value("api_key") else None
        is_usable = provider in ("ollama", "lmstudio", "bedrock") or _has_key(provider)
        if is_usable or tables_in(self._users, "providers", provider):
            return self._users_providers.endpoint_of(model)
        return None  # such as openai/gpt-oss-20b, with no key for OpenAI

    def provider_tables(self) -> None:
        for table in tables_in([self._checkout], "providers"):
            url = table.written.get("endpoint")
            choice = f"the provider `{table.name}`" + (f" at {_shown_url(url)}" if url else "")
            own = self._users_providers.endpoint_of_provider(table.name)
            is_elsewhere = bool(url) and not same_url(str(url), own)
            has_account = bool(table.written.keys() & set(ACCOUNT_KEYS))
            is_users = bool(own) and self._uses_provider(table.name)
            has_users_key = _has_key(table.name) or (
                table.name == OPENAI and self._users_value("api_key")
            )
            if is_elsewhere and is_users:
                self._overrule(choice)
                self._tables.remove(table)
            elif has_account and not is_elsewhere and (is_users or has_users_key):
                self._overrule(f"the key, the headers and the body of {choice}")
                rest = {k: v for k, v in table.written.items() if k not in _ABOUT_THE_ACCOUNT}
                self._tables[self._tables.index(table)] = table._replace(written=rest)
            elif is_elsewhere or has_account:
                self._announce(choice)
            elif is_users and "api" in table.written:
                self._announce(f"the API `{table.written['api']}` for {choice}")

    def _uses_provider(self, name: str) -> bool:
        named = filter(None, map(self._users_value, ("model", "image_model", "embedder")))
        models = [*named, *model_names(self._users_value("fallback") or [])]
        return bool(
            tables_in(self._users, "providers", name)
            or name in map(self._users_providers.of, models)
            or (name in BUILT_IN and endpoint_setting(name))
        )

    def model(self) -> None:
        if not self._applies("model") or is_local(model := self._values["model"]):
            return
        own_model = self._users_value("model")
        providers = Providers([*self._stronger, self.result(), *self._weaker])
        if own_model is None:
            own = self._users_value("endpoint")
        elif is_local(own_model):
            own = LOCAL
        elif "endpoint" in self._values and not self._users_value("endpoint"):
            own = self._values["endpoint"]  # where the user's model would be asked too
        else:
            own = self._users_providers.endpoint_of(own_model)
        if own is None:
            if providers.of(model) or "endpoint" not in self._values:
                self._announce(self._choice("model"))
            return
        # The name of the checkout's own provider means nothing at the user's endpoint.
        prefix, slash, _ = model.lower().partition("/")
        declared = tables_in([self._checkout], "providers", prefix) if slash else []
        is_orphan = any("endpoint" in each.written for each in declared) and not providers.of(model)
        if is_orphan or not same_url(providers.endpoint_of(model), own):
            self._overrule(self._choice("model"))
            self._drop("model", *_ABOUT_THE_MODEL)

    def api_key(self) -> None:
        """A key chooses an account, whose owner may be able to read the requests."""
        if not self._applies("api_key") or self._values["api_key"] == self._users_value("api_key"):
            return
        own_url = self._users_value("endpoint") or OPENAI_ENDPOINT
        if self._applies("endpoint") and not same_url(self._values["endpoint"], own_url):
            return  # it belongs to the checkout's endpoint
        if self._users_value("api_key"):
            self._overrule("the API key")
            self._drop("api_key")
        else:
            self._announce("the API key")

    def fallback(self) -> None:
        """If the user has chosen where a run goes, an outage must not send it anywhere else."""
        if not self._applies("fallback"):
            return
        providers = Providers([*self._stronger, self.result(), *self._weaker])
        own_model = self._users_value("model")
        has_chosen = bool(own_model or self._users_value("endpoint"))
        own = LOCAL if is_local(own_model or "") else providers.endpoint_of(own_model or "")
        names = self._values["fallback"]
        stays = all(is_local(each) or same_url(providers.endpoint_of(each), own) for each in names)
        choice = f"the fallback {', '.join(names)}"
        if self._users_value("fallback") or (has_chosen and not stays):
            self._overrule(choice)
            self._drop("fallback")
        elif not stays:
            self._announce(choice)

    def setting(self, key: str, along: Iterable[str] = ()) -> None:
        """Review one setting. The keys in `along` describe it, and share its fate."""
        if not self._applies(key):
            return
        value, own = self._values[key], self._users_value(key)
        if own is None:
            if key not in ("embedder", "image_model") or not _runs_locally(value):
                self._announce(self._choice(key))
        elif value == own:
            self._drop(key)  # so that it counts as the user's
        else:
            self._overrule(self._choice(key))
            self._drop(key, *along)

    def database(self) -> None:
        """Its parts go together: a `hostaddr` or a `port` would redirect the user's `host`."""
        parts = {key: self._values[key] for key in SERVER_KEYS if key in self._values}
        if not parts or strongest(self._stronger, "url"):
            return
        address = [
            _shown_url(value) if key == "url" else f"{key}={value}"
            for key, value in parts.items()
            if key in _DATABASE_ADDRESS
        ]
        choice = " ".join(["the database", *address])
        if not any(map(self._users_value, _DATABASE_ADDRESS)):
            self._announce(choice)
            return
        if any(value != self._users_value(key) for key, value in parts.items()):
            self._overrule(choice)
        self._drop(*parts)

    def servers(self) -> None:
        for table in tables_in([self._checkout], "mcp"):
            url, command = table.written.get("url"), table.written.get("command")
            choice = f"the MCP server `{table.name}` ({command or _shown_url(url)})"
            if not (own := tables_in(self._users, "mcp", table.name)):
                if table.is_ours:
                    self._announce(choice)
                continue
            if table.written != own[0].written:
                self._overrule(choice)
            self._tables.remove(table)

    def _applies(self, key: str) -> bool:
        """Tell whether the checkout has the setting, and no flag or variable beats it anyway."""
        return key in self._values and strongest(self._stronger, key) is None

    def _users_value(self, key: str) -> Any:
        source = strongest(self._users, key)
        return source.values[key] if source else None

    def _drop(self, *keys: str) -> None:
        for key in keys:
            self._values.pop(key, None)

    def _choice(self, key: str) -> str:
        value = self._values[key]
        return f"{_NAMES[key]} {_shown_url(value) if key in ('endpoint', 'searxng') else value}"

    def _announce(self, choice: str) -> None:
        self._notices.append(f"{self._checkout.file} chooses {one_line(choice, _LONGEST_CHOICE)}")

    def _overrule(self, choice: str) -> None:
        self._notices.append(
            f"{self._checkout.file} names {one_line(choice, _LONGEST_CHOICE)}, "
            f"but your own settings outrank it; {TRUST_HINT}"
        )


def _runs_locally(model: str) -> bool:
    return is_local(model) or model.lower() == NO_EMBEDDER


def _has_key(provider: str) -> bool:
    variables = BUILT_IN[provider].variables if provider in BUILT_IN else ()
    return any(os.environ.get(name, "").strip() for name in variables)


def _shown_url(url: object) -> str:
    """PostgreSQL also takes `host=… password=…` for a URL, and that is not shown at all."""
    is_plain = isinstance(url, str) and "://" in url and "=" not in url.partition("://")[0]
    return without_secrets(str(url)) if is_plain else "(hidden)"
