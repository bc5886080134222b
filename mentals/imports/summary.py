"""Say what each import from git is pinned to, and what it lets a run do."""

from collections.abc import Iterator
from dataclasses import replace

from mentals.imports.lock import Locking
from mentals.lang.permissions import grants
from mentals.lang.program import Program
from mentals.lang.sources import as_git_path, top_of


def describe_imports(program: Program, lock: Locking) -> Iterator[str]:
    """Yield a line for each repository, and below it one for each instruction taken from it."""
    paths = (as_git_path(path) for links in program.sources.links.values() for path in links)
    edges = [(it.key, use) for it in program.instructions.values() for use in it.edges()]
    for key in dict.fromkeys((path.url, path.ref) for path in paths if path):
        pin, before = lock.pins[key], lock.before.get(key)
        change = "new" if before is None else "unchanged"
        if before and before != pin:
            change = f"was {before.commit[:12]}"
        yield f"{pin.url}@{pin.ref}: {pin.commit[:12]} ({change})"
        top = f"git+{pin.commit}"
        taken = {
            use.name: program.target(use)
            for caller, use in edges
            if use.target and top_of(use.target.file) == top != top_of(caller.file)
        }
        for name, instruction in taken.items():
            reached = grants(replace(program, root=instruction))
            abilities = (f"{each.name} ({', '.join(each.kinds)})" for each in reached if each.kinds)
            yield f"  {name}: {', '.join(dict.fromkeys(abilities)) or 'needs no permission'}"
