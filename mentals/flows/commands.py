"""This module makes sure that data in a compiled flow's shell command stays one word."""

import ast
import re
import shlex
from collections.abc import Iterator
from typing import TypeGuard

from mentals.flows.shell import DATA, danger_in, open_quote
from mentals.lang.flow import calls_of, parse_python
from mentals.lang.instruction import INPUT

BASH, PYTHON = "execute_bash_command", "execute_python_script"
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
        if not _has_data_only_as_values(list(_parts(script))):
            raise UnsafeCommand(
                "put a value into a script only as {value!r}, in an f-string, "
                "with no quotes around it"
            )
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
        lines[first : last + 1] = [before + _quoted(parts, tree).encode() + after]
        has_changed = True
    if has_changed and "shlex" in {it.id for it in ast.walk(tree) if _is_stored_name(it)}:
        raise UnsafeCommand("give no value the name shlex")
    needs_import = has_changed and not re.search(r"(?m)^import shlex$", code)
    return "import shlex\n" * needs_import + b"\n".join(lines).decode()


def _is_stored_name(node: ast.AST) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)


def _nodes_in_f_strings(tree: ast.Module) -> set[ast.AST]:
    f_strings = (node for node in ast.walk(tree) if isinstance(node, ast.JoinedStr))
    return {inner for node in f_strings for inner in ast.walk(node)}


def _first_arguments(tree: ast.Module, function: str, parameter: str) -> Iterator[ast.expr]:
    """Yield the expression of each call's argument, or that of the variable which holds it."""
    in_f_strings = _nodes_in_f_strings(tree)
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
    if isinstance(argument, ast.Name):
        mentions = [it for it in ast.walk(tree) if getattr(it, "id", None) == argument.id]
        if len(mentions) == 2:
            return _value_of(argument, tree)
    return argument


def _value_of(node: ast.expr, tree: ast.Module) -> ast.expr:
    """Follow a name that is set only once. Any other expression stands for itself."""
    if not isinstance(node, ast.Name) or node.id == INPUT:
        return node
    stored = [it.id for it in ast.walk(tree) if _is_stored_name(it)]
    parameters = [it.arg for it in ast.walk(tree) if isinstance(it, ast.arg)]
    if [*stored, *parameters].count(node.id) == 1:
        for statement in ast.walk(tree):
            match statement:
                case ast.Assign([ast.Name(target)], value) if target == node.id:
                    return value
    return node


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
        case ast.Call(ast.Attribute(ast.Name("shlex"), "join"), [ast.List(words)]) if words:
            yield from _word(words[0])
            for word in words[1:]:
                yield " "
                yield from _word(word)
        case _:
            yield node


def _word(item: ast.expr) -> Iterator[Part]:
    """Yield an item of the list that is given to `shlex.join`."""
    match item:
        case ast.Constant(str(text)):
            yield shlex.quote(text)
        case ast.Starred(items):
            yield parse_python(f"shlex.join({ast.unparse(items)})", "eval").body
        case _:
            yield item


def _has_data_only_as_values(parts: list[Part]) -> bool:
    """Tell whether all data in a script is a whole repr, outside its strings and comments."""
    data = [part for part in parts if not isinstance(part, str)]
    for part in data:
        is_repr = isinstance(part, ast.FormattedValue) and part.conversion == ord("r")
        if not is_repr or getattr(part, "format_spec", None):
            return False
    try:
        script = parse_python("".join(it if isinstance(it, str) else "_data_" for it in parts))
    except SyntaxError:
        return not data
    in_f_strings = _nodes_in_f_strings(script)
    names = (it for it in ast.walk(script) if isinstance(it, ast.Name) and it not in in_f_strings)
    return sum(name.id == "_data_" for name in names) == len(data)


def _is_the_authors(command: ast.expr, prose: str) -> bool:
    """Tell whether the whole command is a variable that the prose says to run."""
    match command:
        case ast.Subscript(ast.Name("variables"), ast.Constant(str(name))):
            slot = re.escape(f"{{{{{name}}}}}")
            return bool(re.search(rf"(?i)\b(run|execute)( the command)?:? `?{slot}", prose))
    return False


def _quoted(parts: list[Part], tree: ast.Module) -> str:
    """Return an expression for the command, in which each piece of data is quoted."""
    if danger := danger_in("".join(it if isinstance(it, str) else DATA for it in parts)):
        raise UnsafeCommand(danger)
    pieces, seen = [], ""
    for part in parts:
        if isinstance(part, str):
            pieces.append(repr(part))
            seen += part
            continue
        quote = open_quote(seen)  # it is closed around the data, which has quotes of its own
        word = _quoted_data(part, tree, is_in_quotes=bool(quote))
        pieces += [repr(quote), word, repr(quote)] if quote else [word]
        seen += DATA
    return " + ".join(pieces)


def _quoted_data(part: ast.expr, tree: ast.Module, is_in_quotes: bool) -> str:
    """Return an expression for the data that is quoted exactly once."""
    if isinstance(part, ast.FormattedValue):
        if part.format_spec:
            return f"shlex.quote({ast.unparse(ast.JoinedStr([part]))})"
        part = part.value
    match part:
        case ast.Call(ast.Attribute(ast.Name("shlex"), "quote"), [inner]):
            part = inner
    text, value = ast.unparse(part), _value_of(part, tree)
    match value:
        case ast.Call(ast.Attribute(ast.Name("shlex"), "quote" | "join")):
            return text
        case ast.Call(ast.Attribute(ast.Constant(" "), "join")) if not is_in_quotes:
            raise UnsafeCommand("to put several words into a command, use shlex.join(words)")
    if re.search(r"\bquote\(", ast.unparse(value)) and _imports_shlex(tree):
        raise UnsafeCommand("put data into a command as it is, since it will be quoted for you")
    return f"shlex.quote({text})" if text == INPUT else f"shlex.quote(str({text}))"


def _imports_shlex(tree: ast.Module) -> bool:
    imports = (it for it in ast.walk(tree) if isinstance(it, ast.Import | ast.ImportFrom))
    return any("shlex" in ast.unparse(each) for each in imports)
