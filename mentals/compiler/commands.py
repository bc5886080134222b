"""This module makes sure that data in a compiled flow's shell command stays one word."""

import ast
import re
from collections.abc import Iterator
from typing import TypeGuard

from mentals.lang.flow import calls_of, parse_python

BASH, PYTHON = "execute_bash_command", "execute_python_script"
# After any of these, the shell's quotes no longer say what is code and what is data.
_REREADS = re.compile(
    r"`|<<|\$[({\[']|\(\(|\[\[|(^|\s)#|\b(eval|ssh|let|xargs|awk|sed)\b"
    r"|\b(\w*sh|python[\d.]*|perl|ruby|node)\s+(-\S+\s+)*-\w*[ce]\b"
)
_INTO_AN_INTERPRETER = re.compile(r"\|\s*(\w*sh|python[\d.]*|perl|ruby|node|xargs)\s*($|[-;&|])")
_COMMAND_STARTS = re.compile(r"(^|[;&|(\n]|\b(do|then|else|sudo|env|exec))\s*['\"]?$")
_WRITE_PLAINLY = "write each command as one string or f-string, right in the call"
Part = str | ast.expr  # text of the command, or an expression that gives data


class UnsafeCommand(Exception):
    """A flow builds a command in a way that cannot be made safe. The message says what to do."""


def with_quoted_commands(code: str, prose: str) -> str:
    """Return the code with all data in its commands quoted. Raises UnsafeCommand."""
    tree = parse_python(code)
    for node in ast.walk(tree):
        is_runner = isinstance(node, ast.Name) and node.id in (BASH, PYTHON)
        if is_runner and node not in [call.func for call in calls_of(tree, ast.unparse(node))]:
            raise UnsafeCommand(f"call {ast.unparse(node)} directly, and do not pass it around")
    for script in _first_arguments(tree, PYTHON, "script"):
        if not all(isinstance(part, str) or _is_repr(part) for part in _parts(script)):
            raise UnsafeCommand("put a value into a script only as {value!r}, in an f-string")
    lines, has_changed = code.encode().split(b"\n"), False
    commands = set(_first_arguments(tree, BASH, "command"))
    for command in sorted(commands, key=lambda it: (it.lineno, it.col_offset), reverse=True):
        parts = list(_parts(command))
        if all(isinstance(part, str) for part in parts) or _is_the_authors(command, prose):
            continue
        if any(other in ast.walk(command) for other in commands - {command}):
            raise UnsafeCommand("run one command at a time, and keep its result in a variable")
        first, last = command.lineno - 1, (command.end_lineno or 0) - 1
        before, after = lines[first][: command.col_offset], lines[last][command.end_col_offset :]
        lines[first : last + 1] = [before + _quoted(parts).encode() + after]
        has_changed = True
    if has_changed and "shlex" in {it.id for it in ast.walk(tree) if _is_stored_name(it)}:
        raise UnsafeCommand("give no value the name shlex")
    needs_import = has_changed and not re.search(r"(?m)^import shlex$", code)
    return "import shlex\n" * needs_import + b"\n".join(lines).decode()


def _is_stored_name(node: ast.AST) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)


def _first_arguments(tree: ast.Module, function: str, parameter: str) -> Iterator[ast.expr]:
    """Yield the expression of each call's argument, or that of the variable which holds it."""
    in_f_strings = {
        inner
        for node in ast.walk(tree)
        if isinstance(node, ast.JoinedStr)
        for inner in ast.walk(node)
    }
    for call in calls_of(tree, function):
        named = [each.value for each in call.keywords if each.arg == parameter]
        is_spread = any(each.arg is None for each in call.keywords)
        for argument in [*call.args[:1], *named]:
            is_spread |= isinstance(argument, ast.Starred)
            if call in in_f_strings and not isinstance(argument, ast.Constant):
                raise UnsafeCommand("run the command first, and keep its result in a variable")
            yield _only_value(argument, tree)
        if is_spread:
            raise UnsafeCommand(_WRITE_PLAINLY)


def _only_value(argument: ast.expr, tree: ast.Module) -> ast.expr:
    """Follow a name that is set once and read once, as in `command = f"..."`."""
    name = getattr(argument, "id", None)
    mentions = [
        it for it in ast.walk(tree) if name in (getattr(it, "id", 0), getattr(it, "arg", 0))
    ]
    for node in ast.walk(tree) if name and len(mentions) == 2 else ():
        match node:
            case ast.Assign([ast.Name(target)], value) if target == name:
                return value
    return argument


def _parts(node: ast.expr) -> Iterator[Part]:
    match node:
        case ast.Constant(str(text)):
            yield text
        case ast.JoinedStr(values):
            for value in values:
                yield from _parts(value)
        case ast.BinOp(left, ast.Add(), right):
            yield from _parts(left)
            yield from _parts(right)
        case _:
            yield node


def _is_repr(part: ast.expr) -> bool:
    return isinstance(part, ast.FormattedValue) and part.conversion == ord("r")


def _is_the_authors(command: ast.expr, prose: str) -> bool:
    """Tell whether the whole command is a variable that the prose says to run."""
    match command:
        case ast.Subscript(ast.Name("variables"), ast.Constant(str(name))):
            slot = re.escape(f"{{{{{name}}}}}")
            return bool(re.search(rf"(?i)\b(run|execute)( the command)?:? `?{slot}", prose))
    return False


def _quoted(parts: list[Part]) -> str:
    """Return an expression for the command, in which each piece of data is quoted."""
    pieces, seen = [], ""
    if _INTO_AN_INTERPRETER.search("".join(it if isinstance(it, str) else "x" for it in parts)):
        raise UnsafeCommand("do not pipe data into a shell or an interpreter")
    for part in parts:
        if isinstance(part, str):
            pieces.append(repr(part))
            seen += part
            continue
        if _COMMAND_STARTS.search(seen):
            raise UnsafeCommand(f"data must not be the command itself; {_WRITE_PLAINLY}")
        if _REREADS.search(seen) or seen.endswith(("\\", "$")):
            raise UnsafeCommand("use data only as a plain argument of a simple command")
        quote = _open_quote(seen)  # it is closed around the data, which has quotes of its own
        word = f"shlex.quote({_as_text(part)})"
        pieces += [repr(quote), word, repr(quote)] if quote else [word]
        seen += "x"
    return " + ".join(pieces)


def _open_quote(command: str) -> str:
    """Return the kind of quote that is open at the end of this start of a command."""
    rest = re.sub(r"""(?s)\A(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\\'"])*+""", "", command)
    return rest[:1]


def _as_text(part: ast.expr) -> str:
    """Return an expression for the data as text, without any quoting that the model has added."""
    if isinstance(part, ast.FormattedValue):
        if part.format_spec:
            return ast.unparse(ast.JoinedStr([part]))
        part = part.value
    match part:
        case ast.Call(ast.Attribute(ast.Name("shlex"), "quote"), [inner]):
            part = inner
    return ast.unparse(part) if ast.unparse(part) == "input" else f"str({ast.unparse(part)})"
