"""This module reads from English prose which actions it demands, with no model.

It knows the usual verbs and nothing else, so it may miss a demand. It is meant never to find one
that is not there.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from mentals.lang.sentences import (
    AN_EXAMPLE,
    FILE,
    QUOTATION,
    is_english,
    outside_quotations,
    quoted_text,
    sentences,
)

# To "save" leaves open whether a file's old text stays, and to "tell" is to send or to answer.
Action = Literal[
    "replace", "append", "save", "send", "answer", "tell", "ask", "run", "fail", "call"
]
WRITING: tuple[Action, ...] = ("replace", "append", "save")
SERIAL_NUMBER = "<n>"  # in the target for part1.txt, part2.txt and so on

# A word that is often a noun counts as a verb only before one of these.
_AS_VERB = (
    r"(?= (?:an?|the|its?|their|them|me|each|every|one|all|that|this|these|those|how|wh\w+|with|to"
    r"|only|just|both)\b| [\"`“']|:| \S+\.\w)"
)
# Other things are given too, as in "give the result to `helper`" or "give the guests a table".
_GIVING_AN_ANSWER = (
    r"(?= me\b|:| [\"`“']|(?: \w+){1,3}? (?:answer|total|sum|number|count|result|name)s?\b"
    r"(?![^.,;]* to ))"
)
_VERBS: dict[Action, str] = {
    "append": r"add(?:ing)?(?! up\b| together\b)|append(?:ing)?|(?:stick|tack)(?=.* end of )",
    "replace": r"writ(?:e|ing)|sav(?:e|ing)|create|generate|replace|overwrite|rewrite|put|jot"
    rf"|(?:build|make|produce|store|copy|place|pop|collect|enter){_AS_VERB}",
    "save": rf"(?:record(?:ing)?|log(?:ging)?|note|list|update){_AS_VERB}",
    "send": rf"send(?:ing)?|notify|announce|(?:message|warn|alert){_AS_VERB}"
    r"|print(?= a message)",
    "answer": rf"(?:(?:your |the )?final )?answer(?:ing)?|your answer (?:is|should|must)|respond"
    rf"|(?:reply(?:ing)?|return(?:ing)?|give{_GIVING_AN_ANSWER}){_AS_VERB}"
    r"|(?:close|end|finish|conclude|sign off) with(?=(?: the (?!message)\w+)?:? [\"“])",
    "tell": r"tell(?:ing)? (?:me|us|the user)|let me know|(?:end|finish) with the message"
    rf"|(?:(?:report|say|print|show)(?:ing)?|output){_AS_VERB}",
    "ask": r"ask(?:ing)? (?:me|us|the user|the operator|for|these|them|wh\w+|how|if"
    r"|(?:each|every|one) question)|(?:the user is|I am) asked",
    "run": r"run(?:ning)?|execute|retry|rerun|try",
    "fail": r"fail|abort(?= with| the run)",
}
_WITH_A_TOOL = r"\b(?:use|call) `?[a-z]+_[a-z_]+`? to "
_URGING = r"(?:you|remember|sure|n['’]t forget|not forget) to"
_BEFORE_A_VERB = (
    r"(?:^|[,;:(—–] *|\b(?:and|then|or|please|just|also|always|only|first|next|now|finally|by|keep"
    rf"|otherwise|else|instead|must|should|so|do|(?:can|could|would|will) you|{_URGING}) +"
    rf"|{_WITH_A_TOOL})"
)
_ANY_VERB = "|".join(f"(?P<{action}>{verbs})" for action, verbs in _VERBS.items())
_VERB = re.compile(rf"(?i){_BEFORE_A_VERB}(?:{_ANY_VERB})(?![\w=-]|\.\w)")
# As in "After each try add a line", where no comma ends the opening phrase.
_VERB_AFTER_PHRASE = re.compile(
    r"(?i)(?<!\bI )(?<!\bthey )\b(?:(?P<append>append|add(?! up\b))|(?P<replace>write|save)"
    r"|(?P<send>send|print(?= a message))"
    r"|(?P<answer>answer(?= \"| with))|(?P<tell>tell(?= me )|print(?= \"))"
    r"|(?P<ask>ask(?= me )))\b(?= (?:an? |one |the |its |their |me |with |\"))"
)
_NEGATED = re.compile(r"(?i)\b(?:not|never|n['’]t|without|no need to|to)\s*$|n['’]t\s*$")
_NOTHING = re.compile(r"(?i)\w+ (?:me )?(?:nothing|no|none)\b")
_CONDITION = re.compile(
    r"(?i)\b(if|unless|otherwise|else|or|when|whenever|may|can|only|should|until|whether|except"
    r"|in case|needed|necessary|instead|as soon as|optional\w*)\b"
)
_LOOP = re.compile(r"(?i)\b(each|every\w*|any\w*|all|those)\b")
# These only say that a step comes last, or what it is to hold.
_NO_CONDITION = re.compile(
    r"(?i)^when (you|I|all|everything|done|finished)\b[^,]*,|nothing else|\b(with|write|put) only\b"
)
_DESTINATION = re.compile(
    r"(?i)\b(to|into|onto|as|(?:end|bottom) of|(?:as|replace|overwrite)( \w+){1,3} of)"
    r"( the| a)?( new)?( file)?( called| named)? [`\"']?$"
)
_PLACE = re.compile(r"(?i)\b(in|inside)( the| a)?( new)?( file)?( called| named)? [`\"']?$")
# This follows a file that things are taken from, as in "list the rows in FILE that are late".
_AFTER_A_SOURCE = re.compile(
    r"(?i)[`\"']? ((whose|that|which|who) (?!says|reads|lists|gives|shows)"
    r"|into|in [`\"']?[\w/-]+\.\w)"
)
_OBJECT = re.compile(
    r"(?i)\w+( the| a| an)?( new| fresh| empty)?( file)?( called| named)?,? [`\"']?"
)
_ALTERNATIVE = re.compile(r"(?i)[`\"']?(,|,? or|,? and)( to| in)? [`\"']?")
_AND_SO_ON = re.compile(r"(?i)[`\"']?,? (and so on|etc)\b")
_ONE_LINE = re.compile(r"(?i)\b(a|one|new|the|another) (new )?(line|row|entry)\b")
_AT_THE_END = re.compile(r"(?i)\b(end|bottom) of\b")
_KEEPING = re.compile(
    r"(?i)\b(keep(?:ing)? (?:wh|the (?:old|earlier|exist|lines|entries)|th[eo]se|them)\w*"
    r"|preserv\w+|existing|must stay|lose|losing|already)\b"
)
_DISCARDING = re.compile(r"(?i)\b(replac\w+|overwrit\w+|from scratch|afresh)\b")
# As in "a line is appended to", "the rest go in" or "a letter, saved as", before a file.
_PASSIVE = re.compile(
    r"(?i)\b(?:(?P<append>appended|added)|(?P<save>logged|recorded)|saved|stored|written|put"
    r"|(?:go(?:es)?|belongs?)(?= (?:\w+ )?(?:to|in|into) ))\b"
    r"[^,;.]{0,30}?(?<=\s)(?:as|to|in|into)(?: the file)? [`\"']?$"
)
# These stand around a file that no verb of writing names: "in FILE, write", "FILE should hold".
_PLACE_FIRST = re.compile(
    rf"(?i:(?:^|, |\b(?:then|and) )(?:in|into|to) )[`\"']?({FILE.pattern})[`\"']?,? $"
)
_IS_TO_HOLD = re.compile(r"(?i)[`\"']? (should|must|is to) (then )?(have|hold|contain|list|get)\b")
_GAINS_A_LINE = re.compile(
    r"(?i)[`\"']?,? ((should|must|is to) (gain|get)|gains|gets|needs) (a|one) (new |further )?"
    r"(line|row|entry)\b"
)
_ASKING = re.compile(r"(?i)\b(whether|if|does) (the file )?[`\"']?$")
_GETS_A_FILE = re.compile(r"(?i)\bgets? (an?|its own|their own)( new)? file,?( called)? [`\"']?$")
_GOES_ON = re.compile(r",? (followed by|plus|and then the|\+) ")  # after the start of a wording
_AN_ASIDE = re.compile(r"\(\"[^\"]*\d[^\"]*\"\)")  # as in: write each total ("Ann: 7")
_SAMPLE_NUMBER = re.compile(r"(?<![\w.:{])\d+\b")
_A_FOLDER = re.compile(r"(?i)\b(?:folder|directory) [`\"']([\w./-]+)|([\w./-]+)[`\"'] folder")
_BEFORE_A_COMMAND = re.compile(
    r"(?i)\b(run(ning)?|execut(e|ing)|call(ing)?|poll(ing)?|with|using|via|as|command):? [`\"']?$"
)
_PROGRAM = re.compile(r"\./|(cat|curl|df|echo|git|grep|ls|npm|ping|wc) ")
_SCRIPT = re.compile(
    r"(?:(?:ba)?sh|python3?) [\w./-]+\.\w+|\./[\w./-]*\.(?:sh|py)\b|(?<=[Rr]un )\./[\w./-]*\w"
)


class Demand(NamedTuple):
    """One action that a sentence asks for."""

    action: Action
    target: str = ""  # the file or the helper, if the sentence names one
    texts: tuple[str, ...] = ()  # what it quotes for this action, placeholders included


_RUN = Demand("run")


class Sentence(NamedTuple):
    """A sentence of an instruction, with what it demands."""

    text: str
    demands: tuple[Demand, ...]

    @property
    def has_condition(self) -> bool:
        return bool(_CONDITION.search(_NO_CONDITION.sub("", outside_quotations(self.text))))

    @property
    def has_loop(self) -> bool:
        return bool(_LOOP.search(outside_quotations(self.text)))

    def demands_to(self, *actions: Action) -> list[Demand]:
        return [each for each in self.demands if each.action in actions]


def read_demands(prose: str, helpers: Collection[str]) -> list[Sentence]:
    """Return the sentences of English prose. `helpers` are the instructions that it may call."""
    if not is_english(prose):
        return []
    texts = sentences(prose)
    keeping = [text for text in texts if _KEEPING.search(text)]
    found = []
    for text in texts:
        actions = (_without_names(each, helpers) for each in _actions(text, keeping))
        demands = [*_calls(text, helpers), *_commands(text), *filter(None, actions)]
        found.append(Sentence(text, tuple(dict.fromkeys(demands))))
    return found


def may_keep(file: str, texts: Iterable[str]) -> bool:
    """Tell whether one of the sentences may mean that the file's old text is to stay."""
    keeping = (text for text in texts if _KEEPING.search(text))
    return any(file in text or not FILE.search(text) for text in keeping)


