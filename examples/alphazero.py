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
GAMES, MOVES, SIMULATIONS, KEPT_ROUNDS, UPDATES, BATCH = 512, 8, 8, 8, 32, 256
torch.manual_seed(0)
torch.set_num_threads(1)
rng, game = np.random.default_rng(0), gravity_env.load_game("miniature")
players, size = game.num_players, game.observation("planes").size
network = nn.Sequential(nn.Flatten(), nn.Linear(size, 128), nn.ReLU(), nn.Linear(128, 128))
network.extend([nn.ReLU(), nn.Linear(128, game.num_actions + players)])
optimiser = torch.optim.Adam(network.parameters(), lr=3e-3)
schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.02, ROUNDS)


def forward(states: States) -> tuple[torch.Tensor, torch.Tensor]:
    """Masked logits, and values by seat. The network's own values start from the mover's seat."""
    out = network(torch.from_numpy(states.observe("planes")))
    logits = out[:, players:].masked_fill(torch.from_numpy(~states.action_mask), -1e9)
    seats = torch.from_numpy((np.arange(players) - states.mover[:, None]) % players)
    return logits, out[:, :players].gather(1, seats).tanh()


evaluate = torch.no_grad(forward)


def play(states: States) -> tuple[States, list[tuple[States, np.ndarray, np.ndarray]]]:
    """One move in every game. Gives the next states, and states with their targets."""
    found = gravity_env.search(states, evaluate, SIMULATIONS, rng, afterstate_weight=4)
    after = states.apply(found.action)
    following = after.sample_chance(rng)
    # A chance node is worth what the next throw leads to. It has no policy.
    due, going_on = after.is_chance, following.current_player >= 0
    ahead = np.where(going_on[:, None], evaluate(following)[1].numpy(), following.returns)
    lessons = [(states, found.policy, found.value), (after[due], 0 * found.policy[due], ahead[due])]
    dealt = game.initial_states(int((~going_on).sum())).sample_chance(rng)
    return States.concatenate([following[going_on], dealt]), lessons


states, replay = game.initial_states(GAMES).sample_chance(rng), []
for _ in range(ROUNDS):
    for _ in range(MOVES):
        states, lessons = play(states)
        replay = replay[-2 * MOVES * KEPT_ROUNDS :] + lessons
    kept, *targets = zip(*replay, strict=True)
    kept = States.concatenate(kept)
    policies, values = (torch.from_numpy(np.concatenate(parts)) for parts in targets)
    for rows in rng.integers(len(kept), size=(UPDATES, BATCH)):
        logits, guesses = forward(kept[rows])
        surprise = -(policies[rows] * logits.log_softmax(1)).sum(1).mean()
        optimiser.zero_grad()
        (surprise + 4 * (guesses - values[rows]).square().mean()).backward()
        optimiser.step()
    schedule.step()


class Learned(gravity_env.Agent):
    def choose(self, states: States, keys: np.ndarray) -> np.ndarray:
        settings = {"noise": 0, "afterstate_weight": 4}
        return gravity_env.search(states, evaluate, SIMULATIONS, keys, **settings).action


result = gravity_env.evaluate(Learned(game), game, against="greedy", games=2000).results[0]
print(f"win rate against greedy: {result.win_rate:.3f}")
