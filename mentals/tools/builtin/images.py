"""This tool makes an image through an endpoint."""

from urllib.parse import urlsplit

from mentals.base.attachments import IMAGES, SNIFF_BYTES, media_type
from mentals.base.text import count
from mentals.config.providers import RemoteModel
from mentals.config.tables import is_local
from mentals.core.ports import Outcome
from mentals.models.apis.connection import endpoint_name
from mentals.models.apis.faults import Fault
from mentals.models.apis.openai.images import request_image
from mentals.tools.builtin.web.fetching import download
from mentals.tools.calling import ToolError
from mentals.tools.family import Family

_SETTING = "`image_model` under [llm]"


class Images(Family):
    """Asks an endpoint for an image, and saves it."""

    async def generate_image(self, prompt: str, file_path: str) -> Outcome:
        path = self.disk.file(file_path, to_write=True)
        llm = self.config.llm
        if not (model := llm.image_model or llm.model) or is_local(model):
            raise ToolError(f"no endpoint is named for images; the user can set {_SETTING}")
        if path.exists():
            with self.disk.open(path) as file:
                start = file.read(SNIFF_BYTES)
            if start and not (media_type(start) or "").startswith("image/"):
                raise ToolError(f"{file_path} exists and is no image; choose another name")
        data = await self._generate(self.config.providers.remote(model), prompt)
        if (kind := media_type(data)) not in IMAGES:
            raise ToolError("the endpoint's answer holds no image")
        self.disk.replace(path, file_path, data)
        return Outcome(f"wrote {file_path}: {kind}, {count(len(data), 'byte')}")

    async def _generate(self, remote: RemoteModel, prompt: str) -> bytes:
        try:
            image = await request_image(remote, prompt, bool(self.config.llm.image_model))
        except Fault as fault:
            message = f"{endpoint_name(remote)} made no image: {fault}"
            if fault.status == 404 or fault.refuses("model"):
                message += f"; the user can check {_SETTING}"
            raise ToolError(message) from None
        if isinstance(image, bytes):
            return image
        own_host = urlsplit(remote.url).netloc.rpartition("@")[2]
        return (await download(image, [*self.config.web.allowed(), own_host])).data
