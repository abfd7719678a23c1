"""Compile the games, the bots and the solvers' searches into Numba's cache, ahead of their use."""

import gravity_env

for game in (gravity_env.load_game("miniature"), gravity_env.load_game("gravity_delta", players=3)):
    for observation in game.observations:
        game.batch(1, observation=observation).reset()
    states = game.initial_states(1).sample_chance(0)
    states.apply(gravity_env.search(states, lambda s: (s.action_mask, s.returns)).action)
    gravity_env.evaluate("greedy", game, games=1)
    gravity_env.grade("greedy", game, games=1)
gravity_env.exploitability("random", "miniature", tolerance=0.01)