def commands_in(text: str) -> list[str]:
    """Return the shell commands that a text spells out, in backticks or by naming a script."""
    quoted = [quoted_text(each) for each in QUOTATION.finditer(text) if _is_a_command(each)]
    return quoted + _SCRIPT.findall(outside_quotations(text))


def permitted_commands(text: str) -> list[str]:
    """Return the commands that a text spells out, apart from those that it forbids."""
    return [each for each in commands_in(text) if not _is_negated(text[: text.index(each)])]


def _is_a_command(quotation: re.Match[str]) -> bool:
    text, before = quoted_text(quotation), quotation.string[: quotation.start()]
    is_run = re.search(r"(?i)\b(run(ning)?|execute|command|retry):? $", before[-20:])
    is_in_backticks = quotation[0][0] == "`" and re.fullmatch(r"(\./|[a-z])[\w/-]* .+", text)
    is_called = _PROGRAM.match(text) and _BEFORE_A_COMMAND.search(before[-40:])
    is_shell = is_in_backticks and (is_called or re.search(r" -\w|\w/| \| ", text))
    return bool(is_run or _SCRIPT.match(text) or is_shell)


def _commands(text: str) -> Iterator[Demand]:
    """Yield the commands that a sentence says to run, and not those that it only speaks of."""
    for command in commands_in(text):
        before = text[: text.index(command)]
        if _BEFORE_A_COMMAND.search(before[-40:]) and not _is_negated(before):
            yield Demand("run", texts=(command,))


