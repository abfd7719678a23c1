"""Which pass a network gets."""

from collections.abc import Callable
from typing import Any

from gravity_training.lean.landing import LandingPass
from gravity_training.lean.passes import HeadPass, MlpPass, Outputs, Pass, TorchPass
from gravity_training.networks.flat import Mlp, SharedHead
from gravity_training.networks.landing import Landing

# By a network's exact class, since a subclass may compute something else.
PASSES: dict[type, Callable[[Any], Pass]] = {
    Mlp: MlpPass,
    SharedHead: HeadPass,
    Landing: LandingPass,
}


def pass_for(network: Any, outputs: Outputs, learns: bool = True) -> Pass:
    """A compiled one, if the network is ours and on the CPU. It cannot leave a parameter frozen."""
    is_plain = all((one.requires_grad or not learns) and one.is_cpu for one in network.parameters())
    if type(network) in PASSES and is_plain:
        return PASSES[type(network)](network)
    return TorchPass(network, outputs)
