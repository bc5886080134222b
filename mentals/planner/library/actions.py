"""These functions send, ask, run and judge for a script. Each calls a tool, or `ask`."""

import re
from typing import TYPE_CHECKING, Any

from mentals.planner.library.comparisons import plan_is_word, plan_replies
from mentals.planner.library.files import plan_flush, plan_forget_files
from mentals.planner.library.numbers import plan_value
from mentals.planner.library.texts import plan_lines, plan_text

if TYPE_CHECKING:  # a flow is given these
    ask: Any
    execute_bash_command: Any
    fail: Any
    send_message: Any
    user_input: Any


class PlanResult:
    """The result of a command."""

    def __init__(self, ok: bool, output: str) -> None:
        self.ok = ok
        self.output = plan_value(output)
        plan_replies.add(output.strip()[:80])


def plan_send_message(message: Any) -> None:
    send_message(plan_lines(message))


def plan_user_input(question: Any) -> Any:
    return plan_value(user_input(plan_text(question)))


def plan_confirm(question: Any) -> bool:
    return plan_is_yes(user_input(plan_text(question)), plan_text(question))


def plan_is_yes(reply: Any, question: str = "") -> bool:
    return plan_says(reply, "yes", [], question)


def plan_says(reply: Any, meaning: str, others: list[str], question: str = "") -> bool:
    """Tell whether a reply means "yes", or whether it means "no". One of `others` means neither.

    A model reads a reply that is unclear.
    """
    if not isinstance(reply, str) or not reply.strip():
        is_yes = not isinstance(reply, str) and bool(reply)
        return is_yes == (meaning == "yes")
    said = re.match(r"\W*(?:(yes|y|true)|no|n|false)\s*($|[,.!])", reply.lower())
    if said:
        return (said.group(1) is not None) == (meaning == "yes")
    if plan_is_word(reply, others):
        return False
    exchange = f"Question: {question}\nReply: {reply}" if question else reply
    return plan_judge(f"Does the reply say {meaning}?", exchange)


def plan_names(reply: Any, words: list[str]) -> bool:
    """Tell whether a helper answers with one of the words, also where it adds some remark."""
    if plan_is_word(reply, words) or not isinstance(reply, str):
        return plan_is_word(reply, words)
    found = [word for word in words if re.search(rf"\b{re.escape(word.lower())}\b", reply.lower())]
    return bool(found) and plan_judge(f"Is the final answer {' or '.join(found)}?", reply)


def plan_reply(text: str) -> Any:
    """Return a helper's answer, as a number if it is one."""
    value = plan_value(text.strip().removesuffix("."))
    plan_replies.add(text.strip()[:80])
    return text.strip() if isinstance(value, str) else value


def plan_run(command: str) -> PlanResult:
    plan_forget_files()
    try:
        return PlanResult(True, execute_bash_command(command))
    except RuntimeError as error:
        printed, _, ending = str(error).partition(" failed: ")[2].rpartition("\n")
        if not re.match(r"\[(exit status|timed out|killed)", ending):  # it was not run at all
            raise
        return PlanResult(False, printed.replace("[stderr]\n", ""))


def plan_run_or_raise(command: str) -> PlanResult:
    """Run a command for a script that never looks at whether it has worked."""
    plan_forget_files()
    return PlanResult(True, execute_bash_command(command))


def plan_judge(question: Any, text: Any = "") -> bool:
    """A small model leans to no, unless it has the question before it reads the text."""
    question, text = plan_text(question), plan_lines(text)
    again = f"Judging by what the text implies: {question} Answer with one word, yes or no."
    reply = ask(f"Question: {question}\n\n<text>\n{text}\n</text>\n\n{again}")
    said = re.match(r"\W*(yes|no)\b", reply.lower())
    return said.group(1) == "yes" if said else bool(ask(question, text, "bool"))


def plan_choose(question: Any, text: Any, options: Any) -> Any:
    return ask(plan_text(question), plan_lines(text), list(options))


def plan_choose_or_neither(question: Any, text: Any, options: Any) -> Any:
    """The model tends to leave out of its options the case that the prose gives no name."""
    has_it = any(plan_is_word(each, ["neither", "none", "other"]) for each in options)
    return plan_choose(question, text, options if has_it else [*options, "neither"])


def plan_generate(request: Any, text: Any = "") -> Any:
    return plan_reply(ask(plan_text(request), plan_lines(text)))


def plan_fail(reason: Any = "") -> None:
    plan_flush()
    fail(plan_lines(reason))
