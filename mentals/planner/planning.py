"""This module plans one call. It has drafts written until enough pass the checks and agree."""

import re
from collections.abc import AsyncIterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from mentals.core.plans import Plan, PlanningAids
from mentals.flows.commands import UnsafeCommand
from mentals.lang.demands import WRITING
from mentals.lang.sentences import outside_quotations
from mentals.planner.agreement import Comparison
from mentals.planner.assembly import assemble
from mentals.planner.cache import CachedScripts, ScriptCache
from mentals.planner.checks import faults_in
from mentals.planner.columns import name_columns, with_columns
from mentals.planner.dry_run import DryRunner
from mentals.planner.examples import example_files, example_sets
from mentals.planner.faults import Fault
from mentals.planner.opening import opening_of
from mentals.planner.procedure import Procedure
from mentals.planner.replies import Replies
from mentals.planner.source_finder import READ
from mentals.planner.votes import Votes
from mentals.planner.writer import lessons, write_draft

MOST_DRAFTS = 6
# From so many calls or items of data, a small model that goes step by step is usually wrong.
_MANY_STEPS = 5
_UNTIL = re.compile(r"(?i)\b(until|keep \w+ing|repeat\w*)\b")


class _Draft(NamedTuple):
    """A script that has passed the checks."""

    script: str
    flow: str
    is_idle: bool  # it has only answered in its dry runs, though the prose demands more

    def as_plan(self) -> Plan:
        return Plan(script=self.script, flow=self.flow)


async def plan_call(
    procedure: Procedure, input: str, aids: PlanningAids, cache: ScriptCache, model: str
) -> Plan:
    """Return the plan from the cache if it still holds, or else have one written."""
    key = _cache_key(procedure, model)
    cached = cache.get(key)
    columns = cached.columns if cached else await name_columns(procedure, aids)
    planning = Planning(with_columns(procedure, columns), input, aids)
    if cached and (plan := await planning.cached_plan(cached)):
        return plan
    plan, scripts = await planning.new_plan()
    if scripts or (planning.failure_is_lasting and not cached):
        cache.put(key, CachedScripts(scripts, planning.most_calls, columns))
    return plan


def _cache_key(it: Procedure, model: str) -> tuple[object, ...]:
    callees = sorted(it.tools), opening_of(replace(it, sources=()))
    shapes = [each.shape for each in it.sources]
    return lessons(), example_files(), model, it.text, callees, it.output, shapes


