"""This module tries a script on the real files, in several scenarios.

Nothing is written, sent, run or asked. A crash therefore shows before the plan has any effect.
"""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from mentals.base.errors import LimitReached
from mentals.base.text import count
from mentals.core.plans import PlanningAids
from mentals.flows.interpreter import FlowError
from mentals.flows.values import as_json
from mentals.lang.flow import ASK
from mentals.lang.instruction import INPUT
from mentals.lang.output import validate_answer
from mentals.planner.faults import Fault
from mentals.planner.output_checks import faults_in_output
from mentals.planner.pretence import Effects, Pretence, Scenario, Stop
from mentals.planner.procedure import Procedure
from mentals.planner.replies import Replies

_SCENARIOS = [Scenario(*each) for each in enumerate((1.0, 0.0, 0.5, 0.5, 0.7, 1.0, 1.0))]
# These cannot be due to a pretended result.
_CERTAIN = ("NameError", "UnboundLocalError", "AttributeError", "SyntaxError")
_REMINDERS = {
    "tuple indices": "A row is a tuple, so take its fields by position: [0], [1] and so on.",
    "string indices": "A line is a plain string with no fields, so use `in`, split and replace.",
}


@dataclass
class DryRunner:
    """Tries the scripts for one call."""

    procedure: Procedure
    input: str
    aids: PlanningAids
    most_calls: int = 0  # that a script has made in a run that came to its end
    crashes: Counter[str] = field(default_factory=Counter)

    async def run(self, flow: str, replies: Replies) -> list[Effects] | Fault:
        """Return the effects of the flow in each scenario."""
        effects = []
        for scenario in _SCENARIOS:
            host = Pretence(self.procedure, self.aids.look, replies, scenario)
            if fault := await self._fault_in(flow, host):
                return fault
            if host.effects.is_whole:
                self.most_calls = max(self.most_calls, host.call_count)
            tries = max(host.commands.values(), default=0)
            counts_retries = len(self.procedure.commands) == 1 and scenario.share_of_yes == 0
            if counts_retries and tries and self.procedure.most_tries not in (0, tries):
                return Fault(f"it runs a failing command {count(tries, 'time')}")
            if not host.has_pretended:
                return [host.effects] * len(_SCENARIOS)
            effects.append(host.effects)
        return effects

    async def _fault_in(self, flow: str, host: Pretence) -> Fault | None:
        it = self.procedure
        functions = [*it.tools, *it.helpers, ASK]
        try:
            with suppress(Stop):
                answer = await self.aids.interpreter.run(flow, {INPUT: self.input}, functions, host)
                if it.output and not host.has_made_up_a_text:
                    validate_answer(as_json(answer), it.output)
                if it.output:
                    answer = json.dumps(json.loads(as_json(answer)), sort_keys=True)
                host.effects.output.append(answer or "")
                host.effects.ending = "answered"
        except FlowError as error:
            if error.kind in _CERTAIN or not host.may_have_caused(error):
                self.crashes[crash := f"{error.kind}: {error.message}"] += 1
                reminders = (reminder for words, reminder in _REMINDERS.items() if words in crash)
                return Fault(crash, next(reminders, ""))
            host.effects.ending = "crashed"
        except ValueError as error:
            return Fault(f"its answer has the wrong type: {error}")
        except LimitReached:
            return Fault("it never ends")
        if host.fault:
            return Fault(host.fault)
        return next(faults_in_output(host, it, self.input), None)
