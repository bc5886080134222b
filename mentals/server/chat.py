"""The chat API of OpenAI's clients, with an agent for each model."""

import time

from fastapi import APIRouter, Request, Response

from mentals.models.apis.openai.serving import CompletionRequest, model_body, model_list_body
from mentals.server.chat_reply import ChatReply
from mentals.server.conversations import Conversation, Said
from mentals.server.wire import Served, as_json, body_of

routes = APIRouter(prefix="/v1")
_STARTED = int(time.time())


@routes.get("/models")
async def list_models(service: Served) -> Response:
    return as_json(model_list_body((agent.name for agent in service.agents.values()), _STARTED))


@routes.get("/models/{name}")
async def get_model(name: str, service: Served) -> Response:
    return as_json(model_body(service.agent_named(name).name, _STARTED))


@routes.post("/chat/completions")
async def complete(request: Request, service: Served) -> Response:
    body = await body_of(request, CompletionRequest)
    agent = service.agent_named(body.model)
    variables = {k: v for k, v in (body.metadata or {}).items() if k in agent.program.variables}
    said = [Said(role, text) for role, text in body.texts()]
    making = Conversation(agent, said, variables, body.user or "").go_on(service)
    reply = ChatReply(service, making, agent.name)
    return reply.streamed(body.wants_usage()) if body.stream else await reply.whole(request)
