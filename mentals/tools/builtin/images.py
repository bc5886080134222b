"""Making an image through an endpoint's `/images/generations`."""

import base64
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai

from mentals.base.attachments import IMAGES, SNIFF_BYTES, media_type
from mentals.base.text import count
from mentals.config.load import Config
from mentals.config.providers import RemoteModel
from mentals.config.tables import is_local
from mentals.core.ports import Outcome
from mentals.models.client import connect
from mentals.models.faults import Fault
from mentals.tools.builtin.web.fetching import download
from mentals.tools.calling import ToolError
from mentals.tools.filesystem.disk import Disk

_SETTING = "`image_model` under [llm]"


class Drawing:
    def __init__(self, disk: Disk, config: Config) -> None:
        self._disk, self._config = disk, config

    async def generate_image(self, prompt: str, file_path: str) -> Outcome:
        path, llm = self._disk.file(file_path, to_write=True), self._config.llm
        if not (model := llm.image_model or llm.model) or is_local(model):
            raise ToolError(f"no endpoint is named for images; the user can set {_SETTING}")
        if path.exists():
            with self._disk.open(path) as file:
                start = file.read(SNIFF_BYTES)
            if start and not (media_type(start) or "").startswith("image/"):
                raise ToolError(f"{file_path} exists and is no image; choose another name")
        remote = self._config.providers.remote(model)
        body = {"prompt": prompt, "n": 1} | ({"model": remote.model} if llm.image_model else {})
        data = await self._bytes(await _generated(remote, body), remote)
        if (kind := media_type(data)) not in IMAGES:
            raise ToolError("the endpoint's answer holds no image")
        self._disk.replace(path, file_path, data)
        return Outcome(f"wrote {file_path}: {kind}, {count(len(data), 'byte')}")

    async def _bytes(self, answer: Any, remote: RemoteModel) -> bytes:
        match answer:
            case {"data": [{"b64_json": str(text)}, *_]} if text:
                with suppress(ValueError):
                    return base64.b64decode(text)
            case {"data": [{"url": str(url)}, *_]}:
                own = urlsplit(remote.url).netloc.rpartition("@")[2]
                return (await download(url, [*self._config.web.allowed(), own])).data
        return b""


async def _generated(remote: RemoteModel, body: dict[str, Any]) -> Any:
    """Some servers need `response_format`, and others refuse it."""
    client, name, headers = connect(remote, openai.AsyncOpenAI, httpx2.AsyncClient)
    async with client:
        for sent in (body | {"response_format": "b64_json"}, body):
            try:
                return await client.post(
                    "/images/generations", cast_to=object, body=sent, options={"headers": headers}
                )
            except openai.APIStatusError as error:
                fault = Fault(error.body, error.status_code)
                if not fault.refuses("response_format"):
                    break
            except (openai.APIConnectionError, ValueError) as error:
                raise ToolError(f"{name} made no image: {error.__cause__ or error}") from None
    hint = (
        f"; the user can check {_SETTING}" if fault.status == 404 or fault.refuses("model") else ""
    )
    raise ToolError(f"{name} made no image: {fault}{hint}")
