"""This module converts a batch's plan to and from the form in which workers receive it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import Struct

from mentals.batch.budget import CAPS
from mentals.batch.plan import BatchPlan
from mentals.config.load import load_config
from mentals.config.rules import GUARDS, merge_flags
from mentals.config.tables import RESUMED_FLAGS, Limits
from mentals.lang.link import program_from
from mentals.lang.program import Program
from mentals.lang.sources import Sources
from mentals.run.inputs import reveal_secrets
from mentals.run.resume import kept_flags


class QueuedPlan(Struct):
    """A queued plan has the agent and its settings, but no key, endpoint or allowance."""

    file: str
    folder: str
    texts: dict[str, str]
    links: dict[str, dict[str, str]]
    variables: dict[str, str]
    rules: str
    flags: dict[str, Any]
    max_tokens: int | None = None
    max_cost: float | None = None
    fingerprints: tuple[str, ...] = ()  # of the secrets that are masked in texts and variables

    @classmethod
    def from_plan(cls, plan: BatchPlan, caps: Limits) -> "QueuedPlan":
        program, config = plan.program, plan.config
        given = dict(program.sources.texts), plan.variables
        (texts, variables), fingerprints = config.secrets.conceal(given)
        links = {id: dict(each) for id, each in program.sources.links.items()}
        guards = {key: value for key in GUARDS if (value := getattr(config.sandbox, key))}
        return cls(
            file=program.file,
            folder=program.folder,
            texts=texts,
            links=links,
            variables=variables,
            rules=plan.rules,
            flags=kept_flags(config) | guards,
            max_tokens=caps.max_tokens,
            max_cost=caps.max_cost,
            fingerprints=fingerprints,
        )

    @property
    def caps(self) -> Limits:
        return Limits(max_tokens=self.max_tokens, max_cost=self.max_cost)

    def plan(self, flags: Mapping[str, object], file: Path | None, password: str) -> BatchPlan:
        """Build the worker's plan. Its own flags win, but both sides' sandbox guards add up."""
        trusted = {*RESUMED_FLAGS, *GUARDS} - {*CAPS, "mcp_config"}
        theirs = {key: value for key, value in self.flags.items() if key in trusted}
        own = {key: value for key, value in flags.items() if value is not None}
        config = load_config(merge_flags(theirs, own), file, None, Path())
        config.secrets.add(password)  # the queue's
        masked, program = (self.texts, self.variables), self._program(self.texts)
        texts, variables = reveal_secrets(masked, self.fingerprints, program, config)
        return BatchPlan(self._program(texts), variables, self.rules, config)

    def _program(self, texts: Mapping[str, str]) -> Program:
        program = program_from(self.file, self.folder, Sources(texts, self.links), ())
        return replace(program, is_local=False)
