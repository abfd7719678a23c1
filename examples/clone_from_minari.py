r"""Behaviour cloning: a network copies `expert` from a Minari dataset, and plays `lookahead`.

pip install ".[minari]" torch
gravity evaluate expert --against lookahead --game gravity_delta --set players=3 \
    --games 900 --record expert.jsonl
gravity export expert.jsonl --minari gravity/expert-v0 --agent expert --observation features
"""

import minari
import numpy as np
import torch
from torch import nn

import gravity_env

EPOCHS = 8
BATCH = 256

dataset = minari.load_dataset("gravity/expert-v0")
game = dataset.recover_environment().unwrapped.game
features = game.observation("features")

# An episode ends with an observation and a mask that no action follows. Those are left out.
episodes = [
    (episode.observations[:-1], episode.infos["action_mask"][:-1] == 1, episode.actions)
    for episode in dataset
]
observations, masks, actions = (
    torch.tensor(np.concatenate(parts)) for parts in zip(*episodes, strict=True)
)


class Clone(nn.Module):
    """Scores every action with the same layers, from the board and that action's row."""

    def __init__(self, width=64):
        super().__init__()
        self.board = nn.Linear(features.board_size, width)
        self.row = nn.Linear(len(features.row), width)
        self.score = nn.Sequential(
            nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1)
        )

    def forward(self, observation, mask):
        """Return logits of shape (batch, actions). An illegal action gets minus infinity."""
        board = observation[:, : features.board_size]
        rows = observation[:, features.board_size :].unflatten(1, (game.num_actions, -1))

        # Only the legal actions are scored, each together with the board of its own sample.
        sample_of_row = mask.nonzero()[:, 0]
        hidden = self.board(board)[sample_of_row] + self.row(rows[mask])
        return torch.full(mask.shape, -torch.inf).masked_scatter(mask, self.score(hidden))


torch.manual_seed(0)
clone = Clone()
optimiser = torch.optim.Adam(clone.parameters())
batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(actions)).split(BATCH)]
schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=len(batches))
for batch in batches:
    optimiser.zero_grad()
    logits = clone(observations[batch], masks[batch])
    loss = nn.functional.cross_entropy(logits, actions[batch])
    loss.backward()
    optimiser.step()
    schedule.step()


class CloneAgent(gravity_env.Agent):
    """Plays the action to which the trained network gives the highest score."""

    @torch.no_grad()
    def choose(self, states, keys):
        observation = torch.tensor(states.observe("features"))
        mask = torch.tensor(states.action_mask)
        return clone(observation, mask).argmax(1).numpy()


# The seed differs from the dataset's, so the throws are new. Three equal players win a third each.
result = gravity_env.evaluate(CloneAgent(game), against="lookahead", games=6000, seed=1).results[0]
print(f"decisions: {len(actions)}; win rate against lookahead: {result.win_rate:.3f}")
