"""A draft is a script that is being written. It knows what may stand on its next line."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mentals.lang.flow import parse_python
from mentals.lang.instruction import INPUT

INDENT = "    "
_DEEPEST = 5
_EXIT = re.compile(r"(break|continue|return|fail)\b")


class Line(NamedTuple):
    """A line of code, or a comment."""

    depth: int
    text: str

    @classmethod
    def read(cls, text: str) -> "Line":
        return cls((len(text) - len(text.lstrip(" "))) // len(INDENT), text.strip())

    def __str__(self) -> str:
        return INDENT * self.depth + self.text

    @property
    def is_comment(self) -> bool:
        return self.text.startswith("#")

    @property
    def keyword(self) -> str:
        return re.split(r"\W", self.text, maxsplit=1)[0]

    @property
    def is_a_loop(self) -> bool:
        return self.keyword in ("for", "while")

    @property
    def opens_a_block(self) -> bool:
        return self.keyword in ("for", "while", "if", "elif", "else")

    def tree(self) -> ast.Module:
        """Parse the line by itself. Raises SyntaxError."""
        text = (
            "if 1:" if self.keyword == "else" else self.text.removeprefix("el" * self.opens_a_block)
        )
        tree: ast.Module = parse_python(f"{text} pass" if self.opens_a_block else text)
        return tree

    def names_set(self) -> set[str]:
        """Return the names that have a value after this line, which may only add to them."""
        match self.tree().body:
            case [ast.For(target) | ast.Assign([target]) | ast.AugAssign(target)]:
                return _roots(target)
            case [ast.Expr(ast.Call(ast.Attribute(owner, "append" | "extend" | "add")))]:
                return _roots(owner)
        return set()

    def names_needed(self) -> set[str]:
        """Return the variables that must have a value before this line."""
        nodes = list(ast.walk(self.tree()))
        functions = {node.func for node in nodes if isinstance(node, ast.Call)}
        own = {node.arg for node in nodes if isinstance(node, ast.arg)}
        own = own.union(*(_roots(it.target) for it in nodes if isinstance(it, ast.comprehension)))
        names = (node for node in nodes if isinstance(node, ast.Name) and node not in functions)
        read = {name.id for name in names if isinstance(name.ctx, ast.Load)} - own
        is_plain_assignment = re.match(r"[\w, ]+ = ", self.text)
        return read if is_plain_assignment or self.keyword == "for" else read - self.names_set()


def _roots(target: ast.expr) -> set[str]:
    match target:
        case ast.Name(name):
            return {name}
        case ast.Tuple(items):
            return {name for item in items for name in _roots(item)}
        case ast.Subscript(owner):
            return _roots(owner)
    return set()


@dataclass(frozen=True)
class Draft:
    """Holds the lines so far. The first of them, the `opening`, are not the model's."""

    opening: str
    lines: tuple[Line, ...] = ()

    def __str__(self) -> str:
        return self.opening + "".join(f"{line}\n" for line in self.lines)

    def __add__(self, line: Line) -> "Draft":
        return Draft(self.opening, (*self.lines, line))

    @cached_property
    def code(self) -> list[Line]:
        opening = (Line.read(each.partition("  # ")[0]) for each in self.opening.splitlines())
        return [line for line in (*opening, *self.lines) if not line.is_comment]

    @property
    def has_returned(self) -> bool:
        return any(line.depth == 0 and line.keyword == "return" for line in self.code)

    @property
    def is_whole(self) -> bool:
        """Tell whether the script could end here."""
        return not (self.code and self.code[-1].opens_a_block)

    def before_last_comment(self) -> "Draft":
        comments = [index for index, line in enumerate(self.lines) if line.is_comment]
        return Draft(self.opening, self.lines[: max(comments, default=0)])

    def depths(self) -> range:
        """Return the depths at which the next line may stand."""
        last = self.code[-1] if self.code else Line(0, "")
        if last.opens_a_block:
            return range(last.depth + 1, last.depth + 2)
        return range(last.depth if last.depth and _EXIT.match(last.text) else last.depth + 1)

    def may_open_a_block(self, depth: int) -> bool:
        return depth < _DEEPEST

    def may_branch(self, depth: int) -> bool:
        """Tell whether an `else` or an `elif` may stand at this depth."""
        before = next((line for line in reversed(self.code) if line.depth <= depth), None)
        return before is not None and before.depth == depth and before.keyword in ("if", "elif")

    def may_leave_loop(self, depth: int) -> bool:
        """A `break` makes sense only within a loop, and under a condition."""
        is_in_a_loop = any(line.is_a_loop for line in self._headers(len(self.code), depth))
        return is_in_a_loop and not self.is_right_in_a_loop(depth)

    def is_right_in_a_loop(self, depth: int) -> bool:
        """Tell whether a line at this depth would run in every round of a loop."""
        innermost = next(self._headers(len(self.code), depth), None)
        has_skips = any(line.keyword == "continue" for line in self.code)
        return innermost is not None and innermost.is_a_loop and not has_skips

    def names(self, depth: int | None = None) -> set[str]:
        """Return the variables that a line at this depth may read, or a line at any depth.

        Once a loop has run to its end, what it set in every round is only of the last item.
        """
        code, names = self.code, {INPUT} if f"# {INPUT} is" in self.opening else set()
        for index, line in enumerate(code):
            loop = line if line.keyword == "for" else next(self._headers(index, line.depth), None)
            start = next((n for n, each in enumerate(code) if each is loop), index)
            is_added_to = not re.match(r"for |[\w, ]+ = ", line.text)
            if depth is None or is_added_to or not _is_over(code, start, depth):
                names |= line.names_set()
        return names

    def _headers(self, index: int, depth: int) -> Iterator[Line]:
        """Yield the blocks around a line at this place, from the innermost."""
        for line in reversed(self.code[:index]):
            if line.depth < depth:
                depth = line.depth
                yield line


def _is_over(code: list[Line], start: int, depth: int) -> bool:
    """Tell whether a `for` loop without `break` starts there, and ends before the next line."""
    later = code[start + 1 :]
    end = next((n for n, line in enumerate(later) if line.depth <= code[start].depth), len(later))
    has_ended = end < len(later) or depth <= code[start].depth
    has_break = any(line.keyword == "break" for line in later[:end])
    return code[start].keyword == "for" and has_ended and not has_break
