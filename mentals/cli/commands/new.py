"""`mentals new` writes an agent to start from, and its tests."""

import os
import shlex
from pathlib import Path

import click

from mentals.base.errors import UsageError
from mentals.cli.options import command
from mentals.cli.render.report import say
from mentals.lang.names import is_name

_AGENT = """\
#!/usr/bin/env mentals
Sums up a text in one sentence.

# root
## input: the text to sum up
## args: --tone: plain | playful = plain
## use: summarise
## run: flow

A flow runs exactly as it is written, and asks the model only through `summarise`.

```python
if len(input.split()) < 5:
    return input
return summarise(input)
```

# summarise
## input: a text

Sum up the text in one short sentence, in a {{tone}} tone. Answer with that sentence alone.
"""
_TESTS = """\
# `mentals test` runs these with no model, and `mentals test --live` runs the last one too.

[a_short_text_stays_as_it_is]
input = "All is well."
stand_ins.summarise = "This is never asked for."
expect.output = "All is well."

[a_longer_text_is_summed_up]
input = "The boiler failed on Monday, and the plumber mended it on Tuesday."
stand_ins.summarise = "The boiler was mended."
expect.output = "The boiler was mended."
expect.calls = ["summarise"]

[the_model_keeps_the_subject]
live_only = true
input = "The boiler failed on Monday, and the plumber mended it on Tuesday."
expect.output.contains = "oiler"
"""


@command()
@click.argument("name")
def new(name: str) -> int:
    """Write NAME.gen, a working agent, and its tests in NAME.test.toml."""
    stem = name.removesuffix(".gen")
    if not is_name(os.path.basename(stem)):
        raise UsageError(f"`{name}` is no name", "use one word of letters, digits, `_` and `-`")
    agent, tests = Path(f"{stem}.gen"), Path(f"{stem}.test.toml")
    if taken := next(filter(os.path.lexists, (agent, tests)), None):
        raise UsageError(f"{taken} exists already", "choose another name")
    try:
        agent.parent.mkdir(parents=True, exist_ok=True)
        for path, text, mode in ((agent, _AGENT, 0o777), (tests, _TESTS, 0o666)):
            path.touch(mode, exist_ok=False)
            path.write_text(text, "utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {error.filename}: {error.strerror}") from None
    word = shlex.quote(str(agent))
    say(f"wrote {agent} and {tests}")
    say(f"test it: mentals test {word}")
    say(f"run it:  mentals {word} --model local < FILE")
    return 0