def _without_names(demand: Demand, helpers: Collection[str]) -> Demand | None:
    """A helper's name in backticks is no wording. To add with no file or wording is to sum."""
    texts = tuple(text for text in demand.texts if text not in helpers)
    is_a_sum = demand.action == "append" and not demand.target and texts != demand.texts
    return None if is_a_sum and not texts else demand._replace(texts=texts)


def _calls(text: str, helpers: Collection[str]) -> Iterator[Demand]:
    for name in helpers:
        lead = r"(?:call|ask|have|use|using|run|let|with|through|to)(?: the)?(?: helper)?"
        if "_" in name:  # it cannot be an ordinary verb
            lead = f"(?:then|{lead})"
        spelled = re.escape(name)
        named = rf"(?i)(`{spelled}`|\b{lead} {spelled}(?![\w/-]|\.\w))"
        if (mention := re.search(named, text)) and not _is_negated(text[: mention.start()]):
            yield Demand("call", name)


def _is_negated(before: str) -> bool:
    return bool(re.search(r"(?i)(\bnot|\bnever|n['’]t|\bwithout)\b[^,;.]*$", before[-80:]))


def _actions(text: str, keeping: list[str]) -> Iterator[Demand]:
    plain = outside_quotations(text)
    found = [*_VERB.finditer(plain), *_VERB_AFTER_PHRASE.finditer(plain)]
    verbs = {each.start(each.lastgroup or 0): each.lastgroup for each in found}
    starts = sorted(verbs)
    for file in FILE.finditer(text):
        passive = _PASSIVE.search(text[: file.start()])
        if passive and _is_an_order(text[: passive.start()], passive[0]):
            action: Action = (
                "append" if passive["append"] else "save" if passive["save"] else "replace"
            )
            end = next((start for start in starts if start > file.end()), len(text))
            yield Demand(action, file[0], _texts(text[:end]))
        elif _GETS_A_FILE.search(text[: file.start()]):
            yield Demand("replace", file[0], _texts(text))
        elif _GAINS_A_LINE.match(text, file.end()) and not _ASKING.search(text[: file.start()]):
            yield Demand("append", file[0], _texts(text[file.end() :]))
        elif _IS_TO_HOLD.match(text, file.end()) and not starts and _texts(text):
            yield Demand("save", file[0], _texts(text))
    for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
        clause = text[start:end]
        action = next(each for each in _VERBS if each == verbs[start])
        lead = re.sub(rf"(?i){_WITH_A_TOOL}$", "", plain[max(0, start - 60) : start])
        is_urged = re.search(rf"(?i){_URGING}\s*$", lead)
        if (_NEGATED.search(lead) and not is_urged) or _NOTHING.match(clause):
            continue
        if action in WRITING:
            if (place := _PLACE_FIRST.search(text[:start])) and not FILE.search(clause):
                clause = f"{clause} to {place[1]}"
            yield from _writing(clause, action, [] if _DISCARDING.search(text) else keeping)
        elif action == "run":
            if not re.match(r"\w+[;,.]", clause):  # as in "the order in which they must run;"
                yield from [Demand("run", texts=(each,)) for each in commands_in(clause)] or [_RUN]
        elif action != "send" or _texts(clause) or not commands_in(clause):  # or a command sends
            yield Demand(action, texts=_texts(clause))


