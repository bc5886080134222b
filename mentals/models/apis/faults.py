"""Classify the errors of all providers: wait, change the request, shorten it, or give up."""

import json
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
    r"|reduce the length of the messages|maximum prompt length is|exceeded model token limit"
    r"|exceed context limit",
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
_OUT_OF_CREDIT = re.compile(
    r"insufficient_quota|credit_balance_exhausted|_(spend|usage)_limit_|billing_(error|not_active)"
)
_SAYS_NO_CREDIT = re.compile(
    r"credit balance is too low|reached your specified .{0,20}usage limits"
    r"|insufficient (credits|balance|funds)|key limit exceeded",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(
    r"api.key.{0,5}(not valid|invalid|expired)|(invalid|incorrect).(x-)?api.key"
    r"|security token included in the request|authentication failed",
    re.IGNORECASE,
)
_OVER_A_MINUTES_QUOTA = re.compile("request too large", re.IGNORECASE)
_ABOUT_REASONING = re.compile(r"reasoning|effort|think", re.IGNORECASE)
_ABOUT_OUTPUT = re.compile(r"max_(completion_|output_)?tokens")
_STALE_REASONING = re.compile(
    r"invalid .{0,12}signature|signature.{0,30}(invalid|not valid)"
    r"|thinking.{0,60}cannot be modified"
    r"|encrypted.content.{0,80}(verified|decrypted)|invalid_encrypted_content"
    r"|item .{0,80}(provided without its required|not found)",
    re.IGNORECASE,
)
# An error within a stream has no HTTP status, so its type stands for one.
_STATUS_OF_TYPE = {
    **dict.fromkeys(("invalid_request_error", "invalid_prompt", "validationexception"), 400),
    **dict.fromkeys(("rate_limit_error", "rate_limit_exceeded", "throttlingexception"), 429),
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
}
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
_ADVICE = {
    402: "add credit to the account",
    403: "check that the key may use this model",
    404: "check the model's name, and the endpoint's path, which usually ends in /v1",
    407: "give the proxy's user and password in HTTPS_PROXY, as in http://USER:PASSWORD@HOST:PORT",
}


class Fault(Exception):
    """One HTTP request has failed. `status` is None if the failure has no HTTP status.

    A `remedy` says what the user must change, so the request is not tried again.
    """

    def __init__(
        self,
        body: object,
        status: int | None = None,
        headers: Mapping[str, str] | None = None,
        remedy: str = "",
    ) -> None:
        self.body, self.error, self.remedy = body, _error_object(body), remedy
        code = str(self.error.get("code"))
        self.status = status
        if status is None and re.fullmatch(r"[45]\d\d", code):
            self.status = int(code)
        elif status is None:
            kind = str(self.error.get("type")).lower()
            self.status = _STATUS_OF_TYPE.get(code) or _STATUS_OF_TYPE.get(kind)
        said = [as_text(self.error.get("message") or body or ""), _wrapped_cause(self.error)]
        self.message = one_line(": ".join(filter(None, said)), 500)
        self._body_text = as_text(body)
        self._headers = headers or {}
        prefix = f"HTTP {self.status}" if self.status else ""
        super().__init__(": ".join(filter(None, [prefix, self.message])))

    @property
    def context_full(self) -> bool:
        """Tell whether only a shorter request could succeed."""
        if self.status == 429:
            return bool(_OVER_A_MINUTES_QUOTA.search(self.message))
        return self.status == 413 or bool(_CONTEXT_FULL.search(self._body_text))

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
        is_unparsed = "error parsing tool call" in self.message  # as Ollama puts it
        if written is None and self.error.get("code") != "tool_use_failed" and not is_unparsed:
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
        """The word "quota" in a message is no sign, since some rate limits use it too."""
        kind = f"{self.error.get('type')} {self.error.get('code')}"
        says_so = _OUT_OF_CREDIT.search(kind) or _SAYS_NO_CREDIT.search(self.message)
        return self.status == 402 or bool(says_so)

    @property
    def has_bad_key(self) -> bool:
        says_so = self.status in (400, 403) and bool(_BAD_KEY.search(self.message))
        return (self.status == 401 or says_so) and not self.out_of_credit

    @property
    def is_bad_request(self) -> bool:
        """Tell whether the fault lies in this request, so that others may still succeed."""
        return self.status in (400, 413, 422) and not (self.out_of_credit or self.has_bad_key)

    @property
    def refuses_earlier_reasoning(self) -> bool:
        """Signed reasoning can be bound to its model, its account and all the text before it."""
        return self.is_bad_request and bool(_STALE_REASONING.search(self.message))

    @property
    def is_transient(self) -> bool:
        if self.out_of_credit or self.remedy:
            return False
        if (told := self._headers.get("x-should-retry")) in ("true", "false"):
            return told == "true"
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500

    @property
    def advice(self) -> str:
        if self.remedy:
            return self.remedy
        if self.out_of_credit:
            return _ADVICE[402]
        if self.status == 429:
            return "wait and try again, lower --concurrency, or raise the account's rate limit"
        if self.is_bad_request and _ABOUT_OUTPUT.search(self.message):
            return "set `max_output` to a number that this model takes"
        if self.is_bad_request and _ABOUT_REASONING.search(self.message):
            return "set `reasoning` to an effort that this model takes, or leave it out"
        if self.is_transient:
            return "check that the server is running and can be reached, then try again"
        return _ADVICE.get(self.status or 0, "check the model's name and the settings under [llm]")

    def refuses(self, parameter: str) -> bool:
        if not self.is_bad_request:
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


def _wrapped_cause(error: Mapping[str, Any]) -> str:
    """Return the provider's own message, where a gateway has put it inside a vague one."""
    match error:
        case {"metadata": {"raw": raw}} if raw:
            with suppress(TypeError, ValueError, RecursionError):
                raw = json.loads(raw)
            return as_text(_error_object(raw).get("message") or raw)
    return ""


def _error_object(body: object) -> Mapping[str, Any]:
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict) and body.get("error"):
        body = body["error"]
    return body if isinstance(body, dict) else {"message": body}
