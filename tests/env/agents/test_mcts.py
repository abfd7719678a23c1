from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gravity_env import load_game, make_bot
from tests.env.agents.contests import (
    DENYING,
    FOUR,
    MUST_DENY,
    ONE_SET,
    THREE,
    decisions,
    plays_legally,
    win_rate,
    winning_actions,
)
from tests.strategies import gaining_gravity_options, gravity_delta_options

MATCH = load_game("gaining_gravity")
TO_THE_END = "playout=1000000"


# Each bar lies about three standard errors under the win rate, and a shorter search misses it.
@pytest.mark.parametrize(
    ("game", "rival", "playout", "games", "enough", "bar", "too_few"),
    [
        (ONE_SET, "mcts:simulations=25", "playout=0", 1200, 400, 0.57, 25),
        (THREE, "mcts:simulations=25", "playout=0", 1200, 400, 0.53, 50),
        (FOUR, "mcts:simulations=25", "playout=0", 1200, 400, 0.36, 50),
        (MATCH, "greedy", "playout=0", 1200, 100, 0.81, 8),
        (ONE_SET, "random", TO_THE_END, 600, 30, 0.86, 8),
    ],
    ids=["one set", "three", "four", "whole matches", "playouts alone"],
)
def test_its_strength_comes_with_its_simulations(game, rival, playout, games, enough, bar, too_few):
    weak, strong = (
        win_rate(game, f"mcts:simulations={count},{playout}", rival, games // game.num_players)
        for count in (too_few, enough)
    )
    assert weak < bar < strong


def test_a_game_without_an_estimate_gets_playouts_to_the_end(monkeypatch):
    states, keys = decisions(THREE, 40), np.arange(40)
    estimated = make_bot("mcts:simulations=30", THREE).choose(states, keys)
    played_out = make_bot(f"mcts:simulations=30,{TO_THE_END}", THREE).choose(states, keys)
    monkeypatch.setattr(type(THREE), "estimate_routine", None)
    assert (make_bot("mcts:simulations=30", THREE).choose(states, keys) == played_out).all()
    assert (estimated != played_out).any()


@pytest.mark.parametrize("game", [ONE_SET, THREE, FOUR], ids=repr)
def test_it_takes_a_win(game):
    wins = [(state, best) for state in decisions(game, 1500, 1) if (best := winning_actions(state))]
    assert len(wins) >= 5
    bot = make_bot("mcts", game, seed=0)
    for state, best in wins:
        after = state.apply(bot.act(state))  # a turn's second decision may win just as well
        assert after.winner is not None or winning_actions(after), (state.to_dict(), best)
        assert state.current_player in (after.winner, after.current_player)


def test_it_denies_a_later_player_the_winning_die():
    assert make_bot("mcts", THREE, seed=0).act(THREE.state_from_dict(MUST_DENY)) in DENYING


def test_a_choice_depends_on_the_position_and_the_key_alone():
    bot, states, keys = make_bot("mcts:simulations=50", FOUR), decisions(FOUR, 200), np.arange(200)
    chosen = bot.choose(states, keys)
    with ThreadPoolExecutor(4) as pool:
        for again in pool.map(lambda _: bot.choose(states[::-1], keys[::-1]), range(8)):
            assert (again[::-1] == chosen).all()
    assert (bot.choose(states, keys + 200) != chosen).any()


PARAMETERS = st.tuples(
    st.sampled_from([1, 2, 60]), st.sampled_from([0, 1, 50]), st.sampled_from([0, 3, 100])
).map(lambda values: "mcts:simulations={},playout={},exploration={}".format(*values))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(PARAMETERS, gaining_gravity_options(), gravity_delta_options())
def test_it_plays_legally_under_any_options(name, gaining, delta):
    assert plays_legally(name, load_game("gaining_gravity", **gaining))
    assert plays_legally(name, load_game("gravity_delta", **delta))


@pytest.mark.parametrize(
    "parameter", ["simulations=0", "simulations=1000001", "playout=-1", "exploration=-1"]
)
def test_parameters_out_of_range_are_refused(parameter):
    with pytest.raises(ValueError, match=parameter.partition("=")[0] + " must be at"):
        make_bot(f"mcts:{parameter}", ONE_SET)
