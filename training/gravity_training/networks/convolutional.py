"""`cnn`: a plain convolutional network for planes of any size."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from gravity_env import InputError
from gravity_training.networks import NetworkSpec
from gravity_training.networks.layers import relu_layers


class Convolutional(nn.Module):
    """A 3 x 3 convolution for each of `trunk`, each channel's mean and maximum, and `head`.

    The planes gain two channels that say how far down and across a square lies.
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
        self.out = nn.Linear(head[-1], spec.num_actions + 1)

    def forward(
        self, observation: Tensor, action_mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        count, _, rows, columns = observation.shape
        axes = [torch.linspace(-1, 1, size, device=observation.device) for size in (rows, columns)]
        places = torch.stack(torch.meshgrid(axes, indexing="ij")).expand(count, -1, -1, -1)
        maps = self.trunk(torch.cat([observation, places], 1)).flatten(2)
        out = self.out(self.head(torch.cat([maps.mean(2), maps.amax(2)], 1)))
        return out[:, :-1], out[:, -1]
