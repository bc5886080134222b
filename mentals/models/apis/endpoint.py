"""An OpenAI-compatible endpoint, with retries. Runs share it, so it keeps only their pace."""

import asyncio
import random
from collections import defaultdict
from dataclasses import replace
from typing import NoReturn

from mentals.base.errors import EndpointError, RequestRejected
from mentals.base.text import one_line
from mentals.config.secrets import Secrets, map_strings
from mentals.core.events import Emit, Notice
from mentals.models.apis.faults import RETRIES, ContextFull, Fault, ImageRefused, ParameterRefused
from mentals.models.apis.openai.transport import Transport
from mentals.models.completion import Completion, Json, OnText
from mentals.models.pace import Pace

FIRST_WAIT = 0.5
LONGEST_WAIT = 120
REQUEST_SECONDS = 600
# A request works without any of these, since replies are cut and checked on our side.
_DISPENSABLE = ("stop", "temperature", "stream_options", "stream", "response_format")
_OF_ONE_REQUEST = (400, 413, 422)
_LONGEST_REASON = 1000  # characters


class Endpoint:
    def __init__(
        self,
        transport: Transport,
        secrets: Secrets,
        seconds: float | None = REQUEST_SECONDS,
        retries: bool = True,
    ) -> None:
        self._transport = transport
        self._secrets, self._clean = secrets, secrets.clean
        self._seconds, self._retries = seconds, retries
        self._paces: dict[str, Pace] = defaultdict(Pace)  # by model

    async def complete(self, body: Json, on_text: OnText, emit: Emit) -> Completion:
        """Return the reply, without secrets. One deadline covers all tries.

        Raises ContextFull, ImageRefused, ParameterRefused or EndpointError.
        """
        try:
            async with asyncio.timeout(self._seconds) as deadline:
                completion = await self._persist(body, on_text, emit, deadline)
        except TimeoutError:
            message = f"{self._transport.name} gave no whole reply in {self._seconds} s"
            raise EndpointError(message, "try again, or use a faster model") from None
        if completion.refusal:
            self._end_refused(f"the model at {self._transport.name} refused", completion.refusal)
        if completion.ending == "refused":
            self._end_filtered(str(completion.finish_reason))
        return replace(
            completion,
            content=self._clean(completion.content),
            tool_calls=map_strings(completion.tool_calls, self._clean),
            opaque=map_strings(completion.opaque, self._clean),
        )

    async def _persist(
        self, body: Json, on_text: OnText, emit: Emit, deadline: asyncio.Timeout
    ) -> Completion:
        pace, retries = self._paces[body["model"]], 0
        replies = pace.replies
        while True:
            try:
                async with pace.place(deadline):
                    return await self._stream(body, on_text, emit)
            except Fault as caught:
                fault = caught
            if (attempt := fault.rejected_call) is not None:
                return Completion(attempt, rejection=self._clean(str(fault)))
            self._blame_the_request(fault, body)
            if fault.status == 429 and replies != pace.replies:  # it is busy, but it serves others
                retries, replies = 0, pace.replies
            wait = self._wait(fault, retries, body)
            if fault.status == 429:
                pace.slow_down(wait)
            retries += 1
            text = self._clean(f"{fault}; retry {retries} of {RETRIES} in {wait:.1f} s")
            emit(Notice(text, warning=False))
            await asyncio.sleep(wait)

    async def _stream(self, body: Json, on_text: OnText, emit: Emit) -> Completion:
        """Make one attempt. If it breaks off, text that may begin a secret is never shown."""
        masked = self._secrets.stream()

        def show(text: str) -> None:
            if text:
                on_text(text)

        completion = await self._transport.complete(body, lambda text: show(masked.add(text)), emit)
        show(masked.flush())
        return completion

    def _blame_the_request(self, fault: Fault, body: Json) -> None:
        """Raise the matching error if the fault is about what the request holds."""
        if fault.filtered:
            self._end_filtered(str(fault))
        if fault.context_full:
            raise ContextFull(self._clean(fault.message))
        if fault.refuses_an_image and any(type(m["content"]) is list for m in body["messages"]):
            raise ImageRefused(self._clean(fault.message), fault.no_vision)
        if parameter := next((p for p in _DISPENSABLE if p in body and fault.refuses(p)), None):
            raise ParameterRefused(parameter)

    def _end_filtered(self, reason: str) -> NoReturn:
        self._end_refused(f"the content filter of {self._transport.name} stopped the reply", reason)

    def _end_refused(self, what: str, reason: str) -> NoReturn:
        message = f"{what}: {one_line(self._clean(reason), _LONGEST_REASON)}"
        raise RequestRejected(message, "reword the instruction or the input")

    def _wait(self, fault: Fault, retries: int, sent: Json) -> float:
        """The seconds until the next attempt. Raises EndpointError if there is to be none."""
        if "tools" in sent and fault.refuses("tools"):
            self._give_up(fault, "use --protocol text, which needs no function calling")
        if fault.status == 401 and not fault.passing:
            self._give_up(fault, f"check the key: {self._transport.key_source}")
        if not fault.passing or retries >= RETRIES or not self._retries:
            self._give_up(fault, fault.advice)
        asked = fault.retry_after()
        if asked is None:
            return float(FIRST_WAIT * 2**retries * random.uniform(0.9, 1.1))
        if asked > LONGEST_WAIT:
            self._give_up(fault, f"it asks for a wait of {asked:.0f} s; try again then")
        return asked

    def _give_up(self, fault: Fault, advice: str) -> NoReturn:
        message = f"the model endpoint {self._transport.name} failed: {fault}"
        kind = RequestRejected if fault.status in _OF_ONE_REQUEST else EndpointError
        raise kind(self._clean(message), advice)

    async def close(self) -> None:
        await self._transport.close()
