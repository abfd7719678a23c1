"""Compile the games, the bots and the solvers' searches into Numba's cache, ahead of their use."""

import gravity_env


def dummy_network(states):
    """Stand in for a network in the search. Only the shapes of its logits and values matter."""
    return states.action_mask, states.returns


for game in (gravity_env.load_game("miniature"), gravity_env.load_game("gravity_delta", players=3)):
    for observation in game.observations:
        game.batch(1, observation=observation).reset()
    states = game.initial_states(1).sample_chance(0)
    states.apply(gravity_env.search(states, dummy_network).action)
    gravity_env.evaluate("greedy", game, games=1)
    gravity_env.grade("greedy", game, games=1)
gravity_env.exploitability("random", "miniature", tolerance=0.01)
