"""An embedder turns text into vectors, with a local model, an endpoint, or not at all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import regex

from mentals.base.extras import has_modules, install_command, require_extra
from mentals.config.load import Config
from mentals.config.tables import LOCAL, NO_EMBEDDER
from mentals.core.events import Emit, Notice
from mentals.memory.vectors import pack

Embed = Callable[[Sequence[str]], list[bytes]]
LOCAL_NAME = "local all-MiniLM-L6-v2"
LOCAL_MODULES = ["onnxruntime", "tokenizers", "huggingface_hub"]
_BATCH = 32
_LONGEST = 2000  # characters; words find the rest of a longer item
_LETTER, _LATIN = regex.compile(r"\p{L}"), regex.compile(r"\p{Latin}")


@dataclass
class Embedder:
    """Embeds passages and queries with one model. Without a model, each vector is empty."""

    model: str
    load: Callable[[], Embed]  # slow, so it is left until there is something to embed
    query_prefix: str | None = None
    passage_prefix: str | None = None
    _last_query: dict[str, bytes] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """Return the name that a collection records, which covers all that shapes its vectors."""
        return f"{self.model} after {self.passage_prefix!r}" if self.passage_prefix else self.model

    @cached_property
    def _embed(self) -> Embed:
        return self.load()

    def passages(self, texts: Sequence[str]) -> Iterator[bytes]:
        for at in range(0, len(texts), _BATCH):
            batch = texts[at : at + _BATCH]
            yield from self._embed([_with_prefix(self.passage_prefix, text) for text in batch])

    def query(self, text: str) -> bytes:
        text = _with_prefix(self.query_prefix, text)
        if text not in self._last_query:
            self._last_query = {text: self._embed([text])[0]}
        return self._last_query[text]

    def confidence(self, text: str) -> float:
        """Rate a text's vector from 0 to 1. The local model knows only Latin letters."""
        if self.model != LOCAL_NAME:
            return float(self.model != NO_EMBEDDER)
        return latin_share(text)


def latin_share(text: str) -> float:
    start = text[:_LONGEST]
    return len(_LATIN.findall(start)) / max(1, len(_LETTER.findall(start)))


def _with_prefix(prefix: str | None, text: str) -> str:
    return f"{prefix} {text[:_LONGEST]}" if prefix else text[:_LONGEST]


def choose_embedder(config: Config, emit: Emit) -> Embedder:
    vdb = config.vdb
    wanted = vdb.embedder or (LOCAL if has_modules(LOCAL_MODULES) else NO_EMBEDDER)

    def nothing() -> Embed:
        if not vdb.embedder:
            remedy = f"to search by meaning too, run: {install_command('memory')}"
            emit(Notice(f"there is no embedder, so memory goes by words alone; {remedy}"))
        return lambda texts: [b""] * len(texts)

    def local() -> Embed:
        require_extra("memory", "the local embedder", LOCAL_MODULES)
        from mentals.memory.minilm import load_minilm

        return load_minilm(emit)

    def remote() -> Embed:
        from mentals.models.apis.openai.embeddings import EmbeddingEndpoint

        endpoint = EmbeddingEndpoint(wanted, config)
        return lambda texts: [pack(vector) for vector in endpoint.embed(texts)]

    if wanted.lower() == NO_EMBEDDER:
        return Embedder(NO_EMBEDDER, nothing)
    if wanted.lower() == LOCAL:
        return Embedder(LOCAL_NAME, local)
    return Embedder(wanted, remote, vdb.query_prefix, vdb.passage_prefix)
