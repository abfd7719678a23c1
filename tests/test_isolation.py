"""The tests neither read nor write the user's folders."""

import os
import subprocess
import sys
from pathlib import Path

from tests.conftest import FOLDER_VARIABLES, HOME_VARIABLES

PROBE = """
import subprocess, sys
from gravity_cli.playing.saves import default_folder
from gravity_env.solver.store import user_folder

AT_COLLECTION = [default_folder(), user_folder()]

def test_writes_where_the_package_would():
    for folder in [*AT_COLLECTION, default_folder(), user_folder()]:
        folder.mkdir(parents=True)
    subprocess.run([sys.executable, "-c", "import pathlib; (pathlib.Path.home() / 'x').touch()"])

def test_finds_nothing_of_the_test_before():
    assert not default_folder().exists() and not user_folder().exists()
"""


def test_a_test_and_its_subprocess_leave_the_users_folders_empty(tmp_path):
    users = tmp_path / "user"
    users.mkdir()
    (tmp_path / "test_probe.py").write_text(PROBE)
    variables = dict.fromkeys((*HOME_VARIABLES, *FOLDER_VARIABLES), str(users))
    variables["PYTHONPATH"] = str(Path(__file__).parents[1])
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "test_probe.py"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | variables, check=True)
    assert list(users.iterdir()) == []
