"""Turn texts into vectors through an endpoint's `/embeddings`."""

import math
from collections.abc import Sequence

import httpx2
import msgspec
import openai

from mentals.base.errors import EndpointError
from mentals.base.text import one_line
from mentals.config.load import Config
from mentals.models.apis.connection import endpoint_name
from mentals.models.apis.faults import RETRIES
from mentals.models.apis.openai.client import connect

_SECONDS = 120


class _Embedding(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Answer(msgspec.Struct):
    data: list[_Embedding]


class EmbeddingEndpoint:
    """Asks one remote model for embeddings, with retries."""

    def __init__(self, model: str, config: Config) -> None:
        remote = config.providers.remote(model)
        self._model = remote.model
        self._name = endpoint_name(remote)
        self._secrets = config.secrets
        client, self._headers = connect(remote, openai.OpenAI, httpx2.Client)
        self._client = client.with_options(max_retries=RETRIES, timeout=_SECONDS)

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        """Return one vector for each text. Raises EndpointError."""
        body = {"model": self._model, "input": list(texts)}
        try:
            answer = self._client.post(
                "/embeddings", cast_to=object, body=body, options={"headers": self._headers}
            )
            rows = sorted(msgspec.convert(answer, _Answer).data, key=lambda row: row.index)
            sizes = {len(row.embedding) for row in rows}
            if len(rows) != len(texts) or len(sizes) != 1 or 0 in sizes:
                raise ValueError("it does not give one whole vector for each text")
            if not all(math.isfinite(sum(row.embedding)) for row in rows):
                raise ValueError("a vector holds something that is no number")
        except (openai.OpenAIError, ValueError) as error:
            cause = one_line(self._secrets.hide(str(error)), 300)
            message = f"the embedder `{self._model}` at {self._name} failed: {cause}"
            raise EndpointError(message, "check `embedder` under [vdb]") from None
        return [row.embedding for row in rows]
