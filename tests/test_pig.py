"""examples/pig.py: its rules against the published optimum."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gravity_env import Agent, InputError, evaluate, load_game, make_bot
from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import ANY_STATE, CHANCE, DECISION, WON, apply
from gravity_training import Config, train

ROLL, HOLD = 0, 1
GOAL = 100


@pytest.fixture
def pig():
    return load_game("examples.pig:Pig")


def decision(game, mine, theirs, at_stake):
    position = {"legal": [ROLL, HOLD], "mover": 0, "scores": [mine, theirs], "turn": 4}
    return game.state_from_dict(position | {"at_stake": at_stake})


def successors(game):
    """What the compiled `apply` makes of each face and of holding, in every position.

    A position is (the mover's score, the other's, the stake), as an index into a flat cube. Each
    result is the next index, where one past the end is a win, and whether the turn has passed.
    """
    mine, theirs, stake = np.indices((GOAL,) * 3).reshape(3, -1)
    (live,) = np.nonzero(mine + stake < GOAL)
    following, passed = np.zeros((2, 7, GOAL**3), np.int32)
    for column, (phase, move) in enumerate([(DECISION, HOLD), *((CHANCE, n) for n in range(1, 7))]):
        for part in np.array_split(live, 20):
            array = np.zeros(len(part), ANY_STATE)
            states = np.ndarray(len(part), game.state_dtype, array, strides=array.strides)
            states["phase"], states["at_stake"] = phase, stake[part]
            states["scores"] = np.stack([mine[part], theirs[part]], axis=1)
            apply_each(game.rules, array, move)
            mover, rows = states["mover"], np.arange(len(part))
            scores = states["scores"].astype(np.int32)
            index = (scores[rows, mover] * GOAL + scores[rows, 1 - mover]) * GOAL
            is_won = (states["phase"] == WON) & (states["winner"] == 0)
            following[column, part] = np.where(is_won, GOAL**3, index + states["at_stake"])
            passed[column, part] = mover
    return following, passed


@entry
def apply_each(rules, states, move):
    for index in range(len(states)):
        apply(rules[0], states[index], move)


@entry
def iterate(following, passed, rolling, best):
    """Value iteration. Scores never fall, so a pair of them settles once the higher ones have."""
    for low in range(GOAL - 1, -1, -1):
        for high in range(GOAL - 1, low - 1, -1):
            change = 1.0
            while change > 1e-10:
                change = 0.0
                for mine, theirs in ((low, high), (high, low)):
                    for stake in range(GOAL - 1 - mine, -1, -1):
                        at, roll, hold = (mine * GOAL + theirs) * GOAL + stake, 0.0, 0.0
                        for column in range(7):
                            value = abs(passed[column, at] - best[following[column, at]])
                            if column:
                                roll += value / 6
                            elif stake:  # a turn starts with a roll
                                hold = value
                        change = max(change, abs(max(roll, hold) - best[at]))
                        rolling[at], best[at] = roll, max(roll, hold)


@pytest.fixture(scope="module")
def solved():
    """The mover's chance if it rolls, and with its better action."""
    from examples.pig import Pig

    rolling, best = np.zeros((2, GOAL**3 + 1))
    best[-1] = 1
    iterate(*successors(Pig(Pig.Options())), rolling, best)
    return rolling[:-1].reshape((GOAL,) * 3), best[:-1].reshape((GOAL,) * 3)


def test_with_perfect_play_the_first_player_wins_as_published(solved):
    """Neller and Presser, "Optimal Play of the Dice Game Pig" (2004): 53.06%."""
    assert round(100 * solved[1][0, 0, 0], 2) == 53.06


def test_whole_games_between_perfect_players_end_as_the_values_say(pig, solved):
    """This brings in the dice, the toss and the arena, which the values above do not use."""
    rolling, best = solved

    class Perfect(Agent):
        def choose(self, states, keys):
            at = tuple(np.rint(states.observe()[:, :3] * GOAL).astype(int).T)
            return np.where(rolling[at] == best[at], ROLL, HOLD)

    (result,) = evaluate(Perfect(pig), pig, Perfect(pig), games=80_000, threads=1).results
    expected = best[0, 0, 2:7].mean()  # the order starts with the first decision, so after no 1
    assert result.by_turn_order[0] == pytest.approx(expected, abs=0.008)  # 3.2 standard errors
    assert result.truncations == 0


@pytest.mark.parametrize(("bot", "limit"), [("hold_at_20", 20), ("hold_at:points=25", 25)])
def test_a_bot_holds_from_its_limit_on(pig, bot, limit):
    actions = [make_bot(bot, pig).act(decision(pig, 10, 30, limit + more)) for more in (-1, 0, 1)]
    assert actions == [ROLL, HOLD, HOLD]


def test_players_who_never_score_are_stopped_at_the_cap():
    game = load_game("examples.pig:Pig", goal=1000, max_turns=10)
    (result,) = evaluate("hold_at:points=2000", game, "hold_at:points=2000", games=10).results
    assert result.truncations == 10


def test_a_brief_run_beats_holding_at_20(gravity, monkeypatch):
    monkeypatch.syspath_prepend(root := Path(__file__).parents[1])
    short = ["total_timesteps=600000", "evaluation.games=2", "--out", "pig"]
    assert "--trust" in gravity("train", root / "examples" / "pig.yaml", *short)[1]
    assert evaluate("./pig", against="hold_at_20", games=20_000).results[0].interval[0] > 0.5


def test_its_checkpoint_imports_the_game_only_with_trust(pig, tmp_path):
    quick = {"game": pig.reference, "total_timesteps": 1, "evaluation": {"games": 2}}
    train(Config.parse(quick, ""), tmp_path)
    command = [sys.executable, "-m", "gravity_cli", "evaluate", tmp_path, "--games", "2"]
    how = {"cwd": Path(__file__).parents[1], "capture_output": True, "text": True}
    assert "would import 'examples.pig:Pig'" in subprocess.run(command, **how).stderr
    assert subprocess.run([*command, "--trust"], **how).returncode == 0
    with pytest.raises(InputError, match="has no afterstates"):
        train(Config.parse(quick | {"algorithm": "td"}, ""), tmp_path / "td")
