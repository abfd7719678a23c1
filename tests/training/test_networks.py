"""What is derived from a torch module does what that module does, or torch runs it."""

import copy
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

from gravity_env import InputError, load_game
from gravity_env.nn.passes import PaddedBags
from gravity_training import NetworkSpec, load_agent, train
from gravity_training.networks import building
from gravity_training.networks.adam import CompiledAdam, clip_and_step, is_plain_adam
from gravity_training.networks.architecture import Network
from gravity_training.networks.compiled import (
    CompiledNetwork,
    TorchNetwork,
    passes_for,
    why_not_compiled,
)
from gravity_training.networks.flat import Mlp, SharedHead
from gravity_training.networks.value import (
    CompiledValueNetwork,
    TorchValueNetwork,
    ValueNetwork,
    value_passes_for,
)
from tests.conftest import decisions
from tests.training.conftest import tiny

SETS, FOUR = load_game("gaining_gravity", sets_to_win=1), load_game("gravity_delta")


class Renamed(SharedHead):
    """A subclass that changes only its first weights."""

    def __init__(self, spec):
        super().__init__(spec, trunk=[20], head=[9, 5])
        nn.init.orthogonal_(self.out.weight)


class TwoTowers(nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.actor = nn.Sequential(nn.Flatten(), nn.LazyLinear(24), nn.ReLU())
        self.scores = nn.Linear(24, spec.num_actions)
        self.critic, self.value = nn.Linear(spec.observation_size, 7), nn.Linear(7, 1)
        self.activation = torch.relu

    def forward(self, observation, action_mask):
        value = self.value(self.activation(self.critic(observation.flatten(1))))
        return self.scores(self.actor(observation)), value.squeeze(-1)


class Tangled(nn.Module):
    """A random graph of layers, in which outputs are sliced and reused, and weights are shared."""

    def __init__(self, spec, seed):
        super().__init__()
        rng, widths = random.Random(seed), [spec.observation_size]
        self.layers, self.plan = nn.ModuleDict(), []
        for last_width in [0] * 6 + [spec.num_actions, 1]:
            source = rng.randrange(max(0, len(widths) - 3), len(widths))
            depth = min(widths[source], rng.choice([3, 17, 1000]))
            start = rng.randint(0, widths[source] - depth)
            widths.append(last_width or rng.choice([17, 40]))
            name = f"{depth} to {widths[-1]}"
            self.layers[name] = nn.Linear(depth, widths[-1], bias=rng.random() < 0.7)
            self.plan.append((source, start, depth, name, source > 0 and rng.random() < 0.7))

    def forward(self, observation, action_mask):
        outputs = [observation]
        for source, start, depth, name, has_relu in self.plan:
            inputs = outputs[source][:, start : start + depth]
            outputs.append(self.layers[name](inputs.relu() if has_relu else inputs))
        return outputs[-2], outputs[-1][:, 0]


class ClipsGradient(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x

    @staticmethod
    def backward(context, grad):
        return grad.clamp(-100, 100)


class Odd(Mlp):
    """An `mlp` that does one thing more."""

    def __init__(self, spec, does):
        super().__init__(spec, [8])
        self.does, self.calls, self.kept, self.rng = does, 0, [], np.random.default_rng(0)
        self.softsign = nn.Sequential(nn.Softsign())

    def forward(self, observation, action_mask):
        hidden = self.trunk[0](observation)
        match self.does:
            case "softsign":
                hidden = self.softsign(hidden)
            case "sine":
                hidden = torch.sin(hidden)
            case "squares":
                hidden = hidden * hidden
            case "broadcasts":
                hidden = hidden + hidden[:, :1]
            case "mixes samples":
                hidden = hidden.view(-1, 4).view(-1, 8)
            case "changes the observation":
                observation /= 2
            case "own backward":
                hidden = ClipsGradient.apply(hidden)
            case "detaches tensors":
                hidden = hidden.detach() if torch.is_tensor(hidden) else hidden
            case "branches on the shape":
                hidden = hidden.relu() if hidden.shape[0] > 100 else hidden
            case "spoils what backward needs":
                hidden = hidden.tanh()
                hidden += 1
            case "detaches":
                hidden = hidden.detach()
            case "branches":
                hidden = hidden.relu() if len(hidden) > 100 else hidden
            case "relu in training":
                hidden = hidden.relu() if self.training else hidden
            case "relu on tensors":
                hidden = hidden.relu() if torch.is_tensor(hidden) else hidden
            case "relu on a view":
                hidden[:, :3].relu_()
            case "counts":
                self.calls += 1
            case "keeps":
                self.kept.append(hidden)
            case "draws":
                hidden = hidden.relu() if np.random.random() < 2 else hidden
            case "draws its own":
                hidden = hidden.relu() if self.rng.random() < 2 else hidden
            case "no gradient":
                with torch.no_grad():
                    hidden = self.trunk[0](observation)
            case "clamps weights":
                self.out.weight.data.clamp_(-0.01, 0.01)
            case "hides an error":
                try:
                    hidden = hidden.clamp(min=-1e6)
                except Exception:
                    return self.out(hidden)[:, :-1], self.out(hidden)[:, -1]
            case "relu":
                hidden = hidden.relu()
        out = self.out(hidden)
        return out[:, :-1], out[:, -1]


class Switching(Odd):
    def train(self, mode=True):
        self.does = "relu" if mode else "nothing"
        return super().train(mode)


def own(kind, **parameters):
    return Network(kind=f"{kind.__module__}:{kind.__name__}", parameters=parameters)


def built(architecture, game=SETS, observation="board"):
    torch.manual_seed(0)
    return building.build(architecture, NetworkSpec.of(game, observation))


def assert_passes_agree(compiled, network, game, observation, count=300):
    """On some of the rows of a buffer, among them samples with no legal action."""
    rng, states = np.random.default_rng(0), decisions(game, 320)
    rows = rng.permutation(320)[:count]
    seen, masks = states.observe(observation).reshape(320, -1), states.action_mask
    masks[rows[1::7]] = False
    grads = [rng.normal(size=shape).astype("f4") for shape in (masks[rows].shape, count)]
    twin = copy.deepcopy(network)
    in_torch = TorchNetwork(twin)
    for ours, theirs in zip(
        *(p.forward(seen, masks, rows) for p in (compiled, in_torch)), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    compiled.backward(*grads)
    in_torch.backward(*grads)
    for (name, ours), theirs in zip(network.named_parameters(), twin.parameters(), strict=True):
        if ours.grad is None:
            assert theirs.grad is None or not theirs.grad.any(), name
        else:
            torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-4, rtol=1e-4)
    assert any(one.grad is not None and one.grad.abs().max() > 0.01 for one in network.parameters())


FLAT = {
    "shared_head": (Network(kind="shared_head"), SETS, "features"),
    "odd widths": (Network(kind="shared_head", trunk=[21, 7], head=[33, 5, 17]), FOUR, "features"),
    "one head layer": (Network(kind="shared_head", head=[16]), FOUR, "features"),
    "mlp": (Network(kind="mlp", trunk=[19, 80]), FOUR, "board"),
    "mlp on planes": (Network(kind="mlp"), SETS, "planes"),
    "a subclass": (own(Renamed), SETS, "features"),
    "a user's": (own(TwoTowers), FOUR, "planes"),
    **{f"tangled {seed}": (own(Tangled, seed=seed), SETS, "board") for seed in range(12)},
}
LANDING = {
    "landing": (Network(kind="landing", head=[80, 32]), SETS, "planes"),
    "landing on a track": (Network(kind="landing", trunk=[9, 20], head=[17]), FOUR, "planes"),
}


@pytest.mark.parametrize("case", FLAT | LANDING)
def test_the_compiled_passes_are_torchs_at_any_batch_size(case):
    architecture, game, observation = (FLAT | LANDING)[case]
    network = built(architecture, game, observation)
    assert why_not_compiled(network) is None
    compiled = CompiledNetwork(network)
    for count in (7, 300, 1):
        assert_passes_agree(compiled, network, game, observation, count)


@pytest.mark.parametrize(
    ("does", "reason"),
    [
        ("softsign", "its layer softsign.0 (Softsign) uses softsign"),
        ("sine", "its forward uses sin"),
        ("squares", "its forward multiplies two tensors"),
        (
            "broadcasts",
            "its forward uses a tensor of another shape than a compiled operation takes",
        ),
        ("mixes samples", "its forward reshapes a tensor, other than to one row for each sample"),
        (
            "changes the observation",
            "its forward uses div in place, on a tensor that shares its memory",
        ),
        ("own backward", "its forward uses ClipsGradient, which has its own backward"),
        ("detaches tensors", "its trace gives another gradient for trunk.0.weight than torch does"),
        ("branches on the shape", "its forward uses gt"),
        ("spoils what backward needs", "its backward pass fails in torch"),
        ("detaches", "its forward uses detach"),
        ("branches", "its forward uses len"),
        ("relu in training", "its forward differs between training and evaluation"),
        ("relu on tensors", "its trace gives other outputs than torch does"),
        ("relu on a view", "its forward uses relu in place, on a tensor that shares its memory"),
        ("counts", "its forward changes an attribute, or draws random numbers"),
        ("draws", "its forward changes an attribute, or draws random numbers"),
        ("draws its own", "its forward changes an attribute, or draws random numbers"),
        ("keeps", "it keeps a result, or something else that cannot be copied"),
        ("no gradient", "its forward uses set_grad_enabled"),
        ("clamps weights", "its forward uses data"),
        ("hides an error", "its forward uses clamp"),
    ],
)
def test_anything_else_runs_in_torch_and_says_why(does, reason):
    network = built(own(Odd, does=does))
    before = building.weights_of(network)
    assert why_not_compiled(network) == reason
    assert isinstance(passes_for(network), TorchNetwork)
    assert (network.calls, network.kept, network.training) == (0, [], True)
    assert torch.is_grad_enabled()
    np.testing.assert_equal(building.weights_of(network), before)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda net: net.out.register_forward_hook(print), "a hook is registered on it"),
        (lambda net: net.register_full_backward_hook(print), "a hook is registered on it"),
        (
            lambda net: net.out.bias.register_hook(print),
            "a hook is registered on its parameter out.bias",
        ),
        (lambda net: net.out.requires_grad_(False), "its parameter out.weight is frozen"),
        (lambda net: net.out.double(), "its parameter out.weight is not contiguous float32"),
        (lambda net: net.to("meta"), "it is on meta"),
        (
            lambda net: net.trunk.append(nn.Dropout()),
            "its layer trunk.2 (Dropout) draws random numbers",
        ),
    ],
)
def test_so_does_one_of_ours_that_was_changed(change, reason):
    network = built(Network(kind="mlp"))
    assert why_not_compiled(network) is None
    change(network)
    assert why_not_compiled(network) == reason


