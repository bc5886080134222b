"""These tests run `execute_python_script` on a real kernel."""

import importlib.util
import subprocess
import sys
import zipfile
from pathlib import Path

from conftest import agent_using, eventually, is_gone, write
from scripted import bash, done, python

PYTHON = agent_using("execute_python_script", "execute_bash_command")


def results(endpoint):
    return [endpoint.told(i).partition(":\n")[2] for i in range(1, len(endpoint.requests))]


def test_compat_ordinary_scripts_work_and_variables_last(run, endpoint, folder):
    write("beside.py", "V = 'mine'")
    scripts = {
        "x = 6 * 7": "[it printed nothing]",
        "if __name__ == '__main__':\n    print(x)": "42",
        "x + 1": "43",
        "import asyncio\nprint(asyncio.run(asyncio.sleep(0, 'ran')))": "ran",
        "print(await asyncio.sleep(0, 'awaited'))": "awaited",
        "print(asyncio.get_event_loop().run_until_complete(asyncio.sleep(0, 'old')))": "old",
        "import os, sys\nprint(1); os.system('echo 2'); print(3, file=sys.stderr)": (
            "1\n2\n[stderr]\n3"
        ),
        "print('bye'); exit(); print('never')": "bye",
        'print(repr("""\n>>> f(1)\n"""))': r"'\n>>> f(1)\n'",
        "sys.exit(False)": "[it printed nothing]",
        "sys.exit(3)": "Failed: [exit status 3]",
        "sys.exit('why')": "Failed: [stderr]\nwhy",
        "import argparse, beside\nargparse.ArgumentParser().parse_args(); print(beside.V)": "mine",
        "_ = open('beside.py', 'w').write('V = 2')": "[it printed nothing]",
        "import beside; print(beside.V)": "2",
        "print(os.path.dirname(os.path.abspath(__file__)), x)": f"{folder} 42",
    }
    result = run(PYTHON, *map(python, scripts), done())
    assert result.status == 0
    assert result.out == "done\n"
    assert results(endpoint) == list(scripts.values())


def test_errors_and_floods_are_results(run_here, endpoint):
    scripts = ["1 / 0", "def (", "import no_such_thing", "input()", "print('x' * 20_000_000)"]
    run_here(PYTHON, *map(python, scripts), done())
    division, syntax, missing, asked, flood = results(endpoint)
    assert "ZeroDivisionError" in division
    assert "\x1b" not in division
    assert "SyntaxError" in syntax
    assert "`dependencies`" in missing
    assert "no stdin" in asked
    assert len(flood) < 30_100


def test_a_dead_or_stuck_kernel_is_replaced(run_here, endpoint):
    scripts = [
        "import os, time; x = 1; time.sleep(300)",
        "print(x); os._exit(7)",
        "print('x' in dir()); sum(range(10**12))",
        "import os; open('pid', 'w').write(str(os.getpid())); print('fresh')",
    ]
    run_here(PYTHON, *map(python, scripts), done(), tool_timeout=3)
    slept, died, stuck, fresh = results(endpoint)
    assert "timed out after 3 s, and was interrupted; variables are kept" in slept
    assert "1\n[the kernel died with status 7; it is restarted, and its variables are gone" in died
    assert "False\n[timed out after 3 s, and the kernel is stuck" in stuck
    assert fresh == "fresh"
    eventually(lambda: is_gone(Path("pid").read_text()))


def test_a_kernel_that_died_between_scripts_is_replaced(run_here, endpoint):
    first = python("import os; _ = open('pid', 'w').write(str(os.getpid()))")
    run_here(PYTHON, first, bash("kill -9 $(cat pid); sleep 0.5"), python("print(1)"), done())
    assert results(endpoint)[2].endswith("its variables are gone]\n1")


def wheel(name):
    Path("wheels").mkdir(exist_ok=True)
    with zipfile.ZipFile(f"wheels/{name}-1.0-py3-none-any.whl", "w") as archive:
        info = f"{name}-1.0.dist-info"
        archive.writestr(f"{name}.py", f"NAME = {name!r}")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")


def test_dependencies_go_to_a_cache_and_the_kernel_lives_on(run_here, endpoint, monkeypatch):
    wheel("made_a")
    wheel("made_b")
    write("uv.toml", 'no-index = true\nfind-links = ["wheels"]')
    run_here(
        PYTHON,
        python("x = 1", dependencies="None"),
        python("import made_a; print(x, made_a.NAME)", dependencies="made_a>=1,<2, json"),
        bash("rm wheels/made_a*"),
        python("import made_b; print(made_b.__file__)", dependencies=["made_b"]),
        python("print('cached')", dependencies="made_a>=1,<2"),
        python("print('never')", dependencies="made_c"),
        python("print('never')", dependencies="--target=. made_b"),
        done(),
    )
    _, used, _, place, cached, unknown, option = results(endpoint)
    assert used == "1 made_a"
    assert cached == "cached"
    assert "/cache/mentals/python/" in place
    assert unknown.startswith("Failed: cannot install made_c")
    assert "not the name of a package" in option
    assert importlib.util.find_spec("made_a") is None


def test_another_interpreter_can_be_named(run, endpoint, folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "other"], check=True)
    (packages,) = folder.glob("other/lib/*/site-packages")
    ipykernel = Path(importlib.util.find_spec("ipykernel").origin)
    write(packages / "borrowed.pth", str(ipykernel.parents[1]))
    write("config.toml", '[python]\ninterpreter = "other/bin/python"')
    run(PYTHON, python("import sys; print(sys.prefix)"), done())
    assert results(endpoint) == [str(folder / "other")]
    result = run(PYTHON, env={"MENTALS_PYTHON_INTERPRETER": "no/python"})
    assert result.status == 2
    assert "no Python at no/python" in result.err
