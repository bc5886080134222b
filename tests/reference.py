"""`make reference` runs this script, which writes docs/reference.md from the commands."""

import click

from mentals.cli.main import mentals
from mentals.cli.options import configuring

HEAD = """# All commands

`make reference` generates this page from the commands' own help. \
[Running an agent](running.md) explains input, output and exit statuses.

`mentals FILE` is short for `mentals run FILE`. Every command takes `-h` and `--help`.
"""
COMMON_FLAGS = ("--debug", "--quiet", "--json")


def commands(group=mentals, path="mentals"):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def row(option):
    names, _ = option.get_help_record(click.Context(mentals))
    meaning = f"{option.help} Required." if option.required else option.help
    cells = (cell.replace("|", r"\|") for cell in (f"`{names}`", meaning))
    return "| {} | {} |".format(*cells)


def rows_by_flag(parameters):
    options = (each for each in parameters if isinstance(each, click.Option))
    listed = (each for each in options if not each.hidden and "--help" not in each.opts)
    return {f"`{each.opts[-1]}`": row(each) for each in listed}


SHARED = rows_by_flag(configuring())
COMMON = rows_by_flag(e for e in mentals.commands["run"].params if e.opts[-1] in COMMON_FLAGS)


def table(rows):
    return ["\n".join(["| option | meaning |", "|---|---|", *rows])] if rows else []


def section(name, command):
    """Describe a command. An option that many commands have is only named here."""
    rows = rows_by_flag(command.params)
    also = [flag for flag, text in rows.items() if text == (COMMON | SHARED).get(flag)]
    own = [text for flag, text in rows.items() if flag not in also]
    lacking = [flag for flag in SHARED if flag not in also]
    if len(lacking) < len(SHARED) / 2:
        exceptions = f" except {' and '.join(lacking)}" if lacking else ""
        also = [flag for flag in also if flag not in SHARED]
        also.append(f"the [shared options](#shared-options){exceptions}")
    usage = " ".join([name, *command.collect_usage_pieces(click.Context(command))])
    about = [" ".join(each.split()) for each in command.help.split("\n\n")]
    parts = [f"## {name}", f"```text\n{usage}\n```", *about, *table(own)]
    if also:
        listed = " and ".join(filter(None, [", ".join(also[:-1]), also[-1]]))
        parts.append(f"It also takes {listed}." if own else f"It takes {listed}.")
    return parts


def reference():
    names = [name for name, _ in commands()]
    links = [f"[`{name.removeprefix('mentals ')}`](#{name.replace(' ', '-')})" for name in names]
    parts = [part for each in commands() for part in section(*each)]
    common = ["## Output options", *table(COMMON.values())]
    shared = ["## Shared options", *table(SHARED.values())]
    return "\n\n".join([HEAD.strip(), ", ".join(links), *parts, *common, *shared]) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
