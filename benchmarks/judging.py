"""How well a judge's estimated grade agrees with the exact one, in three-player Gravity Delta.

python benchmarks/judging.py [--judge NAME] [--games 3000] [--game short --against equilibrium]

Both grades of an agent are of the same games.
"""

import argparse
import time

from scipy import stats

from gravity_env import grade, load_game, load_solution

AGENTS = ("random", "greedy", "lookahead", "maskable_ppo", "expert", "champion")
BLUNDERS, COSTLY = 20, 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--judge", default="adaptive")
    parser.add_argument("--games", type=int, default=3000)
    parser.add_argument("--game", default="gravity_delta")
    parser.add_argument("--against", default="greedy")
    settings = parser.parse_args()
    game, against = load_game(settings.game, players=3), settings.against
    solution, totals, kinds = load_solution(game, against), [], []
    print(f"| Agent | Exact | Estimated | Of its {BLUNDERS} worst, cost {COSTLY:.0%} or more |")
    print("|---|--:|--:|--:|")
    for agent in (*AGENTS, f"optimal:against={against}"):
        exact = grade(agent, game, against, games=settings.games, seed=1, threads=1)
        estimated = grade(
            agent,
            game,
            against,
            games=settings.games,
            seed=1,
            threads=1,
            blunders=BLUNDERS,
            judge=settings.judge,
        )
        costly = 0
        for blunder in estimated.blunders:
            values = solution.action_values(blunder.position)
            costly += max(values.values()) - values[blunder.action] >= COSTLY
        totals.append((exact.regret.per_game, estimated.regret.per_game))
        kinds += [(one.per_game, estimated.by_kind[k].per_game) for k, one in exact.by_kind.items()]
        found = f"{costly} of {len(estimated.blunders)}" if estimated.blunders else "none found"
        print(f"| `{agent}` | {totals[-1][0]:.1%} | {totals[-1][1]:.1%} | {found} |", flush=True)
    for name, pairs in (("agents", totals), ("agents and kinds", kinds)):
        columns = list(zip(*pairs, strict=True))
        linear, ranks = stats.pearsonr(*columns)[0], stats.spearmanr(*columns)[0]
        print(f"Correlation over {name}: {linear:.3f}, and of ranks {ranks:.3f}")
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
