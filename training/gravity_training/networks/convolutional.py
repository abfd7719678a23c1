"""`cnn`: a plain convolutional network for planes of any size."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from gravity_env import InputError
from gravity_training.networks import NetworkSpec
from gravity_training.networks.layers import relu_layers


class Convolutional(nn.Module):
    """Convolutions, then each channel's mean and maximum over the board, then dense layers.

    `trunk` gives the channels of each convolution, and `head` the width of each dense layer. A
    kernel is 3 x 3, or 1 x 5 on a board of one row. The planes gain two channels that say how far
    down and across a square lies.
    """

    def __init__(self, spec: NetworkSpec, trunk: Sequence[int], head: Sequence[int]):
        super().__init__()
        if len(spec.observation_shape) != 3:
            raise InputError(
                "The network 'cnn' needs an observation of (channels, rows, columns), such as "
                f"'planes', and this one is {spec.observation_shape}."
            )
        channels, rows, _ = spec.observation_shape
        kernel = (3, 3) if rows > 1 else (1, 5)
        self.trunk = nn.Sequential()
        for inputs, outputs in pairwise([channels + 2, *trunk]):
            self.trunk.append(nn.Conv2d(inputs, outputs, kernel, padding="same"))
            self.trunk.append(nn.ReLU(inplace=True))
        self.head = relu_layers([2 * trunk[-1], *head])
        self.out = nn.Linear(head[-1], spec.num_actions + 1)  # the scores, then the value

    def forward(
        self, observation: Tensor, action_mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        count, _, rows, columns = observation.shape
        axes = [torch.linspace(-1, 1, size, device=observation.device) for size in (rows, columns)]
        coordinates = torch.stack(torch.meshgrid(axes, indexing="ij")).expand(count, -1, -1, -1)
        planes = torch.cat([observation, coordinates], 1)

        feature_maps = self.trunk(planes).flatten(2)  # (count, channels, squares)
        pooled = torch.cat([feature_maps.mean(2), feature_maps.amax(2)], 1)
        out = self.out(self.head(pooled))
        return out[:, :-1], out[:, -1]
