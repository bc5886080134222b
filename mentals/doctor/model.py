"""Check whether the model answers, which protocols it handles, and how much it reads."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing

from mentals.base.addresses import without_secrets
from mentals.base.errors import EndpointError, MentalsError
from mentals.config.load import Config
from mentals.config.tables import ProtocolName, is_local
from mentals.core.events import Emit
from mentals.doctor import probes
from mentals.doctor.findings import Finding, problem
from mentals.models.chat_model import PROTOCOLS
from mentals.models.errors import ContextFull
from mentals.models.local import CONTEXT_TOKENS
from mentals.models.local.weights import model_path
from mentals.models.pool import ModelPool

_CHECK_SETTINGS = "check the model's name and the settings under [llm]"
_LARGER_WINDOW = (
    "raise the server's context length: --ctx-size for llama.cpp, Context Length in LM Studio, "
    "or OLLAMA_CONTEXT_LENGTH for Ollama as an `endpoint`"
)


async def check_model(config: Config, seconds: float, emit: Emit) -> AsyncIterator[Finding]:
    async with aclosing(ModelPool(config, retries=False)) as pool:
        try:
            name = config.model_for(None)
            pool.prepare([None])
            checks = _Checks(config, pool, name, seconds, emit)
        except MentalsError as error:
            yield problem("model", error, _CHECK_SETTINGS)
            return
        if is_local(name) and not model_path(name).exists():
            remedy = "the first run of an agent downloads it; then run the doctor again"
            yield Finding("model", "note", f"{name} is not downloaded, so it was not tried", remedy)
            return
        async for finding in checks.findings():
            yield finding


class _Checks:
    """Runs the checks within one allowance of time, so those that matter most come first."""

    def __init__(
        self, config: Config, pool: ModelPool, name: str, seconds: float, emit: Emit
    ) -> None:
        self._config, self._pool, self._name, self._emit = config, pool, name, emit
        self._model = pool.chat_model(name)
        self._seconds, self._deadline = seconds, asyncio.get_running_loop().time() + seconds

    async def findings(self) -> AsyncIterator[Finding]:
        reached = await self._reach()
        yield reached
        if reached.status != "ok":
            return
        in_force = await self._model.protocol_name(self._emit)
        tried = {in_force: await self._protocol(in_force)}
        others = [each for each in reversed(PROTOCOLS) if each not in tried]  # `schema` first
        needs_another = tried[in_force].status == "problem"
        if needs_another:
            tried |= {each: await self._protocol(each) for each in others}
        yield await self._window()
        if not (needs_another or is_local(self._name)):  # which takes half a minute for each
            tried |= {each: await self._protocol(each) for each in others}
        main, *rest = tried.values()
        remedy = _protocol_remedy(main, tried) if needs_another else main.remedy
        yield main._replace(text=f"in force, and {main.text}", remedy=remedy)
        for finding in rest:  # a protocol that is not in force stops no run
            yield finding._replace(status="note") if finding.status == "problem" else finding

    async def _reach(self) -> Finding:
        started, where = time.monotonic(), "on this machine"
        if not is_local(self._name):
            where = f"at {without_secrets(self._config.providers.remote(self._name).url)}"
        try:
            async with asyncio.timeout_at(self._deadline):
                await probes.ask(self._model, "Say OK.", self._emit)
        except TimeoutError:
            text = f"{self._name} {where} gave no answer in {self._seconds:g} s"
            return Finding("model", "problem", text, "check the server, or raise --timeout")
        except ContextFull as full:
            return Finding("model", "problem", f"one line does not fit: {full}", _LARGER_WINDOW)
        except MentalsError as error:
            return problem("model", error, _CHECK_SETTINGS)
        took = time.monotonic() - started
        return Finding("model", "ok", f"{self._name} {where} answers in {took:.1f} s")

    async def _protocol(self, protocol: ProtocolName) -> Finding:
        check = f"protocol {protocol}"
        model = self._pool.chat_model(self._name, protocol)
        try:
            async with asyncio.timeout_at(self._deadline):
                fault = await probes.try_a_call(model, self._emit)
        except TimeoutError:
            return self._out_of_time(check)
        except EndpointError as error:
            return Finding(check, "problem", f"fails: {error.message}", error.hint)
        except ContextFull as full:
            return Finding(check, "problem", f"fails: {full}", _LARGER_WINDOW)
        if fault:
            return Finding(check, "problem", f"fails: {fault}")
        return Finding(check, "ok", "works: the model made a call and used its result")

    async def _window(self) -> Finding:
        refuses = "what is longer is refused, never cut in silence"
        if is_local(self._name):
            return Finding("context", "ok", f"{CONTEXT_TOKENS:,} tokens; {refuses}")
        try:
            async with asyncio.timeout_at(self._deadline):
                reading = await probes.read_long_prompt(self._model, self._emit)
        except TimeoutError:
            return self._out_of_time("context")
        except ContextFull:
            text = f"under {probes.WORDS:,} words; {refuses}"
            return Finding("context", "note", text, f"for long inputs, {_LARGER_WINDOW}")
        except EndpointError as error:
            return problem("context", error, _CHECK_SETTINGS)
        if reading.is_whole:
            return Finding("context", "ok", f"a prompt of {probes.WORDS:,} words is read whole")
        sign = f"read {reading.tokens:,} tokens" if reading.tokens else "lost the start"
        text = f"the endpoint cuts text in silence: of {probes.WORDS:,} words, it {sign}"
        return Finding("context", "problem", text, _LARGER_WINDOW)

    def _out_of_time(self, check: str) -> Finding:
        text = f"not checked: the {self._seconds:g} s ran out"
        return Finding(check, "note", text, "raise --timeout")


def _protocol_remedy(failure: Finding, tried: dict[ProtocolName, Finding]) -> str:
    if working := [name for name, finding in tried.items() if finding.status == "ok"]:
        return f"use --protocol {working[0]}, or set it under [llm]"
    if any(finding.status == "note" for finding in tried.values()):
        return failure.remedy or "raise --timeout, to try the others"
    return failure.remedy or "use a better model"
