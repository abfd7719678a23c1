"""AlphaZero in plain PyTorch: self-play with `gravity_env.search`, from the raw planes.

pip install . torch
python examples/alphazero.py [ROUNDS]
"""

import sys

import numpy as np
import torch
from torch import nn

import gravity_env
from gravity_env import States

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 150
GAMES, MOVES = 512, 8  # a round plays MOVES moves in each of GAMES games
UPDATES, BATCH = 32, 256  # and then takes UPDATES gradient steps, on BATCH positions each
SIMULATIONS = 8  # in the search for one move
KEPT_ROUNDS = 8  # in the replay buffer

torch.manual_seed(0)
torch.set_num_threads(1)
rng = np.random.default_rng(0)
game = gravity_env.load_game("miniature")
players = game.num_players
size = game.observation("planes").size

# The outputs are a value for each player, starting with the mover, and a logit for each action.
network = nn.Sequential(nn.Flatten(), nn.Linear(size, 128), nn.ReLU(), nn.Linear(128, 128))
network.extend([nn.ReLU(), nn.Linear(128, game.num_actions + players)])
optimiser = torch.optim.Adam(network.parameters(), lr=3e-3)
schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.02, ROUNDS)


def forward(states: States) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the masked logits, and the values in the order of the seats."""
    outputs = network(torch.from_numpy(states.observe("planes")))
    logits = outputs[:, players:].masked_fill(torch.from_numpy(~states.action_mask), -1e9)
    output_of_seat = torch.from_numpy((np.arange(players) - states.mover[:, None]) % players)
    return logits, outputs[:, :players].gather(1, output_of_seat).tanh()


evaluate = torch.no_grad(forward)


def play(states: States) -> tuple[States, list[tuple[States, np.ndarray, np.ndarray]]]:
    """Move once in every game. Return the next states, and (states, policies, values) to learn."""
    searched = gravity_env.search(states, evaluate, SIMULATIONS, rng, afterstate_weight=4)
    afterstates = states.apply(searched.action)
    next_states = afterstates.sample_chance(rng)
    ongoing = next_states.current_player >= 0

    # A chance node has no policy. Its target is the value of the state after the next throw.
    is_chance = afterstates.is_chance
    next_values = np.where(ongoing[:, None], evaluate(next_states)[1].numpy(), next_states.returns)
    chance_nodes = (afterstates[is_chance], 0 * searched.policy[is_chance], next_values[is_chance])
    decisions = (states, searched.policy, searched.value)

    new_games = game.initial_states(int((~ongoing).sum())).sample_chance(rng)
    return States.concatenate([next_states[ongoing], new_games]), [decisions, chance_nodes]


states = game.initial_states(GAMES).sample_chance(rng)
replay = []
for _ in range(ROUNDS):
    for _ in range(MOVES):
        states, samples = play(states)
        replay = replay[-2 * MOVES * KEPT_ROUNDS :] + samples  # each move adds two entries

    state_parts, policy_parts, value_parts = zip(*replay, strict=True)
    positions = States.concatenate(state_parts)
    target_policies = torch.from_numpy(np.concatenate(policy_parts))
    target_values = torch.from_numpy(np.concatenate(value_parts))

    for rows in rng.integers(len(positions), size=(UPDATES, BATCH)):
        logits, values = forward(positions[rows])
        policy_loss = -(target_policies[rows] * logits.log_softmax(1)).sum(1).mean()
        value_loss = (values - target_values[rows]).square().mean()
        optimiser.zero_grad()
        (policy_loss + 4 * value_loss).backward()
        optimiser.step()
    schedule.step()


class Learned(gravity_env.Agent):
    """Searches with the trained network, without exploration noise."""

    def choose(self, states: States, keys: np.ndarray) -> np.ndarray:
        settings = {"noise": 0, "afterstate_weight": 4}
        return gravity_env.search(states, evaluate, SIMULATIONS, keys, **settings).action


result = gravity_env.evaluate(Learned(game), game, against="greedy", games=2000).results[0]
print(f"win rate against greedy: {result.win_rate:.3f}")
