"""This module searches for flows that pass: it has them drafted, tried and repaired."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from mentals.base.text import one_line
from mentals.compiler.author import Author
from mentals.compiler.candidates import CandidateBuilder
from mentals.compiler.cases import TrialCase
from mentals.compiler.eligibility import SINGLE_JUDGEMENT, is_single_judgement
from mentals.compiler.tally import Tally
from mentals.compiler.task import Records, sample_of
from mentals.compiler.trials import Trial
from mentals.lang.instruction import Instruction, Key
from mentals.lang.program import Program

_NO_CODE = "the reply has no script in a ```python block"
_UNPROVEN = "its flow would replace the model with code alone, and no case checks that"
_HOPELESS_AFTER = 3  # so many first cases without an answer show a fault that all will meet


@dataclass
class Search:
    """Finds flows for some instructions together, since a case may pass through several."""

    builder: CandidateBuilder
    cases: Sequence[TrialCase]
    minimum: float  # the share of the examples that must be right
    attempts: int  # requests for each instruction
    new_author: Callable[[str], Author]
    run_trials: Callable[[Sequence[TrialCase], Program], Awaitable[list[Trial]]]
    say: Callable[[str], None]
    codes: dict[Key, str] = field(default_factory=dict)
    reasons: dict[Key, str] = field(default_factory=dict)  # why others stay prose
    best: Tally | None = None
    last_fault: str = ""
    _judged: set[Key] = field(default_factory=set)
    _records: Records = field(default_factory=dict)

    async def run(self, instructions: Sequence[Instruction]) -> bool:
        """Return whether `codes` has passed. If so, `best` is their tally."""
        self._authors = {it.key: self.new_author(self._task_for(it)) for it in instructions}
        for it in instructions:
            if not await self._draft(it, None):
                return False
        while self.codes:
            tally = await self._try_out()
            if tally.passes(self.minimum):
                self.best = tally
                return True
            self.best = max(filter(None, [self.best, tally]), key=lambda each: each.passed)
            if not await self._repair(tally):
                return False
        return True

    def lasting_reasons(self) -> dict[Key, str]:
        """Return the reasons that hold until the prose changes, and so are worth storing."""
        return {key: reason for key, reason in self.reasons.items() if key in self._judged}

    def _task_for(self, it: Instruction) -> str:
        own = (case for case in self.cases if case.test.program.root.key == it.key)
        sample = next(
            (sample_of(case, self.builder.hide) for case in own if not case.is_held_out), ""
        )
        return f"{self.builder.task_for(it, self._records)}\n\n{sample}".rstrip()

    def _cases_for(self, keys: Sequence[Key]) -> list[TrialCase]:
        def reaches_one(case: TrialCase) -> bool:
            return any(each.key in keys for each in case.test.program.reachable())

        return list(filter(reaches_one, self.cases))

    async def _draft(self, it: Instruction, faults: str | None) -> bool:
        """Ask until a draft passes the checks that need no run. Return False if none does."""
        author = self._authors[it.key]
        while author.requests < self.attempts:
            self.say(f"`{it.name}`: attempt {author.requests + 1} of {self.attempts}")
            draft = await author.draft(faults)
            if draft.reason and author.requests == 1:  # later, it would be a way to give up
                return self._keep_prose(it, draft.reason)
            found: Sequence[str] = [_NO_CODE]
            if draft.code:
                code, found, flow = self.builder.check(it, draft.code)
                has_calls = bool(flow and flow.names & self.builder.callees_of(it).keys())
                may_stay = not it.uses and self.best is None  # not once a trial has failed
                if flow and may_stay and is_single_judgement(flow):
                    return self._keep_prose(it, SINGLE_JUDGEMENT)
                if flow and not found:
                    if not (has_calls or flow.asks or self._cases_for([it.key])):
                        return self._keep_prose(it, _UNPROVEN)
                    self.codes[it.key] = code
                    return True
            self._note_fault(f"`{it.name}`: {found[0]}")
            faults = "\n".join(["The script has faults:", *(f"- {each}" for each in found[:5])])
        return False

    def _keep_prose(self, it: Instruction, reason: str) -> bool:
        self.reasons[it.key] = reason
        self.codes.pop(it.key, None)
        if reason != _UNPROVEN:  # which a new test would change
            self._judged.add(it.key)
        return True

    async def _try_out(self) -> Tally:
        """Run the cases. Those that are held out run only for flows that could still pass."""
        program, cases = self.builder.program_with(self.codes), self._cases_for(list(self.codes))
        shown = [each for each in cases if not each.is_held_out]
        tally = Tally(cases, await self.run_trials(shown[:_HOPELESS_AFTER], program), program)
        if any(each.has_answer or not each.problems for each in tally.trials):
            tally.trials.extend(await self.run_trials(shown[_HOPELESS_AFTER:], program))
            if tally.can_pass(self.minimum):
                held_out = [each for each in cases if each.is_held_out]
                tally.trials.extend(await self.run_trials(held_out, program))
        return tally

    async def _repair(self, tally: Tally) -> bool:
        """Have one suspect written again. Return False if none has an attempt left."""
        failures = [each for each in tally.trials if each.problems]
        trial = failures[0]  # one that is held out comes last
        self.say(tally.summary())
        self._note_fault(f"{trial.case.test}: {trial.problems[0]}")
        instructions = [self.builder.program.instructions[key] for key in self.codes]
        suspects = [each for each in instructions if each.name in trial.suspects] or instructions
        it = min(suspects, key=lambda each: self._authors[each.key].requests)
        is_fresh = trial.case.is_held_out or (self._learn_layouts(trial) and not trial.has_answer)
        return await self._draft(it, None if is_fresh else trial.account(self.builder.hide))

    def _learn_layouts(self, trial: Trial) -> bool:
        """Declare the results that the trial has shown, and tell whether any of them is new.

        A small model follows a layout that is declared, but seldom learns one from a crash.
        """
        if trial.records.keys() <= self._records.keys():
            return False
        self._records = {**trial.records, **self._records}
        for key, author in self._authors.items():
            author.set_task(self._task_for(self.builder.program.instructions[key]))
        return True

    def _note_fault(self, text: str) -> None:
        self.last_fault = one_line(text, 400)
        self.say(self.last_fault)
