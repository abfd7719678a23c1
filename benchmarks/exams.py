"""How far the exams can be trusted. It prints the tables of docs/measurements.md.

python -m benchmarks.exams order      # an exam's order of agents, beside their exact regret in play
python -m benchmarks.exams rollouts   # the method of rollouts, beside the miniature's exact values
python -m benchmarks.exams shipped    # the shipped agents on the exam of Gaining Gravity
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import stats

import gravity_training
from gravity_env import Game, examine, grade, make_agent, read_positions
from gravity_env.arena.examining import noise_of
from gravity_env.games.mistakes import regrets_of
from gravity_env.records.exams import rules_of_exam
from tools.make_exams import BOTS, PLANS, ROLLOUTS
from tools.rollouts import roll_out

SEED = 2028
SHIPPED = ("maskable_ppo", "generalist", "champion", "master", "equilibrium")
FURTHER_AGENTS = {
    "miniature_v1": ("lookahead:depth=3",),
    "short_v1": SHIPPED,
    "gravity_delta_3_v1": SHIPPED,
}


def trained(game: Game, folder: Path, **settings) -> Path:
    config = gravity_training.Config(
        version=2, game=game.name, options=game.options_dict(), seed=SEED, **settings
    )
    return gravity_training.train(config, folder).folder


def order(folder: Path) -> None:
    """Beside the agents that ship, six snapshots of a new run, which no exam was drawn from."""
    print("| Exam | Agents | Regret per game | Per decision | The six snapshots alone |")
    for exam, further in FURTHER_AGENTS.items():
        game, opponent = rules_of_exam(exam), PLANS[exam].opponent
        evaluation = {"every": 20_480, "games": 10}
        run = trained(game, folder / exam, total_timesteps=6 * 20_480, evaluation=evaluation)
        snapshots = sorted(map(str, (run / "snapshots").iterdir()))
        positions = read_positions("exam", game)
        figures = []
        for agent in [*BOTS, *further, f"optimal:against={opponent}", *snapshots]:
            in_play = grade(agent, game, opponent, games=3000, seed=SEED, threads=1).regret
            on_exam = examine(agent, game, positions, seed=SEED, threads=1).regret
            figures.append((on_exam.per_decision, in_play.per_game, in_play.per_decision))
            print(f"  {Path(agent).name}: {', '.join(f'{one:.3%}' for one in figures[-1])}")
        on_exam, per_game, per_decision = np.transpose(figures)
        last = slice(-len(snapshots), None)
        pairs = [(on_exam, per_game), (on_exam, per_decision), (on_exam[last], per_game[last])]
        correlations = " | ".join(f"{stats.spearmanr(*pair).statistic:.2f}" for pair in pairs)
        print(f"| `{exam}` | {len(figures)} | {correlations} |", flush=True)


def rollouts(folder: Path) -> None:
    """`master` cannot play the miniature, so a short run of `td` takes its place."""
    game = rules_of_exam("miniature_v1")
    settings = {"algorithm": "td", "opponents": "self", "total_timesteps": 1_000_000}
    run = trained(game, folder / "td", evaluation={"every": 10**6, "games": 10}, **settings)
    quick, deep = (make_agent(f"{run}:depth={depth}", game) for depth in (1, 2))
    exam = read_positions("exam", game)
    count = 1000
    states, exact = exam.states[:count], exam.values[:count]
    exam = replace(exam, states=states, values=exact, themes=exam.themes[:count])
    rolled = roll_out(quick, deep, states, ROLLOUTS, SEED)
    legal = states.action_mask

    print("| Values | Root mean square error | Exact regret of their best action |")
    estimates = {
        "The network alone": quick.action_values(states),
        "Its search at depth 2": deep.action_values(states),
        "Its rollouts": rolled.values,
    }
    for name, values in estimates.items():
        error = np.sqrt(np.mean((values - exact)[legal] ** 2))
        regret = regrets_of(exact)[np.arange(count), np.nanargmax(values, axis=1)].mean()
        print(f"| {name} | {error:.2%} | {regret:.3%} |")
    for name in ("errors", "errors_with_luck"):
        print(f"Root mean square of {name}: {np.sqrt(np.nanmean(getattr(rolled, name) ** 2)):.2%}")
    within = np.abs(rolled.values - exact) <= 2 * rolled.errors + 1e-4
    print(f"Within two standard errors of the exact value: {within[legal].mean():.1%}")

    by_rollouts = replace(exam, values=rolled.values, errors=rolled.errors)
    print(f"The noise that a grade would state: {noise_of(by_rollouts):.3%}")
    print("| Agent | Exact regret | By the rollouts |")
    for name, agent in ({bot: bot for bot in (*BOTS, "optimal")} | {"td": quick}).items():
        both = [examine(agent, game, one, seed=SEED).regret for one in (exam, by_rollouts)]
        print(f"| `{name}` | {both[0].per_decision:.3%} | {both[1].per_decision:.3%} |")


def shipped(_folder: Path) -> None:
    game = rules_of_exam("gaining_gravity_v1")
    positions = read_positions("exam", game)
    agents = ("master", "champion", "expert", "maskable_ppo", "lookahead", "greedy", "random")
    reports = [examine(agent, game, positions, seed=SEED) for agent in agents]
    print(f"Noise: {reports[0].noise:.3%}; mean error: {np.nanmean(positions.errors):.2%}")
    print("| Agent | Regret per decision | Less `master`'s | Costliest theme |")
    for report in reports:
        regret, more = report.regret, report.less(reports[0])
        print(
            f"| `{report.agent}` "
            f"| {regret.per_decision:.3%} ({regret.interval[0]:.3%} to {regret.interval[1]:.3%}) "
            f"| {more.per_decision:+.3%} ({more.interval[0]:+.3%} to {more.interval[1]:+.3%}) "
            f"| {next(iter(report.by_theme))} |"
        )


if __name__ == "__main__":
    checks = {check.__name__: check for check in (order, rollouts, shipped)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    with tempfile.TemporaryDirectory() as scratch:
        checks[parser.parse_args().check](Path(scratch))
