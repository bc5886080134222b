"""The wheel holds all that a run needs."""

import subprocess
import sys
import zipfile

from conftest import ROOT
from scripted import call, done


def test_a_wheel_built_from_the_sdist_runs_outside_the_checkout(stage, folder):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(folder)

    stage("# root\n## use: send_message\nGo.", call("send_message", message="hi"), done())
    where = [sys.executable, "-c", "import mentals; print(mentals.__path__[0])"]
    assert subprocess.check_output(where, text=True).strip() == str(folder / "mentals")
    assert subprocess.check_output([sys.executable, "-m", "mentals", "a.gen"]) == b"hi\ndone\n"
