"""How time and memory grow with the work, and what a second core gives a suite.

python -m benchmarks.scaling [growth] [suite]
"""

import sys
import tempfile
import time

import gravity_training
from benchmarks.measure import in_new_process, peak_megabytes

# Each piece of code does an amount `n` of one kind of work.
STEP_A_BATCH = """
batch = load_game("gaining_gravity", sets_to_win=1).batch(n, 0, observation="features")
step = batch.reset()
for _ in range(100):
    step = batch.step(step.action_mask.argmax(1))
"""
PLAY_GAMES = """
evaluate("greedy", load_game("gaining_gravity", sets_to_win=1), "greedy", games=n, threads=1)
"""
TRAIN = """
import tempfile, gravity_training
overrides = [f"total_timesteps={n}", "evaluation.every=50000", "evaluation.games=100"]
with tempfile.TemporaryDirectory() as folder:
    gravity_training.train(gravity_training.load_config("quickstart", overrides), folder)
"""
WORK = {  # the usual amount, and the code
    "slots": (4096, STEP_A_BATCH),
    "games": (20_000, PLAY_GAMES),
    "steps": (100_000, TRAIN),
}

# The work is first done for a tiny amount, so that loading the compiled code is not timed.
TIMED = """
import time
n = 2
{code}
n = {amount}
start = time.perf_counter()
{code}
print(time.perf_counter() - start)
"""


def growth() -> None:
    """Print the time and the peak memory of each kind of work, and of ten times as much."""
    print("| Work | Usual | Seconds | Peak MB | Ten times: seconds | Peak MB |")
    for name, (usual_amount, code) in WORK.items():
        cells = []
        for amount in (usual_amount, 10 * usual_amount):
            output = in_new_process(TIMED.format(code=code, amount=amount), memory=True)
            seconds = float(output.split()[0])
            cells += [f"{seconds:.2f}", str(peak_megabytes(output))]
        print(f"| {name} | {usual_amount:,} | {' | '.join(cells)} |", flush=True)


def suite() -> None:
    """Print the time of the suite `smoke` with one worker and with two.

    The suite is made so long that starting the workers and drawing the report matter little.
    """
    overrides = ["budget.steps=600000", "seeds=4"]
    seconds = {}
    scores = {}
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as out:
            start = time.perf_counter()
            report = gravity_training.benchmark("smoke", out, overrides, workers=workers)
            seconds[workers] = time.perf_counter() - start
            scores[workers] = [row["score"] for row in report.runs]
    print(f"One worker {seconds[1]:.0f} s, two {seconds[2]:.0f} s: {seconds[1] / seconds[2]:.2f}x.")
    print(f"The same scores: {scores[1] == scores[2]}")


def main() -> None:
    parts = {"growth": growth, "suite": suite}
    chosen = sys.argv[1:] or list(parts)
    for name, part in parts.items():
        if name in chosen:
            part()


if __name__ == "__main__":
    main()
