import gc
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import TypingError

import gravity_env
from gravity_env.engine.compiler import entry

SCRIPT = """
from gravity_env.engine.compiler import entry
from inner import number

@entry
def outer():
    return number()

print(outer(), sum(outer.stats.cache_hits.values()))
"""
INNER = """
from gravity_env.engine.compiler import inlined

@inlined
def number():
    return {}
"""


def test_cached_code_is_reused_until_a_file_that_it_calls_into_changes(tmp_path):
    def run(number):
        (tmp_path / "inner.py").write_text(INNER.format(number))
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, tmp_path / "outer.py"]
        return subprocess.check_output(command, text=True, env=environment).split()

    (tmp_path / "outer.py").write_text(SCRIPT)
    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_environments_and_scripted_bots_never_import_torch():
    code = "import sys, gravity_env\n"
    code += "gravity_env.evaluate('greedy', 'gravity_delta', 'random', games=4)\n"
    code += "print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_an_inner_function_runs_in_python_even_once_it_is_compiled():
    code = "from gravity_env.engine.compiler import compiled, entry\n"
    code += "double = compiled(lambda number: 2 * number)\n"
    code += "assert entry(lambda: double(2**62))() == -2**63\n"
    code += "print(double(21), double(2**62))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"42 {2**63}\n"


RECURSION = """
from gravity_env.engine.compiler import compiled, entry

@compiled
def down(steps):
    if steps == 0:
        return 0
    return 1 + across(steps - 1)

@compiled
def across(steps):
    return 10 + down(steps)

@entry
def from_down(steps):
    return down(steps)

@entry
def from_across(steps):
    return across(steps)

print(from_down(3), from_across(3), sum(from_across.stats.cache_hits.values()))
"""


def test_functions_that_call_each_other_work_from_either_end_and_from_the_cache(tmp_path):
    (tmp_path / "mine.py").write_text(RECURSION)
    command = [sys.executable, tmp_path / "mine.py"]
    outputs = [subprocess.check_output(command, text=True).split() for _ in range(2)]
    assert outputs == [["33", "43", "0"], ["33", "43", "1"]]


@pytest.mark.parametrize("module", ["gravity_env.mine", "mine"])
def test_compiled_code_indexes_and_computes_as_python_does(module):
    def mixed(grid, flags, row):
        grid[row, 1] += grid[row][-1] ** 2 + grid[-1, 0] // 2
        grid[0] = grid[row, 0]
        flags[row] = not flags[0]
        halved = lambda number: number / 2  # noqa: E731
        return halved(grid[row, 1]) + flags[row], grid[1:, row][0]

    def outcome(function, grid):
        flags = np.zeros(3, bool)
        return function(grid, flags, 1), grid.tolist(), flags.tolist()

    mixed.__module__ = module  # our own packages have a lowering of their own
    for view in (lambda grid: grid, np.transpose, lambda grid: grid[:, ::2]):
        given = [view(np.arange(12).reshape(3, 4) - 3) for _ in range(2)]
        assert outcome(entry(mixed), given[0]) == outcome(mixed, given[1])


def test_a_users_code_counts_a_negative_index_from_the_end():
    def rotate(numbers, player):
        numbers[player - 2] = numbers[player - 1]
        return numbers[player - 3]

    numbers = np.arange(10, 20)
    assert entry(rotate)(numbers[4:7], 0) == 14
    assert numbers.tolist() == [10, 11, 12, 13, 14, 16, 16, 17, 18, 19]


def test_with_numba_switched_off_the_package_imports_and_names_the_variable():
    code = "import gravity_env; print('imported'); gravity_env.gravity_delta_v0.env().reset()"
    command = [sys.executable, "-c", code]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.stdout == "imported\n"
    assert "cannot run while NUMBA_DISABLE_JIT is set" in done.stderr.splitlines()[-1]


def test_compiling_leaves_the_garbage_collector_as_it_was():
    with pytest.raises(TypingError):
        entry(lambda: "text" + 1)()
    assert gc.isenabled()


def test_only_one_file_imports_the_insides_of_numba():
    files = Path(gravity_env.__file__).parent.rglob("*.py")
    importers = [
        path.name
        for path in files
        if re.search(r"numba\.(core|np|cpython|misc)\b", path.read_text("utf-8"))
    ]
    assert importers == ["internals.py"]


# A name that is gone, and a newer release whose insides import but work otherwise.
MOVED = "del numba.core.typed_passes.NativeLowering"
CHANGED = """
numba.version_info = numba.version_info._replace(short=(9, 9))
made = numba.core.registry.CPUDispatcher
numba.core.registry.CPUDispatcher = type("Other", (made,), {"__init__": lambda self, a: None})
"""
PLAY = """
import hashlib, gravity_env
game = gravity_env.load_game({name!r})
seats = [None, *["greedy"] * (game.num_players - 1)]
batch, seen = game.batch(32, 0, seats=seats, observation="features"), hashlib.sha256()
step = batch.reset()
for _ in range(100):
    step = batch.step(step.action_mask.argmax(1))
    seen.update(step.observation.tobytes() + step.rewards.tobytes())
print(seen.hexdigest())
"""


@pytest.mark.parametrize(
    ("release", "name"),
    [(MOVED, "gaining_gravity"), (CHANGED, "gravity_delta")],
    ids=["moved", "changed"],
)
def test_a_numba_with_other_insides_plays_the_same_games_and_says_so(release, name):
    def play(before):
        command = [sys.executable, "-c", before + PLAY.format(name=name)]
        return subprocess.run(command, capture_output=True, text=True, check=True)

    usual, other = play(""), play(f"import numba\n{release}")
    assert other.stdout == usual.stdout
    assert [run.stderr.count("does not know the insides") for run in (usual, other)] == [0, 1]
