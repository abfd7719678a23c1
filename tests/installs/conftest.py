"""These build environments of their own, which takes minutes. `make test` leaves them out."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import USERS_FOLDERS

ROOT = Path(__file__).parents[2]
PINS = (ROOT / "constraints.txt").read_text().splitlines()
TORCH = next(pin for pin in PINS if pin.startswith("torch=="))


class Environment:
    """A new virtual environment, and an empty folder in which its commands run."""

    def __init__(self, folder, *requirements):
        self.path, self.folder = folder / "venv", folder / "my work"
        self.folder.mkdir()
        self.variables = os.environ | {"XDG_CACHE_HOME": str(folder / "cache"), "PYTHONPATH": ""}
        self.variables.pop("PYTHONDONTWRITEBYTECODE", None)
        subprocess.run([sys.executable, "-m", "venv", self.path], check=True)
        self.install(*requirements)

    def install(self, *requirements):
        self.run("pip", "install", "--quiet", "--no-compile", *requirements)

    def start(self, program, *arguments, before=()):
        command = [*before, self.path / "bin" / program, *map(str, arguments)]
        pipes = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        variables = self.variables | USERS_FOLDERS if program == "pip" else self.variables
        return subprocess.Popen(command, cwd=self.folder, env=variables, text=True, **pipes)

    def run(self, program, *arguments, status=0):
        with self.start(program, *arguments) as process:
            output = process.communicate()[0]
        assert process.returncode == status, output
        return output


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built from a copy of the tracked files, so that nothing left in the tree can slip in."""
    folder = tmp_path_factory.mktemp("wheel")
    for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / "source" / name)
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "./source"]
    subprocess.run(command, cwd=folder, env=os.environ | USERS_FOLDERS, check=True)
    return next(folder.glob("*.whl"))
