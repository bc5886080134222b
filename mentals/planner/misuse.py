"""This module finds the values that a script leaves unused, or uses in the wrong place."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from mentals.lang.flow import bound_names, calls_of, names_in, python_name
from mentals.lang.instruction import INPUT
from mentals.lang.sentences import outside_quotations
from mentals.planner.faults import Fault
from mentals.planner.omissions import strings_in
from mentals.planner.procedure import QUESTION, Procedure
from mentals.planner.templates import LABEL

_ASKING = ("judge", "choose", "generate", "confirm", "user_input")
_AGAIN = re.compile(r"(?i)\b(again|twice|second|re-?(try|run|check)|more)")
_BARE_WORDING = re.compile(r"\b[A-Z]{3,}(?:[ :(=>-]{1,4}[A-Z]{3,}\b)+")
_THE_LAST = re.compile(r"(?i)(?<!after the )\b(last|latest|final)\b(?! (line|answer|reply))")
_RUNNING = re.compile(
    r"(?i)\b(running|so far|balance|cumulative|level|remain\w*|left|current\w*|new total|until"
    r"|after (each|every)|to date|reach\w*|start\w* (at|with|from)|next|offset)\b"
)


def misused_values(tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    yield from _unused_values(tree, procedure)
    yield from _idle_counters(tree)
    yield from _broken_loops(tree)
    yield from _steps_after_their_loop(tree, procedure)
    yield from _repeated_commands(tree, procedure)
    yield from _misread_replies(tree, procedure)
    yield from _second_rounds(tree, procedure)
    yield from _copied_placeholders(tree, procedure)
    if not _RUNNING.search(procedure.text):
        yield from _running_totals(tree)


def _broken_loops(tree: ast.Module) -> Iterator[Fault]:
    """Find a loop that cannot get past its first item, or a filter that never looks at its own."""
    for node in ast.walk(tree):
        match node:
            case ast.For(body=[*steps, ast.Return(ast.expr())]):
                if not any(_contains(step, ast.Continue) for step in steps):
                    yield Fault("it answers in the first round of a loop")
            case ast.ListComp(_, [loop]) | ast.GeneratorExp(_, [loop]) if loop.ifs:
                tested = {name for test in loop.ifs for name in names_in(test)}
                if not tested & {*names_in(loop.target), *_ASKING, "run"}:
                    yield Fault("it puts every item of a list to the same test")


def _steps_after_their_loop(tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    """Find a value of one item that is used after its loop, where it is that of the last item."""
    if _THE_LAST.search(outside_quotations(procedure.text)):
        return
    for position, loop in enumerate(tree.body):
        if isinstance(loop, ast.For) and not _contains(loop, ast.Break):
            left_over = _set_in_each_round(loop, tree.body[:position])
            for statement in tree.body[position + 1 :]:
                left_over -= bound_names(statement)
                if used := left_over & names_in(statement):
                    yield Fault(f"it takes a step only for the last `{min(used)}`")


def _set_in_each_round(loop: ast.For, earlier: list[ast.stmt]) -> set[str]:
    """Return the variables that carry nothing over from one round to the next."""
    names, seen = names_in(loop.target), set[str]()
    set_before = {name for statement in earlier for name in bound_names(statement)}
    if _contains(loop, ast.Continue):  # a later line may keep the best item so far
        seen |= set_before
    appended = {name for name in names_in(loop) if any(_lines_that_append(loop, name))}
    carried = (bound_names(loop) | appended) & set_before
    for statement in loop.body:
        if isinstance(statement, ast.Assign) and not names_in(statement.value) & carried - names:
            names |= bound_names(statement) - seen - names_in(statement.value)
        seen |= names_in(statement)
    return names


def _contains(statement: ast.stmt, kind: type[ast.stmt]) -> bool:
    return any(isinstance(each, kind) for each in ast.walk(statement))


def _repeated_commands(tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    """Find a command that is run for every item again, only for a count or a sum."""
    lists = (it for it in ast.walk(tree) if isinstance(it, ast.ListComp | ast.GeneratorExp))
    in_lists = {call for each in lists for call in calls_of(each, "run")}
    commands = {call: re.sub(r"\{.*?\}", "", ast.unparse(call)) for call in calls_of(tree, "run")}
    counts = Counter(commands.values())
    if not _AGAIN.search(procedure.text) and any(counts[commands[it]] > 1 for it in in_lists):
        yield Fault("it runs a command twice for each item")


def _misread_replies(tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    """Find a test for a yes that nobody would say."""
    if procedure.choices and len(procedure.demands_to("ask")) == 1:
        for node in (each for each in ast.walk(tree) if isinstance(each, ast.Compare)):
            is_a_field = re.match(r"\w+(\[|\.get)", ast.unparse(node.left))
            if "'yes'" in ast.unparse(node.comparators[0]) and not is_a_field:
                reminder = f"The reply is {' or '.join(sorted(procedure.choices))}."
                yield Fault("it expects a yes where the reply is a choice", reminder)


def _copied_placeholders(tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    """Prose may give a wording with no quotation marks, as in: add CITY (COUNTRY) to a file."""
    f_strings = (node for node in ast.walk(tree) if isinstance(node, ast.JoinedStr))
    parts = (part for each in f_strings for part in each.values if isinstance(part, ast.Constant))
    copied = set(re.findall(r"\w+", " ".join(str(part.value) for part in parts)))
    for wording in _BARE_WORDING.findall(outside_quotations(procedure.text)):
        for word in copied.intersection(re.findall(r"\w+", wording)):
            if word.lower() in bound_names(tree) and not LABEL.fullmatch(word):
                yield Fault(f"it does not fill in {word}", f"{word} stands for {word.lower()}.")


def _second_rounds(tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    """Find a person or a helper that is asked about every item again, only for a count or a sum."""
    asked = [python_name(each.target) for each in procedure.demands_to("call")]
    asked += [QUESTION] * len(procedure.demands_to("ask"))
    rounds = Counter(pair for statement in tree.body for pair in _names_in_loops(statement))
    for (name, _), times in rounds.items():
        if times > 1 and asked.count(name) == 1:
            yield Fault(f"it calls `{name}` twice for each item")


def _names_in_loops(statement: ast.stmt) -> set[tuple[str, str]]:
    """Pair each name in a statement with each variable that the statement goes through."""
    nodes = list(ast.walk(statement))
    loops = (each.iter for each in nodes if isinstance(each, ast.For | ast.comprehension))
    lists = [each.id for each in loops if isinstance(each, ast.Name)]
    return {(each.id, it) for each in nodes if isinstance(each, ast.Name) for it in lists}


def _running_totals(tree: ast.Module) -> Iterator[Fault]:
    """A sum that is put out for each item, while it still grows, is mistaken for the item's own."""
    for loop in (node for node in tree.body if isinstance(node, ast.For)):
        nodes = list(ast.walk(loop))
        sums, resets = set[str](), set[str]()
        for node in nodes:
            match node:
                case ast.AugAssign(_, _, ast.Constant()):  # a counter, and no sum
                    pass
                case ast.AugAssign(ast.Name(name), ast.Add()):
                    sums.add(name)
                case ast.Assign([ast.Name(name)]):
                    resets.add(name)
        last = {it for node in nodes if isinstance(node, ast.Return) for it in ast.walk(node)}
        for node in (each for each in nodes if each not in last):
            match node:
                case ast.FormattedValue(ast.Name(name)) if name in sums - resets:
                    yield Fault(f"it gives the growing sum `{name}` for each item")


