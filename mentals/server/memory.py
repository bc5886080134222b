"""The routes of the web page, for the memory."""

from collections.abc import Callable
from contextlib import aclosing
from typing import TYPE_CHECKING, TypeVar

from fastapi import APIRouter, Response, UploadFile

from mentals.base.text import Json
from mentals.core.events import Emit, Event, Notice
from mentals.memory.service import MemoryService
from mentals.server.service import Service
from mentals.server.wire import UPLOAD_BYTES, Served, as_json

if TYPE_CHECKING:
    from mentals.memory.store import Store

T = TypeVar("T")
HITS = 10
routes = APIRouter(prefix="/api/memory")


async def _use(
    service: Service, work: Callable[["Store"], T], emit: Emit = lambda event: None
) -> Response:
    async with aclosing(MemoryService(service.agents.config, emit, "")) as memory:
        return as_json(await memory.use(work))


@routes.get("")
async def list_collections(service: Served) -> Response:
    from mentals.memory.listing import collections

    return await _use(service, collections)


@routes.get("/files")
async def list_files(collection: str, service: Served) -> Response:
    from mentals.memory.listing import files

    return await _use(service, lambda store: files(store, collection))


@routes.post("/files", max_body_size=UPLOAD_BYTES)
async def upload(collection: str, file: UploadFile, service: Served) -> Response:
    from mentals.memory.adding import Adding

    warnings: list[str] = []

    def hear(event: Event) -> None:
        if isinstance(event, Notice) and event.warning:
            warnings.append(event.text)

    def add(store: "Store") -> Json:
        adding = Adding(store, collection, lambda fault: None)
        items = adding.add_upload(file.filename or "", file.file.read())
        return {"items": items, "warnings": warnings}

    return await _use(service, add, hear)


@routes.delete("/files")
async def forget(collection: str, path: str, service: Served) -> Response:
    from mentals.memory.editing import forget

    return await _use(service, lambda store: forget(store, collection, [path], (), ()))


@routes.get("/search")
async def search(collection: str, query: str, service: Served) -> Response:
    async with aclosing(MemoryService(service.agents.config, lambda event: None, "")) as memory:
        return as_json(await memory.find(collection, query, HITS))
