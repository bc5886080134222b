"""Agent Protocol v1: tasks, steps and artifacts."""

import json
from collections.abc import Iterator, Sequence
from typing import Annotated, BinaryIO, NamedTuple, TypeVar
from urllib.parse import quote

import msgspec
from fastapi import APIRouter, Depends, Form, Query, Request, Response, UploadFile
from fastapi.responses import StreamingResponse
from msgspec import Struct

from mentals.base.errors import UsageError
from mentals.base.text import Json
from mentals.base.waiting import in_thread
from mentals.server.agents import ServedAgent
from mentals.server.refusals import Conflict, NotFound
from mentals.server.running_step import MOST_FILES, RunningStep
from mentals.server.service import Service, StepDetails
from mentals.server.tasks import Task, TaskStep
from mentals.server.wire import UPLOAD_BYTES, Served, as_json, body_of
from mentals.server.workspace import File, open_file, save_file

T = TypeVar("T")
LONGEST_PAGE = 100
_Number = Annotated[int, Query(ge=1, lt=2**31)]
routes = APIRouter(prefix="/ap/v1/agent/tasks")


class _Body(Struct):
    input: str | None = None
    additional_input: Json | None = None


class _Wishes(Struct):
    """What is understood of `additional_input`."""

    agent: str | None = None
    variables: Json = {}
    question: int | None = None


