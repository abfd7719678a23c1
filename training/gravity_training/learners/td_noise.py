"""How noisy `td`'s targets are, from one afterstate to another.

Far from the end of a game, a throw moves the chances by a few tenths of a point. Near the end it
can decide the game. If all count alike, those few noisy targets are never averaged well, and they
shake the weights that all positions share. That drowns the small differences by which most moves
are chosen.

So a small network learns b(s), the mean absolute error of the target at an afterstate s, by the
likelihood of a Laplace distribution:

    loss = |error| / b(s) + log b(s)

`td` throws again in afterstates that it draws in proportion to b(s), and gives each sample the
weight 1 / b(s). Neither depends on the sample's own target, so the values stay unbiased.
"""

import math

import numpy as np
import torch
from torch import nn

from gravity_env.agents.value_games import Experience
from gravity_env.engine.interface import Array

UNITS = 32
MAX_GRAD_NORM = 1.0
LEARNING_RATE = 3e-3
FIRST_GUESS = 0.05
LEAST_ERROR = 1e-3  # it is added to every error, and so bounds the weights


class NoiseNetwork(nn.Module):
    """From an afterstate's sparse inputs to log b(s)."""

    def __init__(self, inputs: int):
        super().__init__()
        self.hidden = nn.EmbeddingBag(inputs, UNITS, mode="sum")
        self.output = nn.Linear(UNITS, 1)
        nn.init.normal_(self.hidden.weight, std=0.1)

    def forward(self, indices: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        hidden = self.hidden(indices, per_sample_weights=values).relu()
        log_noise: torch.Tensor = self.output(hidden)[:, 0] + math.log(FIRST_GUESS)
        return log_noise


def predict_noise(network: NoiseNetwork, indices: Array, values: Array) -> Array:
    """b(s) for each row of inputs."""
    with torch.no_grad():
        log_noise = network(torch.from_numpy(indices), torch.from_numpy(values))
    return np.clip(log_noise.exp().numpy(), LEAST_ERROR, 1)


def fit_noise(
    network: NoiseNetwork, optimizer: torch.optim.Optimizer, experience: Experience
) -> None:
    """Take one step toward the errors of some games."""
    log_noise = network(torch.from_numpy(experience.indices), torch.from_numpy(experience.values))
    errors = torch.from_numpy(experience.errors) + LEAST_ERROR
    loss = (errors / log_noise.exp() + log_noise).mean()
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(network.parameters(), MAX_GRAD_NORM)
    optimizer.step()
