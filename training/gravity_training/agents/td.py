"""A `td` checkpoint as an agent. It plays without torch."""

from collections.abc import Mapping
from typing import Any

from gravity_env import Agent, Game, InputError
from gravity_env.agents.adaptive import AdaptiveAgent, BeliefParameters
from gravity_env.agents.value_agent import SearchParameters, ValueAgent
from gravity_training.checkpoint import Checkpoint


def td_agent(
    checkpoint: Checkpoint,
    game: Game,
    name: str,
    parameters: Mapping[str, Any],
    seed: int | None = None,
) -> Agent:
    """The agent for a checkpoint. It reads the table if its network was told of kinds of rival."""
    if not checkpoint.search.get("kinds"):
        return value_agent(checkpoint, game, name, parameters, seed)
    if parameters.keys() & {"replies", "reply_share", "kinds"}:
        raise InputError(
            f"{name} works out whom to expect, so it takes no replies, reply_share or kinds."
        )
    of_belief = {key: parameters[key] for key in parameters if key in BeliefParameters.model_fields}
    of_search = {key: parameters[key] for key in parameters if key not in of_belief}
    belief = BeliefParameters.parse(of_belief, f"Parameters of {name}")
    return AdaptiveAgent(value_agent(checkpoint, game, name, of_search), belief, seed)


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
