"""`mentals rerun` runs an agent's current text on an earlier run's input."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mentals.base.errors import UsageError
from mentals.base.signatures import native_signatures
from mentals.cli import options
from mentals.cli.agent import load_agent
from mentals.cli.commands.runs import run_argument
from mentals.cli.render.report import say

if TYPE_CHECKING:
    from mentals.journal.recorded_run import RecordedRun
    from mentals.lang.program import Program


@options.command(
    click.Option(
        ["--from", "first_step"],
        type=click.IntRange(1),
        metavar="STEP",
        help="Take all that came before this step from the record, effects included.",
    ),
    options.var_option("Set a variable, in place of the earlier run's value."),
    *options.view_options(),
    options.json_option("Print the result as one JSON object."),
    options.events_option(),
    options.record_option(),
    options.interpret_option(),
    *options.configuring(),
)
@run_argument
def rerun(word: str, first_step: int | None, **given: Any) -> int:
    """Run the agent as it is now on a run's input, and reuse the replies that still hold."""
    import asyncio

    from mentals.cli.runners.run import Invocation, run_agent
    from mentals.journal.file import load_journal
    from mentals.journal.recorder import new_recorder
    from mentals.journal.rerun import Rerun
    from mentals.journal.runs import find
    from mentals.run.destinations import destinations
    from mentals.run.resume import earlier_settings
    from mentals.run.spec import RunSpec

    location = find(word, options.working_folder())
    earlier = load_journal(location.path, str(location))
    program = _current_program(earlier, given["interpret"])
    flags = options.settings_in(given)
    config, folder = earlier_settings(location, earlier, flags, given["config"], Path(), program)
    earlier.reveal(config.secrets)
    _require_secrets(earlier, program, first_step)
    recorder = new_recorder(given["record"] or None, program.file, folder)
    reuse = Rerun(
        earlier,
        config,
        recorder,
        lambda model: destinations(config, [model or config.model_for(None)])[0],
    )
    asyncio.run(reuse.prepare(first_step))
    kept = {k: v for k, v in earlier.inputs.variables.items() if k in program.variables}
    invocation = Invocation(
        debug=given["debug"],
        quiet=given["quiet"] and not given["debug"],
        as_json=given["as_json"],
        thread=None,
        variables=kept | dict(map(options.assignment, given["pairs"])),
        input_options=[earlier.inputs.input],
        events=given["events"],
    )
    if repeated := _with_effects(program):
        since = f" from step {first_step} on" if first_step else ""
        say(f"these really run again{since}: {', '.join(repeated)}")
    spec = RunSpec(program, config, folder, recorder, earlier.inputs.extras, rerun=reuse)
    status = run_agent(spec, invocation)
    if not invocation.quiet:
        say(f"reused {reuse.reused:,} of the replies of {location}")
    return status


def _current_program(earlier: "RecordedRun", interpret: bool) -> "Program":
    """A journal from another machine names its agent best as the command did."""
    if earlier.inputs.functions:
        raise UsageError(f"{earlier.name} has Python functions as tools, which a rerun lacks")
    agent, written = earlier.header.agent, earlier.inputs.file
    is_as_written = os.path.realpath(written) == agent or not os.path.isfile(agent)
    interpret = interpret or bool(earlier.inputs.extras.attachments)
    path = Path(written if is_as_written else agent)
    return load_agent(path, interpret=interpret, start=earlier.inputs.start)


def _require_secrets(earlier: "RecordedRun", program: "Program", first_step: int | None) -> None:
    in_results = first_step and any(step.secrets for step in earlier.steps.values())
    if program.computes() and (earlier.inputs.secrets or in_results):
        raise UsageError(
            f"{earlier.name} was given a secret that is not set now, and its code needs it",
            "set the variable or the key as it was, or start a new run",
        )


def _with_effects(program: "Program") -> list[str]:
    from mentals.lang.instruction import Code

    native = native_signatures()
    tools = [name for name in program.tools() if name not in native or native[name].has_effects]
    return [*tools, *(each.name for each in program.reachable() if isinstance(each.body, Code))]
