"""These helpers compile an agent with a scripted model."""

from conftest import mentals, write

COUNT = """\
# root
## input: a file's name
## use: read_file

Read the file, and answer with the number of its lines.
"""
COUNT_TESTS = """\
[two_lines]
input = "a.txt"
files."a.txt" = "one\\ntwo\\n"
expect.output = "2"
"""
COUNTS = "return len(read_file(input).splitlines())"


def block(code):
    return f"Here it is.\n```python\n{code}\n```"


def compile_with(stage, source, *codes, tests=None, args=()):
    """Compile a.gen. The model replies with each code in turn, or as it is if it says PROSE."""
    stage(source, *(code if code.startswith("PROSE") else block(code) for code in codes))
    if tests:
        write("a.test.toml", tests)
    return mentals("compile", "a.gen", *args)
