"""Keep the connections, rate limits and local engines that the runs of a process share.

All that is learnt about a model belongs to one run, so that no run changes another's requests.
"""

import asyncio
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from mentals.base.errors import UsageError
from mentals.config.built_in_providers import BUILT_IN
from mentals.config.load import Config
from mentals.config.tables import ProtocolName, is_local
from mentals.core.events import Emit
from mentals.core.ports import Model, Request
from mentals.core.turns import Reply
from mentals.models.apis.endpoint import Endpoint
from mentals.models.catalog import ModelFacts, require_prices
from mentals.models.chat import ChatClient
from mentals.models.chat_model import ChatModel
from mentals.models.defaults import settings_for
from mentals.models.middleware.context_truncation import ContextTruncation
from mentals.models.middleware.image_fallback import ImageFallback
from mentals.models.middleware.known_window import KnownWindow
from mentals.models.middleware.model_fallback import ModelFallback
from mentals.models.middleware.parameter_fallback import ParameterFallback

if TYPE_CHECKING:
    from mentals.models.local.engine import Engine


class ModelPool:
    """Builds the model of each run from the clients of the process."""

    def __init__(self, config: Config, keeps_prompts: bool = False, retries: bool = True) -> None:
        """With `keeps_prompts`, what a local model reads goes to the disk, for later runs."""
        self._config, self._keeps_prompts, self._retries = config, keeps_prompts, retries
        self._engines: dict[str, Engine] = {}
        self.names: list[str] = []  # of the models that have been set up
        self._endpoints: dict[str, Endpoint] = {}  # by provider
        self._local_lock = asyncio.Lock()

    def prepare(self, overrides: Iterable[str | None]) -> list[str]:
        """Set up the models that a run may ask, and return their names. Raises UsageError."""
        overrides = list(overrides)
        names = list(dict.fromkeys(map(self._config.model_for, overrides)))
        for name in names:
            self._shared_client(name)
        fallbacks = self._config.llm.fallbacks() if None in overrides else []
        for name in fallbacks:  # an outage is too late to learn of a missing key
            self._check_fallback(name)
        require_prices(self._config, {*names, *fallbacks})
        return names

    def _check_fallback(self, name: str) -> None:
        if is_local(name):
            self._engine(name)
            return
        prefix, slash, _ = name.lower().partition("/")
        if slash and prefix in BUILT_IN and not self._config.providers.of(name):
            raise UsageError(
                f"the fallback `{name}` could mean that provider, or a model at your endpoint",
                f"for the provider, add a table [providers.{prefix}], which may be empty; "
                "for the endpoint, give it a table with a name of your own",
            )
        self._config.providers.remote(name)

    def for_run(self, overrides: Iterable[str | None]) -> Model:
        """Return the model that one run asks. Raises UsageError before any request."""
        overrides, model_for = list(overrides), self._config.model_for
        named = {name: self._new_model(name) for name in self.prepare(overrides)}
        models = {override: named[model_for(override)] for override in overrides}
        if None in models and (fallbacks := self._config.llm.fallbacks()):
            names = list(dict.fromkeys([model_for(None), *fallbacks]))
            models[None] = ModelFallback(names, lambda n: named.get(n) or self._new_model(n))
        return _ByDirective(models)

    def _new_model(self, name: str) -> Model:
        model = ContextTruncation(self.chat_model(name))
        if not is_local(name):
            return ImageFallback(model, name)
        text_only = ImageFallback(model, name, no_vision="the local engine reads only text")
        return _OneAtATime(text_only, self._engines[name], self._local_lock)

    def chat_model(self, name: str, protocol: ProtocolName | None = None) -> ChatModel:
        """Return a model that has learnt nothing yet, without the middleware for its requests."""
        served_as, shared = self._shared_client(name)
        settings, facts = settings_for(name, self._config), ModelFacts(name, self._config)
        return ChatModel(
            name=served_as,
            client=KnownWindow(ParameterFallback(shared), facts),
            settings=settings._replace(protocol=protocol or settings.protocol),
            facts=facts,
            secrets=self._config.secrets,
            has_tools=partial(shared.has_tools, served_as)
            if isinstance(shared, Endpoint)
            else None,
        )

    def _shared_client(self, name: str) -> tuple[str, ChatClient]:
        """Return what the model is called at its endpoint, and the client that all runs share."""
        shared = (name, self._engine(name)) if is_local(name) else self._endpoint(name)
        if name not in self.names:
            self.names.append(name)
        return shared

    def _engine(self, name: str) -> "Engine":
        from mentals.models.local.engine import Engine

        if name not in self._engines:
            self._engines[name] = Engine(name, self._config.secrets, self._keeps_prompts)
        return self._engines[name]

    def _endpoint(self, name: str) -> tuple[str, Endpoint]:
        remote = self._config.providers.remote(name)
        if remote.provider not in self._endpoints:
            from mentals.models.apis.choice import APIS

            api, secrets = APIS[remote.api].open(remote), self._config.secrets
            self._endpoints[remote.provider] = Endpoint(api, secrets, retries=self._retries)
        return remote.model, self._endpoints[remote.provider]

    async def aclose(self) -> None:
        for engine in self._engines.values():
            await engine.close()
        for endpoint in self._endpoints.values():
            await endpoint.close()


@dataclass
class _ByDirective:
    """Passes each request to the model that its `## model:` line names."""

    models: Mapping[str | None, Model]

    async def reply(self, request: Request, emit: Emit) -> Reply:
        return await self.models[request.model].reply(request, emit)


@dataclass
class _OneAtATime:
    """Queues the requests to a local model, so that a wait does not count as the model's time."""

    model: Model
    engine: "Engine"
    lock: asyncio.Lock

    async def reply(self, request: Request, emit: Emit) -> Reply:
        async with self.lock:
            subject = f"{os.path.realpath(request.file)}#{request.instruction}"
            self.engine.subject = "plan" if request.continuation else subject
            return await self.model.reply(request, emit)