def _is_an_order(before: str, phrase: str) -> bool:
    """Tell "is to be added to" from "the names stored in", which only says where they are."""
    if _is_negated(before):
        return False
    if phrase.lower().startswith(("go", "belong")):
        return not re.search(r"(?i)\b(that|which) $|\bgo(es)? through", before[-10:] + phrase)
    is_passive = re.search(
        r"(?i)\b(is|are|be|gets?( a line)?|and)( then| also)? $|, $", before[-20:]
    )
    return bool(is_passive) and (before.endswith("be ") or not re.search(r"\sin\b", phrase))


def _texts(clause: str) -> tuple[str, ...]:
    """Return the quotations that give the wording of an action, and not just an example of it."""
    quotations = [each for each in QUOTATION.finditer(clause) if not _is_a_command(each)]
    if any(_GOES_ON.match(clause, each.end()) or each[0][-2] in " :" for each in quotations):
        return ()
    texts = list(map(quoted_text, quotations))
    folders = {"".join(each) for each in _A_FOLDER.findall(clause)}
    is_an_example = AN_EXAMPLE.search(outside_quotations(clause)) or _AN_ASIDE.search(clause)
    return tuple(
        text
        for text in texts
        if not (FILE.fullmatch(text) or text in folders or text.endswith("/"))
        if not (is_an_example and _has_sample_values(text))
    )


