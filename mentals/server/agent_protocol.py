"""This module implements the routes of Agent Protocol v1, for tasks, steps and artifacts."""

import json
from collections.abc import Iterator, Sequence
from typing import Annotated, BinaryIO, NamedTuple, TypeVar
from urllib.parse import quote

import msgspec
from fastapi import APIRouter, Depends, Form, Query, Request, Response, UploadFile
from fastapi.responses import StreamingResponse
from msgspec import Struct
from msgspec.structs import asdict

from mentals.base.errors import UsageError
from mentals.base.text import Json
from mentals.base.waiting import in_thread
from mentals.server.agents import ServedAgent
from mentals.server.errors import Conflict, NotFound
from mentals.server.json_http import UPLOAD_BYTES, CurrentService, as_json, read_body
from mentals.server.running_step import MAX_FILES, RunningStep
from mentals.server.service import Service
from mentals.server.tasks import Task, TaskStep
from mentals.server.workspace import File, open_file, save_file

T = TypeVar("T")
MAX_PAGE_SIZE = 100
_Number = Annotated[int, Query(ge=1, lt=2**31)]
routes = APIRouter(prefix="/ap/v1/agent/tasks")


class _Body(Struct):
    input: str | None = None
    additional_input: Json | None = None


class _Options(Struct):
    """These are the keys of `additional_input` that mentals understands."""

    agent: str | None = None
    variables: Json = {}
    question: int | None = None


