"""The networks for planes, and checkpoints on other boards than they learnt."""

from pathlib import Path

import numpy as np
import pytest
import torch

from gravity_env import InputError, States, evaluate, grade, load_game, tournament
from gravity_training import Checkpoint, load_agent, load_config, train
from gravity_training.run.starting import new_learner
from tests.conftest import decisions
from tests.training.conftest import tiny

WIDE = ["....P....", "3.......1", "..1...2..", ".1..4..1.", "........."]
NARROW = [".P.", "2.1", "...", ".1.", "..."]
SMALL = {"cnn": "{kind: cnn, trunk: [4], head: [8]}", "landing": "{trunk: [8], head: [8]}"}


def on_planes(kind, algorithm="maskable_ppo", *overrides, name="quickstart"):
    return tiny(algorithm, "observation=planes", f"network={SMALL[kind]}", *overrides, name=name)


@pytest.mark.parametrize("name", ["quickstart", "gravity_delta_3"])
@pytest.mark.parametrize("algorithm", ["maskable_ppo", "ppo", "a2c", "dqn"])
@pytest.mark.parametrize("kind", SMALL)
def test_each_network_trains_with_each_algorithm_and_exports(kind, algorithm, name, tmp_path):
    config = on_planes(
        kind, algorithm, "total_timesteps=1024", "opponents=[self, greedy]", name=name
    )
    first = new_learner(config).checkpoint({}).weights
    train(config, tmp_path)
    last = Checkpoint.load(tmp_path / "final.safetensors").weights
    assert all((first[key] != last[key]).any() for key in first if key != "empty_row")
    states = decisions(config.load_game())
    files = (tmp_path / "final.safetensors", tmp_path / "final.zip")
    ours, theirs = (load_agent(file, states.game, trust=True) for file in files)
    scores = np.where(states.action_mask, ours.scores(states), -np.inf)
    assert scores[range(64), theirs.act_batch(states)] == pytest.approx(scores.max(1), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "floor"), [("gaining_gravity_planes", 0.6), ("gravity_delta_3_planes", 0.33)]
)
def test_landing_learns_from_raw_planes(name, floor, tmp_path):
    train(
        load_config(name, ["total_timesteps=200000", "evaluation={every: 1e6, games: 2}"]), tmp_path
    )
    assert evaluate(tmp_path, against="greedy", games=3000).results[0].interval[0] > floor


def test_landing_scores_a_mirrored_board_the_same():
    layouts = (WIDE, [row[::-1] for row in WIDE])
    game, mirrored = (load_game("gaining_gravity", sets_to_win=1, layout=one) for one in layouts)
    checkpoint, states = new_learner(on_planes("landing")).checkpoint({}), decisions(game)

    def flipped(position):
        for piece in [*position["pieces"][0], *position["pieces"][1]]:
            piece["column"] = 8 - piece["column"]
        prey = [
            sorted([line, 8 - column, w] for line, column, w in one) for one in position["prey"]
        ]
        return mirrored.state_from_dict(position | {"prey": prey})

    others = States.of(mirrored, (flipped(state.to_dict()) for state in states))
    across = [8 * (action // 8) + -action % 8 for action in range(16)]
    one, other = (load_agent(checkpoint, s.game).scores(s) for s in (states, others))
    assert one == pytest.approx(other[:, across], abs=1e-5)
    assert one[states.action_mask].std() > 1e-2


@pytest.mark.parametrize("kind", SMALL)
def test_a_checkpoint_plays_and_fine_tunes_on_any_board_and_its_results_say_so(kind, gravity):
    train(on_planes(kind, "maskable_ppo", "total_timesteps=1"), "run")
    default = load_game("gaining_gravity").options_dict()["layout"]
    for layout in (WIDE, NARROW):
        report = evaluate("./run", load_game("gaining_gravity", layout=layout), "greedy", games=4)
        assert report.trained_with == {"./run": {"layout": default}}
    assert evaluate("./run", load_game("gaining_gravity"), "greedy", games=2).trained_with == {}
    output = gravity(
        "evaluate", "greedy", "--against", "./run", "--game", "publisher", "--games", 2
    )[1]
    assert "./run was trained on other rules: sideways=false" in output
    assert list(grade("./run", "miniature", games=4).trained_with) == ["./run"]
    assert list(tournament(["./run/best.safetensors"], "miniature", games=2).trained_with)

    tuned = new_learner(on_planes(kind, "a2c", "start_from=run", f"options.layout={WIDE}"))
    stored = Checkpoint.load(Path("run/best.safetensors"))
    assert tuned.network.out.weight.equal(torch.tensor(stored.weights["out.weight"]))


@pytest.mark.parametrize(
    ("keys", "game", "message"),
    [
        (["observation=board"], {"num_levels": 5}, "num_levels=0, not 5.*'board' cannot show"),
        (
            ["observation=planes", "network=mlp"],
            {"layout": WIDE},
            "inputs or its actions do not fit",
        ),
        (
            ["observation=planes"],
            {"layout": ["P.P", *NARROW[1:]]},
            "inputs or its actions do not fit",
        ),
    ],
)
def test_a_checkpoint_is_refused_where_it_could_not_play_with_the_reason(
    keys, game, message, tmp_path
):
    new_learner(tiny("a2c", *keys)).checkpoint({}).save(tmp_path / "agent.safetensors")
    with pytest.raises(InputError, match=message):
        load_agent(tmp_path / "agent.safetensors", load_game("gaining_gravity", **game))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["network=landing"], "reads the observation 'planes'"),
        (["network=cnn"], r"needs an observation of \(channels, rows, columns\)"),
        (
            [
                "observation=planes",
                "network=landing",
                "wrappers=stable_baselines3.common.vec_env:VecNormalize",
            ],
            "no normalising",
        ),
    ],
)
def test_a_network_says_which_observation_it_needs(keys, message):
    with pytest.raises(InputError, match=message):
        new_learner(tiny("a2c", *keys))
