"""`landing`: a network that scores each action from where it leads."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gravity_env import InputError
from gravity_training.networks import NetworkSpec
from gravity_training.networks.layers import (
    SparseLinear,
    add_context,
    legal_actions,
    logits_and_values,
    read_landings,
    relu_layers,
    soft_maximum,
)


class Landing(nn.Module):
    """Its first layer is like a convolution, taken only at the places where the legal actions lead.

    The game's `Landings` says which places those are, and what is seen from each. `head` scores
    each landing in the context that `trunk` gives, and an action with several gets their soft
    maximum. The value is the board's, plus the mean of the landings' own under the policy.
    """

    def __init__(self, spec: NetworkSpec, trunk: Sequence[int], head: Sequence[int]):
        super().__init__()
        landings = spec.game.landings
        if landings is None:
            raise InputError(
                f"The network 'landing' needs a game that says where its actions lead, and "
                f"{spec.game.title} has no `landings`. Use 'mlp', or 'cnn' for planes."
            )
        if spec.observation != landings.observation:
            raise InputError(
                f"The network 'landing' reads the observation {landings.observation!r} of "
                f"{spec.game.title} as it is, with no normalising or stacking. Use 'cnn' for "
                "other planes."
            )
        self.game = spec.game
        self.board = SparseLinear(landings.board_inputs, trunk[0])
        self.trunk = relu_layers(trunk)
        self.context = nn.Linear(trunk[-1], 1 + head[0])  # the board's value, then the context
        self.rows = SparseLinear(landings.landing_inputs, head[0])
        self.head = relu_layers(head)
        self.out = nn.Linear(head[-1], 2)  # a landing's score and its value
        self.empty_row = nn.Parameter(torch.zeros(()))  # what an unmasked learner must push down

    def forward(self, observation: Tensor, action_mask: Tensor) -> tuple[Tensor, Tensor]:
        legal = legal_actions(action_mask)
        board_inputs, landing_inputs, landings = read_landings(observation, legal, self.game)
        context = self.context(self.trunk(self.board(board_inputs).relu()))
        hidden = add_context(self.rows(landing_inputs), context[:, 1:], landings).relu_()
        landing_scores, landing_values = self.out(self.head(hidden)).unbind(1)
        scores, action_values = soft_maximum(landing_scores, landing_values, landings, legal)
        return logits_and_values(scores, action_values, context[:, 0], legal, self.empty_row)
