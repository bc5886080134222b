"""The routes of the web page, for agents and tasks."""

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
from mentals.core.events import Event
from mentals.journal.file import load_journal
from mentals.journal.replay import replay
from mentals.journal.runs import own_location
from mentals.lang.graph import remarks_on
from mentals.lang.permissions import KINDS, grants
from mentals.lang.program import Prose, fill
from mentals.server.agents import ServedAgent
from mentals.server.refusals import NotFound
from mentals.server.running_step import MOST_FILES, RunningStep
from mentals.server.service import Service
from mentals.server.tasks import Kind, Task
from mentals.server.wire import Served, as_json, body_of, encoded

routes = APIRouter(prefix="/api")
TASKS_AT_ONCE = 50
LONGEST_TEXT = 4000  # in the call tree
_LINES = "application/x-ndjson"


class _Step(Struct):
    kind: Kind
    input: str = ""
    question: int | None = None


@routes.get("/agents")
async def list_agents(service: Served) -> Response:
    return as_json(list(map(_agent, service.agents.values())))


def _agent(agent: ServedAgent) -> Json:
    program = agent.program
    kinds = {kind for grant in grants(program) for kind in grant.kinds}
    return {
        "name": agent.name,
        "help": program.help,
        "input": fill(program.root.input or (), {}),
        "takes_input": program.takes_input(),
        "variables": agent.defaults(),
        "models": list(dict.fromkeys(map(agent.config.model_for, program.models()))),
        "abilities": [text.partition(",")[0] for kind, text in KINDS.items() if kind in kinds],
        "sandbox": agent.config.sandbox.enabled,
    }


@routes.get("/agents/{name}")
async def get_source(name: str, service: Served) -> Response:
    agent = service.agent_named(name)
    program, nodes, edges = agent.program, {}, []
    for it in program.reachable():
        kind = "instruction" if isinstance(it.body, Prose) else "code"
        nodes["#".join(it.key)] = {"name": it.name, "kind": kind, "remarks": remarks_on(it)}
        for edge, use in it.named_edges():
            target = "#".join(use.target) if use.target else use.name
            nodes.setdefault(target, {"name": use.name, "kind": "tool", "remarks": ""})
            edges.append({"from": "#".join(it.key), "to": target, "kind": edge})
    texts = program.sources.texts.items()
    files = [{"name": id or f"{name}.gen", "text": agent.clean(text)} for id, text in texts]
    return as_json(
        {"files": files, "nodes": [{"id": k, **v} for k, v in nodes.items()], "edges": edges}
    )


@routes.get("/tasks")
async def list_tasks(
    service: Served, agent: str = "", skip: Annotated[int, Query(ge=0, lt=2**31)] = 0
) -> Response:
    path = service.agent_named(agent).path if agent else None
    tasks, total = service.store.some(skip, TASKS_AT_ONCE, newest_first=True, agent=path)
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
async def get_task(id: str, service: Served) -> Response:
    task = service.store.get(id)
    files = (await service.files(task))[:MOST_FILES]
    details = {
        "variables": task.variables,
        "steps": [replace(step, fingerprints=()) for step in task.steps],
        "files": [{"id": each.id, "path": each.path, "size": each.size} for each in files],
    }
    return as_json(_summary(service, task) | details)


@routes.post("/tasks/{id}/steps")
async def begin_step(id: str, request: Request, service: Served) -> Response:
    step = await body_of(request, _Step)
    task = service.store.get(id)
    if step.kind == "start":
        service.start(task, step.input)
    elif step.kind == "answer":
        service.answer(task, step.input, step.question)
    else:
        service.resume(task)
    return Response(status_code=204)


@routes.post("/tasks/{id}/stop")
async def stop(id: str, service: Served) -> Response:
    await service.stop(service.store.get(id))
    return Response(status_code=204)


@routes.delete("/tasks/{id}")
async def delete(id: str, service: Served) -> Response:
    await service.delete(service.store.get(id))
    return Response(status_code=204)


@routes.get("/tasks/{id}/runs/{run}")
async def events(id: str, run: str, service: Served) -> Response:
    """A line for each event from the run's start, for as long as it is under way."""
    task, running = service.store.get(id), service.running_steps.get(id)
    if running and running.step.run == run:
        return StreamingResponse(_followed(running), media_type=_LINES)
    if (
        all(step.run != run for step in task.steps)
        or not (location := own_location(run)).path.exists()
    ):
        raise NotFound("the run's journal is no longer kept")
    recorded, happened = (
        await in_thread(lambda: load_journal(location.path, str(location))),
        list[Event](),
    )
    with suppress(MentalsError):  # how it ended is in the task
        await replay(recorded, happened.append)
    return Response(_lines(happened), media_type=_LINES)


async def _followed(running: RunningStep) -> AsyncIterator[bytes]:
    sent = 0
    async for _ in running.changes():
        new, sent = running.events[sent:], len(running.events)
        yield _lines(new) or b"\n"


def _lines(happened: Iterable[Event]) -> bytes:
    return b"".join(encoded(_brief(each)) + b"\n" for each in happened)


def _brief(event: Event) -> Json:
    fields: Json = msgspec.to_builtins(event)
    if event.type == "message":
        return fields
    arguments = fields.get("arguments", {})
    fields["arguments"] = {well_formed(key): as_text(each) for key, each in arguments.items()}
    for texts in (fields, fields["arguments"]):
        for key in [key for key, each in texts.items() if isinstance(each, str)]:
            texts[key] = well_formed(shorten(texts[key], LONGEST_TEXT))
    return fields