class Planning:
    """Has the drafts for one call written, checked and compared."""

    def __init__(self, procedure: Procedure, input: str, aids: PlanningAids) -> None:
        self._procedure, self._aids = procedure, aids
        self._opening = opening_of(procedure)
        self._dry_runner = DryRunner(procedure, input, aids)

    @property
    def most_calls(self) -> int:
        return self._dry_runner.most_calls

    @property
    def failure_is_lasting(self) -> bool:
        """The same crash in two drafts may be the fault of today's data."""
        return max(self._dry_runner.crashes.values(), default=0) < 2

    async def cached_plan(self, cached: CachedScripts) -> Plan | None:
        """Cached scripts are checked and compared again, since today's data may be new to them."""
        if not cached.scripts:
            return self._no_plan("an earlier run has found none for this prose", cached.most_calls)
        pair = await self._confirmed(cached.scripts)
        return pair[0].as_plan() if pair else None

    async def new_plan(self) -> tuple[Plan, list[str]]:
        """Return a new plan, and its two scripts without the opening, which shows today's data."""
        pair, fault = await self._agreeing_drafts()
        scripts = [each.script.removeprefix(self._opening) for each in pair]
        return pair[0].as_plan() if pair else self._no_plan(fault, self.most_calls), scripts

    def _no_plan(self, fault: str, most_calls: int) -> Plan:
        """Only a call that is known to be short may go step by step."""
        it = self._procedure
        demands = sum(len(each.demands) for each in it.sentences)
        size = max([most_calls, demands, *(each.size for each in it.sources)])
        # A file that is missing, or needs approval, is no reason to refuse.
        has_a_size = most_calls or it.sources or READ in it.tools
        has_unknown_length = not has_a_size or bool(_UNTIL.search(outside_quotations(it.text)))
        return Plan(fault=fault, is_refused=size >= _MANY_STEPS or has_unknown_length)

    async def _confirmed(self, scripts: list[str]) -> list[_Draft]:
        """Return the two drafts if they still pass and agree, or else none."""
        checked = [await self._checked(self._opening + each) for each in dict.fromkeys(scripts)]
        drafts = [each for each in checked if isinstance(each, _Draft)]
        if len(drafts) < len(checked) or await self._difference(drafts[0], drafts[-1]):
            return []
        return drafts

    async def _agreeing_drafts(self) -> tuple[list[_Draft], str]:
        """Return two drafts that agree, or else why there are none."""
        votes, fault, drafts_left = Votes(self._difference), Fault(""), MOST_DRAFTS
        has_an_active_draft = False
        async for set_number, checked in self._drafts():
            drafts_left -= 1
            if isinstance(checked, Fault):
                fault = checked
                self._aids.reject(f"a draft of the plan is dropped: {fault.text}")
            else:
                has_an_active_draft |= not checked.is_idle
                if difference := await votes.add(set_number, checked):
                    self._aids.reject(f"two drafts of the plan differ: {difference}")
            pair = votes.winners(is_final=not drafts_left)
            # Drafts that find nothing to do agree with each other, whatever their mistakes.
            if pair and not (pair[0].is_idle and has_an_active_draft):
                return pair, ""
            if not votes.can_be_won(drafts_left):
                break
        if votes.last_difference:
            return [], f"its drafts differ: {votes.last_difference}"
        how_many = "only one" if votes.count else "no"
        return [], f"{how_many} draft passed the checks (the last: {fault.text})"

    async def _drafts(self) -> AsyncIterator[tuple[int, _Draft | Fault]]:
        """Yield each draft, with the number of the set of examples that it follows.

        A dropped draft is written again once, if there is something to remind the model of.
        Without that, it only repeats its mistake. Every other draft starts anew from the other
        set, so that two drafts never agree merely because one was copied from the other.
        """
        sets, seeds = example_sets(self._procedure), (count(), count())
        set_number, start = 0, self._opening
        for _ in range(MOST_DRAFTS):
            seed = next(seeds[set_number])
            script = await write_draft(self._procedure, self._aids, sets[set_number], start, seed)
            checked = await self._checked(script) if script else Fault("it has no end")
            yield set_number, checked
            if isinstance(checked, Fault) and checked.reminder and start == self._opening:
                start = self._start_with_reminder(script, checked)
            else:
                set_number, start = 1 - set_number, self._opening

    def _start_with_reminder(self, script: str, fault: Fault) -> str:
        lines = script.split("\n")
        kept = max(fault.line - 1, self._opening.count("\n"))
        start = self._opening + "".join(f"{it}\n" for it in lines[self._opening.count("\n") : kept])
        at_fault = "".join(lines[kept : kept + 1])
        return f"{start}{at_fault.removesuffix(at_fault.lstrip())}# {fault.reminder}\n"

    async def _checked(self, script: str) -> _Draft | Fault:
        try:
            if fault := next(faults_in(script, self._procedure), None):
                return fault
            flow = assemble(script, self._procedure)
        except SyntaxError as error:
            return Fault(f"syntax error: {error.msg}")
        except UnsafeCommand as error:
            return Fault(str(error))
        effects = await self._dry_runner.run(flow, Replies([script], self._procedure))
        if isinstance(effects, Fault):
            return effects
        is_idle = self._procedure.demands_to(*WRITING, "send") and all(it.is_idle for it in effects)
        return _Draft(script, flow, bool(is_idle))

    async def _difference(self, first: _Draft, second: _Draft) -> str:
        if first.flow == second.flow:
            return ""
        scripts, effects = [first.script, second.script], []
        replies = Replies(scripts, self._procedure)
        for draft in (first, second):
            result = await self._dry_runner.run(draft.flow, replies)
            if isinstance(result, Fault):
                return f"one of them has a fault: {result.text}"
            effects.append(result)
        return Comparison(scripts, self._procedure).difference(*effects)
