"""This module loads the agents that are served, each with its configuration and its models."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from mentals.base.errors import UsageError
from mentals.base.text import Json, as_text, well_formed
from mentals.config.load import Config, load_config
from mentals.config.rules import tighten_rules
from mentals.core.events import Emit
from mentals.core.ports import ExtraInputs
from mentals.journal.recorded_run import RecordedRun
from mentals.journal.recorder import Recorder
from mentals.lang.instruction import ROOT, Key
from mentals.lang.program import Program
from mentals.lang.sources import MAIN
from mentals.models.pool import ModelPool
from mentals.run.deny_rules import enforce_deny_rules
from mentals.run.destinations import (
    destinations,
    has_chosen_destination,
    keep_to_destination,
    refuse_new,
)
from mentals.run.inputs import reveal_secrets
from mentals.run.loader import load_program
from mentals.run.session import Session
from mentals.run.spec import Answer, RunSpec
from mentals.run.threads import ThreadRecord
from mentals.server.errors import Conflict

T = TypeVar("T")


@dataclass(frozen=True)
class ServedAgent:
    """A served agent is a loaded program, ready to run for any client."""

    name: str  # its file's stem
    path: str  # absolute, and as it was named: a link may lead elsewhere at the next start
    program: Program
    config: Config
    models: ModelPool
    presets: Mapping[str, str]  # of --var
    interpreted: Program  # for a run with attachments, which only a model can be shown

    def variables(self, given: Mapping[str, object]) -> dict[str, str]:
        """Return one run's variables, unmasked. Raises UsageError for a wrong or missing one."""
        texts = {name: as_text(each) for name, each in given.items() if each is not None}
        values = {name: well_formed(text) for name, text in {**self.presets, **texts}.items()}
        defaults = self.defaults()
        missing = [name for name in self.required() if not values.get(name)]
        if missing and given.keys() <= defaults.keys():  # a misspelt name has a better message
            message = f"`{self.name}` needs a value for `{missing[0]}`, one of its variables"
            raise UsageError(message)
        self.program.values(values)
        return values

    def require_input(self, input: str) -> None:
        if self.program.needs_input() and not input.strip():
            raise UsageError(f"`{self.name}` needs an input, and got none")

    def defaults(self) -> dict[str, str | None]:
        """Return each variable's default, which the server's --var may have set."""
        own = {name: each.default for name, each in self.program.variables.items()}
        return own | {name: self.clean(text) for name, text in self.presets.items()}

    def required(self) -> list[str]:
        """Name the variables that each run must set."""
        defaults, variables = self.defaults(), self.program.variables.values()
        return [each.name for each in variables if each.is_required and not defaults[each.name]]

    def variables_schema(self) -> dict[str, Json]:
        """Describe each variable in JSON Schema, for a client or a form."""
        schemas: dict[str, Json] = {}
        for name, default in self.defaults().items():
            variable = self.program.variables[name]
            schema = schemas[name] = {"type": variable.type}
            if variable.choices:
                schema["enum"] = list(variable.choices)
            if default:
                schema["default"] = variable.as_json(default)
        return schemas

    def clean(self, text: str) -> str:
        return self.config.secrets.clean(text)

    def reveal_secrets(self, value: T, fingerprints: Sequence[str]) -> T:
        """Put the secrets back in a stored value. Raises UsageError if code would miss one."""
        return reveal_secrets(value, fingerprints, self.program, self.config)

    def keep_to_destination(self, recorded: RecordedRun | None, thread: ThreadRecord) -> None:
        """Raise UsageError if a task's context would go to a place that nobody has chosen."""
        config = self.config
        model = recorded.attempts[-1].model if recorded else thread.model
        if has_chosen_destination(config.flags, config.file, model):
            return
        models = (recorded.program() if recorded else self.program).models()
        try:
            if recorded:
                keep_to_destination(recorded, config, models)
            elif thread.destinations:
                refuse_new("the task", model, thread.destinations, destinations(config, models))
        except UsageError as error:
            raise Conflict(error.message, f"start the server again, and {error.hint}") from None

    def session(
        self,
        recorder: Recorder,
        folder: Path,
        emit: Emit,
        answer: Answer | None,
        extras: ExtraInputs,
    ) -> Session:
        """Prepare an attempt. A resumed run keeps its own program, and any stricter rules."""
        if recorded := recorder.recorded:
            sandbox = tighten_rules(self.config.sandbox, recorded.attempts[-1].rules)
            config = replace(self.config, sandbox=sandbox)
            spec = RunSpec.resumed(recorder, config, folder, answer=answer)
        else:
            spec = RunSpec(self.program, self.config, folder, recorder, extras)
        return Session(spec, self.models, emit)


