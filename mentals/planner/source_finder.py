"""This module finds the files and folders that a procedure reads, and looks at their layout."""

import builtins
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from keyword import iskeyword
from pathlib import PurePosixPath

from mentals.core.plans import Look
from mentals.lang.demands import Sentence
from mentals.lang.flow import python_name
from mentals.lang.instruction import INPUT, Instruction
from mentals.lang.sentences import FILE
from mentals.planner.layouts import Layout, layout_of
from mentals.planner.library.numbers import plan_forget_values
from mentals.planner.library.parsing import plan_entry, plan_parse
from mentals.planner.paths import paths_read, stands_for_many
from mentals.planner.source import Source
from mentals.planner.spoken_layouts import spoken_layout

READ, LIST = "read_file", "list_files"

_STEM = re.compile(
    r"(?i:extension|suffix|\bnamed (after|for|by)|\bcalled|\bstem\b|name is|\bone file (per|for)"
    r"|\bfile per\b|without (the |its )?\.\w)|\b[A-Z]{2,}\.\w"
)
_WHOLE_TEXT = re.compile(r"(?i)\b(texts?|contents?|words?|characters|decide|judge|whether|copy)\b")
_SUFFIX = re.compile(
    r"(?<![\w/])`?\*?(\.[a-z]\w{0,5})`? files?\b|\(\*(\.\w+)\)"
    r"|\bend(?:s|ing)? (?:in|with) [`\"]?(\.\w+)|\b(CSV|TSV|JSON|TXT|XML|YAML) files?\b"
)
_MOST_SOURCES, _FILES_SAMPLED, _NAMES_TRIED, _LONGEST_PATH = 6, 20, 30, 200


async def find_sources(
    sentences: Sequence[Sentence],
    input: str | None,
    about_input: str,
    helpers: Mapping[str, Instruction],
    look: Look,
) -> list[Source]:
    """Return the input and what the sentences name, as far as it exists."""
    plan_forget_values()
    sources, prose = [], " ".join(each.text for each in sentences)
    taken = {*helpers, INPUT}
    have_effects = not all(each.only_reads() for each in helpers.values())
    if input is not None:
        sources.append(_input_source(input, about_input))
        is_a_path = len(input) <= _LONGEST_PATH and re.fullmatch(r"[^\n*?\[{]+", input.strip())
        if is_a_path and (source := await _source_at(input.strip(), prose, look)):
            variable = "files" if source.suffix is not None else "data"
            sources.append(replace(source, variable=variable, expression=f"load({INPUT})"))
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
                replace(source, variable=variable, is_preloaded=is_unchanged, is_needed=is_needed)
            )
    for pattern in patterns:
        if source := await _one_of_many(PurePosixPath(pattern), sources, input or "", look):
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
    is_reserved = hasattr(builtins, name) or iskeyword(name.removesuffix("s"))  # as a loop's item
    return f"{name}_data" if name in taken or is_reserved else name


def _input_source(text: str, about: str) -> Source:
    """`about` is what the instruction says of its input."""
    if "\n" in text.strip() or text.lstrip().startswith(("{", "[")):
        layout = layout_of([text], "", is_folder=False)
    elif re.search(r"(?i)\b(comma|list of)", about):
        layout = Layout("items", "," if "," in text or "comma" in about.lower() else " ")
    else:
        layout = Layout("value")
    return Source("", INPUT, "", layout, plan_parse(text, *layout))


async def _source_at(path: str, prose: str, look: Look) -> Source | None:
    place = PurePosixPath(path)
    folder = PurePosixPath(path.partition("*")[0] + "*").parent
    name = python_name((folder.name if "*" in path else place.stem).lower() or "files")
    source = Source(path.rstrip("/"), name, f'load("{path}")', Layout("names"), None)
    if (text := await look(READ, path)) is not None:
        layout = spoken_layout([text], place.suffix.lower(), prose, is_folder=False)
        return replace(source, layout=layout, value=plan_parse(text, *layout))
    listed = map(PurePosixPath, (await look(LIST, path) or "").splitlines())
    files = [file for file in listed if not file.name.startswith(".")]
    if not files or (place.suffix and "*" not in path):  # a name matches in other folders too
        return None
    if "/" not in path and "*" not in path and any(file.parts[0] != path for file in files):
        return None
    if "*" not in path and (pattern := _pattern_for_wanted(place, files, prose)):
        return await _source_at(f"{source.path}/{pattern}", prose, look)
    [(suffix, _)] = Counter(file.suffix.lower() for file in files).most_common(1)
    alike = [str(file) for file in files if file.suffix.lower() == suffix][:_FILES_SAMPLED]
    read = {file: await look(READ, file) for file in alike}
    if all(text is None for text in read.values()):
        names = [plan_entry(str(file), "", source.layout) for file in files]
        return replace(source, suffix=suffix, value=names)
    texts = {file: text or "" for file, text in read.items()}
    layout = spoken_layout(list(texts.values()), suffix, prose, is_folder=True)
    entries = [plan_entry(file, text, layout) for file, text in texts.items() if text.strip()]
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
    return replace(source, layout=layout, suffix=suffix, value=shown)


def _pattern_for_wanted(folder: PurePosixPath, files: Sequence[PurePosixPath], prose: str) -> str:
    """Return the pattern for those files of a folder that the prose picks by name or by suffix."""
    names = Counter(file.name for file in files)
    repeated = {name for name in FILE.findall(prose) if 1 < names[name] < len(files)}
    if len(repeated) == 1:
        return f"**/{min(repeated)}"
    said = {"".join(each) for each in _SUFFIX.findall(prose)}
    suffixes = {file.suffix for file in files}
    if len(suffixes) > 1:
        said |= {f".{each.lower()}" for each in said}
    if len(said & suffixes) != 1:
        return ""
    suffix = min(said & suffixes)
    is_at_the_top = any(file.suffix == suffix and file.parent == folder for file in files)
    return f"*{suffix}" if is_at_the_top else f"**/*{suffix}"


async def _one_of_many(
    place: PurePosixPath, others: Sequence[Source], input: str, look: Look
) -> Source | None:
    """Describe files such as notes/NAME.txt, whose names stand in the input or another source."""
    lists = " ".join([input, *[await look(READ, it.path) or "" for it in others if it.path]])
    texts = []
    for name in list(dict.fromkeys(re.findall(r"\w[\w-]*", lists[:2000])))[:_NAMES_TRIED]:
        if text := await look(READ, str(place.with_stem(name))):
            texts.append(text)
    if not texts:
        return None
    # With one file, there is no other to show which of its lines are fields.
    layout = layout_of(texts * 2 if len(texts) == 1 else texts, place.suffix.lower(), True)
    if layout.kind == "headed":  # which would hide the text below the fields
        layout = Layout("lines")
    filled = place.with_stem("{" + place.stem.strip("<>{}").lower() + "}")
    path, expression = str(place.with_stem("NAME")), f'load(f"{filled}")'
    return Source(path, "", expression, layout, plan_parse(texts[0], *layout), is_preloaded=False)
