"""Seeded games and positions for the tests of the search bots."""

import numpy as np

from gravity_env import load_game, make_bot
from gravity_env.games.state import States

ONE_SET = load_game("gaining_gravity", sets_to_win=1)
THREE, FOUR = (load_game("gravity_delta", players=players) for players in (3, 4))


def win_rate(game, bot, rival, deals):
    """The share of games that `bot` wins, playing each deal once from every seat."""
    wins = []
    for seat in range(game.num_players):
        seats = [bot if other == seat else rival for other in range(game.num_players)]
        batch = game.batch(deals, 70_000, seats=seats, observation=None, autoreset="disabled")
        wins.append(batch.reset().rewards[:, seat] > 0)
    return np.mean(wins)


def decisions(game, count, every=3):
    """Positions from all stages of random games."""
    rng, found, state = np.random.default_rng(0), [], None
    while len(found) < count * every:
        if state is None or state.current_player is None:
            state = game.initial_state().sample_chance(rng)
        else:
            found.append(state)
            state = state.apply(rng.choice(state.legal_actions())).sample_chance(rng)
    return States.of(game, found[::every])


def plays_legally(name, game):
    states = decisions(game, 12, every=7)
    actions = make_bot(name, game).choose(states, np.arange(len(states)))
    return states.action_mask[np.arange(len(states)), actions].all()


def winning_actions(state):
    """The actions with which the mover wins the game at once."""
    mover = state.current_player
    return [action for action in state.legal_actions() if state.apply(action).winner == mover]


def delta_position(spaces, green, yellow, starter=0):
    """Player 0 is to draft, and nobody rides."""
    dice = {"green": green, "yellow": yellow, "doubles": 0}
    turn = {"starter": starter, "mover": 0, "round": 3, "winner": None}
    return {"spaces": spaces, "heights": [0] * len(spaces)} | dice | turn


# Player 1 is 7 spaces from home, and pulled there. Only the green 10 takes it that far. Player 0 is
# pulled backward, so `greedy` takes the green 1 and the yellow 3, and leaves player 1 the win.
MUST_DENY = delta_position([8, 23, 6], green=[1, 4, 10], yellow=[3, 2, 2])
DENYING = {8, 9, 10}
