"""A td checkpoint as an agent. It plays without torch."""

from gravity_env import Game, InputError
from gravity_env.agents.spec import Spec
from gravity_env.agents.value_agent import SearchParameters, ValueAgent
from gravity_training.checkpoint import Checkpoint


def value_agent(
    checkpoint: Checkpoint, spec: Spec, game: Game, seed: int | None = None
) -> ValueAgent:
    # As torch numbers them: a ReLU lies between each two linear layers.
    numbers = range(0, 2 * len(checkpoint.network.trunk) + 1, 2)
    names = [(f"{number}.weight", f"{number}.bias") for number in numbers]
    if checkpoint.weights.keys() != {name for pair in names for name in pair}:
        raise InputError(f"The tensors of {spec.target} do not fit its architecture.")
    layers = [
        (checkpoint.weights[weights], checkpoint.weights[biases]) for weights, biases in names
    ]
    given = checkpoint.search | spec.parameters
    parameters = SearchParameters.parse(given, f"Parameters of {spec.target}")
    knows_seat = bool(checkpoint.search.get("reply_share"))
    return ValueAgent(game, layers, parameters, knows_seat, spec.text, seed)
