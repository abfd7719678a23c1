"""Levels: a game on one is the plain game that it stands for, with one more chance node."""

import pytest

from gravity_env import load_game, make_bot
from tests.conftest import decisions

GAINING = load_game("gaining_gravity", sets_to_win=2, num_levels=50, start_level=3_000_000)
SIDEWAYS = load_game("gaining_gravity", sideways=True, carry=False, max_turns=30, num_levels=9)
DELTA = load_game("gravity_delta", players=3, max_rounds=30, num_levels=40, start_level=1000)
GAMES = pytest.mark.parametrize("game", [GAINING, SIDEWAYS, DELTA], ids=repr)


def on_plain_game(state):
    position = state.to_dict()
    return state.game.level(position.pop("level")).state_from_dict(position)


@GAMES
def test_every_observation_is_that_of_the_plain_game(game):
    for state in decisions(game, 60, steps=25):
        plain = on_plain_game(state)
        assert plain.legal_actions() == state.legal_actions()
        for name in game.observations:
            for seat in range(game.num_players):
                expected = plain.observe(seat, name)
                seen = state.observe(seat, name)[..., : expected.shape[-1]]
                assert seen.tobytes() == expected.tobytes()


@GAMES
@pytest.mark.parametrize("bot", ["greedy", "lookahead", "expert", "mcts:simulations=50"])
def test_a_bot_plays_as_in_the_plain_game(game, bot):
    for state in decisions(game, 20, steps=15):
        plain = on_plain_game(state)
        chosen = make_bot(bot, game, seed=0).act(state)
        assert chosen == make_bot(bot, plain.game, seed=0).act(plain)
