"""Compiled code on disk: damaged, unwritable, or from a user's own files."""

import os
import stat
import subprocess
import sys

import pytest

from gravity_env.engine.fingerprint import fingerprint

# It prints the results, and how many of the two functions came from the cache.
SCRIPT = """
from numba import int64
from gravity_env.engine.compiler import entry, routine
from gravity_env.engine.intrinsics import call

@routine(int64)
def times(number):
    return 123_456_789 * number

@entry
def outer(address):
    return call(address, (2,)) + 1

print(outer(times.address), times._code.cache_hits + sum(outer.stats.cache_hits.values()))
"""
COMPILED, CACHED = ["246913579", "0"], ["246913579", "2"]
# Root writes anywhere, unless it gives up the right to.
MEEK = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def run(*arguments, before=(), **variables):
    names = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    environment = {name: value for name, value in os.environ.items() if name not in names}
    environment |= {"PYTHONDONTWRITEBYTECODE": "1"} | variables
    command = [*before, sys.executable, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.split(), done.stderr


@pytest.fixture
def script(tmp_path):
    (tmp_path / "mine.py").write_text(SCRIPT)
    return tmp_path / "mine.py"


def test_damaged_cache_files_are_compiled_and_written_again(script):
    constant = (123_456_789).to_bytes(4, "little")
    damages = [
        ("nbi", lambda data: b""),
        ("nbi", lambda data: data.replace(b".nbc", b"/\0\0\0")),
        ("nbc", lambda data: data[: len(data) // 2]),
        # Machine code that would load, and give another number.
        ("nbc", lambda data: data.replace(constant, bytes(4)).replace(b"outer", b"other")),
    ]
    assert run(script) == (COMPILED, "")
    for ending, damage in damages:
        paths = list(script.parent.glob(f"__pycache__/*.{ending}"))
        assert len(paths) == 2
        for path in paths:
            path.write_bytes(damage(path.read_bytes()))
        assert run(script) == (COMPILED, "")
    assert run(script) == (CACHED, "")


def test_a_full_disk_costs_only_the_cache(script):
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
    script.write_text(limit + SCRIPT)
    results, errors = run(script)
    assert (results, errors.count("NUMBA_CACHE_DIR")) == (COMPILED, 1)
    assert {path.suffix for path in script.parent.glob("__pycache__/*")} == {".nbi"}


def test_read_only_folders_run_uncached_and_say_once_how_to_cache(script):
    script.parent.chmod(stat.S_IRUSR | stat.S_IXUSR)
    results, errors = run(script, before=MEEK, HOME=str(script.parent))
    script.parent.chmod(stat.S_IRWXU)
    assert (results, errors.count("NUMBA_CACHE_DIR")) == (COMPILED, 1)
    assert list(script.parent.iterdir()) == [script]


def test_code_with_no_file_is_compiled_as_it_was_last_typed():
    results, errors = run("-c", SCRIPT + SCRIPT.replace("123_456_789", "4"))
    assert (results, errors) == ([*COMPILED, "9", "0"], "")


def test_a_constant_from_another_folder_is_never_stale(script, tmp_path):
    (tmp_path / "far").mkdir()
    script.write_text("import far.away\n" + SCRIPT.replace("123_456_789", "far.away.FACTOR"))
    for factor in (3, 4):
        (tmp_path / "far/away.py").write_text(f"FACTOR = {factor}")
        assert run(script)[0][0] == str(2 * factor + 1)


def test_an_edit_between_import_and_first_use_does_not_poison_the_cache(script):
    edit = "import pathlib\nme = pathlib.Path(__file__)\n"
    edit += "me.write_text(me.read_text().replace('123_456_' + '789', '4'))\n"
    script.write_text(edit + SCRIPT)
    assert [run(script)[0][0] for _ in range(2)] == ["246913579", "9"]


def test_a_compiled_routine_crosses_to_a_process_without_its_address():
    code = SCRIPT + "import cloudpickle\ncopy = cloudpickle.loads(cloudpickle.dumps(times))\n"
    code += "print(outer(copy.address), copy.address != times.address)"
    assert run("-c", code)[0][2:] == ["246913579", "True"]


EDITS = {
    "LIMIT = 2": "LIMIT = 3",
    "arange(8)": "arange(1, 9)",
    '"i8"': '"i4"',
    "x + 1": "x - 1",
    "step=1": "step=2",
    "x: int": "y: int",
}


@pytest.mark.parametrize("edited", EDITS)
def test_a_fingerprint_follows_all_that_a_function_uses(edited):
    source = """
import typing, numpy as np
from gravity_env.engine.compiler import compiled
LIMIT = 2
TABLE, KIND = np.arange(8), np.dtype([("a", "i8")])
class Pair(typing.NamedTuple):
    x: int
@compiled
def inner(x, step=1):
    return inner(x + 1) if x < LIMIT else TABLE[Pair(x)[0]] + KIND.itemsize
def outer():
    return [inner(0) for _ in range(2)]
"""

    def digest(text):
        exec(text, namespace := {"__name__": "mine"})
        return fingerprint(namespace["outer"], ())

    assert digest(source) == digest(source) != digest(source.replace(edited, EDITS[edited]))


# It prints the digest of each routine and each entry of the package.
DIGESTS = """
import importlib, pkgutil, gravity_env
from gravity_env.engine.compiler import Routine
from gravity_env.engine.fingerprint import fingerprint

for package in ("agents", "envs", "games", "nn", "searches"):
    path = importlib.import_module(f"gravity_env.{package}").__path__
    for module in pkgutil.walk_packages(path, f"gravity_env.{package}."):
        for name, thing in list(vars(importlib.import_module(module.name)).items()):
            if isinstance(thing, Routine) or hasattr(thing, "py_func"):
                function = thing.function if isinstance(thing, Routine) else thing.py_func
                print(f"{module.name}.{name}:{fingerprint(function, ())}")
"""


def test_our_code_has_the_same_name_in_every_process():
    """A field with the name of a routine once put that routine's address in a digest."""
    first, second = (run("-c", DIGESTS)[0] for _ in range(2))
    assert any(line.startswith("gravity_env.agents.shortcut._choose:") for line in first)
    assert first == second
