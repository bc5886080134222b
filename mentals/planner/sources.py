"""This module finds the files and folders that a procedure reads, and looks at their layout."""

import builtins
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from mentals.lang.demands import Sentence
from mentals.lang.flow import python_name
from mentals.lang.instruction import INPUT, Instruction
from mentals.planner.layouts import Layout, layout_of
from mentals.planner.library.parsing import plan_entry, plan_parse
from mentals.planner.library.values import plan_is_number
from mentals.planner.paths import paths_read, stands_for_many
from mentals.planner.samples import keys_in, sample_of, words_in_rows

READ, LIST = "read_file", "list_files"
# This calls a tool that only reads. It gives None if the call fails or the tool may not be used.
Look = Callable[[str, str], Awaitable[str | None]]

_STEM = re.compile(
    r"(?i:extension|suffix|\bnamed (after|for|by)|\bcalled|\bstem\b|name is|\bone file (per|for)"
    r"|\bfile per\b|without (the |its )?\.\w)|\b[A-Z]{2,}\.\w"
)
_WHOLE_TEXT = re.compile(r"(?i)\b(texts?|contents?|words?|characters|decide|judge|whether|copy)\b")
_SUFFIX = re.compile(
    r"(?<![\w/])`?\*?(\.[a-z]\w{0,5})`? files?\b|\(\*(\.\w+)\)"
    r"|\bend(?:s|ing)? (?:in|with) [`\"]?(\.\w+)"
)
_WHOLE_LINES = re.compile(
    r"(?i)\b(lines? (that|which|containing|starting|beginning|mentioning)|whole lines?)\b"
)
_STRING = r'"(?:[^"\\]|\\.)*"'
_SHOWN_VALUE = re.compile(rf"(?P<key>{_STRING}:)|{_STRING}|(?P<number>-?\d[\d.]*)")
_MOST_SOURCES, _FILES_SAMPLED, _NAMES_TRIED, _LONGEST_PATH = 6, 20, 30, 200


class Source(NamedTuple):
    """A source is a file, a folder or the input, as the model is told of it."""

    path: str  # empty for the input itself
    variable: str
    expression: str  # which loads it
    layout: Layout
    suffix: str | None  # of the files in a folder
    sample: str
    keys: tuple[str, ...]
    has_free_text: bool
    is_preloaded: bool = True  # no earlier step can change it
    is_needed: bool = True  # a script must use it
    size: int = 0  # in rows, lines or files
    cells: frozenset[str] = frozenset()  # its values that are one word, which a script may test for

    @property
    def shape(self) -> str:
        """Return all that a script depends on, and none of the content."""
        types = _SHOWN_VALUE.sub(
            lambda it: it["key"] or ("0" if it["number"] else '""'), self.sample
        )
        return repr((self.expression, self.layout, self.suffix, types.replace(", ...", "")))


async def find_sources(
    sentences: Sequence[Sentence],
    input: str | None,
    about_input: str,
    helpers: Mapping[str, Instruction],
    look: Look,
) -> list[Source]:
    """Return the input and what the sentences name, as far as it exists."""
    sources, prose = [], " ".join(each.text for each in sentences)
    taken = {*helpers, INPUT}
    have_effects = not all(each.only_reads() for each in helpers.values())
    if input is not None:
        sources.append(_input_source(input, about_input))
        is_a_path = len(input) <= _LONGEST_PATH and re.fullmatch(r"[^\n*?\[{]+", input.strip())
        if is_a_path and (source := await _source_at(input.strip(), prose, look)):
            variable = "files" if source.suffix is not None else "data"
            sources.append(source._replace(variable=variable, expression=f"load({INPUT})"))
    mentions = paths_read(sentences, have_effects)
    names = Counter(PurePosixPath(each.path).name for each in mentions)
    patterns = [each.path for each in mentions if stands_for_many(each.path)]
    for path, is_unchanged, is_needed in (each for each in mentions if each.path not in patterns):
        if len(sources) < _MOST_SOURCES and (source := await _source_at(path, prose, look)):
            variable, place = source.variable, PurePosixPath(path)
            if names[place.name] > 1 and place.parent.name:
                variable = python_name(f"{place.parent.name}_{place.stem}".lower())
            variable = _unused(variable, {*taken, *(each.variable for each in sources)})
            sources.append(
                source._replace(variable=variable, is_preloaded=is_unchanged, is_needed=is_needed)
            )
    for pattern in patterns:
        if source := await _one_of_many(PurePosixPath(pattern), sources, look):
            sources.append(source)
    own = (each for each in sources if not _is_in_a_folder(each, sources))
    return sorted(own, key=lambda each: each.expression)


def _is_in_a_folder(source: Source, sources: Sequence[Source]) -> bool:
    """Tell whether it is only named to show what another source holds, as *.py may be."""
    folders = [it.path.partition("/*")[0] for it in sources if it.suffix is not None]
    if source.path.startswith("*"):
        return any(not folder.startswith("*") for folder in folders)
    return not source.is_needed and source.path.rpartition("/")[0] in folders and not source.suffix


def _unused(name: str, taken: Collection[str]) -> str:
    if name.startswith("plan_"):  # as the library's names do
        return f"data_{name}"
    return f"{name}_data" if name in taken or hasattr(builtins, name) else name


