"""Ask any provider's API with retries, a deadline and a rate limit, and hide secrets in replies."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NoReturn, Protocol, TypeVar

from msgspec.structs import replace

from mentals.base.errors import EndpointError, Outage, RequestRejected
from mentals.base.text import one_line, well_formed
from mentals.config.secrets import Secrets, map_strings
from mentals.config.tables import ApiName
from mentals.core.events import Emit, Notice
from mentals.models.apis.faults import RETRIES, Fault
from mentals.models.apis.opaque_data import EARLIER_REASONING, origin_of, with_own_data_only
from mentals.models.chat import ChatClient, ChatRequest, ChatResponse, OnText
from mentals.models.errors import ContextFull, ImageRefused, ParameterRefused
from mentals.models.middleware.rate_limiter import RateLimiter

T = TypeVar("T")
FIRST_WAIT = 0.5
LONGEST_WAIT = 120
REQUEST_SECONDS = 600
_LONGEST_REASON = 1000  # characters


class Api(ChatClient, Protocol):
    """One provider's wire format. Its `complete` makes one HTTP request, and raises Fault."""

    kind: ApiName
    name: str  # the address, as messages show it
    key_source: str  # where the user sets the key

    async def has_tools(self, model: str) -> bool:
        """Tell whether the model can call functions. Only Ollama says that one cannot."""
        return True

    def refused_parameter(self, fault: Fault, request: ChatRequest) -> str | None:
        """Return what the fault refuses, if the request works with that in its `omitted`."""

    async def close(self) -> None: ...


class Endpoint:
    """A provider's server. All runs share it, so it keeps no state but their rate limits."""

    def __init__(
        self,
        api: Api,
        secrets: Secrets,
        seconds: float | None = REQUEST_SECONDS,
        retries: bool = True,
    ) -> None:
        self._api, self._secrets, self._seconds, self._retries = api, secrets, seconds, retries
        self._limiters: dict[str, RateLimiter] = defaultdict(RateLimiter)  # by model

    async def has_tools(self, model: str, emit: Emit) -> bool:
        """Tell whether the model can call functions. Raises EndpointError."""
        return await self._with_retries(model, partial(self._api.has_tools, model), emit)

    async def complete(self, request: ChatRequest, on_text: OnText, emit: Emit) -> ChatResponse:
        """Return the response, without secrets.

        Raises ContextFull, ImageRefused, ParameterRefused or EndpointError.
        """
        origin = origin_of(self._api.kind, self._api.name, request.model)
        attempt = partial(self._try, with_own_data_only(request, origin), on_text, emit)
        response = await self._with_retries(request.model, attempt, emit)
        if response.refusal:
            self._raise_refusal(f"the model at {self._api.name} refused", response.refusal)
        if response.finish == "refused":
            self._raise_filtered(response.raw_finish)
        text = self._secrets.clean(response.text)
        calls, opaque = map_strings((response.calls, response.opaque), self._secrets.clean)
        is_masked = text != well_formed(response.text)
        return replace(
            response, text=text, calls=calls, opaque=opaque, provider=origin, is_masked=is_masked
        )

    async def _with_retries(self, model: str, attempt: Callable[[], Awaitable[T]], emit: Emit) -> T:
        """Try again after each transient fault. One deadline covers all tries."""
        try:
            async with asyncio.timeout(self._seconds) as deadline:
                return await self._until_done(self._limiters[model], attempt, emit, deadline)
        except TimeoutError:
            message = f"{self._api.name} gave no whole reply in {self._seconds} s"
            raise Outage(message, "try again, or use a faster model") from None

    async def _until_done(
        self,
        limiter: RateLimiter,
        attempt: Callable[[], Awaitable[T]],
        emit: Emit,
        deadline: asyncio.Timeout,
    ) -> T:
        retries, replies = 0, limiter.replies
        while True:
            try:
                async with limiter.slot(deadline):
                    return await attempt()
            except Fault as caught:
                fault = caught
            if fault.status == 429 and replies != limiter.replies:  # it is busy, but serves others
                retries, replies = 0, limiter.replies
            wait = self._seconds_to_wait(fault, retries)
            if fault.status == 429:
                limiter.slow_down(wait)
            retries += 1
            text = self._secrets.clean(f"{fault}; retry {retries} of {RETRIES} in {wait:.1f} s")
            emit(Notice(text, warning=False))
            await asyncio.sleep(wait)

    async def _try(self, request: ChatRequest, on_text: OnText, emit: Emit) -> ChatResponse:
        """Make one try. If it breaks off, text that may begin a secret is never shown."""
        masked = self._secrets.stream()

        def show(text: str) -> None:
            if text:
                on_text(text)

        try:
            response = await self._api.complete(request, lambda text: show(masked.add(text)), emit)
        except Fault as fault:
            if (written := fault.rejected_call) is not None:
                rejection = self._secrets.clean(str(fault))
                return ChatResponse(written, "rejected_call", rejection=rejection)
            self._raise_if_about_request(fault, request)
            raise
        show(masked.flush())
        return response

    def _raise_if_about_request(self, fault: Fault, request: ChatRequest) -> None:
        if fault.filtered:
            self._raise_filtered(str(fault))
        parameter = self._api.refused_parameter(fault, request)
        can_omit = parameter is not None and parameter not in request.omitted
        # It may be only an API's default room for the reply that does not fit.
        is_own_limit = can_omit and parameter == "max_tokens" and not request.max_tokens
        if fault.context_full and not is_own_limit:
            raise ContextFull(self._secrets.clean(fault.message))
        if fault.refuses_an_image and request.has_images():
            raise ImageRefused(self._secrets.clean(fault.message), fault.no_vision)
        if fault.refuses_earlier_reasoning and EARLIER_REASONING not in request.omitted:
            raise ParameterRefused(EARLIER_REASONING)
        if parameter and can_omit:
            raise ParameterRefused(parameter)
        if request.tools and fault.refuses("tools"):
            self._give_up(fault, "use --protocol text, which needs no function calling")

    def _raise_filtered(self, reason: str) -> NoReturn:
        self._raise_refusal(f"the content filter of {self._api.name} stopped the reply", reason)

    def _raise_refusal(self, what: str, reason: str) -> NoReturn:
        message = f"{what}: {one_line(self._secrets.clean(reason), _LONGEST_REASON)}"
        raise RequestRejected(message, "reword the instruction or the input")

    def _seconds_to_wait(self, fault: Fault, retries: int) -> float:
        """Return the wait before the next try. Raises EndpointError if there is to be none."""
        if fault.has_bad_key and not fault.is_transient:
            self._give_up(fault, f"check the key: {self._api.key_source}")
        if not fault.is_transient or retries >= RETRIES or not self._retries:
            self._give_up(fault, fault.advice)
        asked = fault.retry_after()
        if asked is None:
            return float(FIRST_WAIT * 2**retries * random.uniform(0.9, 1.1))
        if asked > LONGEST_WAIT:
            self._give_up(fault, f"it asks for a wait of {asked:.0f} s; try again then")
        return asked

    def _give_up(self, fault: Fault, advice: str) -> NoReturn:
        message = f"the model endpoint {self._api.name} failed: {fault}"
        message = self._secrets.clean(message)
        if fault.is_bad_request:
            raise RequestRejected(message, advice)
        raise Outage(message, advice) if fault.is_transient else EndpointError(message, advice)

    async def close(self) -> None:
        await self._api.close()
