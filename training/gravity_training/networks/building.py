"""Building any policy network, checking it, and moving its weights."""

import copy
import inspect
from collections.abc import Callable, Mapping
from itertools import chain
from threading import get_ident
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.nn.parameter import is_lazy

from gravity_env import InputError
from gravity_env.engine.interface import Array
from gravity_env.errors import brief
from gravity_env.registry import users_code
from gravity_env.storage.tensor_files import Tensors
from gravity_training.networks import NETWORKS, NetworkSpec, check_shapes
from gravity_training.networks.architecture import Network

_SPEC = "_gravity_spec"  # the attribute in which a network keeps what it was built from
_EXAMPLES = 32  # the games in an example batch
_EXAMPLE_STEPS = 6  # the random actions that are played in each
_SPARE_WEIGHTS = (
    10**7
)  # `build_for_play` builds at most so many weights beyond twice those it is given
_TENSOR_OVERHEAD = 1000  # in weights, so that very many small tensors count as large too


def build(architecture: Network, spec: NetworkSpec) -> nn.Module:
    """A new network, in which every parameter has its shape."""
    network_class = NETWORKS[architecture.kind]
    what = f"The network {architecture.kind!r}"
    with users_code(f"{what} failed when built as Class(spec, **network.parameters)"):
        network = network_class(spec, **copy.deepcopy(architecture.arguments()))
    if not isinstance(network, nn.Module):
        raise InputError(f"{what} must be a torch.nn.Module, not {brief(network)}.")
    if not list(network.parameters()):
        raise InputError(f"{what} has no parameters to learn.")
    if _lazy_tensors(network):
        _initialise_lazy_layers(network, spec, what)
    note_spec(network, spec)
    return network


def note_spec(network: nn.Module, spec: NetworkSpec) -> None:
    """Attach a spec to a network, since tracing must know what its inputs are."""
    setattr(network, _SPEC, spec)


def spec_of(network: nn.Module) -> NetworkSpec | None:
    """The spec that `note_spec` attached to a network, or None for a module from elsewhere."""
    return vars(network).get(_SPEC)


def example_batch(spec: NetworkSpec) -> tuple[Array, Array]:
    """The observations and masks of some random games, or noise where a wrapper changes those."""
    rng = np.random.default_rng(0)
    shown = spec.game.observation(spec.observation) if spec.game and spec.observation else None
    if spec.observation and shown and shown.shape == spec.observation_shape:
        batch = spec.game.batch(_EXAMPLES, seed=0, observation=None)
        masks = batch.reset().action_mask
        for _ in range(_EXAMPLE_STEPS):
            random_legal_actions = (masks + rng.random(masks.shape)).argmax(axis=1)
            masks = batch.step(random_legal_actions).action_mask
        states = batch.states
        return states.observe(spec.observation), states.action_mask

    noise = rng.normal(size=(_EXAMPLES, *spec.observation_shape))
    return noise.astype(np.float32), np.ones((_EXAMPLES, spec.num_actions), bool)


def _lazy_tensors(network: nn.Module) -> list[str]:
    tensors = chain(network.named_parameters(), network.named_buffers())
    return [name for name, tensor in tensors if is_lazy(tensor)]


def _initialise_lazy_layers(network: nn.Module, spec: NetworkSpec, what: str) -> None:
    """Run the network once, since a layer such as `LazyLinear` takes its shape from its input."""
    observations, masks = example_batch(spec)
    modes = {module: module.training for module in network.modules()}
    with users_code(f"{what} failed in forward(observation, action_mask)"), torch.no_grad():
        network.eval()(torch.tensor(observations), torch.tensor(masks))
    for module, is_training in modes.items():
        module.training = is_training
    if unused := _lazy_tensors(network):
        raise InputError(
            f"{what} has a lazy layer that its forward does not run, so {unused[0]!r} has no "
            "shape. Give that layer its sizes, as in torch.nn.Linear."
        )


def needs_mask(architecture: Network) -> bool:
    """Whether the network must be given a mask, since its `action_mask` has no default of None."""
    forward = getattr(NETWORKS[architecture.kind], "forward", None)
    arguments = list(inspect.signature(forward).parameters.values()) if forward else []
    if len(arguments) != 3:
        return True
    _self, _observation, action_mask = arguments
    return action_mask.default is not None


def check(network: nn.Module, kind: str, observation: Array, mask: Array) -> None:
    """Refuse a network that does not answer these decisions as a policy network must."""
    what = f"The network {kind!r}"
    network_copy = copy.deepcopy(network).cpu().eval()
    with users_code(f"{what} failed in forward(observation, action_mask)"):
        outputs = network_copy(torch.tensor(observation), torch.tensor(mask))
    if not (isinstance(outputs, tuple | list) and len(outputs) == 2):
        raise InputError(
            f"{what} must return the pair (scores, values), not {_describe_output(outputs)}."
        )

    scores, values = outputs
    for name, part, shape in [("scores", scores, mask.shape), ("values", values, mask.shape[:1])]:
        if not (torch.is_tensor(part) and part.dtype == torch.float32 and part.shape == shape):
            raise InputError(
                f"{what} must return {name} as float32 of shape {shape} for {len(mask)} "
                f"observations, not {_describe_output(part)}."
            )
    if not (scores[torch.tensor(mask)].isfinite().all() and values.isfinite().all()):
        raise InputError(f"{what} gave NaN or an infinity before it had learnt anything.")
    if not scores.requires_grad:
        raise InputError(f"{what} cannot learn: its scores depend on none of its parameters.")


def _describe_output(thing: Any) -> str:
    if torch.is_tensor(thing):
        dtype = str(thing.dtype).removeprefix("torch.")
        return f"a tensor of {dtype} of shape {tuple(thing.shape)}"
    return f"a {type(thing).__name__}"


def build_for_play(make: Callable[[], nn.Module], weights: Tensors, source: str) -> Any:
    """The network that `make` builds, with these weights, for play.

    Building it leaves torch's random generator as it was. The sizes of its layers come from a file,
    and could exhaust the memory. So building stops as soon as the network is far larger than
    `weights`.
    """
    room = 2 * sum(array.size for array in weights.values()) + _SPARE_WEIGHTS
    thread = get_ident()  # the hook below sees the modules of every thread

    def count(_module: nn.Module, _name: str, parameter: nn.Parameter | None) -> None:
        nonlocal room
        if parameter is None or is_lazy(parameter) or get_ident() != thread:
            return
        room -= parameter.numel() + _TENSOR_OVERHEAD
        if room < 0:
            raise InputError(f"{source} does not fit the network, which is far larger.")

    with torch.random.fork_rng(devices=[]), register_module_parameter_registration_hook(count):
        network = make()
    load_weights(network, weights, source)
    return network.eval()


def weights_of(network: nn.Module) -> Tensors:
    """A copy of the network's weights, which later training leaves alone."""
    tensors = network.state_dict()
    for name, tensor in tensors.items():
        if not torch.is_tensor(tensor) or (tensor.is_floating_point() and tensor.itemsize != 4):
            raise InputError(f"A checkpoint holds float32, and the network's {name!r} is not.")
    return {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}


def load_weights(network: nn.Module, weights: Mapping[str, Array], source: str) -> None:
    """Load weights that fit the network exactly. An error calls them `source`."""
    needed = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    check_shapes(needed, weights, source)
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