class Agents(dict[str, ServedAgent]):
    """Holds the served agents by name, and owns the model clients that they share."""

    def __init__(
        self,
        flags: Mapping[str, object],
        file: Path | None,
        presets: Mapping[str, str],
        interpret: bool,
    ) -> None:
        self._flags, self._file, self._presets = flags, file, presets
        self._interpret = interpret
        self._pools: dict[int, ModelPool] = {}
        self.left_out: dict[str, str] = {}  # why, by the path of each file that is not served
        self.config = load_config(flags, file, None, Path())  # for what is no agent's own

    def load(self, paths: Sequence[Path], on_skipped: Callable[[Path, UsageError], None]) -> None:
        """Load files and folders. A broken agent is skipped, unless its own file was named."""
        errors: dict[Path, UsageError] = {}
        for path, is_named in _files(paths):
            try:
                agent = self._agent(path, is_named)
            except UsageError as error:
                if is_named:
                    raise
                errors[path] = error
                self.left_out[well_formed(os.path.abspath(path))] = self.config.secrets.clean(
                    error.message
                )
                continue
            if agent is None:
                self.left_out[well_formed(os.path.abspath(path))] = "it has no `root`"
            if agent and (other := self.setdefault(agent.name, agent)).path != agent.path:
                message = f"{other.program.file} and {path} would both be served as `{agent.name}`"
                raise UsageError(message, "rename one of them")
        if not self:
            nothing = UsageError(f"there is no agent in {', '.join(map(str, paths))}")
            raise next(iter(errors.values()), nothing)
        if unknown := self._presets.keys() - {n for each in self.values() for n in each.presets}:
            raise UsageError(f"no agent that is served has the variable `{min(unknown)}`")
        for path in errors:
            on_skipped(path, errors[path])

    def _agent(self, path: Path, is_named: bool) -> ServedAgent | None:
        program = load_program(path, needs_root=is_named, interpret=self._interpret)
        if Key(MAIN, ROOT) not in program.instructions:  # a library
            return None
        config = load_config(self._flags, self._file, path, Path())
        enforce_deny_rules(program, config, ())
        # Two configurations can differ only in whether ./config.toml is among their sources.
        models = self._pools.setdefault(len(config.sources), ModelPool(config, keeps_prompts=True))
        models.prepare(program.models())
        presets = {name: text for name, text in self._presets.items() if name in program.variables}
        program.values(presets, set_later=program.variables)  # raises for a wrong one
        if (place := os.path.abspath(path)) != well_formed(place):
            raise UsageError(f"the path of {path} is not UTF-8", "rename it")
        interpreted = load_program(path, interpret=True) if program.root.is_compiled else program
        return ServedAgent(path.stem, place, program, config, models, presets, interpreted)

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()


def _files(paths: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    """Yield each agent's file, and whether it was named and not just found in a folder."""
    for path in paths:
        if os.path.isdir(path):
            found = sorted(path.glob("[!.]*.[gG][eE][nN]"))
            yield from ((each, False) for each in found if os.path.isfile(each))
        else:
            yield path, True
