"""The models of a process: each is set up once, and a request goes to the one that it names."""

import asyncio
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from mentals.config.load import Config
from mentals.config.tables import ProtocolName, is_local
from mentals.core.events import Emit
from mentals.core.ports import Model, Request
from mentals.core.turns import Reply
from mentals.models.chat import CallProtocol, ChatModel, Completer
from mentals.models.fitting import Fitting
from mentals.models.protocols import schema, text, tools
from mentals.models.sight import Sight

if TYPE_CHECKING:
    from mentals.models.local.engine import Engine

_TEXT_ALONE = "the local engine reads only text"
PROTOCOLS: dict[str, CallProtocol] = {"text": text, "tools": tools, "schema": schema}


def protocol_for(model: str, configured: ProtocolName | None) -> str:
    return configured or ("schema" if is_local(model) else "text")


class ModelPool:
    def __init__(self, config: Config, keeps_prompts: bool = False, retries: bool = True) -> None:
        """With `keeps_prompts`, what a local model reads goes to the disk, for later runs."""
        self._config, self._keeps_prompts, self._retries = config, keeps_prompts, retries
        self._engines: dict[str, Engine] = {}
        self._models: dict[str, Model] = {}
        self._endpoints: dict[str | None, Completer] = {}  # by provider
        self._in_line = asyncio.Lock()

    @property
    def names(self) -> list[str]:
        return list(self._models)

    def prepare(self, overrides: Iterable[str | None]) -> None:
        """Set up the models that a run may ask, so that a UsageError comes before any request."""
        names = dict.fromkeys(map(self._config.model_for, overrides))
        self._config.require_prices(names)
        for name in (name for name in names if name not in self._models):
            chat = self.chat(name, protocol_for(name, self._config.llm_for(name).protocol))
            self._models[name] = Sight(Fitting(chat), name, _TEXT_ALONE if is_local(name) else "")

    def for_run(self, overrides: Iterable[str | None]) -> Model:
        """Return the model that one run asks. Raises UsageError before any request."""
        self.prepare(overrides)
        return self

    async def reply(self, request: Request, emit: Emit) -> Reply:
        name = self._config.model_for(request.model)
        if name not in self._engines:
            return await self._models[name].reply(request, emit)
        # A local model serves one request at a time, and waiting in line is not its time.
        async with self._in_line:
            self._engines[name].subject = f"{os.path.realpath(request.file)}#{request.instruction}"
            return await self._models[name].reply(request, emit)

    def chat(self, name: str, protocol: str) -> ChatModel:
        llm, clean = self._config.llm_for(name), self._config.secrets.clean
        cuts_loops = protocol == "schema"
        return ChatModel(*self.endpoint(name), PROTOCOLS[protocol], llm, clean, cuts_loops)

    def endpoint(self, name: str) -> tuple[str, Completer]:
        """With what the model is called there."""
        if is_local(name):
            from mentals.models.local.engine import Engine

            if name not in self._engines:
                self._engines[name] = Engine(name, self._config.secrets, self._keeps_prompts)
            return name, self._engines[name]
        remote, provider = self._config.providers.remote(name), self._config.providers.of(name)
        if provider not in self._endpoints:
            from mentals.models.endpoint import Endpoint
            from mentals.models.transport import Transport

            transport, secrets = Transport(remote), self._config.secrets
            self._endpoints[provider] = Endpoint(transport, secrets, retries=self._retries)
        return remote.model, self._endpoints[provider]

    async def aclose(self) -> None:
        for endpoint in [*self._engines.values(), *self._endpoints.values()]:
            await endpoint.close()
