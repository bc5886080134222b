"""Keep the connections, rate limits and local engines that the runs of a process share.

All that is learnt about a model belongs to one run, so that no run changes another's requests.
"""

import asyncio
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mentals.config.load import Config
from mentals.config.tables import ProtocolName, is_local
from mentals.core.events import Emit
from mentals.core.ports import Model, Request
from mentals.core.turns import Reply
from mentals.models.apis.endpoint import Endpoint
from mentals.models.chat import ChatClient
from mentals.models.chat_model import ChatModel
from mentals.models.middleware.context_truncation import ContextTruncation
from mentals.models.middleware.image_fallback import ImageFallback
from mentals.models.middleware.parameter_fallback import ParameterFallback
from mentals.models.protocols import schema, text, tools
from mentals.models.protocols.reading import CallProtocol

if TYPE_CHECKING:
    from mentals.models.local.engine import Engine

PROTOCOLS: dict[str, CallProtocol] = {"text": text, "tools": tools, "schema": schema}


def protocol_for(model: str, configured: ProtocolName | None) -> str:
    default = "schema" if is_local(model) else "text"
    return configured or default


class ModelPool:
    """Builds the model of each run from the clients of the process."""

    def __init__(self, config: Config, keeps_prompts: bool = False, retries: bool = True) -> None:
        """With `keeps_prompts`, what a local model reads goes to the disk, for later runs."""
        self._config, self._keeps_prompts, self._retries = config, keeps_prompts, retries
        self._engines: dict[str, Engine] = {}
        self.names: list[str] = []  # of the models that have been set up
        self._endpoints: dict[str | None, Endpoint] = {}  # by provider
        self._local_lock = asyncio.Lock()

    def prepare(self, overrides: Iterable[str | None]) -> list[str]:
        """Set up the models that a run may ask, and return their names. Raises UsageError."""
        names = list(dict.fromkeys(map(self._config.model_for, overrides)))
        self._config.require_prices(names)
        for name in names:
            if name not in self.names:
                self._shared_client(name)
                self.names.append(name)
        return names

    def for_run(self, overrides: Iterable[str | None]) -> Model:
        """Return the model that one run asks. Raises UsageError before any request."""
        models = {name: self._new_model(name) for name in self.prepare(overrides)}
        return _ByName(models, self._config)

    def _new_model(self, name: str) -> Model:
        protocol = protocol_for(name, self._config.llm_for(name).protocol)
        model = ContextTruncation(self.chat_model(name, protocol))
        if not is_local(name):
            return ImageFallback(model, name)
        text_only = ImageFallback(model, name, no_vision="the local engine reads only text")
        return _OneAtATime(text_only, self._engines[name], self._local_lock)

    def chat_model(self, name: str, protocol: str) -> ChatModel:
        """Return a model that has learnt nothing yet, without the middleware for its requests."""
        served_as, shared = self._shared_client(name)
        settings, secrets = self._config.llm_for(name), self._config.secrets
        client = ParameterFallback(shared)
        return ChatModel(served_as, client, PROTOCOLS[protocol], settings, secrets)

    def _shared_client(self, name: str) -> tuple[str, ChatClient]:
        """Return what the model is called at its endpoint, and the client that all runs share."""
        if is_local(name):
            from mentals.models.local.engine import Engine

            if name not in self._engines:
                self._engines[name] = Engine(name, self._config.secrets, self._keeps_prompts)
            return name, self._engines[name]
        remote, provider = self._config.providers.remote(name), self._config.providers.of(name)
        if provider not in self._endpoints:
            from mentals.models.apis.openai.transport import OpenAiChat

            api = OpenAiChat(remote)
            self._endpoints[provider] = Endpoint(api, self._config.secrets, retries=self._retries)
        return remote.model, self._endpoints[provider]

    async def aclose(self) -> None:
        for engine in self._engines.values():
            await engine.close()
        for endpoint in self._endpoints.values():
            await endpoint.close()


@dataclass
class _ByName:
    """Passes each request to the model that it names."""

    models: Mapping[str, Model]
    config: Config

    async def reply(self, request: Request, emit: Emit) -> Reply:
        return await self.models[self.config.model_for(request.model)].reply(request, emit)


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
