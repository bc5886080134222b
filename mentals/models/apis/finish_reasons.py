"""Classify a finish reason, in the spellings of the various providers."""

import re

from mentals.models.chat import Finish

_CALLS = ("toolcalls", "toolcall", "tooluse", "functioncall")
_WHOLE = (
    *_CALLS,
    *("stop", "stopsequence", "stopword", "end", "endturn", "endofturn", "eos", "eostoken"),
    *("complete", "completed", "finish", "finished", "normal"),
)
# In this order, since Gemini says `function_call_filter: MALFORMED_FUNCTION_CALL`.
_PATTERNS: dict[Finish, str] = {
    "rejected_call": "malformed(function|tool)|(unexpected|invalid|toomany)toolcall|toolusefailed",
    "refused": "filter|safety|refus|prohibited|recitation|block|spii|guardrail|sensitive"
    "|moderat|toxic|censor|policy",
    "cut": "length|max.*token|limit|contextwindow|incomplete|truncat",
    "broken": "error|abort|cancel|timeout|insufficientsystemresource",
}


def classify_finish(reason: str, has_calls: bool = True) -> Finish:
    if not reason:
        return "broken"
    letters = re.sub("[^a-z]", "", reason.lower()).removeprefix("finishreason")
    if letters in _CALLS and not has_calls:
        return "rejected_call"
    if letters in _WHOLE:
        return "whole"
    for finish, pattern in _PATTERNS.items():
        if re.search(pattern, letters):
            return finish
    return "unknown"
