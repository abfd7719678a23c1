"""Networks as users write them are compiled, and give torch's outputs and gradients."""

import numpy as np
import pytest
import sb3_contrib
import torch
from torch import nn
from torch.nn import functional as F

from gravity_env.nn.operations import Layer
from gravity_training import MaskablePPO, make_vec_env
from gravity_training.networks.compiled import CompiledNetwork, checked_trace, why_not_compiled
from tests.training.test_networks import FOUR, SETS, assert_passes_agree, built, own

ACTIVATIONS = {
    "ReLU": nn.ReLU,
    "ReLU6": nn.ReLU6,
    "Hardtanh": lambda: nn.Hardtanh(-0.5, 2),
    "LeakyReLU": lambda: nn.LeakyReLU(0.2, inplace=True),
    "ELU": lambda: nn.ELU(0.7),
    "SELU": nn.SELU,
    "Sigmoid": nn.Sigmoid,
    "Tanh": nn.Tanh,
    "SiLU": lambda: nn.SiLU(inplace=True),
    "GELU": nn.GELU,
    "GELU with tanh": lambda: nn.GELU("tanh"),
    "Softplus": nn.Softplus,
    "Mish": nn.Mish,
}


class OneActivation(nn.Module):
    """Its logits are the activation of its bias, whatever it is shown."""

    def __init__(self, spec, name):
        super().__init__()
        self.out = nn.Linear(spec.observation_size, spec.num_actions)
        self.value = nn.Linear(spec.observation_size, 1)
        self.activation = ACTIVATIONS[name]()
        nn.init.zeros_(self.out.weight)

    def forward(self, observation, action_mask):
        return self.activation(self.out(observation) + 0), self.value(observation)[:, 0]


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation_and_its_slope_are_torchs_from_tiny_to_huge_inputs(name):
    network = built(own(OneActivation, name=name))
    compiled = CompiledNetwork(network)
    sizes = np.concatenate([np.geomspace(1e-6, 1e4, 77), np.linspace(0, 6, 49), [0.5, 2]])
    seen, masks = np.zeros((1, network.out.in_features), "f4"), np.ones((1, 16), bool)
    for inputs in np.append(sizes, -sizes).astype("f4").reshape(-1, 16):
        network.out.bias.data[:] = torch.tensor(inputs)
        compiled.refresh()
        found = compiled.forward(seen, masks)[0][0]
        compiled.backward(np.ones((1, 16), "f4"), np.zeros(1, "f4"))
        exact = torch.tensor(inputs, dtype=torch.float64, requires_grad=True)
        wanted = network.activation(exact + 0)
        wanted.sum().backward()
        np.testing.assert_allclose(found, wanted.detach(), rtol=1e-6, atol=5e-7)
        np.testing.assert_allclose(network.out.bias.grad, exact.grad, rtol=1e-6, atol=3e-6)
    network.out.bias.data[:] = np.nan
    compiled.refresh()
    assert np.isnan(compiled.forward(seen, masks)[0]).all()


