"""This module combines all sources of settings, in order of strength, into one `Config`."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mentals.base.addresses import is_loopback
from mentals.base.errors import UsageError
from mentals.base.folders import user_config_file
from mentals.base.text import did_you_mean
from mentals.config import sources
from mentals.config.built_in_providers import BUILT_IN, KEY_VARIABLES
from mentals.config.checkout import subordinate
from mentals.config.named_tables import TRUST_HINT
from mentals.config.providers import Providers
from mentals.config.repository import CONFIG_NAME, rule_files
from mentals.config.rules import rules_from
from mentals.config.secrets import TOKEN_VARIABLE, Secrets
from mentals.config.sources import Source, strongest, tables_in
from mentals.config.tables import (
    MODEL_KEYS,
    TABLES,
    Limits,
    Llm,
    Mcp,
    Python,
    Sandbox,
    Tools,
    Vdb,
    Web,
    is_local,
)

WAYS_TO_NAME_A_MODEL = """name one in any of these ways:
  --model local                     SmolLM3-3B on this machine, with no key
  --model PROVIDER/NAME             as in anthropic/NAME or ollama/NAME, with its usual key
  --model NAME --endpoint URL       any OpenAI-compatible server
  MENTALS_MODEL=NAME                with MENTALS_ENDPOINT, MENTALS_API_KEY or OPENAI_API_KEY
  model = "NAME" under [llm]        in ./config.toml, --config FILE or {user_file}"""


@dataclass(frozen=True, repr=False)
class Config:
    """A config holds the settings in force, and the sources that they came from."""

    llm: Llm
    limits: Limits
    python: Python
    vdb: Vdb
    web: Web
    tools: Tools
    sandbox: Sandbox
    secrets: Secrets
    sources: Sequence[Source] = field(compare=False)
    file: Path | None  # of --config
    scratch_home: Path | None = None  # a test's own MENTALS_HOME, for its memory and its children
    event_file: Path | None = None  # of --events, which a sandbox must hide
    rule_sources: Sequence[Source] = field(default=(), compare=False)  # further files' [sandbox]

    @property
    def providers(self) -> Providers:
        return Providers(self.sources)

    @property
    def flags(self) -> Mapping[str, Any]:
        return self.sources[0].values

    @property
    def notices(self) -> list[str]:
        """Return the lines that tell the user what a checkout chose, and what was overruled."""
        found = (*self.sources, *self.rule_sources)
        return [self.secrets.hide(line) for source in found for line in source.notices]

    def checkout_program(self, server: str | None) -> str:
        """Describe the program of an MCP server, or with None the interpreter, for an approval.

        The result is its command line and the file that names it. It is empty unless only a
        checkout supplies the program, and for a server at a URL, which starts nothing.
        """
        if server is None:
            source = strongest(self.sources, "interpreter")
            if source is None or source.trusted:
                return ""
            words = [source.values["interpreter"]]
        else:
            table = next(iter(tables_in(self.sources, "mcp", server)), None)
            if table is None or table.trusted or not (found := self.server(server)).command:
                return ""
            variables = [f"{name}={value}" for name, value in found.env.items()]
            words = [*variables, found.command, *found.args]
        return self.secrets.hide(f"{shlex.join(words)} (from {CONFIG_NAME})")

    def model_for(self, override: str | None) -> str:
        if model := override or self.llm.model:
            return model
        hint = WAYS_TO_NAME_A_MODEL.format(user_file=user_config_file())
        raise UsageError("no model is named", hint)

    def llm_for(self, model: str) -> Llm:
        """Return [llm] with what the model's provider sets. A flag or a variable still wins."""
        given = {key for source in self.sources[:2] for key in source.values}
        own = self.providers.settings(model)
        keys = own.keys() & set(MODEL_KEYS) - given
        return self.llm._replace(**{key: own[key] for key in keys})

    def has_prices_for(self, model: str) -> bool:
        """Tell whether prices were set with this model in mind, by someone who pays for it.

        Others, such as those beside another `model`, count only where no list price is known.
        """
        is_free = is_loopback(self.providers.endpoint_of(model))
        source = strongest(self.sources, "input_price")
        tables = tables_in(self.sources, "providers", self.providers.of(model) or "")
        table = next((each for each in tables if "input_price" in each.written), None)
        if table and source not in self.sources[:2]:
            return table.trusted or is_free
        if source is None or model in self.llm.fallbacks():
            return False
        return source.values.get("model", model) == model and (source.trusted or is_free)

    def planning_model(self, override: str | None) -> str | None:
        """Return the model that an instruction asks, if that model plans procedures."""
        model = self.model_for(override)
        llm = self.llm_for(model)
        by_default = is_local(model) and llm.protocol in (None, "schema")
        return model if (by_default if llm.plan is None else llm.plan) else None

    def server(self, name: str) -> Mcp:
        """Return the strongest table of that name, whole, so a checkout gets no user's `env`."""
        named = tables_in(self.sources, "mcp", name)
        usable = [each for each in named if each.trusted or not self.sandbox.enabled]
        if named and not usable:
            message = f"{named[0]} would run outside the sandbox, and only a checkout declares it"
            raise UsageError(message, TRUST_HINT)
        if not usable:
            raise UsageError(
                f"no MCP server `{name}` is declared",
                did_you_mean(name, (each.name for each in tables_in(self.sources, "mcp")))
                or f"add [mcp.{name}], with a `command` or a `url`, to {user_config_file()}",
            )
        table = usable[0]
        server = Mcp(**table.values())
        is_program = bool(server.command or server.args or server.env)
        if not (server.command or server.url) or is_program == bool(server.url or server.headers):
            hint = "give `command`, with any `args` and `env`; or `url`, with any `headers`"
            raise UsageError(f"{table} is neither one program nor one URL", hint)
        if server.command and "/" in server.command:
            command = table.file.parent.absolute() / os.path.expanduser(server.command)
            return server._replace(command=str(command))
        return server

    def environment(self, models: Iterable[str | None]) -> dict[str, str]:
        """Return a child process's environment, without the keys of [llm] or of these models."""
        configured = [self.llm.model, *self.llm.fallbacks(), self.llm.image_model]
        names = filter(None, [*models, *configured, self.vdb.embedder])
        providers = set(map(self.providers.of, names))
        variables = [v for name in BUILT_IN if name in providers for v in BUILT_IN[name].variables]
        keys = [key for t in self.providers.tables if t.name in providers for key in t.secrets()]
        kept = self.secrets.withheld_from(os.environ, [*keys, *map(os.environ.get, variables)])
        if self.scratch_home:
            kept["MENTALS_HOME"] = str(self.scratch_home)
        return {name: value for name, value in kept.items() if name not in variables}