def test_so_does_one_that_changes_itself_for_training():
    network = built(own(Switching, does="nothing"))
    assert why_not_compiled(network) == "Switching has its own method train"


def test_a_network_is_held_to_torch_even_if_one_of_its_class_had_the_same_graph():
    assert why_not_compiled(built(own(Odd, does="nothing"))) is None
    assert "other outputs" in why_not_compiled(built(own(Odd, does="relu on tensors")))


def test_a_game_that_cannot_be_pickled_is_no_reason():
    class Local(type(FOUR)):
        pass

    assert why_not_compiled(built(Network(kind="landing"), Local(FOUR.options), "planes")) is None


def test_a_refresh_takes_up_new_weights_new_memory_and_a_new_forward():
    network = built(own(Odd, does="nothing"))
    compiled = CompiledNetwork(network)

    def scale_in_place():
        network.out.weight.data *= 2

    def give_other_memory():
        network.out.weight.data = network.out.weight.data * 2

    def replace_a_layer():
        network.out = nn.Linear(8, 17)

    def change_the_forward():
        network.does = "relu"

    for change in (scale_in_place, give_other_memory, replace_a_layer, change_the_forward):
        change()
        assert why_not_compiled(network) is None
        compiled.refresh()
        assert_passes_agree(compiled, network, SETS, "board")


