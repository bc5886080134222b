"""This module implements the routes of OpenAI's chat API, with an agent in place of each model."""

import time

from fastapi import APIRouter, Request, Response

from mentals.models.apis.openai.serving import CompletionRequest, model_body, model_list_body
from mentals.server.chat_reply import ChatReply
from mentals.server.conversations import ChatMessage, Conversation
from mentals.server.json_http import CurrentService, as_json, read_body

routes = APIRouter(prefix="/v1")
_STARTED = int(time.time())


@routes.get("/models")
async def list_models(service: CurrentService) -> Response:
    return as_json(model_list_body((agent.name for agent in service.agents.values()), _STARTED))


@routes.get("/models/{name}")
async def get_model(name: str, service: CurrentService) -> Response:
    return as_json(model_body(service.agent_named(name).name, _STARTED))


@routes.post("/chat/completions")
async def complete(request: Request, service: CurrentService) -> Response:
    body = await read_body(request, CompletionRequest)
    agent = service.agent_named(body.model)
    variables = {k: v for k, v in (body.metadata or {}).items() if k in agent.program.variables}
    messages = [ChatMessage(role, text) for role, text in body.texts()]
    source = Conversation(agent, messages, variables, body.user or "").advance(service)
    reply = ChatReply(service, source, agent.name)
    return reply.streamed(body.wants_usage()) if body.stream else await reply.whole(request)
