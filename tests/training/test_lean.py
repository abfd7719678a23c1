"""The compiled parts of `maskable_ppo` do what the library and torch do."""

import copy

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger

from gravity_training.learners.learner import new_learner
from gravity_training.networks.compiled import TorchNetwork
from gravity_training.policies import MaskablePolicy
from gravity_training.sb3.maskable_ppo import LeanPPO
from tests.conftest import decisions
from tests.training.conftest import tiny

ARRAYS = ("observations", "actions", "rewards", "episode_starts", "values", "log_probs")
ARRAYS += ("action_masks", "advantages", "returns")
CASES = {
    "default": [],
    "odd widths": ["network={trunk: [21, 7], head: [33, 5, 17]}", "hyperparameters.batch_size=130"],
    "one head layer": ["game=gravity_delta", "options={}", "network.head=[16]"],
    "mlp": ["observation=board", "network.trunk=[19, 40]"],
    "landing": ["observation=planes"],
    "landing on a track": [
        "observation=planes",
        "game=gravity_delta",
        "options={}",
        "network={trunk: [9, 20], head: [17]}",
    ],
    "normalised": ["wrappers=stable_baselines3.common.vec_env:VecNormalize"],
    "own network": ["network=tests.training.test_lean:Plain"],
    "clipped values": ["hyperparameters.clip_range_vf=0.01", "hyperparameters.clip_range=0.02"],
    "raw advantages": ["hyperparameters.normalize_advantage=false", "hyperparameters.ent_coef=0.3"],
    "stops early": ["hyperparameters.target_kl=1e-4", "hyperparameters.n_epochs=9"],
    "other optimiser": ["hyperparameters.policy_kwargs={optimizer_kwargs: {weight_decay: 0.1}}"],
}


class Plain(torch.nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.out = torch.nn.Linear(
            spec.observation_shape[0] + spec.num_actions, spec.num_actions + 1
        )

    def forward(self, observation, action_mask):
        out = self.out(torch.cat([observation, action_mask], 1))
        return out[:, 1:], out[:, 0]


def library_twin(model):
    """An untouched MaskablePPO with the same weights, optimiser and rollout."""
    keys = (
        "n_steps",
        "batch_size",
        "n_epochs",
        "gamma",
        "gae_lambda",
        "clip_range",
        "clip_range_vf",
    )
    keys += ("normalize_advantage", "ent_coef", "vf_coef", "max_grad_norm", "target_kl")
    settings = {key: getattr(model, key) for key in (*keys, "policy_kwargs")}
    twin = MaskablePPO(MaskablePolicy, model.env, model.lr_schedule, **settings)
    twin.set_logger(Logger(None, []))
    twin.policy.load_state_dict(model.policy.state_dict())
    twin.policy.optimizer.load_state_dict(copy.deepcopy(model.policy.optimizer.state_dict()))
    for name in ARRAYS:
        getattr(twin.rollout_buffer, name)[:] = getattr(model.rollout_buffer, name)
    twin.rollout_buffer.full, twin._n_updates = True, model._n_updates
    return twin


@pytest.mark.parametrize("overrides", CASES.values(), ids=CASES)
def test_an_update_matches_the_librarys_on_the_same_data(overrides):
    learner = new_learner(tiny("maskable_ppo", *overrides))
    for _ in range(3):  # so that the optimiser has a past, and games have ended
        learner.update()
    model = learner.model
    assert type(model) is LeanPPO
    assert isinstance(model._pass, TorchNetwork) == ("Plain" in str(overrides))
    assert model.collect_rollouts(
        model.env, learner._callbacks, model.rollout_buffer, model.n_steps
    )
    twin, before = library_twin(model), copy.deepcopy(model.policy.state_dict())

    buffer = model.rollout_buffer
    flat = [torch.tensor(getattr(buffer, name)).flatten(0, 1) for name in ARRAYS]
    values, logs, _ = twin.policy.evaluate_actions(flat[0], flat[1].long()[:, 0], flat[6])
    torch.testing.assert_close(values[:, 0], flat[4], atol=1e-5, rtol=0)
    torch.testing.assert_close(logs, flat[5], atol=1e-5, rtol=0)

    for one in (model, twin):
        np.random.seed(1)
        one.train()
    for name, weight in twin.policy.state_dict().items():
        torch.testing.assert_close(model.policy.state_dict()[name], weight, atol=1e-5, rtol=0)
        assert (weight - before[name]).abs().max() > 1e-4 or "empty_row" in name
    theirs = twin.logger.name_to_value
    assert {key: model.logger.name_to_value[key] for key in theirs} == pytest.approx(
        theirs, abs=1e-5
    )


def test_actions_are_drawn_by_their_probabilities():
    learner = new_learner(tiny())
    torch.nn.init.normal_(learner.network.out.weight, std=3)
    learner.update()
    states = decisions(learner.game)
    widest = states[np.full(20_000, states.action_mask.sum(1).argmax())]
    seen, masks = widest.observe("features"), widest.action_mask
    chances = learner.model.policy.log_chances(torch.tensor(seen[:1]), masks[:1])[0].exp()[0]
    shares = np.bincount(learner.model._act(seen, masks)[0], minlength=16) / 20_000
    assert shares == pytest.approx(chances.detach().numpy(), abs=0.012)
    assert chances.max() > 1.3 * chances[masks[0]].min()


def test_a_parameter_that_a_callback_freezes_stays_as_it_is():
    learner = new_learner(tiny())
    learner.update()
    frozen, free = learner.network.rows.weight.requires_grad_(False), learner.network.out.weight
    before = frozen.clone(), free.clone()
    learner.update()
    assert frozen.equal(before[0])
    assert not free.equal(before[1])
