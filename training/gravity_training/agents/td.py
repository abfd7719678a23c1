"""A `td` checkpoint as an agent. It plays without torch."""

from collections.abc import Mapping
from typing import Any

from gravity_env import Game, InputError
from gravity_env.agents.value_agent import SearchParameters, ValueAgent
from gravity_training.checkpoint import Checkpoint


def value_agent(
    checkpoint: Checkpoint,
    game: Game,
    name: str,
    parameters: Mapping[str, Any],
    seed: int | None = None,
) -> ValueAgent:
    """The agent for a value network. `parameters` are laid over the checkpoint's own."""
    # The layers have the numbers that torch gave them, with a ReLU between each two.
    numbers = range(0, 2 * len(checkpoint.network.trunk) + 1, 2)
    tensor_names = [(f"{number}.weight", f"{number}.bias") for number in numbers]
    weights = checkpoint.weights
    if weights.keys() != {tensor for pair in tensor_names for tensor in pair}:
        raise InputError(f"The tensors of {name} do not fit its architecture.")
    layers = [(weights[matrix], weights[biases]) for matrix, biases in tensor_names]

    search = SearchParameters.parse(checkpoint.search | dict(parameters), f"Parameters of {name}")
    knows_seat = bool(checkpoint.search.get("reply_share"))
    return ValueAgent(game, layers, search, knows_seat, name, seed)
