"""Tell a model when it has made a call before, and got the same result."""

from msgspec.structs import replace

from mentals.core.ports import Request
from mentals.core.turns import Input, Part, Result
from mentals.models.parts import map_parts

_REMARK = "[You have made this very call before, and it gave the same result.]"


def with_repeats_marked(request: Request) -> Request:
    """A mark depends only on the turns before it, so each request still extends the last one."""
    receipts = {each.name for each in request.callables if not each.has_result}
    seen: set[tuple[str, str, str]] = set()

    def marked(part: Part) -> Part:
        if isinstance(part, Input):
            seen.clear()
        if not isinstance(part, Result) or part.flaw or part.again or part.images:
            return part
        if part.call.name in receipts and not part.failed:  # two equal messages may be meant
            return part
        made = part.call.name, repr(sorted(part.call.arguments.items())), part.text
        if made in seen:
            return replace(part, text=f"{part.text}\n{_REMARK}")
        seen.add(made)
        return part

    has_results = len(request.turns) > 1
    return replace(request, turns=map_parts(request.turns, marked)) if has_results else request
