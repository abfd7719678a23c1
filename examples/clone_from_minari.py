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

EPOCHS, BATCH = 8, 256

dataset = minari.load_dataset("gravity/expert-v0")
game = dataset.recover_environment().unwrapped.game
features = game.observation("features")

# An episode has one more observation and mask than actions: those of the game's end.
episodes = [(e.observations[:-1], e.infos["action_mask"][:-1] == 1, e.actions) for e in dataset]
observations, masks, actions = (
    torch.tensor(np.concatenate(x)) for x in zip(*episodes, strict=True)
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
        board, rows = observation[:, : features.board_size], observation[:, features.board_size :]
        legal_rows = rows.unflatten(1, (game.num_actions, -1))[mask]
        hidden = self.board(board)[mask.nonzero()[:, 0]] + self.row(legal_rows)
        return torch.full(mask.shape, -torch.inf).masked_scatter(mask, self.score(hidden))


torch.manual_seed(0)
clone = Clone()
optimiser = torch.optim.Adam(clone.parameters())
batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(actions)).split(BATCH)]
schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=len(batches))
for batch in batches:
    optimiser.zero_grad()
    nn.functional.cross_entropy(clone(observations[batch], masks[batch]), actions[batch]).backward()
    optimiser.step()
    schedule.step()


class CloneAgent(gravity_env.Agent):
    @torch.no_grad()
    def choose(self, states, keys):
        scores = clone(torch.tensor(states.observe("features")), torch.tensor(states.action_mask))
        return scores.argmax(1).numpy()


# Another seed than the dataset's, so that these are new throws. An even share is a third.
result = gravity_env.evaluate(CloneAgent(game), against="lookahead", games=6000, seed=1).results[0]
print(f"decisions: {len(actions)}; win rate against lookahead: {result.win_rate:.3f}")
