"""This module implements the routes through which the web page fills and searches the memory."""

from collections.abc import Callable
from contextlib import aclosing
from typing import TYPE_CHECKING, Literal, TypeVar

from fastapi import APIRouter, Response, UploadFile

from mentals.base.text import Json
from mentals.core.events import Emit, Event, Notice
from mentals.memory.service import MemoryService
from mentals.server.errors import Conflict
from mentals.server.json_http import UPLOAD_BYTES, CurrentService, as_json
from mentals.server.service import Service

if TYPE_CHECKING:
    from mentals.memory.store import Store

T = TypeVar("T")
MAX_HITS = 10
routes = APIRouter(prefix="/api/memory")


async def _use(
    service: Service, work: Callable[["Store"], T], emit: Emit = lambda event: None
) -> Response:
    async with aclosing(MemoryService(service.agents.config, emit, "")) as memory:
        return as_json(await memory.use(work))


@routes.get("")
async def list_collections(service: CurrentService) -> Response:
    return await _use(service, lambda store: store.describe_collections())


@routes.delete("")
async def delete_collection(collection: str, service: CurrentService) -> Response:
    return await _use(service, lambda store: store.delete(collection))


@routes.get("/files")
async def list_files(collection: str, service: CurrentService) -> Response:
    return await _use(service, lambda store: store.describe_files(collection))


@routes.post("/files", max_body_size=UPLOAD_BYTES)
async def upload(
    collection: str,
    name: str,
    file: UploadFile,
    service: CurrentService,
    if_taken: Literal["refuse", "replace", "rename"] = "refuse",
) -> Response:
    from mentals.memory.adding import FileAdder

    warnings: list[str] = []

    def on_event(event: Event) -> None:
        if isinstance(event, Notice) and event.warning:
            warnings.append(event.text)

    def add(store: "Store") -> Json:
        adding = FileAdder(store, collection, lambda error: None)
        data = file.file.read()
        chosen = name if if_taken == "replace" else adding.upload_name(name, data)
        if chosen != name and if_taken == "refuse":
            raise Conflict(f"{collection} has another file named {name}")
        return {"name": chosen, "items": adding.add_upload(chosen, data), "warnings": warnings}

    return await _use(service, add, on_event)


@routes.delete("/files")
async def forget(collection: str, path: str, service: CurrentService) -> Response:
    from mentals.memory.editing import forget

    return await _use(service, lambda store: forget(store, collection, [path], (), ()))


@routes.get("/search")
async def search(collection: str, query: str, service: CurrentService) -> Response:
    async with aclosing(MemoryService(service.agents.config, lambda event: None, "")) as memory:
        return as_json(await memory.find(collection, query, MAX_HITS))