def _input_source(text: str, about: str) -> Source:
    """`about` is what the instruction says of its input."""
    if "\n" in text.strip() or text.lstrip().startswith(("{", "[")):
        layout = layout_of([text], "", is_folder=False)
    elif re.search(r"(?i)\b(comma|list of)", about):
        layout = Layout("items", "," if "," in text or "comma" in about.lower() else " ")
    else:
        layout = Layout("value")
    source = Source("", INPUT, "", layout, None, "", (), False)
    value = plan_parse(text, *layout)
    if layout.kind == "value":  # a model that saw the value would write it into the script
        return source._replace(sample="a number" if plan_is_number(value) else "a text")
    return _described(source, value)


async def _source_at(path: str, prose: str, look: Look) -> Source | None:
    place = PurePosixPath(path)
    name = python_name((place.parent.name if "*" in path else place.stem).lower() or "files")
    source = Source(path.rstrip("/"), name, f'load("{path}")', Layout(""), None, "", (), False)
    if (text := await look(READ, path)) is not None:
        layout = _as_spoken_of(layout_of([text], place.suffix.lower(), False), text, prose)
        value = plan_parse(text, *layout)
        return _described(source._replace(layout=layout), value)
    listed = map(PurePosixPath, (await look(LIST, path) or "").splitlines())
    files = [file for file in listed if not file.name.startswith(".")]
    if not files or (place.suffix and "*" not in path):  # a name matches in other folders too
        return None
    if "/" not in path and "*" not in path and any(file.parts[0] != path for file in files):
        return None
    wanted = {"".join(each) for each in _SUFFIX.findall(prose)} & {file.suffix for file in files}
    if len(wanted) == 1 and "*" not in path:
        return await _source_at(f"{source.path}/*{min(wanted)}", prose, look)
    [(suffix, _)] = Counter(file.suffix.lower() for file in files).most_common(1)
    alike = [str(file) for file in files if file.suffix.lower() == suffix][:_FILES_SAMPLED]
    read = {file: await look(READ, file) for file in alike}
    if all(text is None for text in read.values()):
        names = [plan_entry(str(file), "", "names", "") for file in files]
        return _described(source._replace(layout=Layout("names"), suffix=suffix), names)
    texts = {file: text or "" for file, text in read.items()}
    layout = layout_of(list(texts.values()), suffix, is_folder=True)
    if layout.kind == "headed" and _WHOLE_LINES.search(prose):
        layout = Layout("lines")
    entries = [plan_entry(file, text, *layout) for file, text in texts.items() if text.strip()]
    if not entries:
        return None
    # A field that is of no use to the prose would only mislead the model.
    unshown = {"stem"} if not _STEM.search(prose) else set()
    has_namesakes = len({file.name for file in files}) < len(files)
    if not (has_namesakes or re.search(r"(?i)\bpaths?\b", prose)):
        unshown.add("path")
    has_own_text = entries[0]["text"] not in map(str.strip, texts.values())  # a field of that name
    if not (layout.kind in ("text", "headed") or has_own_text or _WHOLE_TEXT.search(prose)):
        unshown.add("text")
    shown = [{key: it[key] for key in it if key not in unshown} for it in entries]
    return _described(source._replace(layout=layout, suffix=suffix), shown)


def _as_spoken_of(layout: Layout, text: str, prose: str) -> Layout:
    """Where a file fits two layouts, take the one that the prose has in mind."""
    if layout.kind == "pairs" and re.search(r"(?i)\blines\b", prose):
        return Layout("lines")  # the model would take a dict for its lines
    if layout.kind == "rows" and _WHOLE_LINES.search(prose):
        return Layout("lines")
    if layout == Layout("rows", ": "):
        keys = [str(key).lower() for key, _ in plan_parse(text, *layout)]
        words = set(re.findall(r"\w+", prose.lower()))
        named = [key for key in keys if words.issuperset(key.split())]
        if len(set(keys)) == len(keys) <= 2 * len(named):  # settings, which it picks by name
            return Layout("pairs", ": ")
    return layout


async def _one_of_many(place: PurePosixPath, others: Sequence[Source], look: Look) -> Source | None:
    """Describe files such as notes/NAME.txt, whose names stand in the other sources."""
    lists = " ".join([await look(READ, each.path) or "" for each in others if each.path])
    texts = []
    for name in list(dict.fromkeys(re.findall(r"\w[\w-]*", lists[:2000])))[:_NAMES_TRIED]:
        if text := await look(READ, str(place.with_stem(name))):
            texts.append(text)
    if not texts:
        return None
    layout = layout_of(texts, place.suffix.lower(), is_folder=True)
    filled = place.with_stem("{" + place.stem.strip("<>{}").lower() + "}")
    path, expression = str(place.with_stem("NAME")), f'load(f"{filled}")'
    source = Source(path, "", expression, layout, None, "", (), False, is_preloaded=False)
    return _described(source, plan_parse(texts[0], *layout))


def _described(source: Source, value: Any) -> Source:
    sample = sample_of(value)
    keys = tuple(dict.fromkeys(keys_in(value)))
    size = len(value) if isinstance(value, list | dict) else 1
    cells = frozenset(words_in_rows(value))
    return source._replace(
        sample=sample, keys=keys, has_free_text="…" in sample, size=size, cells=cells
    )
