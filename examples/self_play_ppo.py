"""Self-play PPO in plain PyTorch. One network plays every seat of the multi-agent batch.

pip install . torch
"""

import numpy as np
import torch
from torch import nn

import gravity_env

GAMES, STEPS, UPDATES, LAMBDA = 512, 32, 30, 0.8
torch.manual_seed(0)
game = gravity_env.load_game("gravity_delta", players=3)
shape = game.observation("features")
scorer = nn.Sequential(nn.Linear(len(shape.row), 32), nn.ReLU(), nn.Linear(32, 1))
critic = nn.Sequential(nn.Linear(shape.size, 64), nn.ReLU(), nn.Linear(64, 1))
optimiser = torch.optim.Adam([*scorer.parameters(), *critic.parameters()], lr=4e-3)


def policy(seen: torch.Tensor, legal: torch.Tensor) -> torch.distributions.Categorical:
    """Score each legal action from its own row of the observation."""
    rows = seen[:, shape.board_size :].view(len(seen), game.num_actions, -1)
    logits = torch.full(legal.shape, -1e9).masked_scatter(legal, scorer(rows[legal]))
    return torch.distributions.Categorical(logits=logits, validate_args=False)


@torch.no_grad()
def play(batch: gravity_env.Batch) -> list[torch.Tensor]:
    """Some steps in every game: observations, masks, actions, log-chances, values and targets."""
    step, record = batch.observe(), []
    for _ in range(STEPS):
        seat, seen, legal = map(torch.from_numpy, step[:3])
        chances = policy(seen, legal)
        action = chances.sample()
        step = batch.step(action.numpy())
        sample = (seen, legal, action, chances.log_prob(action), critic(seen)[:, 0])
        record.append(
            (sample, seat, torch.from_numpy(step.rewards), step.terminated | step.truncated)
        )

    # A seat's decision is followed by its own next one, or by the end of the game, whoever moved.
    ahead, games, samples = torch.full((GAMES, game.num_players), torch.nan), range(GAMES), []
    for sample, seat, rewards, done in reversed(record):
        ahead[done] = rewards[done]
        target, value = ahead[games, seat], sample[-1]
        known = ~target.isnan()  # each seat's last decision only gives a value to lean on
        samples.append([part[known] for part in (*sample, target)])
        ahead[games, seat] = torch.where(known, value + LAMBDA * (target - value), value)
    return [torch.cat(parts) for parts in zip(*samples, strict=True)]


batch = game.batch(GAMES, seed=0, observation="features")
for _ in range(UPDATES):
    samples = play(batch)
    for rows in torch.randperm(len(samples[0])).chunk(8):
        seen, legal, action, before, value, target = (part[rows] for part in samples)
        chances, advantage = policy(seen, legal), target - value
        advantage = (advantage - advantage.mean()) / advantage.std()
        ratio = (chances.log_prob(action) - before).exp()
        gain = torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
        error = (critic(seen)[:, 0] - target).square().mean()
        optimiser.zero_grad()
        (error - gain - 0.01 * chances.entropy().mean()).backward()
        optimiser.step()


class Learned(gravity_env.Agent):
    def choose(self, states: gravity_env.States, keys: np.ndarray) -> np.ndarray:
        seen, legal = map(torch.from_numpy, (states.observe("features"), states.action_mask))
        return policy(seen, legal).mode.numpy()


result = gravity_env.evaluate(Learned(game), game, against="greedy", games=3000).results[0]
print(f"win rate against greedy: {result.win_rate:.3f}")
