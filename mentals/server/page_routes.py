"""This module implements the routes through which the web page shows agents and tasks."""

from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Query, Request, Response, UploadFile
from fastapi.responses import StreamingResponse
from msgspec import Struct

from mentals.base.errors import LimitError, MentalsError
from mentals.base.waiting import in_thread
from mentals.core.events import Event
from mentals.journal.file import load_journal
from mentals.journal.replay import replay
from mentals.journal.runs import own_location
from mentals.server import page_views as views
from mentals.server.errors import Conflict, NotFound
from mentals.server.json_http import UPLOAD_BYTES, CurrentService, as_json, read_body
from mentals.server.running_step import MAX_FILES, RunningStep
from mentals.server.service import Service
from mentals.server.tasks import StepKind, Task

routes = APIRouter(prefix="/api")
_JSON_LINES = "application/x-ndjson"


class _StepRequest(Struct):
    kind: StepKind | Literal["again"]
    input: str = ""
    attached: list[str] = []
    after: str | None = None  # the last step that the page has shown


@routes.get("/agents")
async def list_agents(service: CurrentService) -> Response:
    return as_json(list(map(views.agent_json, service.agents.values())))


@routes.get("/agents/{name}")
async def get_source(name: str, service: CurrentService) -> Response:
    return as_json(views.source_json(service.agent_named(name)))


@routes.get("/tasks")
async def list_tasks(
    service: CurrentService,
    most: Annotated[int, Query(ge=1, lt=2**31)],
    agent: str = "",
    query: str = "",
) -> Response:
    """List the newest tasks. A list that is always asked for from its top can skip none."""
    path = service.agent_named(agent).path if agent else None
    tasks, total = service.store.page(0, most, newest_first=True, agent=path, words=query)
    return as_json({"tasks": [views.summary_json(service, task) for task in tasks], "total": total})


@routes.get("/tasks/{id}")
async def get_task(id: str, service: CurrentService) -> Response:
    task = service.store.get(id)
    files = (await service.files(task))[:MAX_FILES]
    details = {
        "variables": task.variables,
        "steps": await in_thread(lambda: list(map(views.step_json, task.steps))),
        "files": [{"id": each.id, "path": each.path, "size": each.size} for each in files],
        "can_resume": _can_resume(service, task),
    }
    return as_json(views.summary_json(service, task) | details)


def _can_resume(service: Service, task: Task) -> bool:
    """Tell whether the run has broken off, and could get any further now."""
    result = task.result
    if result is None or task.is_finished or task.is_waiting or not service.serves(task):
        return False
    if result.limit and result.limit.key != "timeout":  # which starts anew with each attempt
        now = getattr(service.agent_of(task).config.limits, result.limit.key)
        return now is None or now > result.limit.value
    return result.limit is not None or result.status != LimitError.status


@routes.post("/tasks/{id}/files", max_body_size=UPLOAD_BYTES)
async def upload(id: str, name: str, file: UploadFile, service: CurrentService) -> Response:
    """Save a file. Its name is in the query, since a browser respells quotes in a form."""
    return as_json({"name": await service.add_file(service.store.get(id), name, file.file)})


@routes.post("/tasks/{id}/steps")
async def begin_step(id: str, request: Request, service: CurrentService) -> Response:
    step = await read_body(request, _StepRequest)
    task = service.store.get(id)
    if step.after and step.after not in (each.id for each in task.steps[-1:]):
        raise Conflict("the conversation has moved on, so nothing was sent")
    if step.kind == "start":
        service.start(task, step.input, attached=step.attached, unfinished=task.unfinished_runs())
    elif step.kind == "answer":
        await service.answer_with_files(task, step.input, attached=step.attached)
    elif step.kind == "again":
        service.run_again(task)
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
    return b"".join(msgspec.json.encode(views.event_json(each)) + b"\n" for each in happened)
