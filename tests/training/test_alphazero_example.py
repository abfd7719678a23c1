"""examples/alphazero.py, cut short."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "alphazero.py"


def test_it_is_short_and_soon_beats_greedy():
    assert len(EXAMPLE.read_text().splitlines()) < 100
    output = subprocess.check_output([sys.executable, EXAMPLE, "20"], text=True)
    assert (
        float(re.search(r"win rate against greedy: (\S+)", output)[1]) > 0.55
    )  # after one round, 0.36