class _Page(NamedTuple):
    number: int
    size: int

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    def slice(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.start : self.start + self.size]

    def response(self, key: str, items: Sequence[Json], total: int) -> Response:
        counts = {"total_items": total, "total_pages": (total + self.size - 1) // self.size}
        place = {"current_page": self.number, "page_size": self.size}
        return as_json({key: items, "pagination": counts | place})


async def _page(current_page: _Number = 1, page_size: _Number = 10) -> _Page:
    return _Page(current_page, min(page_size, MAX_PAGE_SIZE))


Paged = Annotated[_Page, Depends(_page)]


@routes.post("")
async def create_task(request: Request, service: CurrentService) -> Response:
    body, options = await _read(request)
    if options.agent is None and len(service.agents) > 1:
        hint = f"set additional_input.agent to one of: {', '.join(service.agents)}"
        raise UsageError("several agents are served", hint)
    try:
        agent = service.agent_named(options.agent or next(iter(service.agents)))
    except NotFound as error:
        raise UsageError(error.message, error.hint) from None
    task = service.create(agent, body.input, options.variables, _additional(body, agent))
    return as_json(_task_json(task, []))


@routes.get("")
async def list_tasks(service: CurrentService, page: Paged) -> Response:
    tasks, total = service.store.page(page.start, page.size)
    found = [_task_json(task, await service.files(task)) for task in tasks]
    return page.response("tasks", found, total)


@routes.get("/{task_id}")
async def get_task(task_id: str, service: CurrentService) -> Response:
    task = service.store.get(task_id)
    return as_json(_task_json(task, await service.files(task)))


@routes.post("/{task_id}/steps")
async def take_step(task_id: str, request: Request, service: CurrentService) -> Response:
    body, options = await _read(request)
    task = service.store.get(task_id)
    if running := _step_for(service, task, body, options.question):
        task = await running.ended()
    return as_json(_step_json(task, task.steps[-1], await service.files(task)))


def _step_for(
    service: Service, task: Task, body: _Body, question: int | None
) -> RunningStep | None:
    """Start what a request asks for.

    Where there is nothing new to do it returns None, so that a lost response can be asked for
    again.
    """
    additional = _additional(body, service.agent_of(task))
    if not task.steps:
        input = service.agent_of(task).reveal_secrets(task.input, task.fingerprints)
        texts = dict.fromkeys(filter(None, [input, body.input]))
        return service.start(task, "\n\n".join(texts), additional=additional)
    if task.is_waiting and (body.input or (body.input == "" and question)):
        return service.answer(task, body.input, question, additional=additional)
    if body.input:
        raise Conflict(f"the task's status is `{task.status}`, so it takes no input")
    if task.status == "running":
        return service.recover(task)
    if task.is_waiting or task.is_finished:
        return None
    return service.resume(task, additional=additional)


@routes.get("/{task_id}/steps")
async def list_steps(task_id: str, service: CurrentService, page: Paged) -> Response:
    task = service.store.get(task_id)
    files = await service.files(task)
    steps = [_step_json(task, step, files) for step in page.slice(task.steps)]
    return page.response("steps", steps, len(task.steps))


@routes.get("/{task_id}/steps/{step_id}")
async def get_step(task_id: str, step_id: str, service: CurrentService) -> Response:
    task = service.store.get(task_id)
    if steps := [each for each in task.steps if each.id == step_id]:
        return as_json(_step_json(task, steps[0], await service.files(task)))
    raise NotFound("the task has no step with that id")


@routes.get("/{task_id}/artifacts")
async def list_artifacts(task_id: str, service: CurrentService, page: Paged) -> Response:
    task = service.store.get(task_id)
    files = await service.files(task)
    artifacts = [_artifact_json(task, file) for file in page.slice(files)]
    return page.response("artifacts", artifacts, len(files))


@routes.post("/{task_id}/artifacts", max_body_size=UPLOAD_BYTES)
async def upload(
    task_id: str,
    service: CurrentService,
    file: UploadFile,
    relative_path: Annotated[str, Form()] = "",
) -> Response:
    folder = service.store.folder(service.store.get(task_id))
    name = file.filename or ""
    saved = await in_thread(lambda: save_file(folder, relative_path, name, file.file))
    with service.store.transaction(task_id) as task:
        task.uploads[saved.path] = saved.changed
    return as_json(_artifact_json(task, saved))


@routes.get("/{task_id}/artifacts/{artifact_id}")
async def download(task_id: str, artifact_id: str, service: CurrentService) -> Response:
    folder = service.store.folder(service.store.get(task_id))
    file, content = await in_thread(lambda: open_file(folder, artifact_id))
    name = quote(file.path.rpartition("/")[2], safe="")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return StreamingResponse(_chunks(content), 200, headers, "application/octet-stream")


def _chunks(content: BinaryIO) -> Iterator[bytes]:
    with content:
        while chunk := content.read(2**18):
            yield chunk


async def _read(request: Request) -> tuple[_Body, _Options]:
    body = await read_body(request, _Body)
    try:
        return body, msgspec.convert(body.additional_input or {}, _Options)
    except ValueError as error:
        raise UsageError(f"bad additional_input: {error}") from None


def _additional(body: _Body, agent: ServedAgent) -> Json:
    try:
        cleaned: Json = json.loads(agent.clean(json.dumps(body.additional_input or {})))
    except ValueError:
        raise UsageError("additional_input holds a key, which cannot be stored") from None
    return cleaned


def _task_json(task: Task, files: Sequence[File]) -> Json:
    return {
        "task_id": task.id,
        "input": task.input,
        "additional_input": task.additional,
        "artifacts": [_artifact_json(task, file) for file in files[:MAX_FILES]],
    }


def _step_json(task: Task, step: TaskStep, files: Sequence[File]) -> Json:
    result, output, facts, written = step.result, None, None, set[str]()
    if result:
        output = "\n".join(filter(None, [*result.texts(), result.error]))
        facts = asdict(result) | {"run": step.run}
        written = set(facts.pop("files"))
        del facts["hint"], facts["limit"]
    return {
        "task_id": task.id,
        "step_id": step.id,
        "name": step.kind,
        "input": step.input,
        "additional_input": step.additional,
        "status": "completed" if result else "running",
        "output": output,
        "additional_output": facts,
        "artifacts": [_artifact_json(task, file) for file in files if file.path in written],
        "is_last": bool(result and not result.question),
    }


def _artifact_json(task: Task, file: File) -> Json:
    within, _, name = file.path.rpartition("/")
    return {
        "artifact_id": file.id,
        "agent_created": task.uploads.get(file.path) != file.changed,
        "file_name": name,
        "relative_path": within,
    }