class Sequential(nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.body = nn.Sequential(
            *(nn.Flatten(), nn.LazyLinear(37), nn.LayerNorm(37), nn.Tanh(), nn.Dropout(0.0)),
            *(nn.Linear(37, 20), nn.LayerNorm(20, bias=False), nn.ReLU(inplace=True)),
            *(nn.Identity(), nn.RMSNorm(20), nn.LayerNorm(20, elementwise_affine=False)),
        )
        self.scores, self.value = nn.Linear(20, spec.num_actions), nn.Linear(20, 1)

    def forward(self, observation, action_mask):
        hidden = self.body(observation)
        return self.scores(hidden), self.value(hidden).squeeze(-1)


class Functional(nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.first, self.second = nn.Linear(spec.observation_size, 50), nn.Linear(25, 19)
        self.weight = nn.Parameter(torch.randn(19, spec.num_actions + 1) / 4)
        self.bias = nn.Parameter(torch.randn(spec.num_actions + 1))
        self.actions = spec.num_actions

    def forward(self, observation, action_mask):
        x = observation.float().view(observation.size(0), -1) / 2 - 0.25
        left, right = F.gelu(self.first(x)).chunk(2, dim=-1)
        x = F.layer_norm(self.second(1 - torch.tanh(left) - F.relu(right)), (19,), eps=1e-3)
        scores, value = torch.split(F.silu(x) @ self.weight + self.bias, [self.actions, 1], dim=1)
        return scores.masked_fill(~action_mask, torch.finfo(scores.dtype).min), value.view(-1)


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        self.gain = nn.Parameter(torch.rand(width))

    def forward(self, x):
        return x + self.gain * self.down(F.relu(self.up(self.norm(x))))


class Residual(nn.Module):
    """Its one block runs twice."""

    def __init__(self, spec):
        super().__init__()
        self.norm = nn.LayerNorm(spec.observation_size)
        self.stem, self.block = nn.Linear(spec.observation_size, 24), Block(24)
        self.scores, self.value = nn.Linear(24, spec.num_actions), nn.Linear(24, 1)

    def forward(self, observation, action_mask):
        stem = self.stem(self.norm(observation.reshape(observation.shape[0], -1)))
        hidden = self.block(self.block(stem.relu())) + stem
        scores = torch.where(action_mask, self.scores(hidden), -1e8)
        return scores, self.value(hidden + hidden).flatten()


class InPlace(nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.first, self.second = nn.Linear(spec.observation_size, 18), nn.Linear(18, 18)
        self.scores, self.value = nn.Linear(18, spec.num_actions), nn.Linear(18, 1)

    def forward(self, observation, action_mask):
        identity = self.first(observation.flatten(1)).relu_()
        alias = out = self.second(identity)
        before = out.clone()
        out += identity
        out *= 0.5
        out.sigmoid_()
        scores = self.scores(alias)  # which has changed with `out`
        scores[action_mask == 0] = -float("inf")
        return scores, self.value(before).squeeze()


STYLES = (Sequential, Functional, Residual, InPlace)


@pytest.mark.parametrize("kind", STYLES)
@pytest.mark.parametrize(("game", "observation"), [(SETS, "board"), (FOUR, "planes")], ids=str)
def test_it_is_compiled_and_learns_as_in_torch(kind, game, observation):
    network = built(own(kind), game, observation)
    for parameter in network.parameters():  # LayerNorm's start as ones and zeros
        parameter.data += 0.02 * torch.randn_like(parameter)
    assert why_not_compiled(network) is None
    compiled = CompiledNetwork(network)
    for count in (7, 100, 1):
        assert_passes_agree(compiled, network, game, observation, count)


class Attending(nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.stem = nn.Linear(spec.observation_size, 32)
        self.encoder = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)
        self.out = nn.Linear(32, spec.num_actions + 1)

    def forward(self, observation, action_mask):
        tokens = self.stem(observation).view(-1, 4, 8)
        out = self.out(self.encoder(tokens).flatten(1))
        return out[:, 1:], out[:, 0]


def test_attention_is_named_and_not_the_reshaping_that_leads_to_it():
    reason = "its layer encoder.self_attn (MultiheadAttention) has no compiled form"
    assert why_not_compiled(built(own(Attending))) == reason


def test_a_layer_is_not_run_twice_where_both_it_and_its_relu_are_read():
    operations = checked_trace(built(own(Residual))).graph.operations
    assert [one.weight for one in operations if isinstance(one, Layer)].count("stem.weight") == 1


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"net_arch": {"pi": [20], "vf": [9, 9]}, "activation_fn": nn.ReLU},
        {"net_arch": [], "share_features_extractor": False},
    ],
    ids=str,
)
def test_sb3s_own_policy_is_compiled_and_makes_the_librarys_run(keywords):
    models = []
    for kind in (sb3_contrib.MaskablePPO, MaskablePPO):
        games = make_vec_env("miniature", 8)
        model = kind("MlpPolicy", games, n_steps=16, n_epochs=2, policy_kwargs=keywords, seed=0)
        models.append(model.learn(384))
    assert models[1].why_not_compiled is None
    torch.testing.assert_close(*(one.policy.state_dict() for one in models), atol=1e-5, rtol=0)
