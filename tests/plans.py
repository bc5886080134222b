"""These helpers script a model that plans."""

from textwrap import dedent


def drafts(script):
    """Return the replies for a list of drafts. One script stands for two drafts that are alike."""
    scripts = [script, script] if isinstance(script, str) else script
    return [dedent(each).strip("\n") + "\n```" for each in scripts if each]


def procedure(prose, *tools):
    return f"# root\n## use: {', '.join(tools)}\n\n{prose}\n"
