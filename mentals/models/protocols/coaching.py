"""The user's turns as a small model needs them: what it has done, and what to do about it."""

import re
from collections.abc import Sequence

from mentals.base.signatures import FAIL, Signature
from mentals.base.text import EXIT_STATUS, as_text, count, one_line
from mentals.core.ports import Request
from mentals.core.turns import Body, Call, Flaw, Input, Part, Prompt, Reply, Result, Turn
from mentals.models.protocols import task, wording

_ECHO_WIDTH = 80
_MOST_ROUNDS = 3
_SUCCEEDED = EXIT_STATUS.format(0)
_PLACEHOLDER = re.compile(r"<(?!!)[^<>=\n]* [^<>=\n]*[^<>=\n/]>")


def placeholder_in(calls: Sequence[Call], request: Request) -> Flaw | None:
    """Calls are taught as `"<the text>"`, and a small model would write that over a file."""
    parameters = [each for signature in request.callables for each in signature.parameters]
    taught = {f"<{word}>" for each in parameters for word in (each.name, each.description)}
    parts = [part for turn in request.turns if isinstance(turn, Prompt) for part in turn.parts]
    given = [part.text or "" for part in parts if isinstance(part, Body | Input | Result)]
    for name, value in (each for call in calls for each in call.arguments.items()):
        text = as_text(value).strip()
        if (text in taught or _PLACEHOLDER.fullmatch(text)) and not any(text in g for g in given):
            return Flaw("missing", f"`{name}`, as a placeholder is no value. Write it all out")
    return None


def going_in_circles(turns: Sequence[Turn]) -> set[str]:
    """The calls of a reply that keeps coming, thought and all, and keeps getting the same."""
    rounds: list[tuple[str, list[str]]] = []
    replies = [turn for turn in turns if isinstance(turn, Reply)]
    prompts = [turn for turn in turns[1:] if isinstance(turn, Prompt)]
    for reply, prompt in zip(replies, prompts, strict=True):
        if any(isinstance(part, Input) for part in prompt.parts):
            rounds = []
        else:
            rounds.append((reply.text, [p.text for p in prompt.parts if isinstance(p, Result)]))
    if not rounds or rounds.count(rounds[-1]) < _MOST_ROUNDS:
        return set()
    return {call.name for call in replies[-1].calls}


class Coach:
    """Words the prompts of one context, in order, and notices a call that is being repeated."""

    def __init__(self, callables: Sequence[Signature], finish: str) -> None:
        self._signatures = {each.name: each for each in callables}
        self._finish = finish
        self._expected: list[str] = []
        self._on_failure = ""
        self._called: set[str] = set()
        self._knows_all_steps = True
        self._last: object = None
        self._times = self._actions = 0
        self.may_repeat = False
        self.stuck_on: set[str] = set()  # calls that the next reply must not repeat

    def prompt_text(self, prompt: Prompt) -> str:
        self.stuck_on = set()
        if isinstance(prompt.parts[0] if prompt.parts else None, Body | Input):
            self._last, self._actions, self._called = None, 0, set()
            if body := task.body_of(prompt):
                self._expected = task.likely_needed(body, self._signatures)
                self._on_failure, self.may_repeat = task.on_failure(body), task.may_repeat(body)
            self._knows_all_steps = not task.follows_a_gap(prompt)
            return task.opening(prompt)
        self._actions += sum(isinstance(part, Result) for part in prompt.parts)
        told = [self._part_text(part, prompt) for part in prompt.parts]
        flaw = next((part for part in prompt.parts if isinstance(part, Flaw)), None)
        if flaw and flaw.kind == "invalid":
            return wording.joined(*told)
        if flaw and flaw.kind == "rejected":
            if self._last == flaw:  # only an action can change what the check finds
                self.stuck_on.add(self._finish)
            self._last = flaw
            done = f"You have taken {count(self._actions, 'action')}, and an answer is no action."
            done = done if self._knows_all_steps else "An answer is no action."
            return wording.joined(*told, f"{done} If mending needs one, take it now.")
        if any(isinstance(part, Result) and part.failed for part in prompt.parts):
            return wording.joined(*told, self._after_failure())
        return wording.joined(*told, self._cue())

    def _cue(self) -> str:
        unused = [name for name in self._expected if name not in self._called]
        reminder = f"You have not used {' or '.join(unused)} yet. "
        if not (unused and self._knows_all_steps):
            reminder = ""
        return (
            f"{reminder}Which step of the instruction comes next? "
            f"If only the answer is left, {self._finish}."
        )

    def _after_failure(self) -> str:
        told = self._on_failure and f"The instruction says: {self._on_failure}"
        return wording.joined(
            told,
            "Do what the instruction says for this case. If it says nothing, remove the cause or "
            "try another way, as the same call would fail again. Do not guess a result.",
        )

    def _part_text(self, part: Part, prompt: Prompt) -> str:
        signature = self._signatures.get(part.call.name) if isinstance(part, Result) else None
        if not isinstance(part, Result) or signature is None:
            return wording.part_text(part, prompt)
        arguments = part.call.arguments
        if not (part.failed or part.flaw):
            self._called.add(signature.name)
        needed = (each for each in signature.parameters if each.required or each.unless_fetching)
        required = [arguments.get(each.name) for each in needed]
        step = (signature.name, required, part.text)
        self._last, self._times = step, self._times + 1 if step == self._last else 1

        text = _result_text(part, signature, prompt)
        if self._times == 1:
            return text
        changes_nothing = signature.repeatable and (part.failed or not signature.adds_up)
        is_stuck = changes_nothing or (part.failed and self._times >= _MOST_ROUNDS)
        can_do_else = bool(self._signatures.keys() - {signature.name, FAIL})
        if is_stuck and (not self.may_repeat or (part.failed and can_do_else)):
            self.stuck_on.add(signature.name)
        return f"{text.rstrip()}\nYou have now done this {self._times} times."


def _result_text(result: Result, signature: Signature, prompt: Prompt) -> str:
    if result.failed:
        return wording.joined(wording.part_text(result, prompt), _about_options(signature))
    if signature.result and not result.again:
        arguments = result.call.arguments.items()
        echo = {name: one_line(as_text(value), _ECHO_WIDTH) for name, value in arguments}
        fields = {**echo, "name": signature.name, "result": result.text}
        return wording.filled(signature.result, fields)
    if result.text.endswith(_SUCCEEDED):  # that 0 would be taken for the result
        printed = result.text.removesuffix(_SUCCEEDED).strip()
        return f"{signature.name} succeeded" + (f", and printed:\n{printed}" if printed else ".")
    return wording.part_text(result, prompt)


def _about_options(signature: Signature) -> str:
    """A tool with effects is taught its optional arguments once it has failed."""
    unused = (each for each in signature.parameters if not (each.required or signature.repeatable))
    options = ", ".join(f'"{each.name}": "<{each.description}>"' for each in unused)
    return options and f"{signature.name} also takes {options}."