class _Page(NamedTuple):
    number: int
    size: int

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    def of(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.start : self.start + self.size]

    def response(self, key: str, items: Sequence[Json], total: int) -> Response:
        counts = {"total_items": total, "total_pages": -(-total // self.size)}
        place = {"current_page": self.number, "page_size": self.size}
        return as_json({key: items, "pagination": counts | place})


async def _page(current_page: _Number = 1, page_size: _Number = 10) -> _Page:
    return _Page(current_page, min(page_size, LONGEST_PAGE))


Paged = Annotated[_Page, Depends(_page)]


@routes.post("")
async def create_task(request: Request, service: Served) -> Response:
    body, wishes = await _read(request)
    if wishes.agent is None and len(service.agents) > 1:
        hint = f"set additional_input.agent to one of: {', '.join(service.agents)}"
        raise UsageError("several agents are served", hint)
    try:
        agent = service.agent_named(wishes.agent or next(iter(service.agents)))
    except NotFound as error:
        raise UsageError(error.message, error.hint) from None
    task = service.create(agent, body.input, wishes.variables, _additional(body, agent))
    return as_json(_task(task, []))


@routes.get("")
async def list_tasks(service: Served, page: Paged) -> Response:
    tasks, total = service.store.some(page.start, page.size)
    found = [_task(task, await service.files(task)) for task in tasks]
    return page.response("tasks", found, total)


@routes.get("/{task_id}")
async def get_task(task_id: str, service: Served) -> Response:
    task = service.store.get(task_id)
    return as_json(_task(task, await service.files(task)))


@routes.post("/{task_id}/steps")
async def take_step(task_id: str, request: Request, service: Served) -> Response:
    body, wishes = await _read(request)
    task = service.store.get(task_id)
    if running := _running(service, task, body, wishes.question):
        task = await running.ended()
    return as_json(_step(task, task.steps[-1], await service.files(task)))


def _running(service: Service, task: Task, body: _Body, question: int | None) -> RunningStep | None:
    """None where there is nothing new to do, so that a lost response can be asked for again."""
    extras = StepDetails(additional=_additional(body, service.agent_of(task)))
    if not task.steps:
        input = service.agent_of(task).revealed(task.input, task.fingerprints)
        texts = dict.fromkeys(filter(None, [input, body.input]))
        return service.start(task, "\n\n".join(texts), extras)
    if task.is_waiting and (body.input or (body.input == "" and question)):
        return service.answer(task, body.input, question, extras)
    if body.input:
        raise Conflict(f"the task's status is `{task.status}`, so it takes no input")
    if task.status == "running":
        return service.take_up(task)
    if task.is_waiting or task.is_finished:
        return None
    return service.resume(task, extras)


@routes.get("/{task_id}/steps")
async def list_steps(task_id: str, service: Served, page: Paged) -> Response:
    task = service.store.get(task_id)
    files = await service.files(task)
    steps = [_step(task, step, files) for step in page.of(task.steps)]
    return page.response("steps", steps, len(task.steps))


@routes.get("/{task_id}/steps/{step_id}")
async def get_step(task_id: str, step_id: str, service: Served) -> Response:
    task = service.store.get(task_id)
    for step in (each for each in task.steps if each.id == step_id):
        return as_json(_step(task, step, await service.files(task)))
    raise NotFound("the task has no step with that id")


@routes.get("/{task_id}/artifacts")
async def list_artifacts(task_id: str, service: Served, page: Paged) -> Response:
    task = service.store.get(task_id)
    files = await service.files(task)
    return page.response("artifacts", [_artifact(task, f) for f in page.of(files)], len(files))


@routes.post("/{task_id}/artifacts", max_body_size=UPLOAD_BYTES)
async def upload(
    task_id: str, service: Served, file: UploadFile, relative_path: Annotated[str, Form()] = ""
) -> Response:
    folder = service.store.folder(service.store.get(task_id))
    saved = await in_thread(
        lambda: save_file(folder, relative_path, file.filename or "", file.file)
    )
    with service.store.changing(task_id) as task:
        task.uploads[saved.path] = saved.changed
    return as_json(_artifact(task, saved))


@routes.get("/{task_id}/artifacts/{artifact_id}")
async def download(task_id: str, artifact_id: str, service: Served) -> Response:
    folder = service.store.folder(service.store.get(task_id))
    file, content = await in_thread(lambda: open_file(folder, artifact_id))
    name = quote(file.path.rpartition("/")[2], safe="")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return StreamingResponse(_pieces(content), 200, headers, "application/octet-stream")


def _pieces(content: BinaryIO) -> Iterator[bytes]:
    with content:
        while piece := content.read(2**18):
            yield piece


async def _read(request: Request) -> tuple[_Body, _Wishes]:
    body = await body_of(request, _Body)
    try:
        return body, msgspec.convert(body.additional_input or {}, _Wishes)
    except ValueError as error:
        raise UsageError(f"bad additional_input: {error}") from None


def _additional(body: _Body, agent: ServedAgent) -> Json:
    try:
        cleaned: Json = json.loads(agent.clean(json.dumps(body.additional_input or {})))
    except ValueError:
        raise UsageError("additional_input holds a key, which cannot be stored") from None
    return cleaned


def _task(task: Task, files: Sequence[File]) -> Json:
    return {
        "task_id": task.id,
        "input": task.input,
        "additional_input": task.additional,
        "artifacts": [_artifact(task, file) for file in files[:MOST_FILES]],
    }


def _step(task: Task, step: TaskStep, files: Sequence[File]) -> Json:
    ending = step.ending
    written = set(ending.files if ending else ())
    facts = ending and {
        "status": ending.status,
        "output": ending.output,
        "messages": ending.messages,
        "error": ending.error,
        "warnings": ending.warnings,
        "question": ending.question,
        "memories": ending.memories,
        "usage": ending.usage,
        "run": step.run,
    }
    return {
        "task_id": task.id,
        "step_id": step.id,
        "name": step.kind,
        "input": step.input,
        "additional_input": step.additional,
        "status": "completed" if ending else "running",
        "output": ending and "\n".join(filter(None, [*ending.texts(), ending.error])),
        "additional_output": facts,
        "artifacts": [_artifact(task, file) for file in files if file.path in written],
        "is_last": bool(ending and not ending.question),
    }


def _artifact(task: Task, file: File) -> Json:
    within, _, name = file.path.rpartition("/")
    return {
        "artifact_id": file.id,
        "agent_created": task.uploads.get(file.path) != file.changed,
        "file_name": name,
        "relative_path": within,
    }
