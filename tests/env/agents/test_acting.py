"""A compiled agent answers one decision without a batch, and must answer it alike."""

import pytest

from gravity_env import InputError, load_game, make_agent


@pytest.mark.parametrize("name", ["random", "greedy", "champion"])
def test_one_decision_at_a_time_gives_the_moves_of_a_batch(name):
    game = load_game("short")
    states = game.initial_states(300).sample_chance(0)
    alone = make_agent(name, game, seed=4)
    together = make_agent(name, game, seed=4)
    assert [alone.act(state) for state in states] == together.act_batch(states).tolist()


def test_act_refuses_what_is_no_decision_of_its_game():
    game = load_game("short")
    bot = make_agent("greedy", game)
    with pytest.raises(InputError, match="Only a decision"):
        bot.act(game.initial_state())
    with pytest.raises(InputError, match="Expected a State of"):
        bot.act(load_game("miniature").initial_state().sample_chance(0))
    with pytest.raises(InputError, match="Expected a State of"):
        bot.act({"spaces": [0, 0, 0]})
