"""The configuration in force: the sources in order of strength, and the rules between them."""

import ipaddress
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from mentals.config import sources
from mentals.config.secrets import Secrets
from mentals.config.sources import Source
from mentals.config.tables import TABLE_OF, Limits, Llm, Python, Vdb, is_local
from mentals.errors import UsageError
from mentals.folders import user_config_file

OPENAI_ENDPOINT = "https://api.openai.com/v1"
WAYS_TO_NAME_A_MODEL = """name one in any of these ways:
  --model local                     SmolLM3-3B on this machine, with no key
  --model NAME --endpoint URL       any OpenAI-compatible server
  MENTALS_MODEL=NAME                with MENTALS_ENDPOINT, MENTALS_API_KEY or OPENAI_API_KEY
  model = "NAME" under [llm]        in ./config.toml, --config FILE or {user_file}"""


class Remote(NamedTuple):
    url: str
    key: str | None
    trusted: bool  # named by the user, and not only by a checkout


@dataclass(frozen=True, repr=False)
class Config:
    llm: Llm
    limits: Limits
    python: Python
    vdb: Vdb
    secrets: Secrets
    sources: Sequence[Source] = field(compare=False)
    file: Path | None  # of --config

    @property
    def flags(self) -> Mapping[str, Any]:
        return self.sources[0].values

    def model_for(self, override: str | None) -> str:
        if model := override or self.llm.model:
            return model
        hint = WAYS_TO_NAME_A_MODEL.format(user_file=user_config_file())
        raise UsageError("no model is named", hint)

    def remote(self, model: str) -> Remote:
        """Where a model that is not local is asked, and the key that may be sent there."""
        url, key = self.llm.endpoint or OPENAI_ENDPOINT, self.llm.api_key
        namer = _strongest(self.sources, "endpoint")
        trusted = namer is None or namer.trusted or self._named_by_user(url)
        keeper = _strongest(self.sources, "api_key")
        if namer and not trusted and keeper and keeper.trusted:
            if not is_loopback(url):
                raise UsageError(
                    f"the key from {keeper.describe('api_key')} is not sent to "
                    f"{urlsplit(url).hostname}, which only ./config.toml names",
                    "if you trust that file, pass --config config.toml",
                )
            key = namer.values.get("api_key")
        if key is None and _same(url, OPENAI_ENDPOINT):
            raise UsageError(
                f"there is no key for `{model}` at OpenAI",
                "set OPENAI_API_KEY or MENTALS_API_KEY, name another server with --endpoint, "
                "or use --model local",
            )
        return Remote(url, key, trusted)

    def _named_by_user(self, url: str) -> bool:
        named = [source.values.get("endpoint") for source in self.sources if source.trusted]
        if self.sources[-1].values.keys() == {"api_key"}:  # OPENAI_API_KEY alone
            named.append(OPENAI_ENDPOINT)
        return any(_same(url, each) for each in named if each)


def load_config(
    flags: Mapping[str, object],
    file: Path | None,
    agent: Path | None,
    folder: Path,
    recorded: Mapping[str, object] | None = None,
) -> Config:
    """`flags` holds settings by key, and `recorded` those of a journal, which every file overrides.

    `folder` is the working folder, where `./config.toml` is.
    """
    found = list(_sources(flags, file, agent, folder))
    found.insert(-1, sources.from_journal(recorded or {}))
    values: dict[str, Any] = {}
    for source in reversed(found):
        values |= source.values

    def table(name: str) -> dict[str, Any]:
        return {key: value for key, value in values.items() if TABLE_OF[key] == name}

    llm, limits, python = Llm(**table("llm")), Limits(**table("limits")), Python(**table("python"))
    _refuse_local_with_endpoint(found)
    if limits.max_cost is not None and None in (llm.input_price, llm.output_price):
        raise UsageError(
            "a limit on cost (--max-cost) needs the model's prices",
            "set input_price and output_price under [llm], each for a million tokens",
        )
    secrets = Secrets(source.values for source in found)
    return Config(llm, limits, python, Vdb(**table("vdb")), secrets, found, file)


def _sources(
    flags: Mapping[str, object], file: Path | None, agent: Path | None, folder: Path
) -> Iterator[Source]:
    yield sources.from_flags(flags)
    yield sources.from_variables(sources.MENTALS_VARIABLES)
    beside = folder / "config.toml"
    if file:
        yield sources.from_file(file, trusted=True)
    elif os.path.isfile(beside) and _lies_under(agent or folder, folder):
        yield sources.from_file(beside, trusted=False)
    if os.path.exists(user_config_file()):
        yield sources.from_file(user_config_file(), trusted=True)
    yield sources.from_variables(sources.OPENAI_VARIABLES)


def _lies_under(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())


def _strongest(found: Sequence[Source], key: str) -> Source | None:
    return next((source for source in found if key in source.values), None)


def _refuse_local_with_endpoint(found: Sequence[Source]) -> None:
    model, endpoint = _strongest(found, "model"), _strongest(found, "endpoint")
    if not (model and endpoint and is_local(model.values["model"])):
        return
    if found.index(endpoint) <= found.index(model):
        raise UsageError(
            f"{model.describe('model')} names a local model, "
            f"but {endpoint.describe('endpoint')} names an endpoint",
            "name the endpoint's model with --model, or drop the endpoint",
        )


def _same(url: str, other: str) -> bool:
    return url.rstrip("/") == other.rstrip("/")


def is_loopback(url: str) -> bool:
    return is_loopback_host(urlsplit(url).hostname or "")


def is_loopback_host(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
