"""The time and memory of a solve, and the figures that the manual gives for the shipped tables.

python benchmarks/solver.py solve [--track-length 30] [--against greedy] [--threads N]
python benchmarks/solver.py check [--games 200000] [--against BOT]
python benchmarks/solver.py bots [--games 6000] [--game miniature]
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from gravity_env import Game, evaluate, grade, load_game, load_solution, solve
from gravity_env.games import as_game
from gravity_env.solver import store
from gravity_env.solver.problems import problem_of
from gravity_env.solver.table import Table

BOTS = ("random", "greedy", "lookahead", "expert", "mcts", "equilibrium")
SLOW_SHARE = 20  # `mcts` plays this many times fewer games


def time_solve(settings: argparse.Namespace) -> None:
    """A solve from nothing, with whatever compiling it needs."""
    game = load_game("gravity_delta", players=3, track_length=settings.track_length)
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        solution = solve(game, settings.against, out=Path(folder, "t"), threads=settings.threads)
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{solution}, {solution.table.status.sweeps} sweeps, gap {solution.table.gap:.1e}")
    print(f"{seconds:.0f} s, {time.process_time():.0f} s of CPU, {peak / 1e9:.2f} GB at the peak")


def shipped() -> Iterator[tuple[Game, str]]:
    for path in sorted(store.SHIPPED.glob("*.safetensors")):
        table = Table.read(path)
        # The values ignore the cap, which stops 3% of the games against `equilibrium`.
        yield as_game(table.game, {problem_of(table.game).cap: 30_000}), table.against


def check_tables(settings: argparse.Namespace) -> None:
    """Each table's value beside games that `optimal` really plays."""
    how = {"seed": settings.seed, "threads": settings.threads}
    print("| Game | Against | Value | Simulated | 95% interval | Inside | Regret |")
    for game, against in shipped():
        if settings.against not in (None, against):
            continue
        agent, value = f"optimal:against={against}", load_solution(game, against).value
        result = evaluate(agent, game, against, games=settings.games or 200_000, **how).results[0]
        low, high = result.interval
        regret = grade(agent, game, against, **how).regret.per_game
        print(
            f"| {game.title} | {against} | {value:.3%} | {result.win_rate:.3%} "
            f"| {low:.3%} to {high:.3%} | {low <= value <= high} | {regret} |",
            flush=True,
        )


def grade_bots(settings: argparse.Namespace) -> None:
    """Each bot's distance from the optimum against each game's usual opponent."""
    print("| Game | Bot | Games | Win rate | Gives away | Times fewer games |")
    for game in (load_game("gravity_delta", players=3), load_game("miniature")):
        for bot in BOTS if not settings.game or load_game(settings.game).id == game.id else ():
            games = (settings.games or 6000) // (SLOW_SHARE if bot == "mcts" else 1)
            report = grade(bot, game, games=games, seed=settings.seed, threads=settings.threads)
            reach = (report.interval[1] - report.interval[0]) / 2
            print(
                f"| {game.title} | {bot} | {report.games:,} | {report.win_rate:.2%} ± {reach:.2%} "
                f"| {report.regret.per_game:.2%} | {report.times_fewer_games or 0:,.1f} |",
                flush=True,
            )


def main() -> None:
    parts = {"solve": time_solve, "check": check_tables, "bots": grade_bots}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--track-length", type=int, default=30)
    parser.add_argument("--against")
    parser.add_argument("--game")
    parser.add_argument("--games", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int)
    settings = parser.parse_args()
    parts[settings.part](settings)


if __name__ == "__main__":
    main()