def _has_sample_values(text: str) -> bool:
    has_placeholder = re.search(r"<\w[\w .'-]*>|\{\w+\}|\b[A-Z]{3,}\b", text)
    return bool(_SAMPLE_NUMBER.search(text)) or not has_placeholder


def _writing(clause: str, action: Action, keeping: list[str]) -> Iterator[Demand]:
    is_one_line = bool(_ONE_LINE.search(clause))
    files = _files_written(clause, allows_place=action != "append" or is_one_line)
    if _AT_THE_END.search(clause):
        action = "append"
    elif action == "replace" and not _DISCARDING.search(clause):
        is_whole_file = any(_OBJECT.fullmatch(clause[: clause.index(file)]) for file in files)
        is_per_item = re.search(
            r"(?i)\b(one|a) (line|row|entry|to a line) (per|for each)|\bone to a line|\bline each",
            clause,
        )
        is_kept = any(may_keep(file, keeping) for file in files)
        if is_kept or (is_one_line and not is_whole_file and not is_per_item):
            action = "save"
    if not files and re.match(r"(?i)list (the |all )*(\S+ )?(files|contents)|list \S+/", clause):
        return
    series = {re.sub(r"\d+", SERIAL_NUMBER, file) for file in files}
    if len(series) == 1 < len(files) and _AND_SO_ON.match(clause.rpartition(files[-1])[2]):
        files = list(series)
    for file in files or [""]:
        yield Demand(action, file, _texts(clause))


def _files_written(clause: str, allows_place: bool) -> list[str]:
    """Return the file that the clause's verb writes, with any that are listed beside it."""
    files = list(FILE.finditer(clause))
    tests = [_OBJECT.fullmatch, _DESTINATION.search, *([_PLACE.search] if allows_place else [])]
    if clause.lower().startswith(("copy", "add", "append", "list")):  # their object is the source
        tests.pop(0)
    for is_target in tests:
        for index, file in enumerate(files):
            before = clause[: file.start()]
            may_be_read = is_target == _PLACE.search and not _ONE_LINE.search(before)
            is_a_source = may_be_read and _AFTER_A_SOURCE.match(clause, file.end())
            if is_target(before) and not is_a_source:
                listed = [file]
                for other in files[index + 1 :]:
                    if not _ALTERNATIVE.fullmatch(clause, listed[-1].end(), other.start()):
                        break
                    listed.append(other)
                return [each[0] for each in listed]
    return []
