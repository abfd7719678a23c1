"""`MaskablePPO` makes the library's update: in compiled code, and through its own `loss`."""

import copy
import signal

import numpy as np
import pytest
import sb3_contrib
import torch
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.logger import Logger

from gravity_training import MaskablePPO, load_config, make_vec_env, train
from gravity_training.policies import MaskablePolicy
from gravity_training.run.starting import new_learner
from tests.conftest import decisions
from tests.training.conftest import learn, tiny
from tests.training.test_runs import logged, stop_at, weights

HERE = "tests.training.test_maskable_ppo:"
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
    "own network": [f"network={HERE}Plain"],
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
        out = self.out(torch.cat([observation, action_mask], 1)).sin()
        return out[:, 1:], out[:, 0]


class AddsNothing(MaskablePPO):
    def loss(self, batch, logits, values):
        assert logits.shape == batch.action_masks.shape
        assert values.shape == batch.returns.shape
        assert (logits[batch.action_masks == 0] == -1e9).all()
        return super().loss(batch, logits, values) + 0 * values.sum()


class Reaches(MaskablePPO):
    """Its loss reaches the parameters in every way that torch allows."""

    def loss(self, batch, logits, values):
        loss = super().loss(batch, logits, values)
        network = self.policy.network
        again = self.policy.logits_and_values(batch.observations, batch.action_masks)[1]
        [grad] = torch.autograd.grad(loss, network.head[0].weight, create_graph=True)
        return loss + again.mean() + grad.square().sum() + network.out.weight.square().sum()


class Keeps(MaskablePPO):
    def train(self):
        self.kept = [*getattr(self, "kept", []), self.rollout_buffer.observations[3:, :5]]
        self.copies = [*getattr(self, "copies", []), self.kept[-1].copy()]
        super().train()


class OwnPolicy(sb3_contrib.ppo_mask.MlpPolicy):
    pass


class Idle(BaseCallback):
    def _on_step(self):
        return True


def collect(model):
    callback = ConvertCallback(None)
    callback.init_callback(model)
    assert model.collect_rollouts(model.env, callback, model.rollout_buffer, model.n_steps)


def assert_same_update(model, twin):
    before = copy.deepcopy(model.policy.state_dict())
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


def twin_of(model, kind=sb3_contrib.MaskablePPO):
    """A model of another class, with the same weights, optimiser and rollout."""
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
    twin = kind(MaskablePolicy, model.env, model.lr_schedule, **settings)
    twin.set_logger(Logger(None, []))
    twin.policy.load_state_dict(model.policy.state_dict())
    twin.policy.optimizer.load_state_dict(copy.deepcopy(model.policy.optimizer.state_dict()))
    for name in ARRAYS:
        getattr(twin.rollout_buffer, name)[:] = getattr(model.rollout_buffer, name)
    twin.rollout_buffer.full, twin._n_updates = True, model._n_updates
    twin._current_progress_remaining = model._current_progress_remaining
    return twin


@pytest.mark.parametrize("overrides", CASES.values(), ids=CASES)
def test_an_update_matches_the_librarys_on_the_same_data(overrides):
    learner = new_learner(tiny("maskable_ppo", *overrides))
    learn(learner, 3)  # so that the optimiser has a past, and games have ended
    model = learner.model
    collect(model)
    assert (model.compiled is None) == ("Plain" in str(overrides))
    twin = twin_of(model)

    buffer = model.rollout_buffer
    flat = [torch.tensor(getattr(buffer, name)).flatten(0, 1) for name in ARRAYS]
    values, logs, _ = twin.policy.evaluate_actions(flat[0], flat[1].long()[:, 0], flat[6])
    torch.testing.assert_close(values[:, 0], flat[4], atol=1e-5, rtol=0)
    torch.testing.assert_close(logs, flat[5], atol=1e-5, rtol=0)

    assert_same_update(model, twin)


def test_actions_are_drawn_by_their_probabilities():
    learner = new_learner(tiny())
    torch.nn.init.normal_(learner.network.out.weight, std=3)
    learn(learner)
    states = decisions(learner.game)
    widest = states[np.full(20_000, states.action_mask.sum(1).argmax())]
    seen, masks = widest.observe("features"), widest.action_mask
    chances = learner.model.policy.log_probs_and_values(torch.tensor(seen[:1]), masks[:1])[0].exp()[
        0
    ]
    shares = np.bincount(learner.model.compiled.act(seen, masks)[0], minlength=16) / 20_000
    assert shares == pytest.approx(chances.detach().numpy(), abs=0.012)
    assert chances.max() > 1.3 * chances[masks[0]].min()


def test_a_frozen_parameter_stays_as_it_is():
    learner = new_learner(tiny())
    learn(learner)
    frozen, free = learner.network.rows.weight.requires_grad_(False), learner.network.out.weight
    before = frozen.clone(), free.clone()
    learn(learner)
    assert frozen.equal(before[0])
    assert not free.equal(before[1])


