"""These functions tell options from other arguments, before click has parsed them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, takewhile
from typing import TypeVar

import click

from mentals.base.errors import UsageError

AnyCommand = TypeVar("AnyCommand", bound=click.Command)
_WITH_OWN_JSON: set[click.Command] = set()
# This also matches a mistyped option, but no number, no sentence and no line of a diff.
_OPTION = re.compile(r"--|(--\w|-[A-Za-z])[^\s=]*(=.*)?", re.DOTALL)


def require_values(args: Sequence[str], params: Iterable[click.Parameter]) -> None:
    """Raise UsageError if an option that needs a value is followed by another option.

    click would take the second for the value, so that `--draft $EMPTY --sandbox` had no sandbox.
    """
    options = [each for each in params if isinstance(each, click.Option)]
    switches = {flag for each in options if each.is_flag for flag in each.opts}
    valued = {flag for each in options if not each.is_flag for flag in each.opts}
    letters = "".join(flag[1] for flag in switches if len(flag) == 2)
    for arg, following in takewhile(lambda pair: pair[0] != "--", pairwise(args)):
        is_short = arg.startswith("-") and not arg.startswith("--")
        flag = "-" + arg[1:].lstrip(letters) if is_short else arg  # `-qo` ends with `-o`
        if flag in valued and _OPTION.fullmatch(following):
            name = following.partition("=")[0]
            joined = flag + name if is_short else f"{flag}={name}"
            raise UsageError(
                f"the value is missing after {flag}, since {name} is an option",
                f"give it a value; if that starts with a dash, join the two, as in {joined}",
            )


def innermost_command(args: Sequence[str], command: click.Command) -> click.Command:
    """Return the command that will read these arguments, below any groups."""
    if isinstance(command, click.Group):
        at = first_word(args, command)
        if at is not None and args[at] in command.commands:
            return innermost_command(args[at + 1 :], command.commands[args[at]])
    return command


def first_word(args: Sequence[str], command: click.Command) -> int | None:
    """Return the index of the first argument that is neither an option nor an option's value."""
    return next((index for index, is_option in _classified(args, command) if not is_option), None)


def has_option(args: Sequence[str], command: click.Command, flag: str) -> bool:
    options = (args[index] for index, is_option in _classified(args, command) if is_option)
    return any(each.partition("=")[0] == flag for each in options)


def prints_own_json(command: AnyCommand) -> AnyCommand:
    """Declare that this command's --json is not a run's result, not even after an error."""
    _WITH_OWN_JSON.add(command)
    return command


def wants_run_result(args: Sequence[str], group: click.Group) -> bool:
    """Tell whether --json asks for a run's result, even in arguments that cannot be parsed."""
    at = first_word(args, group)
    if at is not None and group.commands.get(args[at]) in _WITH_OWN_JSON:
        return False
    return any(is_option and args[i] == "--json" for i, is_option in _classified(args, group))


def _classified(args: Sequence[str], command: click.Command) -> Iterator[tuple[int, bool]]:
    """Yield the index of each argument that is no option's value, and whether it is an option."""
    switches, numbered = set(_switches(command)), iter(enumerate(args))
    for index, arg in numbered:
        if arg == "--":
            yield from ((rest, False) for rest, _ in numbered)
        else:
            yield index, arg.startswith("-") and arg != "-"
            needs_value = arg.startswith("--") and "=" not in arg and arg not in switches
            if needs_value and index + 1 < len(args) and not _OPTION.fullmatch(args[index + 1]):
                next(numbered, None)


def _switches(command: click.Command) -> Iterator[str]:
    """Yield the options that take no value, in the command and in those right below it."""
    below = command.commands.values() if isinstance(command, click.Group) else ()
    for each in (param for owner in (command, *below) for param in owner.params):
        if isinstance(each, click.Option) and each.is_flag:
            yield from each.opts