def _unused_values(tree: ast.Module, procedure: Procedure) -> Iterator[Fault]:
    """Data, an answer or a figure that nothing reads shows that a step is missing."""
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
    texts, inputs = strings_in(tree), [name for name in names if name.id == INPUT]
    reads = (*calls_of(tree, "load"), *calls_of(tree, "read_file"))
    builds_paths = any(isinstance(it, ast.JoinedStr) for call in reads for it in call.args)
    for source in (each for each in procedure.sources if each.is_needed and not builds_paths):
        is_read_again = texts.count(source.path) > source.is_preloaded or (
            "/*" in source.path and source.path.partition("/*")[0] in texts
        )
        is_read_again = is_read_again or (source.expression == f"load({INPUT})" and len(inputs) > 1)
        if source.variable and source.variable not in read and not is_read_again:
            yield Fault(f"it never uses {source.path or source.variable}")
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name(function))):
                if name not in read and function in _ASKING:
                    yield Fault(f"it never uses `{name}`")
            case ast.Assign([ast.Name(name)], ast.Constant(int(figure) | float(figure))):
                if name not in {*read, "max_tries"} and figure not in (0, 1):
                    yield Fault(f"it never uses `{name}`")


def _idle_counters(tree: ast.Module) -> Iterator[Fault]:
    """A counter or a list that is read and never added to gives a wrong result quietly."""
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    owners = (
        node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute | ast.Subscript)
    )
    changed = {getattr(each, "id", "") for each in owners}

    def is_set_once_and_read(name: str) -> bool:
        mentions = [type(each.ctx) for each in names if each.id == name]
        return mentions.count(ast.Store) == 1 and ast.Load in mentions

    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Constant(0) | ast.List([]) | ast.Dict([])):
                if is_set_once_and_read(name) and name not in changed:
                    yield Fault(f"it never adds to `{name}`")
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("len"), [ast.Name(items)])):
                lines = list(_lines_that_append(tree, items))
                later = [it for it in lines if it > statement.lineno]
                is_a_snapshot = any(it < statement.lineno for it in lines)
                if later and is_set_once_and_read(name) and not is_a_snapshot:
                    yield Fault(f"it adds to `{items}`, and never to `{name}`")


def _lines_that_append(tree: ast.AST, name: str) -> Iterator[int]:
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name(owner), "append") if owner == name:
                yield node.lineno
