"""This module tries a script on the real files, in several scenarios.

Nothing is written, sent, run or asked. A crash therefore shows before the plan has any effect.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

from mentals.base.errors import LimitReached
from mentals.base.text import count
from mentals.core.plans import PlanningAids
from mentals.flows.interpreter import FlowError
from mentals.flows.values import as_json
from mentals.lang.demands import WRITING
from mentals.lang.flow import ASK
from mentals.lang.instruction import INPUT
from mentals.lang.output import validate_answer
from mentals.planner.faults import Fault
from mentals.planner.pretence import Effects, Pretence, Scenario, Stop
from mentals.planner.procedure import Procedure
from mentals.planner.replies import Replies
from mentals.planner.wordings import pattern_for, pattern_like, sample_lines

_SCENARIOS = [Scenario(*each) for each in enumerate((1.0, 0.0, 0.5, 0.5, 0.7, 1.0, 1.0))]
# These cannot be due to a pretended result.
_CERTAIN = ("NameError", "UnboundLocalError", "AttributeError", "SyntaxError")
_LONGEST_LINE = 200
_BY_POSITION = "A row is a tuple, so take its fields by position: [0], [1] and so on."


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
                return Fault(crash, _BY_POSITION if "tuple indices" in crash else "")
            host.effects.ending = "crashed"
        except ValueError as error:
            return Fault(f"its answer has the wrong type: {error}")
        except LimitReached:
            return Fault("it never ends")
        if host.fault:
            return Fault(host.fault)
        faults = self._misshapen_lines(host)
        if not host.has_made_up_a_text:  # which may stand where a number belongs
            faults = chain(faults, self._unlike_samples(host), self._missing_numbers(host))
        return next(faults, None)

    def _missing_numbers(self, host: Pretence) -> Iterator[Fault]:
        """Yield a fault for an answer that has a list or a word where its wording has N."""
        if host.effects.ending != "answered":
            return
        it, answer = self.procedure, host.effects.output[-1][:_LONGEST_LINE]
        wordings = [text for each in it.demands_to("answer", "tell") for text in each.texts]
        meant = [each for each in wordings if re.fullmatch(pattern_for(each, it), answer)]
        has_numbers = (re.fullmatch(pattern_for(each, it, True), answer) for each in meant)
        if answer and meant and not any(has_numbers):
            yield Fault(f"it gives no number in `{meant[0]}`")

    def _misshapen_lines(self, host: Pretence) -> Iterator[Fault]:
        """Yield a fault for a file that lacks its wording, and for a line that was cut wrongly."""
        procedure, effects = self.procedure, host.effects
        added = effects.added_texts()
        given = "\n".join(["", self.input, *host.originals.values()])
        for line in "\n".join([*effects.output, *added.values()]).split("\n"):
            if re.match(r" \S", line) and f"\n{line}" not in given:
                yield Fault("it starts a line with a stray space")
        for path, text in added.items():
            demands = [each for each in procedure.demands_to(*WRITING) if each.target in (path, "")]
            wordings = {each for demand in demands for each in demand.texts}
            is_worded = all(it.texts for it in demands) and any(it.target for it in demands)
            has_one = any(re.search(pattern_for(each, procedure), text) for each in wordings)
            if text.strip() and is_worded and not has_one:
                yield Fault(f"it writes no line like `{min(wordings)}` to {path}")

    def _unlike_samples(self, host: Pretence) -> Iterator[Fault]:
        """Yield a fault for a file that has no line like the one that the prose shows."""
        procedure, added = self.procedure, host.effects.added_texts()
        for path, sample in sample_lines(procedure):
            lines = [line[:_LONGEST_LINE] for line in added.get(path, "").splitlines() if line]
            is_only_a_header = lines == [procedure.headers.get(path)]
            if lines and not is_only_a_header and not any(map(pattern_like(sample).match, lines)):
                reminder = f'Each line of {path} is exactly like "{sample}".'
                yield Fault(f"it writes no line like `{sample}` to {path}", reminder)