@pytest.mark.parametrize(
    "case", ["default", "landing", "landing on a track", "clipped values", "stops early"]
)
def test_a_loss_that_adds_nothing_makes_the_baselines_update(case):
    learner = new_learner(tiny("maskable_ppo", *CASES[case]))
    learn(learner, 2)
    collect(learner.model)
    assert learner.model.compiled
    assert_same_update(learner.model, twin_of(learner.model, AddsNothing))


def test_an_own_loss_on_compiled_passes_makes_torchs_update():
    learner = new_learner(tiny(HERE + "Reaches"))
    learn(learner, 2)
    collect(learner.model)
    twin = twin_of(learner.model, Reaches)
    assert learner.model.compiled
    assert not twin.compiled
    assert_same_update(learner.model, twin)


def test_a_rollouts_memory_is_used_again_unless_somebody_keeps_it():
    keeping = new_learner(tiny(HERE + "Keeps"))
    learn(keeping, 3)
    np.testing.assert_equal(keeping.model.kept, keeping.model.copies)
    assert not np.array_equal(*keeping.model.kept[:2])

    learner = new_learner(tiny(HERE + "AddsNothing"))
    learn(learner)
    first = learner.model.compiled._memory._memory
    learn(learner, 2)
    assert np.shares_memory(first, learner.model.rollout_buffer.observations)


def test_a_loss_that_adds_nothing_does_so_with_one_of_sb3s_policies():
    policies = []
    for kind in (sb3_contrib.MaskablePPO, AddsNothing):
        model = kind("MlpPolicy", make_vec_env("miniature", 8), n_steps=16, n_epochs=2, seed=0)
        policies.append(model.learn(256).policy.state_dict())
    torch.testing.assert_close(*policies, atol=1e-5, rtol=0)


@pytest.mark.parametrize("observation", ["features", "planes"])
def test_a_subclass_has_the_baselines_config_and_run(observation, tmp_path):
    keys = (f"observation={observation}", "hyperparameters.batch_size=256")
    baseline, subclass = (tiny(name, *keys) for name in ("maskable_ppo", HERE + "AddsNothing"))
    assert subclass.resolved() == baseline.resolved() | {"algorithm": HERE + "AddsNothing"}
    assert load_config("quickstart", [f"algorithm={HERE}AddsNothing"]).num_envs == 512
    learners = [new_learner(baseline), new_learner(subclass)]
    for config, learner in zip((baseline, subclass), learners, strict=True):
        np.random.seed(config.seed)
        learn(learner)
    torch.testing.assert_close(*(one.network.state_dict() for one in learners), atol=1e-5, rtol=0)


def test_the_example_stays_nearer_to_its_average_and_resumes(tmp_path):
    def magnet(kl_coef):
        keys = ("total_timesteps=4096", "hyperparameters.batch_size=128")
        return tiny("examples.magnet_ppo:Magnet", *keys, f"hyperparameters.kl_coef={kl_coef}")

    train(magnet(0), tmp_path / "free")
    train(magnet(5), tmp_path / "held")
    free, held = (float(logged(tmp_path / run)[-1]["kl_to_average"]) for run in ("free", "held"))
    assert 0 < held < free * 0.7
    train(magnet(5), tmp_path / "parts", progress=stop_at(2048, signal.SIGTERM))
    train(magnet(5), tmp_path / "parts", resume=True)
    assert weights(tmp_path / "parts") == weights(tmp_path / "held")


@pytest.mark.parametrize(
    ("algorithm", "keys", "said"),
    [
        ("maskable_ppo", [], "PPO runs in compiled code"),
        ("maskable_ppo", [f"callbacks={HERE}Idle"], "in SB3 and torch, since a callback"),
        ("maskable_ppo", ["network=MlpPolicy"], "PPO runs in compiled code"),
        ("maskable_ppo", [f"network={HERE}OwnPolicy"], "since the policy is a OwnPolicy"),
        ("maskable_ppo", CASES["own network"], "since the network cannot be compiled"),
        (HERE + "AddsNothing", [], "except for your loss"),
        ("sb3_contrib:TRPO", ["observation=board", "network=mlp"], "mask after each observation"),
    ],
)
def test_a_run_says_which_path_it_takes(algorithm, keys, said, tmp_path):
    assert said in train(tiny(algorithm, "total_timesteps=1", *keys), tmp_path).execution


def test_the_librarys_rollout_values_its_last_observation_with_the_mask():
    learner = new_learner(tiny("maskable_ppo", *CASES["landing"]))
    learn(learner)
    model, callback = learner.model, Idle()
    callback.init_callback(model)
    model.collect_rollouts(model.env, callback, buffer := model.rollout_buffer, model.n_steps)
    assert model.compiled is None
    with torch.no_grad():
        last = torch.tensor(model._last_obs), model.env.action_masks()
        values = model.policy.logits_and_values(*last)[1].numpy()
    expected = buffer.rewards[-1] + values * ~model._last_episode_starts
    assert buffer.returns[-1] == pytest.approx(expected, abs=1e-6)