def load_config(
    flags: Mapping[str, object],
    file: Path | None,
    agent: Path | None,
    folder: Path,
    recorded: Mapping[str, object] | None = None,
) -> Config:
    """Read every source of settings, and raise UsageError for a bad one.

    `flags` holds settings by key, and `recorded` those of a journal, which every file overrides.
    `folder` is the working folder, where `./config.toml` is.
    """
    given = [sources.from_flags(flags), sources.from_variables(sources.MENTALS_VARIABLES)]
    openai = sources.from_variables(sources.OPENAI_VARIABLES)
    files = _files(file, agent, folder, given, openai)
    found = [*given, *files, sources.from_journal(recorded or {}), openai]
    read = {os.path.realpath(each.file) for each in files if each.file}
    unread = (path for path in rule_files(agent, folder) if os.path.realpath(path) not in read)
    rule_sources = [sources.rules_from_file(path) for path in unread]
    _refuse_local_with_endpoint(found)
    values = {key: value for source in reversed(found) for key, value in source.values.items()}
    tables = {
        name: table(**{key: values[key] for key in table._fields if key in values})
        for name, table in TABLES.items()
    }
    tables["sandbox"] = rules_from([*found, *rule_sources])
    written = [source.as_written or source for source in found]  # an unused key is secret too
    others = [key for source in written for each in source.named for key in each.secrets()]
    variables = map(os.environ.get, [*KEY_VARIABLES, TOKEN_VARIABLE])
    secrets = Secrets((source.values for source in written), [*others, *variables])
    return Config(**tables, secrets=secrets, sources=found, file=file, rule_sources=rule_sources)


def _files(
    file: Path | None, agent: Path | None, folder: Path, given: Sequence[Source], openai: Source
) -> list[Source]:
    """Read the files, the stronger first. `given` and `openai` are the user's other sources."""
    own = []
    if os.path.exists(user_config_file()):
        own.append(sources.from_file(user_config_file(), trusted=True))
    beside = folder / CONFIG_NAME
    if file:
        return [sources.from_file(file, trusted=True), *own]
    if os.path.isfile(beside) and (agent or folder).resolve().is_relative_to(folder.resolve()):
        checkout = sources.from_file(beside, trusted=False)
        return [subordinate(checkout, stronger=given, weaker=[*own, openai]), *own]
    return own


def _refuse_local_with_endpoint(found: Sequence[Source]) -> None:
    model, endpoint = strongest(found, "model"), strongest(found, "endpoint")
    if not (model and endpoint and is_local(model.values["model"])):
        return
    if found.index(endpoint) <= found.index(model):
        raise UsageError(
            f"{model.describe('model')} names a local model, "
            f"but {endpoint.describe('endpoint')} names an endpoint",
            "name the endpoint's model with --model, or drop the endpoint",
        )
