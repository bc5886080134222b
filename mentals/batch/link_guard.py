"""This module keeps a batch from reading private files through links among its inputs."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mentals.base.errors import UsageError
from mentals.base.folders import prompts_folder, state_folder, user_config_file
from mentals.batch.plan import BatchPlan

if TYPE_CHECKING:
    from mentals.tools.sandbox.plan import AccessPlan


class LinkGuard:
    """Checks where each input file leads, since the user may not have made its links."""

    def __init__(self, plan: BatchPlan, inputs: Path, state: Path) -> None:
        self._plan, self._inputs, self._state = plan, inputs, state
        here = Path.cwd()
        # Within the working folder, even the path that the user named may be a checkout's link.
        named = Path(os.path.abspath(inputs))
        self._is_outside = not named.is_relative_to(here)
        self._root = _real_path(inputs) if self._is_outside else named
        top = next((each for each in here.parents if os.path.exists(each / ".git")), here)
        private = [state_folder(), prompts_folder(), user_config_file().parent, user_config_file()]
        private += [state, here / "config.toml", top / "config.toml"]
        if plan.config.file:
            private.append(plan.config.file)
        self._private_paths = [_real_path(each) for each in private]

    def reason_against(self, path: Path) -> str | None:
        """Return why a file of the inputs must not be read, or None if it may be."""
        apparent, real = self._root / path.relative_to(self._inputs), _real_path(path)
        is_sandboxed = self._plan.config.sandbox.enabled
        if is_sandboxed and real in self._private_paths:
            return "the sandbox hides it"
        if real == apparent:
            return None
        for place in self._private_paths:
            if real.is_relative_to(place) and not apparent.is_relative_to(place):
                return "it is a link into mentals' own state or configuration"
        if not is_sandboxed or (self._is_outside and real.is_relative_to(self._root)):
            return None
        try:
            is_hidden = self._sandbox.access(real) == "hidden"
        except UsageError as error:
            return f"it is a link, and {error.message}"
        return "it is a link to a file that the sandbox hides" if is_hidden else None

    @cached_property
    def _sandbox(self) -> "AccessPlan":
        from mentals.tools.sandbox.plan import AccessPlan

        program, config = self._plan.program, self._plan.config
        return AccessPlan(program, config, Path.cwd(), self._state / "scratch", self._state)


def _real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike `resolve`, it takes a loop of links
