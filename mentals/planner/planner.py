"""The planner of one run. It loads the rest of this package only once it has a call to plan."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from mentals.core.plans import Plan, PlanningAids, PlanTask
from mentals.core.ports import Mask

if TYPE_CHECKING:
    from mentals.planner.cache import ScriptCache


class ScriptPlanner:
    """Plans procedures for the models that `planning_model` names, given a `## model:` line."""

    def __init__(
        self, planning_model: Callable[[str | None], str | None], mask: Mask, keeps_plans: bool
    ) -> None:
        self._planning_model, self._mask, self._keeps_plans = planning_model, mask, keeps_plans

    @cached_property
    def _cache(self) -> "ScriptCache":
        from mentals.planner.cache import ScriptCache

        return ScriptCache(self._keeps_plans)

    def _model_for(self, task: PlanTask) -> str | None:
        assert task.instruction.prose is not None
        return self._planning_model(task.instruction.prose.model)

    def suits(self, task: PlanTask) -> bool:
        if self._model_for(task) is None:
            return False
        from mentals.planner.suitability import is_worth_planning

        return is_worth_planning(task)

    async def plan(self, task: PlanTask, aids: PlanningAids) -> Plan:
        from mentals.planner.planning import plan_call
        from mentals.planner.procedure import read_procedure

        async def look(tool: str, *arguments: str) -> str | None:
            return self._mask(await aids.look(tool, *arguments))

        # Secrets are masked first, since a sample or a fault's message could cut one in two.
        task = task._replace(input=self._mask(task.input))
        try:
            procedure = await read_procedure(task, look)
        except ValueError as unclear_data:
            return Plan(fault=str(unclear_data), is_refused=True)
        masked_aids, model = aids._replace(look=look), self._model_for(task) or ""
        return await plan_call(procedure, task.input or "", masked_aids, self._cache, model)
