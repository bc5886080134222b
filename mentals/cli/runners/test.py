"""This module runs the tests that `mentals test` finds, for each model in turn."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from mentals.base.errors import AgentFailed, EndpointError, MentalsError, UsageError
from mentals.base.text import count
from mentals.cli.options import working_folder
from mentals.cli.render import test_results
from mentals.cli.render.report import say, show_error
from mentals.cli.runners.run import choose_view
from mentals.cli.terminal.stopping import until_stopped
from mentals.config.load import Config, load_config
from mentals.models.pool import ModelPool
from mentals.testing import runner
from mentals.testing.discovery import SUFFIX, Test, find_test_files, read_tests
from mentals.testing.junit import write_junit
from mentals.testing.runner import TestResult
from mentals.testing.scratch import FixtureError


@dataclass
class TestRun:
    """This is one `mentals test` command, with its options and what it has found so far."""

    flags: Mapping[str, object]
    update: bool
    live: bool
    repeat: int | None
    models: Sequence[str]
    only: Sequence[str]
    junit: str | None
    interpret: bool
    debug: bool
    quiet: bool
    config: Path | None
    _results: dict[str, list[TestResult]] = field(default_factory=dict)  # by --model
    _errors: list[MentalsError] = field(default_factory=list)

    def run(self, paths: Sequence[str]) -> int:
        """Return the exit status of the worst error, or else 1 if a test has failed."""
        start = time.monotonic()
        tests = self._tests(paths)
        live_only = 0 if self.live else sum(test.case.live_only for test in tests)
        tests = [test for test in tests if self.live or not test.case.live_only]
        if not tests and not self._errors:
            hint = "no name holds that text" if self.only else f"they stand in NAME{SUFFIX}"
            hint = f"{count(live_only, 'test')} can run only with --live" if live_only else hint
            self._fail(AgentFailed("no tests were found", hint))
        if stopped := asyncio.run(until_stopped(self._run_all(tests))):
            self._fail(stopped)
        if self.junit is not None:
            write_junit(Path(self.junit), self._results, self._errors)
        results = [result for each in self._results.values() for result in each]
        if results:
            if self.live:
                test_results.show_rates(self._results)
            test_results.show_totals(
                results, len(self._errors), live_only, time.monotonic() - start
            )
        return max([any(each.problems for each in results), *(e.exit_code for e in self._errors)])

    def _tests(self, paths: Sequence[str]) -> list[Test]:
        tests = []
        for file in find_test_files(paths):
            try:
                tests += read_tests(file, self.interpret)
            except UsageError as error:
                self._fail(error)
        wanted = [text.lower() for text in self.only] or [""]
        return [test for test in tests if any(text in test.name.lower() for text in wanted)]

    async def _run_all(self, tests: Sequence[Test]) -> None:
        for model in dict.fromkeys(self.models or [""]):
            try:
                await self._run_on(model, tests)
            except (UsageError, EndpointError) as error:  # the other models may be sound
                self._fail(error)

    async def _run_on(self, model: str, tests: Sequence[Test]) -> None:
        agents = dict.fromkeys(test.program.file for test in tests)
        configs = {agent: self._config(model, agent) for agent in agents}
        if (self.live or self.update) and not self.quiet:
            for line in dict.fromkeys(each for it in configs.values() for each in it.notices):
                say(line)
        # Agents that agree on the model share it, so that a local one is loaded once.
        for _, group in groupby(tests, lambda test: _models_of(configs[test.program.file])):
            sharing = list(group)
            async with aclosing(ModelPool(configs[sharing[0].program.file])) as pool:
                for test in (each for each in sharing for _ in range(self.repeat or 1)):
                    if result := await self._run_test(test, configs[test.program.file], pool):
                        self._results.setdefault(model, []).append(result)
                        if result.problems or not self.quiet:
                            test_results.show_result(result, model if self.live else "")

    def _config(self, model: str, agent: str) -> Config:
        """A replay names a model of its own, so that no setting about models can stop it."""
        flags = {**self.flags, "model": model if self.live or self.update else "recording"}
        flags["fallback"] = []  # a result belongs to one model
        return load_config(flags, self.config, Path(agent), working_folder())

    async def _run_test(self, test: Test, config: Config, pool: ModelPool) -> TestResult | None:
        is_shown = self.debug or ((self.live or self.update) and not self.quiet)
        view = choose_view(self.debug, quiet=not is_shown)
        await asyncio.sleep(0)  # a replay may never wait, and a signal must get its turn
        try:
            async with view:
                if self.update:
                    return await runner.run_and_record(test, config, pool, view.show)
                if self.live:
                    return await runner.run_live(test, config, pool, view.show)
                return await runner.run_replayed(test, config, view.show)
        except UsageError as error:
            if (self.update or self.live) and not isinstance(error, FixtureError):
                raise  # an error in the model's settings, which every test would meet
            self._fail(error)
            return None

    def _fail(self, error: MentalsError) -> None:
        self._errors.append(error)
        show_error(error)


def _models_of(config: Config) -> object:
    return config.llm, config.providers.tables
