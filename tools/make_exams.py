"""Make the exams that ship: `python -m tools.make_exams FOLDER [EXAM ...]`.

A shipped exam never changes, so this writes only new files. Another exam gets a new version.
"""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gravity_env import Agent, Game, States, load_solution, make_agent
from gravity_env.arena.fresh_positions import decisions_of
from gravity_env.engine.interface import Array
from gravity_env.envs.seeding import derive_seed
from gravity_env.games.mistakes import NEGLIGIBLE, mistaken_actions, regrets_of, themes_of
from gravity_env.records.exams import RULES, rules_of_exam
from gravity_env.records.positions import Positions, Provenance
from gravity_env.storage.files import new_file
from tools.rollouts import roll_out

BOTS = ("random", "greedy", "lookahead", "expert")
DIGITS = 4  # the solver's bounds are 1e-4 apart
ROLLOUTS = 96
AT_ONCE = 100  # positions that are rolled out


class Plan(NamedTuple):
    opponent: str
    players: tuple[str, ...]  # whose decisions against it are drawn
    each: int  # how many of each player's


PLANS = {
    "miniature_v1": Plan("equilibrium", (*BOTS, "optimal"), 800),
    "short_v1": Plan("equilibrium", (*BOTS, "champion", "master", "equilibrium", "optimal"), 500),
    "gravity_delta_3_v1": Plan(
        "greedy", (*BOTS, "maskable_ppo", "champion", "master", "optimal"), 500
    ),
    "gaining_gravity_v1": Plan("master", (*BOTS, "maskable_ppo", "champion", "master"), 400),
}


def without_clock(states: States) -> States:
    """The states as if in the first turn or round, so that they fit any cap on a game's length."""
    game = states.game
    positions = (state.to_dict() for state in states)
    cleared = (one | dict.fromkeys(one.keys() & {"turn", "round"}, 0) for one in positions)
    return States.of(game, map(game.state_from_dict, cleared))


def draw(exam: str, game: Game, values_of) -> tuple[States, Array]:
    """Distinct decisions in which the choice matters, by `values_of`, and the actions played."""
    plan = PLANS[exam]
    opponent = make_agent(plan.opponent, game)
    seen = set()
    chosen = []
    played = []
    for name in plan.players:
        seed = derive_seed(0, f"exam {exam} {name}")
        spelled = f"optimal:against={plan.opponent}" if name == "optimal" else name
        states, actions = decisions_of(make_agent(spelled, game, seed), opponent, plan.each, seed)
        wanted = len(chosen) + plan.each
        for row in np.random.default_rng(seed).permutation(len(states)):
            one = without_clock(states[row : row + 1])
            view = one.observe("board").tobytes()  # which is the same from every seat
            if view not in seen and np.nanmax(regrets_of(values_of(one))) > NEGLIGIBLE:
                seen.add(view)
                chosen.append(one)
                played.append(actions[row])
            if len(chosen) == wanted:
                break
    # Any first part of an exam is a fair sample of it.
    order = np.random.default_rng(derive_seed(0, f"exam {exam}")).permutation(len(chosen))
    return States.concatenate(chosen)[order], np.array(played)[order]


def rolled_out(states: States, quick: Agent, deep: Agent) -> tuple[Array, Array]:
    parts = []
    for start in range(0, len(states), AT_ONCE):
        parts.append(roll_out(quick, deep, states[start : start + AT_ONCE], ROLLOUTS, [1, start]))
        print(f"{start + AT_ONCE:,} positions, {time.process_time():.0f} s", flush=True)
    values, errors, errors_with_luck = map(np.concatenate, zip(*parts, strict=True))
    print(f"Mean standard error: {np.nanmean(errors):.2%}")
    print(f"With the luck left in: {np.nanmean(errors_with_luck):.2%}")
    return values, errors


def make(exam: str) -> Positions:
    game, plan = rules_of_exam(exam), PLANS[exam]
    provenance = {"opponent": plan.opponent, "played_by": plan.players, "exam": exam}
    if plan.opponent == "master":
        quick, deep = (make_agent(f"master:depth={depth}", game) for depth in (1, 2))
        states, played = draw(exam, game, deep.action_values)
        values, errors = (array.round(DIGITS) for array in rolled_out(states, quick, deep))
        provenance |= {"estimate": True, "judge": "rollouts of master"}
    else:
        solution = load_solution(game, plan.opponent)
        states, played = draw(exam, game, solution.batch_action_values)
        values, errors = solution.batch_action_values(states).round(DIGITS), None
        provenance |= {"estimate": False}
    themes = themes_of(mistaken_actions(states, values), len(states))
    return Positions(states, values, themes, played, Provenance(**provenance), errors)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("exams", nargs="*", default=list(RULES))
    arguments = parser.parse_args()
    for exam in arguments.exams:
        path = new_file(arguments.folder / f"{exam}.jsonl.gz")
        make(exam).save(path)
        print(f"{path}: {path.stat().st_size:,} bytes, {time.process_time():.0f} s")
