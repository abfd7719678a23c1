"""Self-play PPO in plain PyTorch. One network plays every seat of the multi-agent batch.

pip install . torch
"""

import numpy as np
import torch
from torch import nn

import gravity_env

GAMES = 512  # played side by side
STEPS = 32  # in each game, for one update
UPDATES = 30
MINIBATCHES = 8
LAMBDA = 0.8  # of the lambda-return
ENTROPY_COEF = 0.01

torch.manual_seed(0)
game = gravity_env.load_game("gravity_delta", players=3)
shape = game.observation("features")  # the board, and then a row for each action
scorer = nn.Sequential(nn.Linear(len(shape.row), 32), nn.ReLU(), nn.Linear(32, 1))
critic = nn.Sequential(nn.Linear(shape.size, 64), nn.ReLU(), nn.Linear(64, 1))
optimiser = torch.optim.Adam([*scorer.parameters(), *critic.parameters()], lr=4e-3)


def policy(observations: torch.Tensor, masks: torch.Tensor) -> torch.distributions.Categorical:
    """Score each legal action from its own row of the observation."""
    rows = observations[:, shape.board_size :].view(len(observations), game.num_actions, -1)
    logits = torch.full(masks.shape, -1e9).masked_scatter(masks, scorer(rows[masks]))
    return torch.distributions.Categorical(logits=logits, validate_args=False)


@torch.no_grad()
def play(batch: gravity_env.Batch) -> list[torch.Tensor]:
    """Play `STEPS` steps in every game.

    Returns the observations, masks, actions, log-probabilities, values and returns, each with a
    row for every decision.
    """
    step = batch.observe()
    rollout = []
    for _ in range(STEPS):
        seats = torch.from_numpy(step.current_player)
        observations = torch.from_numpy(step.observation)
        masks = torch.from_numpy(step.action_mask)
        distribution = policy(observations, masks)
        actions = distribution.sample()
        values = critic(observations)[:, 0]
        decision = (observations, masks, actions, distribution.log_prob(actions))

        step = batch.step(actions.numpy())
        done = step.terminated | step.truncated
        rollout.append((decision, values, seats, torch.from_numpy(step.rewards), done))

    # Compute the lambda-returns backwards, for each seat apart. What follows a seat's decision is
    # that seat's next decision, or the end of the game, whoever made the last move.
    next_returns = torch.full((GAMES, game.num_players), torch.nan)
    games = range(GAMES)
    samples = []
    for decision, values, seats, rewards, done in reversed(rollout):
        next_returns[done] = rewards[done]
        returns = next_returns[games, seats]
        # A seat's last decision in the rollout has no return yet. It only gives a bootstrap value.
        known = ~returns.isnan()
        samples.append([part[known] for part in (*decision, values, returns)])
        blended = values + LAMBDA * (returns - values)
        next_returns[games, seats] = torch.where(known, blended, values)
    return [torch.cat(parts) for parts in zip(*samples, strict=True)]


batch = game.batch(GAMES, seed=0, observation="features")
for _ in range(UPDATES):
    samples = play(batch)
    for rows in torch.randperm(len(samples[0])).chunk(MINIBATCHES):
        minibatch = [part[rows] for part in samples]
        observations, masks, actions, old_log_probs, old_values, returns = minibatch
        advantages = returns - old_values
        advantages = (advantages - advantages.mean()) / advantages.std()

        distribution = policy(observations, masks)
        ratio = (distribution.log_prob(actions) - old_log_probs).exp()
        pg_loss = -torch.min(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages).mean()
        value_loss = (critic(observations)[:, 0] - returns).square().mean()
        entropy = distribution.entropy().mean()
        loss = value_loss + pg_loss - ENTROPY_COEF * entropy

        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


class Learned(gravity_env.Agent):
    """Plays the trained policy's likeliest action."""

    def choose(self, states: gravity_env.States, keys: np.ndarray) -> np.ndarray:
        observations = torch.from_numpy(states.observe("features"))
        masks = torch.from_numpy(states.action_mask)
        return policy(observations, masks).mode.numpy()


result = gravity_env.evaluate(Learned(game), game, against="greedy", games=3000).results[0]
print(f"win rate against greedy: {result.win_rate:.3f}")
