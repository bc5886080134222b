"""Send a request through the `openai` SDK, which is loaded only when a client is made."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any

import msgspec

from mentals.base.text import Json
from mentals.config.providers import RemoteModel
from mentals.models.apis import connection
from mentals.models.apis.endpoint import Api
from mentals.models.apis.streams import ServerEvents


def connect(remote: RemoteModel, sdk: type[Any], http: type[Any]) -> tuple[Any, dict[str, Any]]:
    """Return a client, and the headers to pass with each request. Raises UsageError."""
    from openai import omit

    with connection.setting_up(remote):
        client = sdk(
            base_url=connection.base_url(remote),
            api_key=remote.key or connection.NO_KEY,
            **connection.sdk_options(remote, http),
        )
    return client, connection.request_headers(remote, client.default_headers, omit)


class OpenAiClient(Api):
    """The part that the chat completions and the Responses API have in common."""

    def __init__(self, remote: RemoteModel, keep_alive: bool = True) -> None:
        import httpx2
        import openai

        self._client, self._headers = connect(remote, openai.AsyncOpenAI, httpx2.AsyncClient)
        self.remote = remote
        self.name = connection.endpoint_name(remote)
        self.key_source = remote.key_source
        if not keep_alive:
            self._headers["Connection"] = "close"

    @asynccontextmanager
    async def post(self, path: str, body: Json) -> AsyncIterator[ServerEvents]:
        """Give the values of the reply. Raises Fault."""
        import httpx2
        import openai

        try:
            # The untyped `post` spares the SDK's checking and encoding of every message.
            stream = await self._client.post(
                path,
                cast_to=object,
                content=msgspec.json.encode(body),
                options={"headers": self._headers},
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
            async with aclosing(stream.response) as response:
                yield ServerEvents(response.aiter_bytes())
        except openai.APIStatusError as error:
            raise connection.status_fault(error, self.remote) from None
        except (openai.APIConnectionError, httpx2.HTTPError, OSError) as error:
            raise connection.connection_fault(error, self.remote) from None

    async def close(self) -> None:
        await self._client.close()