def test_so_it_does_for_one_of_ours_whose_layers_are_changed():
    network = built(Network(kind="mlp", trunk=[8]))
    compiled = CompiledNetwork(network)
    for place, layer in [(1, nn.Linear(8, 8)), (1, nn.Linear(8, 8)), (1, nn.ReLU())]:
        network.trunk[place] = layer
        assert why_not_compiled(network) is None
        compiled.refresh()
        assert_passes_agree(compiled, network, SETS, "board")
    network.trunk[1].forward = torch.sin
    assert why_not_compiled(network) == "its layer trunk.1 (ReLU) uses sin"


def test_a_batch_that_does_not_fit_never_reaches_compiled_code():
    compiled, states = CompiledNetwork(built(Network(kind="mlp"))), decisions(SETS)
    seen, masks = states.observe("board"), states.action_mask
    with pytest.raises(ValueError, match=f"takes rows of {seen.shape[1]} entries"):
        compiled.forward(seen[:, 1:], masks)
    with pytest.raises(ValueError, match="The masks must be"):
        compiled.forward(seen, masks[:, 1:])
    with pytest.raises(IndexError, match="from 0 to 63"):
        compiled.forward(seen, masks, np.arange(1, 65))
    assert [one.shape for one in compiled.forward(seen[:0], masks[:0])] == [(0, 16), (0,)]
    logits, values = compiled.forward(seen, masks)
    with pytest.raises(ValueError, match="the shapes of the last forward's outputs"):
        compiled.backward(logits[1:], values[1:])


