import os
import subprocess
import sys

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
