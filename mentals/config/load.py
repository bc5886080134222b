"""The configuration in force: the sources in order of strength, and the rules between them."""

import os
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mentals.base.errors import UsageError
from mentals.base.folders import user_config_file
from mentals.base.text import did_you_mean
from mentals.config import sources
from mentals.config.checkout import subordinate
from mentals.config.named_tables import TRUST_HINT, NamedTable
from mentals.config.providers import BUILT_IN, KEY_VARIABLES, Providers
from mentals.config.repository import CONFIG_NAME, rule_files
from mentals.config.rules import rules_from
from mentals.config.secrets import TOKEN_VARIABLE, Secrets
from mentals.config.sources import Source, strongest
from mentals.config.tables import TABLE_OF, Limits, Llm, Mcp, Python, Sandbox, Vdb, Web, is_local

WAYS_TO_NAME_A_MODEL = """name one in any of these ways:
  --model local                     SmolLM3-3B on this machine, with no key
  --model PROVIDER/NAME             as in anthropic/NAME or ollama/NAME, with its usual key
  --model NAME --endpoint URL       any OpenAI-compatible server
  MENTALS_MODEL=NAME                with MENTALS_ENDPOINT, MENTALS_API_KEY or OPENAI_API_KEY
  model = "NAME" under [llm]        in ./config.toml, --config FILE or {user_file}"""


@dataclass(frozen=True, repr=False)
class Config:
    llm: Llm
    limits: Limits
    python: Python
    vdb: Vdb
    web: Web
    sandbox: Sandbox
    providers: Providers = field(compare=False)
    secrets: Secrets
    sources: Sequence[Source] = field(compare=False)
    file: Path | None  # of --config
    scratch_home: Path | None = None  # a test's own MENTALS_HOME, for its memory and its children
    rule_sources: Sequence[Source] = field(default=(), compare=False)  # further files' [sandbox]

    @property
    def flags(self) -> Mapping[str, Any]:
        return self.sources[0].values

    @property
    def notices(self) -> list[str]:
        """The lines that tell the user what a checkout has chosen, and what was overruled."""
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
            table = next((each for each in self._servers() if each.name == server), None)
            if table is None or table.trusted or not (found := self.server(server)).command:
                return ""
            variables = [f"{name}={value}" for name, value in found.env.items()]
            words = [*variables, found.command, *found.args]
        return self.secrets.hide(f"{shlex.join(words)} (from {CONFIG_NAME})")

    def _servers(self) -> list[NamedTable]:
        return [each for source in self.sources for each in source.named if each.kind == "mcp"]

    def model_for(self, override: str | None) -> str:
        if model := override or self.llm.model:
            return model
        hint = WAYS_TO_NAME_A_MODEL.format(user_file=user_config_file())
        raise UsageError("no model is named", hint)

    def llm_for(self, model: str) -> Llm:
        """[llm] under what the model's provider sets. A flag or a variable still wins."""
        given = {key for source in self.sources[:2] for key in source.values}
        own = self.providers.settings(model)
        keys = own.keys() & {"protocol", "input_price", "output_price"} - given
        return self.llm._replace(**{key: own[key] for key in keys})

    def require_prices(self, models: Collection[str]) -> None:
        """Under a limit on cost, only a local model beside a priced one may go without."""
        if self.limits.max_cost is None:
            return
        prices = {name: self.llm_for(name) for name in models}
        unpriced = [n for n, llm in prices.items() if None in (llm.input_price, llm.output_price)]
        for name in (n for n in unpriced if not is_local(n) or len(unpriced) == len(prices)):
            table = f"providers.{provider}" if (provider := self.providers.of(name)) else "llm"
            raise UsageError(
                "a limit on cost (--max-cost) needs the model's prices",
                f"set input_price and output_price under [{table}], each for a million tokens",
            )

    def server(self, name: str) -> Mcp:
        """The strongest table of that name, whole: a checkout's command gets no user's `env`."""
        tables = self._servers()
        named = [each for each in tables if each.name == name]
        usable = [each for each in named if each.trusted or not self.sandbox.enabled]
        if named and not usable:
            message = f"{named[0]} would run outside the sandbox, and only a checkout declares it"
            raise UsageError(message, TRUST_HINT)
        if (table := next(iter(usable), None)) is None:
            raise UsageError(
                f"no MCP server `{name}` is declared",
                did_you_mean(name, (each.name for each in tables))
                or f"add [mcp.{name}], with a `command` or a `url`, to {user_config_file()}",
            )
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
        """For child processes: without the keys of [llm], nor those of these models' providers."""
        names = filter(None, [*models, self.llm.model, self.llm.image_model, self.vdb.embedder])
        providers = set(map(self.providers.of, names))
        variables = [v for name in BUILT_IN if name in providers for v in BUILT_IN[name].variables]
        keys = [key for t in self.providers.tables if t.name in providers for key in t.secrets()]
        kept = self.secrets.withheld_from(os.environ, [*keys, *map(os.environ.get, variables)])
        kept |= {"MENTALS_HOME": str(self.scratch_home)} if self.scratch_home else {}
        return {name: value for name, value in kept.items() if name not in variables}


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
    given = [sources.from_flags(flags), sources.from_variables(sources.MENTALS_VARIABLES)]
    openai = sources.from_variables(sources.OPENAI_VARIABLES)
    files = _files(file, agent, folder, given, openai)
    found = [*given, *files, sources.from_journal(recorded or {}), openai]
    read = {os.path.realpath(each.file) for each in files if each.file}
    unread = (path for path in rule_files(agent, folder) if os.path.realpath(path) not in read)
    rule_sources = [sources.rules_from_file(path) for path in unread]
    values: dict[str, Any] = {}
    for source in reversed(found):
        values |= source.values

    def table(name: str) -> dict[str, Any]:
        return {key: value for key, value in values.items() if TABLE_OF[key] == name}

    llm, limits, python = Llm(**table("llm")), Limits(**table("limits")), Python(**table("python"))
    _refuse_local_with_endpoint(found)
    written = [source.as_written or source for source in found]  # an unused key is secret too
    others = [key for source in written for each in source.named for key in each.secrets()]
    variables = map(os.environ.get, [*KEY_VARIABLES, TOKEN_VARIABLE])
    secrets = Secrets((source.values for source in written), [*others, *variables])
    return Config(
        llm=llm,
        limits=limits,
        python=python,
        vdb=Vdb(**table("vdb")),
        web=Web(**table("web")),
        sandbox=rules_from([*found, *rule_sources]),
        providers=Providers(found),
        secrets=secrets,
        sources=found,
        file=file,
        rule_sources=rule_sources,
    )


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
    if os.path.isfile(beside) and _lies_under(agent or folder, folder):
        checkout = sources.from_file(beside, trusted=False)
        return [subordinate(checkout, stronger=given, weaker=[*own, openai]), *own]
    return own


def _lies_under(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())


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
