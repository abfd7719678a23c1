"""How time and memory grow with the work, and what a second core gives a suite.

python -m benchmarks.scaling [growth] [suite]
"""

import sys
import tempfile
import time

import gravity_training
from benchmarks.measure import in_new_process, peak_megabytes

GAME = "load_game('gaining_gravity', sets_to_win=1)"
WORK = {  # the usual amount, and code that does an amount `n`
    "slots": (
        4096,
        f"batch = {GAME}.batch(n, 0, observation='features'); step = batch.reset()\n"
        "for _ in range(100): step = batch.step(step.action_mask.argmax(1))",
    ),
    "games": (20_000, f"evaluate('greedy', {GAME}, 'greedy', games=n, threads=1)"),
    "steps": (
        100_000,
        "import tempfile, gravity_training as t\n"
        "with tempfile.TemporaryDirectory() as folder: t.train(t.load_config('quickstart', "
        "[f'total_timesteps={n}', 'evaluation.every=50000', 'evaluation.games=100']), folder)",
    ),
}


def growth() -> None:
    print("| Work | Usual | Seconds | Peak MB | Ten times: seconds | Peak MB |")
    for name, (usual, code) in WORK.items():
        cells = []
        for amount in (usual, 10 * usual):
            timed = (
                f"import time\nn = 2\n{code}\nn, start = {amount}, time.perf_counter()\n{code}\n"
            )
            output = in_new_process(timed + "print(time.perf_counter() - start)", memory=True)
            cells += [f"{float(output.split()[0]):.2f}", str(peak_megabytes(output))]
        print(f"| {name} | {usual:,} | {' | '.join(cells)} |", flush=True)


def suite() -> None:
    """`smoke`, made long enough that starting the workers and drawing the report matter little."""
    seconds, scores = {}, {}
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as out:
            start, longer = time.perf_counter(), ["budget.steps=600000", "seeds=4"]
            report = gravity_training.benchmark("smoke", out, longer, workers=workers)
            seconds[workers] = time.perf_counter() - start
            scores[workers] = [row["score"] for row in report.runs]
    print(f"One worker {seconds[1]:.0f} s, two {seconds[2]:.0f} s: {seconds[1] / seconds[2]:.2f}x.")
    print(f"The same scores: {scores[1] == scores[2]}")


if __name__ == "__main__":
    for part in (growth, suite):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
