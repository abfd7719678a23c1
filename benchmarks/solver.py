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
MCTS_GAMES_DIVISOR = 20  # `mcts` is slow, so it plays this many times fewer games
GAMES_TO_CHECK = 200_000
GAMES_TO_GRADE = 6000
HIGH_CAP = 30_000  # on the length of a game


def peak_bytes() -> int:
    """The most memory that this process has held."""
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit


def time_solve(arguments: argparse.Namespace) -> None:
    """Print the time and the memory of solving three-player Gravity Delta, compiling included."""
    game = load_game("gravity_delta", players=3, track_length=arguments.track_length)
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        solution = solve(game, arguments.against, out=Path(folder, "t"), threads=arguments.threads)
    seconds = time.perf_counter() - start
    peak = peak_bytes()

    print(f"{solution}, {solution.table.status.sweeps} sweeps, gap {solution.table.gap:.1e}")
    print(f"{seconds:.0f} s, {time.process_time():.0f} s of CPU, {peak / 1e9:.2f} GB at the peak")


def shipped_tables() -> Iterator[tuple[Game, str]]:
    """The game and the opponent of each shipped table.

    A table's values ignore the cap on a game's length, so the cap is raised. The usual one stops 3%
    of the games against `equilibrium`.
    """
    for path in sorted(store.SHIPPED.glob("*.safetensors")):
        table = Table.read(path)
        cap_option = problem_of(table.game).cap
        yield as_game(table.game, {cap_option: HIGH_CAP}), table.against


def check_tables(arguments: argparse.Namespace) -> None:
    """Print each shipped table's value beside the win rate of `optimal` in simulated games."""
    games = arguments.games or GAMES_TO_CHECK
    seed_and_threads = {"seed": arguments.seed, "threads": arguments.threads}

    print("| Game | Against | Value | Simulated | 95% interval | Inside | Regret |")
    for game, against in shipped_tables():
        if arguments.against not in (None, against):
            continue
        agent = f"optimal:against={against}"
        value = load_solution(game, against).value
        result = evaluate(agent, game, against, games=games, **seed_and_threads).results[0]
        low, high = result.interval
        regret = grade(agent, game, against, **seed_and_threads).regret.per_game
        print(
            f"| {game.title} | {against} | {value:.3%} | {result.win_rate:.3%} "
            f"| {low:.3%} to {high:.3%} | {low <= value <= high} | {regret} |",
            flush=True,
        )


def grade_bots(arguments: argparse.Namespace) -> None:
    """Print each bot's win rate and regret against each solved game's usual opponent."""
    print("| Game | Bot | Games | Win rate | Gives away | Times fewer games |")
    for game in (load_game("gravity_delta", players=3), load_game("miniature")):
        if arguments.game and load_game(arguments.game).id != game.id:
            continue
        for bot in BOTS:
            games = arguments.games or GAMES_TO_GRADE
            if bot == "mcts":
                games //= MCTS_GAMES_DIVISOR
            report = grade(bot, game, games=games, seed=arguments.seed, threads=arguments.threads)
            low, high = report.interval
            margin = (high - low) / 2
            print(
                f"| {game.title} | {bot} | {report.games:,} | {report.win_rate:.2%} ± {margin:.2%} "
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
    arguments = parser.parse_args()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
