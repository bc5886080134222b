"""What a finish reason says of a reply, in the spellings of the various providers."""

import re
from typing import Literal

Ending = Literal["whole", "cut", "refused", "rejected_call", "broken", "unknown"]

CALLS = ("toolcalls", "toolcall", "tooluse", "functioncall")
_WHOLE = (
    *CALLS,
    *("stop", "stopsequence", "stopword", "end", "endturn", "endofturn", "eos", "eostoken"),
    *("complete", "completed", "finish", "finished", "normal"),
)
# In this order, since Gemini says `function_call_filter: MALFORMED_FUNCTION_CALL`.
_PATTERNS: dict[Ending, str] = {
    "rejected_call": "malformed(function|tool)|(unexpected|invalid|toomany)toolcall|toolusefailed",
    "refused": "filter|safety|refus|prohibited|recitation|block|spii|guardrail|sensitive"
    "|moderat|toxic|censor|policy",
    "cut": "length|max.*token|limit|contextwindow|incomplete|truncat",
    "broken": "error|abort|cancel|timeout|insufficientsystemresource",
}


def plain_spelling(reason: str) -> str:
    return re.sub("[^a-z]", "", reason.lower()).removeprefix("finishreason")


def ending_of(reason: str | None) -> Ending:
    if not reason:
        return "broken"
    spelled = plain_spelling(reason)
    if spelled in _WHOLE:
        return "whole"
    for ending, pattern in _PATTERNS.items():
        if re.search(pattern, spelled):
            return ending
    return "unknown"
