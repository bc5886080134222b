"""This module implements the routes through which the web page shows agents and tasks."""

from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from msgspec import Struct
from msgspec.structs import replace

from mentals.base.errors import MentalsError
from mentals.base.text import Json, as_text, one_line, shorten, well_formed
from mentals.base.waiting import in_thread
from mentals.core.events import Event, Message
from mentals.journal.file import load_journal
from mentals.journal.replay import replay
from mentals.journal.runs import own_location
from mentals.lang.graph import remarks_on
from mentals.lang.instruction import Prose, fill
from mentals.lang.permissions import KINDS, grants
from mentals.server.agents import ServedAgent
from mentals.server.errors import NotFound
from mentals.server.json_http import CurrentService, as_json, read_body
from mentals.server.running_step import MAX_FILES, RunningStep
from mentals.server.service import Service
from mentals.server.tasks import StepKind, Task

routes = APIRouter(prefix="/api")
PAGE_SIZE = 50
MAX_TEXT_LENGTH = 4000  # in the call tree
_ABILITIES = KINDS | {"mcp": "calls MCP servers"}  # short enough for a label
_JSON_LINES = "application/x-ndjson"


class _StepRequest(Struct):
    kind: StepKind
    input: str = ""
    question: int | None = None


@routes.get("/agents")
async def list_agents(service: CurrentService) -> Response:
    return as_json(list(map(_agent_json, service.agents.values())))


def _agent_json(agent: ServedAgent) -> Json:
    program = agent.program
    kinds = {kind for grant in grants(program) for kind in grant.kinds}
    return {
        "name": agent.name,
        "help": program.help,
        "input": fill(program.root.input or (), {}),
        "takes_input": program.takes_input(),
        "variables": agent.variables_schema(),
        "required": agent.required(),
        "models": list(dict.fromkeys(map(agent.config.model_for, program.models()))),
        "abilities": [text for kind, text in _ABILITIES.items() if kind in kinds],
        "sandbox": agent.config.sandbox.enabled,
    }


@routes.get("/agents/{name}")
async def get_source(name: str, service: CurrentService) -> Response:
    agent = service.agent_named(name)
    program, nodes, edges = agent.program, {}, []
    for instruction in program.reachable():
        kind = "instruction" if isinstance(instruction.body, Prose) else "code"
        source = "#".join(instruction.key)
        nodes[source] = {"name": instruction.name, "kind": kind, "remarks": remarks_on(instruction)}
        for edge, use in instruction.named_edges():
            target = "#".join(use.target) if use.target else use.name
            nodes.setdefault(target, {"name": use.name, "kind": "tool", "remarks": ""})
            edges.append({"from": source, "to": target, "kind": edge})
    texts = program.sources.texts.items()
    files = [{"name": id or f"{name}.gen", "text": agent.clean(text)} for id, text in texts]
    node_list = [{"id": id, **node} for id, node in nodes.items()]
    return as_json({"files": files, "nodes": node_list, "edges": edges})


@routes.get("/tasks")
async def list_tasks(
    service: CurrentService, agent: str = "", skip: Annotated[int, Query(ge=0, lt=2**31)] = 0
) -> Response:
    path = service.agent_named(agent).path if agent else None
    tasks, total = service.store.page(skip, PAGE_SIZE, newest_first=True, agent=path)
    return as_json({"tasks": [_summary(service, task) for task in tasks], "total": total})


def _summary(service: Service, task: Task) -> Json:
    return {
        "id": task.id,
        "agent": service.agent_of(task).name,
        "created": task.created,
        "status": task.status,
        "title": one_line((task.steps[0].input if task.steps else task.input) or "", 120),
        "usage": task.usage(),
    }


@routes.get("/tasks/{id}")
async def get_task(id: str, service: CurrentService) -> Response:
    task = service.store.get(id)
    files = (await service.files(task))[:MAX_FILES]
    details = {
        "variables": task.variables,
        "steps": [replace(step, fingerprints=()) for step in task.steps],
        "files": [{"id": each.id, "path": each.path, "size": each.size} for each in files],
    }
    return as_json(_summary(service, task) | details)


@routes.post("/tasks/{id}/steps")
async def begin_step(id: str, request: Request, service: CurrentService) -> Response:
    step = await read_body(request, _StepRequest)
    task = service.store.get(id)
    if step.kind == "start":
        service.start(task, step.input)
    elif step.kind == "answer":
        service.answer(task, step.input, step.question)
    else:
        service.resume(task)
    return Response(status_code=204)


@routes.post("/tasks/{id}/stop")
async def stop(id: str, service: CurrentService) -> Response:
    await service.stop(service.store.get(id))
    return Response(status_code=204)


@routes.delete("/tasks/{id}")
async def delete(id: str, service: CurrentService) -> Response:
    await service.delete(service.store.get(id))
    return Response(status_code=204)


@routes.get("/tasks/{id}/runs/{run}")
async def events(id: str, run: str, service: CurrentService) -> Response:
    """Stream a line for each event since the run's start, for as long as it runs."""
    task, running = service.store.get(id), service.running_steps.get(id)
    if running and running.step.run == run:
        return StreamingResponse(_live_lines(running), media_type=_JSON_LINES)
    is_own = any(step.run == run for step in task.steps)
    if not is_own or not (location := own_location(run)).path.exists():
        raise NotFound("the run's journal is no longer kept")
    recorded = await in_thread(lambda: load_journal(location.path, str(location)))
    happened: list[Event] = []
    with suppress(MentalsError):  # how it ended is in the task
        await replay(recorded, happened.append)
    return Response(_lines(happened), media_type=_JSON_LINES)


async def _live_lines(running: RunningStep) -> AsyncIterator[bytes]:
    sent = 0
    async for _ in running.changes():
        new, sent = running.events[sent:], len(running.events)
        yield _lines(new) or b"\n"


def _lines(happened: Iterable[Event]) -> bytes:
    return b"".join(msgspec.json.encode(_event_json(each)) + b"\n" for each in happened)


def _event_json(event: Event) -> Json:
    """Describe an event for the call tree, with its long texts shortened."""
    fields: Json = msgspec.to_builtins(event)
    if isinstance(event, Message):
        return fields
    arguments = fields.get("arguments", {})
    fields["arguments"] = {well_formed(key): as_text(each) for key, each in arguments.items()}
    for texts in (fields, fields["arguments"]):
        for key in [key for key, each in texts.items() if isinstance(each, str)]:
            texts[key] = well_formed(shorten(texts[key], MAX_TEXT_LENGTH))
    return fields
