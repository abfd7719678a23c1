"""`mlp` and `shared_head`: the networks for flat observations."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gravity_env import InputError
from gravity_training.networks import NetworkSpec
from gravity_training.networks.layers import (
    action_rows,
    add_context,
    legal_actions,
    logits_and_values,
    relu_layers,
)


class Mlp(nn.Module):
    """A multilayer perceptron that the actor and the critic share, which halves the work of two.

    `trunk` gives the width of each hidden layer. `head` is not used.
    """

    def __init__(self, spec: NetworkSpec, trunk: Sequence[int], head: Sequence[int] = ()):
        super().__init__()
        self.trunk = relu_layers([spec.observation_size, *trunk])
        self.out = nn.Linear(trunk[-1], spec.num_actions + 1)  # the scores, then the value

    def forward(
        self, observation: Tensor, action_mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        out = self.out(self.trunk(observation.flatten(1)))
        return out[:, :-1], out[:, -1]


class SharedHead(nn.Module):
    """A network that scores every legal action with the same weights.

    The trunk sums up the board as a *context*. The head gives an action's score and value from that
    context and the action's row of the observation. Only about a third of the actions are legal,
    and the head skips the others.

        value = the board's value + the mean of the actions' values under the policy

    Without a mask the network reads the first entry of each row, which says whether the action is
    legal.
    """

    def __init__(self, spec: NetworkSpec, trunk: Sequence[int], head: Sequence[int]):
        super().__init__()
        if not spec.row_size:
            raise InputError(
                "The network 'shared_head' needs a row for each action, and it has an observation "
                "with no rows, or stacked frames. Use 'mlp'."
            )
        self.row_size = spec.row_size
        self.board_size = spec.observation_shape[0] - spec.num_actions * spec.row_size
        self.trunk = relu_layers([self.board_size, *trunk])
        self.context = nn.Linear(trunk[-1], 1 + head[0])  # the board's value, then the context
        self.rows = nn.Linear(self.row_size, head[0], bias=False)
        self.head = relu_layers(head)
        self.out = nn.Linear(head[-1], 2)  # an action's score and its value
        # The score of every illegal action, which a learner without masks must push down.
        self.empty_row = nn.Parameter(torch.zeros(()))

    def forward(
        self, observation: Tensor, action_mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        if action_mask is None:
            action_mask = observation[:, self.board_size :: self.row_size] != 0
        legal = legal_actions(action_mask)
        context = self.context(self.trunk(observation[:, : self.board_size]))
        rows = action_rows(observation, legal, self.board_size)
        hidden = add_context(self.rows(rows), context[:, 1:], legal).relu_()
        scores, action_values = self.out(self.head(hidden)).unbind(1)
        return logits_and_values(scores, action_values, context[:, 0], legal, self.empty_row)
