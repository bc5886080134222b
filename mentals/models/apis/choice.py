"""Choose a provider's API by its name. Each loads its maker's SDK only when it is opened."""

from collections.abc import Callable
from typing import NamedTuple

from mentals.base.text import Json
from mentals.config.providers import RemoteModel
from mentals.config.tables import ApiName
from mentals.models.apis import anthropic, ollama, responses
from mentals.models.apis.endpoint import Api
from mentals.models.apis.openai import request, transport
from mentals.models.chat import ChatRequest


class ApiKind(NamedTuple):
    """How to reach one API, and how to write a request for it."""

    open: Callable[[RemoteModel], Api]
    encode: Callable[[ChatRequest, RemoteModel], Json]


APIS: dict[ApiName, ApiKind] = {
    "chat": ApiKind(transport.OpenAiChat, request.encode),
    "responses": ApiKind(responses.OpenAiResponses, responses.encode),
    "anthropic": ApiKind(anthropic.AnthropicMessages, anthropic.encode),
    "ollama": ApiKind(ollama.OllamaChat, ollama.encode),
}
