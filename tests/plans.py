"""These helpers script a model that plans."""

from textwrap import dedent


class Names(str):
    """This is what the model says of the columns in a row, before it writes a draft."""


def drafts(script):
    """Return the replies for a list of drafts. One script stands for two drafts that are alike."""
    scripts = [script, script] if isinstance(script, str) else script
    return [_reply(each) for each in scripts if each]


def _reply(text):
    if isinstance(text, Names):
        return f"# In this row, {text}."
    return dedent(text).strip("\n") + "\n```"


def procedure(prose, *tools):
    return f"# root\n## use: {', '.join(tools)}\n\n{prose}\n"
