"""Tell a small model after each call what it has done and what to do next."""

from collections.abc import Sequence
from itertools import pairwise

from mentals.base.signatures import FAIL, Signature
from mentals.base.text import EXIT_STATUS, as_text, count, one_line
from mentals.core.ports import Request
from mentals.core.turns import Body, Flaw, Input, Part, Prompt, Reply, Result, Turn
from mentals.models import wording
from mentals.models.parts import parts_of
from mentals.models.small import hints
from mentals.models.small.omissions import Omissions

_ECHO_WIDTH = 80
_MOST_ROUNDS = 3


class Coach:
    """Words the prompts of one context, in order, and notices a call that is being repeated."""

    def __init__(self, request: Request, finish: str) -> None:
        self._turns = request.turns
        self._signatures = {each.name: each for each in request.callables}
        self._finish = finish
        self._omissions = Omissions(request)
        self._on_failure = ""
        self._may_repeat = False
        self._results: list[Result] = []  # of the current call
        self._knows_all_steps = True
        self._last: object = None  # the latest call with its result, or the latest rejection
        self._times = 0
        self._stuck_on: set[str] = set()

    def blocked_calls(self) -> set[str]:
        """Return the calls that the next reply must not make. Word all the prompts first."""
        return self._stuck_on if self._may_repeat else self._stuck_on | _circling_calls(self._turns)

    def prompt_text(self, prompt: Prompt) -> str:
        self._stuck_on = set()
        if prompt.parts and isinstance(prompt.parts[0], Body | Input):
            return self._opening(prompt)
        results = parts_of([prompt], Result)
        self._results += results
        told = [self._part_text(part, prompt) for part in prompt.parts]
        flaw = next(iter(parts_of([prompt], Flaw)), None)
        if flaw and flaw.kind in ("invalid", "early"):
            return wording.joined(*told)
        if flaw and flaw.kind == "rejected":
            return wording.joined(*told, self._after_rejection(flaw))
        if any(result.failed for result in results):
            return wording.joined(*told, self._after_failure())
        return wording.joined(*told, self._after_success())

    def _opening(self, prompt: Prompt) -> str:
        self._last, self._results = None, []
        if body := hints.body_of(prompt):
            self._on_failure = hints.on_failure(body)
            self._may_repeat = hints.may_repeat(body)
        self._knows_all_steps = not hints.follows_a_gap(prompt)
        return hints.opening(prompt)

    def _after_success(self) -> str:
        cue = "Which step of the instruction comes next? "
        cue += f"If only the answer is left, {self._finish}."
        if self._knows_all_steps and (left := self._omissions.after(self._results)):
            return f"You have not {left} yet. {cue}"
        return cue

    def _after_rejection(self, flaw: Flaw) -> str:
        if self._last == flaw:  # only an action can change what the verifier finds
            self._stuck_on.add(self._finish)
        self._last = flaw
        done = "An answer is no action."
        if self._knows_all_steps:
            actions = count(len(self._results), "action")
            done = f"You have taken {actions}, and an answer is no action."
        return f"{done} If mending needs one, take it now."

    def _after_failure(self) -> str:
        return wording.joined(
            f"The instruction says: {self._on_failure}" if self._on_failure else "",
            "Do what the instruction says for this case. If it says nothing, remove the cause or "
            "try another way, as the same call would fail again. Do not guess a result.",
        )

    def _part_text(self, part: Part, prompt: Prompt) -> str:
        if not isinstance(part, Result) or part.call.name not in self._signatures:
            return wording.part_text(part, prompt)
        signature = self._signatures[part.call.name]
        needed = (each for each in signature.parameters if each.required or each.unless_fetching)
        step = (signature.name, [part.call.arguments.get(each.name) for each in needed], part.text)
        self._times = self._times + 1 if step == self._last else 1
        self._last = step

        text = _result_text(part, signature, prompt)
        if self._times == 1:
            return text
        changes_nothing = signature.repeatable and (part.failed or not signature.adds_up)
        is_stuck = changes_nothing or (part.failed and self._times >= _MOST_ROUNDS)
        can_do_else = bool(self._signatures.keys() - {signature.name, FAIL})
        if is_stuck and (not self._may_repeat or (part.failed and can_do_else)):
            self._stuck_on.add(signature.name)
        return f"{text.rstrip()}\nYou have now done this {self._times} times."


def _circling_calls(turns: Sequence[Turn]) -> set[str]:
    """Return the calls of a reply that keeps coming, thought and all, with the same results."""
    rounds: list[tuple[str, list[str]]] = []
    calls: set[str] = set()
    for reply, prompt in pairwise(turns):
        if parts_of([prompt], Input):
            rounds = []
        elif isinstance(reply, Reply):
            rounds.append((reply.text, [result.text for result in parts_of([prompt], Result)]))
            calls = {call.name for call in reply.calls}
    return calls if rounds and rounds.count(rounds[-1]) >= _MOST_ROUNDS else set()


def _result_text(result: Result, signature: Signature, prompt: Prompt) -> str:
    if result.failed:
        return wording.joined(wording.part_text(result, prompt), _about_options(signature))
    if signature.result and not result.again:
        arguments = result.call.arguments.items()
        echo = {name: one_line(as_text(value), _ECHO_WIDTH) for name, value in arguments}
        fields = {**echo, "name": signature.name, "result": result.text}
        return wording.filled(signature.result, fields)
    if result.exit_status == 0:  # a small model would take that 0 for the result
        printed = result.text.removesuffix(EXIT_STATUS.format(0)).strip()
        return f"{signature.name} succeeded" + (f", and printed:\n{printed}" if printed else ".")
    return wording.part_text(result, prompt)


def _about_options(signature: Signature) -> str:
    """Teach the optional arguments of a tool with effects, which is done once it has failed."""
    unused = (each for each in signature.parameters if not (each.required or signature.repeatable))
    options = ", ".join(f'"{each.name}": "<{each.description}>"' for each in unused)
    return f"{signature.name} also takes {options}." if options else ""
