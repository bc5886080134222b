"""Measure how memory grows with a run's steps, and the time of `check` with a file's size."""

import tempfile
from pathlib import Path

from instant import MENTALS, Instant, measure

TRIMMED = "# root\n## use: send_message\n## max_context: 10\n\nCount down, one message each.\n"
SECTION = """# step{0}
## use: step{1}, read_file
## input: {{{{topic}}}}, in a sentence
/// A comment.
Consider {{{{topic}}}}, then:

1. read the file;
2. pass it on.

```python
# not_an_instruction
```

"""


def chain(sections):
    steps = "".join(SECTION.format(index, (index + 1) % sections) for index in range(sections))
    return "{{topic}}tides{{/topic}}\n# root\n## use: step0\n" + steps


def main():
    with tempfile.TemporaryDirectory() as folder:
        agent, endpoint = Path(folder, "a.gen"), Instant()
        agent.write_text(TRIMMED)
        for steps in (2_000, 20_000):
            cost = endpoint.run(agent, steps)
            print(f"{steps:6} steps: {cost.megabytes:.0f} MB, {cost.cpu:.1f} s of CPU", flush=True)

        times = []
        for sections in (1, 2_600, 26_000):
            agent.write_text(chain(sections))
            times.append(min(measure(MENTALS, "check", agent).cpu for _ in range(3)))
            print(f"check of {agent.stat().st_size / 1e6:.2f} MB: {times[-1]:.2f} s")
        start, small, large = times
        print(f"ten times the file: {(large - start) / (small - start):.1f} times, start-up aside")


if __name__ == "__main__":
    main()
