"""These helpers script a model that plans, which is asked for one line at a time."""

from textwrap import dedent


def lines(script):
    """Return a script's lines as replies. A line `#` ends the code of a sentence."""
    return dedent(script).strip("\n").split("\n")


def procedure(prose, *tools):
    return f"# root\n## use: {', '.join(tools)}\n\n{prose}\n"
