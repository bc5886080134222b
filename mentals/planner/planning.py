"""This module plans one call: it finds a script in the cache or has one written, and checks it."""

from dataclasses import dataclass, replace

from mentals.core.plans import Plan, PlanningAids
from mentals.flows.commands import UnsafeCommand
from mentals.planner.accumulators import with_accumulators_started
from mentals.planner.assembly import assemble
from mentals.planner.cache import CachedScript, ScriptCache
from mentals.planner.checks import Fault, faults_in
from mentals.planner.dry_run import fault_in_dry_run
from mentals.planner.procedure import Procedure
from mentals.planner.writer import ScriptWriter, Unfinished, lessons

_TEMPERATURES = (0.0, 0.8, 0.8)  # of the drafts


@dataclass
class Planning:
    """Makes the plan for one call."""

    procedure: Procedure
    input: str
    aids: PlanningAids

    async def run(self, cache: ScriptCache, model: str) -> Plan:
        """A cached script is checked again, since today's data may be new to it."""
        it = self.procedure
        callees = sorted(it.tools), replace(it, sources=()).opening()
        key = (lessons(), model, it.text, callees, it.output, [each.shape for each in it.sources])
        if cached := cache.get(key):
            if not cached.script:
                return Plan(fault=cached.fault)
            if isinstance(plan := await self._checked(it.opening() + cached.script), Plan):
                return plan
        plan = await self._written()
        if plan.script or not cached:  # the opening shows some of this run's data
            cache.put(key, CachedScript(plan.script.removeprefix(it.opening()), plan.fault))
        return plan

    async def _written(self) -> Plan:
        """The second draft goes on from the sentence at fault, and the third starts anew."""
        writer, kept = ScriptWriter(self.procedure, self.aids.continue_reply), 0
        for temperature in _TEMPERATURES:
            try:
                script = await writer.write(temperature, kept)
                script = with_accumulators_started(script)
                checked = await self._checked(script)
            except Unfinished as stuck:
                sentence = self.procedure.sentences[stuck.sentence].text
                script, checked = "", Fault(f"the model found no code for: {sentence}")
            except SyntaxError as error:
                checked = Fault(f"syntax error: {error.msg}", error.lineno or 0)
            if isinstance(checked, Plan):
                return checked
            self.aids.reject(fault := checked.text)
            at_fault = self._sentences_before(script, checked.line)
            if checked.lacks_judgement:
                writer.require_judgement(at_fault)
            kept = 0 if kept else at_fault
        return Plan(fault=fault)

    def _sentences_before(self, script: str, line: int) -> int:
        comments = {f"# {each.text}" for each in self.procedure.sentences}
        return max(0, sum(each.strip() in comments for each in script.split("\n")[:line]) - 1)

    async def _checked(self, script: str) -> Plan | Fault:
        if fault := next(faults_in(script, self.procedure), None):
            return fault
        try:
            flow = assemble(script, self.procedure)
        except UnsafeCommand as error:
            return Fault(str(error))
        fault = await fault_in_dry_run(flow, self.procedure, self.input, self.aids)
        return fault or Plan(script=script, flow=flow.text)
