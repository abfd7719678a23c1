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
SNAPSHOTS = 6
STEPS_BETWEEN_SNAPSHOTS = 20_480
POSITIONS_TO_ROLL_OUT = 1000
SHIPPED = ("maskable_ppo", "generalist", "champion", "master", "equilibrium")
FURTHER_AGENTS = {
    "miniature_v1": ("lookahead:depth=3",),
    "short_v1": SHIPPED,
    "gravity_delta_3_v1": SHIPPED,
}


def trained_run(game: Game, folder: Path, **settings) -> Path:
    """Train on `game` with these keys of a config, and return the run's folder."""
    config = gravity_training.Config(
        version=2, game=game.name, options=game.options_dict(), seed=SEED, **settings
    )
    return gravity_training.train(config, folder).folder


def order(folder: Path) -> None:
    """Print the rank correlation between agents' regret on an exam and their regret in play.

    The agents are the bots, those that ship, and the snapshots of a new run. No exam was drawn from
    the games of those snapshots, so they also get a column of their own.
    """
    print("| Exam | Agents | Regret per game | Per decision | The six snapshots alone |")
    for exam, further_agents in FURTHER_AGENTS.items():
        game = rules_of_exam(exam)
        opponent = PLANS[exam].opponent
        run = trained_run(
            game,
            folder / exam,
            total_timesteps=SNAPSHOTS * STEPS_BETWEEN_SNAPSHOTS,
            evaluation={"every": STEPS_BETWEEN_SNAPSHOTS, "games": 10},
        )
        snapshots = sorted(map(str, (run / "snapshots").iterdir()))
        positions = read_positions("exam", game)

        regrets_by_agent = []
        for agent in [*BOTS, *further_agents, f"optimal:against={opponent}", *snapshots]:
            in_play = grade(agent, game, opponent, games=3000, seed=SEED, threads=1).regret
            on_exam = examine(agent, game, positions, seed=SEED, threads=1).regret
            regrets = (on_exam.per_decision, in_play.per_game, in_play.per_decision)
            regrets_by_agent.append(regrets)
            print(f"  {Path(agent).name}: {', '.join(f'{regret:.3%}' for regret in regrets)}")

        exam_regrets, per_game, per_decision = np.transpose(regrets_by_agent)
        snapshot_rows = slice(-len(snapshots), None)
        pairs = [
            (exam_regrets, per_game),
            (exam_regrets, per_decision),
            (exam_regrets[snapshot_rows], per_game[snapshot_rows]),
        ]
        correlations = " | ".join(f"{stats.spearmanr(*pair).statistic:.2f}" for pair in pairs)
        print(f"| `{exam}` | {len(regrets_by_agent)} | {correlations} |", flush=True)


def rollouts(folder: Path) -> None:
    """Print how near the values from rollouts come to the miniature's exact ones.

    `master` cannot play the miniature, so a short run of `td` plays the rollouts in its place.
    """
    game = rules_of_exam("miniature_v1")
    run = trained_run(
        game,
        folder / "td",
        algorithm="td",
        opponents="self",
        total_timesteps=1_000_000,
        evaluation={"every": 1_000_000, "games": 10},
    )
    shallow_agent = make_agent(f"{run}:depth=1", game)
    deep_agent = make_agent(f"{run}:depth=2", game)

    whole_exam = read_positions("exam", game)
    count = POSITIONS_TO_ROLL_OUT
    states = whole_exam.states[:count]
    exact = whole_exam.values[:count]
    exact_exam = replace(whole_exam, states=states, values=exact, themes=whole_exam.themes[:count])
    rolled_out = roll_out(shallow_agent, deep_agent, states, ROLLOUTS, SEED)
    legal = states.action_mask

    print("| Values | Root mean square error | Exact regret of their best action |")
    estimates = {
        "The network alone": shallow_agent.action_values(states),
        "Its search at depth 2": deep_agent.action_values(states),
        "Its rollouts": rolled_out.values,
    }
    for name, values in estimates.items():
        error = np.sqrt(np.mean((values - exact)[legal] ** 2))
        best_actions = np.nanargmax(values, axis=1)
        regret = regrets_of(exact)[np.arange(count), best_actions].mean()
        print(f"| {name} | {error:.2%} | {regret:.3%} |")

    # Are the standard errors that the rollouts state about right?
    for name in ("errors", "errors_with_luck"):
        standard_errors = getattr(rolled_out, name)
        print(f"Root mean square of {name}: {np.sqrt(np.nanmean(standard_errors**2)):.2%}")
    is_within = np.abs(rolled_out.values - exact) <= 2 * rolled_out.errors + 1e-4
    print(f"Within two standard errors of the exact value: {is_within[legal].mean():.1%}")

    # Does an exam with the rollouts' values give an agent its exact regret?
    rollout_exam = replace(exact_exam, values=rolled_out.values, errors=rolled_out.errors)
    print(f"The noise that a grade would state: {noise_of(rollout_exam):.3%}")
    print("| Agent | Exact regret | By the rollouts |")
    agents = {bot: bot for bot in (*BOTS, "optimal")} | {"td": shallow_agent}
    for name, agent in agents.items():
        exact_regret = examine(agent, game, exact_exam, seed=SEED).regret.per_decision
        rollout_regret = examine(agent, game, rollout_exam, seed=SEED).regret.per_decision
        print(f"| `{name}` | {exact_regret:.3%} | {rollout_regret:.3%} |")


def shipped(_folder: Path) -> None:
    """Print each shipped agent's and bot's regret on Gaining Gravity's exam, beside `master`'s."""
    game = rules_of_exam("gaining_gravity_v1")
    positions = read_positions("exam", game)
    agents = ("master", "champion", "expert", "maskable_ppo", "lookahead", "greedy", "random")
    reports = [examine(agent, game, positions, seed=SEED) for agent in agents]
    master_report = reports[0]

    print(f"Noise: {master_report.noise:.3%}; mean error: {np.nanmean(positions.errors):.2%}")
    print("| Agent | Regret per decision | Less `master`'s | Costliest theme |")
    for report in reports:
        low, high = report.regret.interval
        excess = report.less(master_report)
        excess_low, excess_high = excess.interval
        costliest_theme = next(iter(report.by_theme))
        print(
            f"| `{report.agent}` "
            f"| {report.regret.per_decision:.3%} ({low:.3%} to {high:.3%}) "
            f"| {excess.per_decision:+.3%} ({excess_low:+.3%} to {excess_high:+.3%}) "
            f"| {costliest_theme} |"
        )


def main() -> None:
    checks = {"order": order, "rollouts": rollouts, "shipped": shipped}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        checks[arguments.check](Path(folder))


if __name__ == "__main__":
    main()
