"""The chat API of OpenAI's clients, with an agent for each model."""

import time
from typing import Literal

from fastapi import APIRouter, Request, Response
from msgspec import Struct

from mentals.base.errors import UsageError
from mentals.models.completion import Json
from mentals.server.agents import ServedAgent
from mentals.server.chat_reply import ChatReply
from mentals.server.conversations import Conversation, Said
from mentals.server.wire import Served, as_json, body_of

routes = APIRouter(prefix="/v1")
_STARTED = int(time.time())


class _Part(Struct):
    type: str
    text: str = ""


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Part] | None = None

    def said(self) -> Said:
        role = "system" if self.role == "developer" else self.role
        if not isinstance(self.content, list):
            return Said(role, self.content or "")
        for part in (each for each in self.content if each.type != "text"):
            raise UsageError(f"a message may hold only text, and one holds `{part.type[:40]}`")
        return Said(role, "\n".join(part.text for part in self.content))


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Body(Struct):
    model: str
    messages: list[_Message]
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    metadata: Json | None = None
    user: str | None = None
    n: Literal[1] | None = None


@routes.get("/models")
async def list_models(service: Served) -> Response:
    return as_json({"object": "list", "data": list(map(_model, service.agents.values()))})


@routes.get("/models/{name}")
async def get_model(name: str, service: Served) -> Response:
    return as_json(_model(service.agent_named(name)))


def _model(agent: ServedAgent) -> Json:
    return {"id": agent.name, "object": "model", "created": _STARTED, "owned_by": "mentals"}


@routes.post("/chat/completions")
async def complete(request: Request, service: Served) -> Response:
    body = await body_of(request, _Body)
    agent = service.agent_named(body.model)
    variables = {k: v for k, v in (body.metadata or {}).items() if k in agent.program.variables}
    said = [each.said() for each in body.messages]
    making = Conversation(agent, said, variables, body.user or "").go_on(service)
    reply = ChatReply(service, making, agent.name)
    counts = bool(body.stream_options and body.stream_options.include_usage)
    return reply.streamed(counts) if body.stream else await reply.whole(request)
