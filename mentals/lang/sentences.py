"""This module splits English prose into sentences, and finds the quotations and paths in them."""

import re

QUOTATION = re.compile(r'"([^"\n]+)"|“([^”\n]+)”|`([^`\n]+)`|(?<!\w)[\'‘]([^\'’\n]+)[\'’](?!\w)')
FILE = re.compile(
    r"(?<![\w@/.*<>{}-])(?!(?:e\.g|i\.e|[ap]\.m)\b)(?:[\w.*<>{}-]{0,80}/){0,9}"
    r"[\w*<>{}-][\w.*<>{}-]{0,80}\.(?:properties|[A-Za-z][A-Za-z0-9]{0,5})\b(?![\w@/(])"
)
# These stand for a value in a quotation or a path: NAME, <name>, {name}, [name] or X.XX.
PLACEHOLDER = re.compile(
    r"<\w[\w .'-]*>|\{\w+(?::[\w.,+<>]+)?\}|\[[a-z_]{2,}\]|(?:(?<![A-Za-z])|(?<=\b[xv]))"
    r"(?:[NX]+(?:\.[NXYZ]+)+|(?!I\b|A (?!x )[a-z])[A-Z][A-Z_]*\d?)(?!\w)"
)
FENCED_BLOCK = re.compile(r"(?ms)^[ \t]*```(?:te?xt|csv|json)?\n.*?```")  # of data, and not of code
# What follows these words only shows a format.
AN_EXAMPLE = re.compile(
    r"(?i)\b((?<!would )(?<!['’]d )(?<!you )like\b|such as|for example|for instance|e\.g\."
    r"|in place of|in the style\b|sample:)"
)
_MARKER = re.compile(
    r"[ \t]*(?:[-*+•]|\d{1,2}[.)]|\d\.\d\.?(?= [A-Z])|[a-z][.)]|(?i:step) \d+[.:])[ \t]+"
)
_ABBREVIATIONS = ("e\\.g", "i\\.e", "[ap]\\.m", "etc", "vs", "approx", "incl", "Dr", "Mrs", "M[rs]")
# After a quotation that ends in a full stop, the sentence may go on in lower case.
_END = re.compile(
    "".join(rf"(?<!\b{each})" for each in _ABBREVIATIONS)
    + r"[.!?](?:(?= )|[\"”)](?= +[^a-z ]| +[\w/-]+\.\w))"
)
_ENGLISH = re.compile(
    r"(?i)\b(the|and|then|with|your|that|this|it|from|each|which|what"
    r"|read|write|send|ask|call|run|answer)\b"
)


def is_english(text: str) -> bool:
    return bool(_ENGLISH.search(text))


def quoted_text(quotation: re.Match[str]) -> str:
    return next(filter(None, quotation.groups()))


def outside_quotations(text: str) -> str:
    """Blank out the words of each quotation, and leave all other characters where they are."""

    def blank(quotation: re.Match[str]) -> str:
        inner = quotation[0][1:-1]
        end = inner[-1] if inner[-1] in ".!?" else "_"
        return f'"{"_" * (len(inner) - 1)}{end}"'

    return QUOTATION.sub(blank, text)


def sentences(prose: str) -> list[str]:
    """Return each sentence on one line, without the marker of a list."""
    found = []
    for item in _items(prose):
        start = 0
        for end in _END.finditer(outside_quotations(item)):
            found.append(item[start : end.end()].strip())
            start = end.end()
        found.append(item[start:].strip())
    return list(filter(None, found))


def _items(prose: str) -> list[str]:
    """Return the paragraphs and the items of lists. A line that was only wrapped is joined."""
    items = [""]
    for line in prose.splitlines():
        if marker := _MARKER.match(line):
            items.append(line[marker.end() :].strip())
        elif line.strip():
            items[-1] = f"{items[-1]} {line.strip()}".strip()
        else:
            items.append("")
    return items
