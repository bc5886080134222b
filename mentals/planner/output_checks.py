"""This module compares what a script has put out in a dry run with the wordings of the prose."""

import re
from collections.abc import Iterator

from mentals.lang.demands import SERIAL_NUMBER, WRITING
from mentals.planner.faults import Fault
from mentals.planner.pretence import Effects, Pretence
from mentals.planner.procedure import Procedure
from mentals.planner.wordings import pattern_for, pattern_like, sample_lines

_LONGEST_LINE = 200


def faults_in_output(host: Pretence, procedure: Procedure, input: str) -> Iterator[Fault]:
    yield from _stray_spaces(host.effects, "\n".join(["", input, *host.originals.values()]))
    yield from _missing_wordings(host.effects, procedure)
    yield from _misnumbered_files(host.effects, procedure)
    if not host.has_made_up_a_text:  # which may stand where a number belongs
        yield from _lines_unlike_samples(host.effects, procedure)
        yield from _missing_numbers(host.effects, procedure)


def _stray_spaces(effects: Effects, data: str) -> Iterator[Fault]:
    """A space that the data does not have shows that a line was cut in the wrong place."""
    for line in "\n".join([*effects.output, *effects.added_texts().values()]).split("\n"):
        if re.match(r" \S", line) and f"\n{line}" not in data:
            yield Fault("it starts a line with a stray space")


def _missing_wordings(effects: Effects, procedure: Procedure) -> Iterator[Fault]:
    for path, text in effects.added_texts().items():
        demands = [each for each in procedure.demands_to(*WRITING) if each.target in (path, "")]
        wordings = {each for demand in demands for each in demand.texts}
        is_worded = all(it.texts for it in demands) and any(it.target for it in demands)
        has_one = any(re.search(pattern_for(each, procedure), text) for each in wordings)
        if text.strip() and is_worded and not has_one:
            yield Fault(f"it writes no line like `{min(wordings)}` to {path}")


def _misnumbered_files(effects: Effects, procedure: Procedure) -> Iterator[Fault]:
    """Where the prose has "part01.txt, part02.txt and so on", part1.txt is another file."""
    for series in procedure.modes:
        pattern = r"\d+".join(map(re.escape, series.split(SERIAL_NUMBER)))
        named = re.search(pattern, procedure.text)
        written = [path for path in effects.files if re.fullmatch(pattern, path)]
        if SERIAL_NUMBER in series and named and written and named[0] not in written:
            yield Fault(f"it never writes {named[0]}", f"The first file is exactly {named[0]}.")


def _lines_unlike_samples(effects: Effects, procedure: Procedure) -> Iterator[Fault]:
    """Yield a fault for a file that has no line like the one that the prose shows."""
    added = effects.added_texts()
    for path, sample in sample_lines(procedure):
        lines = [line[:_LONGEST_LINE] for line in added.get(path, "").splitlines() if line]
        is_only_a_header = lines == [procedure.headers.get(path)]
        if lines and not is_only_a_header and not any(map(pattern_like(sample).match, lines)):
            reminder = f'Each line of {path} is exactly like "{sample}".'
            yield Fault(f"it writes no line like `{sample}` to {path}", reminder)


def _missing_numbers(effects: Effects, procedure: Procedure) -> Iterator[Fault]:
    """Yield a fault for an answer that has a list or a word where its wording has N."""
    if effects.ending != "answered" or not (answer := effects.output[-1][:_LONGEST_LINE]):
        return
    wordings = [text for each in procedure.demands_to("answer", "tell") for text in each.texts]
    meant = [each for each in wordings if re.fullmatch(pattern_for(each, procedure), answer)]
    with_numbers = (pattern_for(each, procedure, wants_numbers=True) for each in meant)
    if meant and not any(re.fullmatch(each, answer) for each in with_numbers):
        yield Fault(f"it gives no number in `{meant[0]}`")
