"""What a game tells the network `landing`: the shipped games' readers, and a user's."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from examples.landing_pig import LandingPig
from examples.pig import RULES, Pig, apply
from gravity_env import InputError, States, check_game, evaluate, load_game
from gravity_env.authoring import BAGS, FLOATS, add_input, end_landing, int64, routine
from gravity_env.games.landings import LandingReader
from gravity_training import load_agent, load_config, train
from tests.conftest import decisions

PIG = "examples.landing_pig:LandingPig"
WIDE = ["....P....", "3.......1", "..1...2..", ".1..4..1.", "........."]


def played(game, bot):
    """Decisions from the beginning to the end of games."""
    batch, agent = game.batch(8, 1), load_agent(bot, game, seed=0)
    found = []
    for _ in range(150):
        found.append(batch.states)
        batch.step(agent.act_batch(found[-1]))
    return States.concatenate(found)


def read(game, observations, masks):
    flat = observations.reshape(len(masks), -1)
    return LandingReader(game).read(flat, np.arange(len(masks)), masks)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gaining_gravity", {"num_levels": 50}),
        (
            "gaining_gravity",
            {"layout": WIDE, "sideways": False, "carry": False, "counterweight": 3},
        ),
        ("gaining_gravity", {"split_dice": False}),
        ("two_pieces", {}),
        ("miniature", {}),
        ("gravity_delta", {"players": 3, "num_levels": 33}),
        ("gravity_delta", {"players": 4}),
        ("gravity_delta", {"players": 4, "track_length": 8}),
        (PIG, {}),
    ],
)
def test_a_reader_in_torch_gives_what_the_routine_does(name, options):
    game = load_game(name, **options)
    states = States.concatenate([played(game, "random"), played(game, "greedy")])
    seen, masks = states.observe(game.landings.observation), states.action_mask
    wanted = read(game, seen, masks)
    found = game.landings.in_torch(torch, torch.tensor(seen), torch.tensor(masks))
    boards, landings, samples, actions = (tensor.numpy() for tensor in found)
    assert np.abs(boards - wanted.boards.dense(game.landings.board_inputs)).max() < 1e-6
    assert np.abs(landings - wanted.landings.dense(game.landings.landing_inputs)).max() < 1e-6
    assert (samples == wanted.samples).all()
    assert (np.stack([samples, actions], 1) == np.argwhere(masks)[wanted.actions]).all()


def test_a_reader_gives_the_same_when_the_mask_follows_the_planes_of_a_short_track():
    game = load_game("gravity_delta", track_length=5)
    states = decisions(game)
    planes, masks = states.observe("planes").reshape(64, -1), states.action_mask
    np.testing.assert_equal(
        read(game, np.hstack([planes, masks]), masks), read(game, planes, masks)
    )
    with pytest.raises(InputError, match=f"built for observations of {planes.shape[1]} entries"):
        read(game, planes[:, 1:], masks)


def test_a_shipped_reader_keeps_within_its_tables_whatever_it_is_shown(game):
    rng = np.random.default_rng(0)
    planes = rng.normal(size=(300, game.observation("planes").size))
    planes *= rng.choice([0, 1, 1e9], (300, 1))
    planes[::7, ::3] = np.nan
    masks = rng.random((300, game.num_actions)) < 0.5
    found = read(game, planes, masks)
    assert (
        0 <= found.boards.indices.min() <= found.boards.indices.max() < game.landings.board_inputs
    )
    assert found.landings.indices.min() >= 0
    assert found.landings.indices.max() < game.landings.landing_inputs
    assert np.unique(found.actions).tolist() == list(range(masks.sum()))


def test_landing_learns_a_game_of_ones_own(tmp_path):
    settings = [f"game={PIG}", "observation=board", "network=landing", "total_timesteps=300000"]
    train(
        load_config("examples/pig.yaml", [*settings, "evaluation={every: 1e6, games: 2}"]), tmp_path
    )
    report = evaluate(tmp_path / "final.safetensors", against="hold_at_20", games=4000)
    assert report.results[0].interval[0] > 0.45  # as good as the bot
    assert "landings" in check_game(PIG, games=2).parts


def test_a_game_without_landings_is_told_so(tmp_path):
    with pytest.raises(InputError, match="Pig has no `landings`"):
        train(load_config("examples/pig.yaml", ["network=landing"]), tmp_path)


@routine(RULES, FLOATS, int64, BAGS, BAGS)
def faulty(rules, seen, legal, board, landings):
    """Its fault is the number that the option `goal` gives."""
    add_input(board, 2 if rules.goal == 101 else 0, 1.0)
    add_input(landings, -1 if rules.goal == 102 else 0, 1.0)
    end_landing(landings, 1 if rules.goal == 103 else 0)
    if rules.goal != 104:
        end_landing(landings, 0 if rules.goal == 103 else 1)
    if rules.goal == 105:
        end_landing(landings, 2)
    if rules.goal == 106:
        end_landing(board, 0)
    return 0


class FaultyPig(Pig):
    name = "faulty_landing_pig"
    landings = replace(LandingPig.landings, read=faulty)


@pytest.mark.parametrize(
    ("goal", "words"),
    [
        (101, "an index that is not from 0 to 1, though its Landings has 2 board_inputs"),
        (102, "an index that is not from 0 to 32, though its Landings has 33 landing_inputs"),
        *[(goal, "once for each legal action, from the lowest") for goal in range(103, 107)],
    ],
)
def test_bags_that_compiled_code_could_not_trust_are_refused(goal, words):
    game = FaultyPig(Pig.Options(goal=goal))
    states = decisions(game)
    with pytest.raises(InputError, match=f"The routine faulty .*{words}"):
        read(game, states.observe("board"), states.action_mask)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"read": apply}, r"must be a function under @routine\(RULES, FLOATS, int64, BAGS, BAGS\)"),
        ({"board_inputs": 0}, "landings.board_inputs"),
        ({"observation": "planes"}, "landings.observation"),
    ],
)
def test_unsound_landings_are_refused_before_they_run(fields, words):
    class Unsound(Pig):
        name = "unsound_landing_pig"
        landings = replace(LandingPig.landings, **fields)

    with pytest.raises(InputError, match=words):
        check_game(Unsound(Pig.Options()), games=1)
