"""Classify the errors of all providers: wait, change the request, shorten it, or give up."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from mentals.base.text import as_text, one_line

RETRIES = 5
# The word "tokens" alone is no sign: messages about rate limits use it too.
_CONTEXT_FULL = re.compile(
    r"context_length_exceeded|exceed_context_size|request_too_large|maximum context length"
    r"|(exceeds|(greater|longer) than) the (available )?context (window|size|length)"
    r"|(prompt|input) is too long|input token count.{0,80} exceeds the maximum"
    r"|reduce the length of the messages|maximum prompt length is|exceeded model token limit",
    re.IGNORECASE,
)
_NO_VISION = re.compile(
    r"(not|n't|only|no endpoints found that) support.{0,40}(image|vision|multi-?modal)"
    r"|(image|vision|multi-?modal).{0,60}(not (supported|enabled)|only supported|unsupported)"
    r"|not a multi-?modal|required for image input|unknown variant .image"
    r"|content.{0,10} must be a string",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r"content[_ ]?(filter(?!_error)|policy|management policy|moderation|exists risk)"
    r"|ResponsibleAIPolicyViolation|data_?inspection_?failed|prohibited_content|moderation_blocked"
    r"|(was|been|is) flagged|violat.{0,40}(polic|guidelines)|safety (system|filter|reasons|check)"
    r"|guardrail.intervened|blocked.{0,40}(safety|guardrail|moderation)",
    re.IGNORECASE,
)
_OUT_OF_CREDIT = re.compile(r"insufficient_quota|credit_balance_exhausted|_(spend|usage)_limit_")
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
_ADVICE = {
    402: "add credit to the account",
    403: "check that the key may use this model",
    404: "check the model's name, and the endpoint's path, which usually ends in /v1",
}


class Fault(Exception):
    """One HTTP request has failed. `status` is None if the failure has no HTTP status."""

    def __init__(
        self, body: object, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        self.error = _error_object(body)
        code = str(self.error.get("code"))
        self.status = status
        if status is None and re.fullmatch(r"[45]\d\d", code):
            self.status = int(code)
        self.message = one_line(as_text(self.error.get("message") or body or ""), 500)
        self._body_text = as_text(body)
        self._headers = headers or {}
        prefix = f"HTTP {self.status}" if self.status else ""
        super().__init__(": ".join(filter(None, [prefix, self.message])))

    @property
    def context_full(self) -> bool:
        says_so = bool(_CONTEXT_FULL.search(self._body_text))
        return self.status == 413 or (says_so and self.status != 429)

    @property
    def filtered(self) -> bool:
        """Tell whether a content filter stopped the request, and was not just down or busy."""
        if self.status in (401, 408, 429, 502, 503, 504):
            return False
        error = self.error
        said = [error.get("type"), error.get("code"), self.message, error.get("metadata")]
        return bool(_FILTERED.search(as_text(said)))

    @property
    def rejected_call(self) -> str | None:
        """Return what the model wrote, if the endpoint would not pass that on as a call."""
        written = self.error.get("failed_generation")
        if written is None and self.error.get("code") != "tool_use_failed":
            return None
        return as_text(written or "")

    @property
    def no_vision(self) -> bool:
        return bool(_NO_VISION.search(self.message))

    @property
    def refuses_an_image(self) -> bool:
        return self.no_vision or (self.status in (400, 422) and "image" in self.message.lower())

    @property
    def out_of_credit(self) -> bool:
        """Judge by `type` and `code` alone, as some rate limits are worded like a spent quota."""
        return bool(_OUT_OF_CREDIT.search(f"{self.error.get('type')} {self.error.get('code')}"))

    @property
    def is_transient(self) -> bool:
        if self.out_of_credit:
            return False
        if (told := self._headers.get("x-should-retry")) in ("true", "false"):
            return told == "true"
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500

    @property
    def advice(self) -> str:
        if self.out_of_credit:
            return _ADVICE[402]
        if self.is_transient:
            return "check that the server is running and can be reached, then try again"
        return _ADVICE.get(self.status or 0, "check the model's name and the settings under [llm]")

    def refuses(self, parameter: str) -> bool:
        if self.status not in (400, 422):
            return False
        is_named = re.search(rf"(?<![\w.-]){parameter}(?![\w-])", self.message)
        return bool(is_named) or self.error.get("param") == parameter

    def retry_after(self) -> float | None:
        """Return the seconds that the server asks us to wait."""
        with suppress(KeyError, ValueError):
            return max(0, float(self._headers["retry-after-ms"]) / 1000)
        with suppress(KeyError, ValueError):
            return max(0, float(self._headers["retry-after"]))
        with suppress(KeyError, ValueError):
            date = parsedate_to_datetime(self._headers["retry-after"])
            return max(0, date.timestamp() - time.time())
        delay = _RETRY_DELAY.search(self._body_text)
        return float(delay[1]) if delay else None


def _error_object(body: object) -> Mapping[str, Any]:
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict) and body.get("error"):
        body = body["error"]
    return body if isinstance(body, dict) else {"message": body}