def test_a_trace_does_not_disturb_another_threads_network():
    network, states = built(Network(kind="mlp")), decisions(SETS)
    inputs = torch.tensor(states.observe("board")), torch.tensor(states.action_mask)
    wanted = network(*inputs)[0]
    with ThreadPoolExecutor(2) as pool:
        reasons = pool.submit(lambda: {why_not_compiled(network) for _ in range(50)})
        while not reasons.done():
            assert network(*inputs)[0].equal(wanted)
    assert reasons.result() == {None}


@pytest.mark.parametrize("trunk", [[7], [80, 16, 5]])
def test_the_value_networks_compiled_passes_are_torchs(trunk):
    rng, network = np.random.default_rng(0), ValueNetwork(50, trunk, players=3)
    twin = copy.deepcopy(network)
    values = rng.normal(size=(101, 9)) * rng.integers(2, size=(101, 9))
    bags = PaddedBags.of(rng.integers(50, size=(101, 9)), values.astype("f4"), threads=2)
    targets = rng.dirichlet(np.ones(3), 101).astype("f4")
    rows = rng.integers(101, size=150)
    ours, theirs = value_passes_for(network, threads=2), TorchValueNetwork(twin)
    assert isinstance(ours, CompiledValueNetwork)
    losses = [one.backpropagate_loss(bags, targets, rows) for one in (ours, theirs)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)
    for one, other in zip(network.parameters(), twin.parameters(), strict=True):
        torch.testing.assert_close(one.grad, other.grad, atol=1e-6, rtol=1e-4)
        assert one.grad.abs().max() > 1e-4


@pytest.mark.parametrize("max_grad_norm", [0.05, 1e9])
def test_the_compiled_steps_of_adam_are_torchs(max_grad_norm):
    layers = [nn.Linear(5, 3)]
    layers.append(copy.deepcopy(layers[0]))
    ours, theirs = (torch.optim.Adam(one.parameters(), 0.1, eps=1e-3) for one in layers)
    assert is_plain_adam(ours)
    assert not is_plain_adam(torch.optim.Adam(layers[0].parameters(), weight_decay=0.1))
    compiled = CompiledAdam(ours)
    for _ in range(4):
        inputs = torch.randn(8, 5)
        for layer in layers:
            layer.zero_grad()
            layer(inputs).square().sum().backward()
        compiled.step(max_grad_norm)
        clip_and_step(theirs, max_grad_norm)
    torch.testing.assert_close(*(one.state_dict() for one in layers))
    torch.testing.assert_close(ours.state_dict()["state"], theirs.state_dict()["state"])


@pytest.mark.parametrize("algorithm", ["maskable_ppo", "dqn"])
def test_a_network_with_a_lazy_layer_trains_and_loads(algorithm, tmp_path):
    train(tiny(algorithm, f"network={__name__}:TwoTowers", "opponents=[self, greedy]"), tmp_path)
    states = decisions(SETS)
    files = ("final.safetensors", "final.zip")
    ours, theirs = (load_agent(tmp_path / name, SETS, trust=True) for name in files)
    assert ours.network.actor[1].in_features == SETS.observation("features").size
    assert (ours.act_batch(states) == theirs.act_batch(states)).all()


class UnusedLazy(TwoTowers):
    def __init__(self, spec):
        super().__init__(spec)
        self.spare = nn.LazyLinear(3)


def test_a_lazy_layer_that_never_runs_is_named():
    with pytest.raises(InputError, match=r"'spare\.weight' has no shape"):
        built(own(UnusedLazy))
