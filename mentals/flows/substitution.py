"""This part of a flow's prelude gives `re.sub` and a pattern's `sub` Python's meaning.

Monty's own takes no function, and silently misreads escapes in the replacement.
"""

SUBSTITUTION = r"""
def _with_sub(owner):
    import re
    if _isinstance(owner, re.Pattern):
        return _Pattern(owner)
    return _Re() if _repr(owner) == _repr(re) else owner

class _Re:
    def sub(self, pattern, repl, string, count=0, flags=0):
        import re
        return _Pattern(re.compile(pattern, flags)).sub(repl, string, count)

class _Pattern:
    def __init__(self, pattern):
        self.pattern = pattern

    def sub(self, repl, string, count=0):
        is_text = _isinstance(repl, _str)
        if is_text and "\\" not in repl:
            return self.pattern.sub(repl, string, count)
        replace = _template(repl) if is_text else repl
        matches = self.pattern.finditer(string)
        pieces, end = [], 0
        for match in matches[:count] if count else matches:
            pieces += [string[end : match.start()], replace(match) or ""]
            end = match.end()
        return "".join(pieces) + string[end:]

_ESCAPES = {r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\f": "\f", r"\v": "\v", r"\\": "\\"}

def _template(text):
    import re
    parts = re.findall(r"(?s)\\g<(\w+)>|\\([1-9][0-9]?)|(\\.?|[^\\]+)", text)

    def fill(match, group, literal):
        if not group:
            return _ESCAPES.get(literal, literal)
        return match.group(_int(group) if group.isdigit() else group) or ""

    return lambda match: "".join([fill(match, name or n, literal) for name, n, literal in parts])
"""
