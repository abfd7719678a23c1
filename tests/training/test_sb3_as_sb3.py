"""Under `gravity train`, SB3 does what it does in a plain script."""

import pickle
import signal
from pathlib import Path

import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback, EvalCallback
from stable_baselines3.common.logger import Image, Logger
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.utils import ConstantSchedule, LinearSchedule
from stable_baselines3.common.vec_env import VecEnvWrapper, VecFrameStack, VecMonitor, VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gravity_env import InputError, load_game
from gravity_training import Config, load_agent, make_vec_env, train
from gravity_training.agents.wrappers import wrappers_of
from gravity_training.learners.learner import training_seed
from gravity_training.networks import NetworkSpec
from gravity_training.policies import MaskablePolicy, shape_of
from gravity_training.run.starting import new_learner
from gravity_training.sb3.maskable_a2c import MaskableA2C
from gravity_training.sb3.maskable_dqn import MaskableDQN
from tests.conftest import decisions
from tests.training.conftest import learn
from tests.training.test_runs import logged, stop_at, weights

HERE, SB3 = "tests.training.test_sb3_as_sb3:", "stable_baselines3.common.vec_env:"
GAME, SLOTS, STEPS = load_game("miniature"), 8, 1536
WRAPPERS = [SB3 + "VecMonitor", {SB3 + "VecFrameStack": {"n_stack": 2}}, SB3 + "VecNormalize"]
SEEN = []


def small(algorithm, hyperparameters, **keys):
    usual = {"game": "miniature", "observation": "board", "num_envs": SLOTS}
    usual |= {"total_timesteps": STEPS, "evaluation": {"games": 4, "every": 512}}
    given = {"algorithm": algorithm, "hyperparameters": hyperparameters}
    return Config.parse(usual | given | keys, "the test's config")


def wrapped(env, **keywords):
    return VecNormalize(VecFrameStack(VecMonitor(env), 2), **keywords)


def plain(value):
    """A copy that can be compared, of what is a number or an array."""
    if isinstance(value, np.ndarray | torch.Tensor | np.generic):
        array = np.asarray(value)
        return array.dtype.name, array.shape, array.tobytes()
    return value if isinstance(value, bool | int | float | None) else "something"


class Spy(BaseCallback):
    """It notes all that it can see, and changes some settings once."""

    def note(self, event):
        model = self.model
        buffer = getattr(model, "rollout_buffer", None) or model.replay_buffer
        given = {name: plain(one) for name, one in self.locals.items() if name != "config"}
        infos = [sorted(info) for info in self.locals.get("infos", ())]
        logs = {k: plain(v) for k, v in self.logger.name_to_value.items() if "time/" not in k}
        counts = (model.num_timesteps, model._total_timesteps, model._current_progress_remaining)
        stack = [type(wrapper) for wrapper in wrappers_of(self.training_env)]
        rate = model.policy.optimizer.param_groups[0]["lr"]
        arrays = [plain(getattr(buffer, name, None)) for name in ("rewards", "advantages")]
        SEEN.append((event, counts, given, infos, logs, stack, rate, buffer.pos, arrays))

    def _on_training_start(self):
        first = next(one for one in self.model.policy.parameters() if one.ndim == 2)
        first.register_hook(lambda grad: SEEN.append(("gradient", plain(grad))))
        self.note("start")

    def _on_rollout_start(self):
        self.note("rollout")

    def _on_step(self):
        if self.num_timesteps == 1024:
            self.model.ent_coef = 0.25
            self.model.lr_schedule = ConstantSchedule(0.004)
        self.note("step")
        return True

    def _on_rollout_end(self):
        self.note("rollout's end")

    def _on_training_end(self):
        self.note("end")
        SEEN.append({name: plain(one) for name, one in self.model.policy.state_dict().items()})


def evaluation(folder, masked):
    kind = MaskableEvalCallback if masked else EvalCallback
    games = wrapped(make_vec_env(GAME, 4, seed=7), training=False)
    return kind(games, eval_freq=50, log_path=folder, best_model_save_path=folder, verbose=0)


ON_POLICY = {"n_steps": 16, "gamma": 0.9, "gae_lambda": 0.8, "ent_coef": 0.01}
PPO = ON_POLICY | {"batch_size": 64, "n_epochs": 2}
A2C = ON_POLICY | {"use_rms_prop": False, "normalize_advantage": True}
DQN = {"buffer_size": 512, "learning_starts": 64, "target_update_interval": 96, "gamma": 0.9}
DQN |= {"batch_size": 16, "gradient_steps": 1}
EXPLORING = {"exploration_fraction": 0.2, "exploration_final_eps": 0.05}
CASES = {  # the config's algorithm and network; the script's class; the hyperparameters of both
    "MaskablePPO": ("sb3_contrib:MaskablePPO", "MlpPolicy", sb3_contrib.MaskablePPO, PPO),
    "A2C": ("stable_baselines3:A2C", "MlpPolicy", sb3.A2C, A2C),
    "DQN": ("stable_baselines3:DQN", "MlpPolicy", sb3.DQN, DQN | EXPLORING),
    "maskable_ppo": ("maskable_ppo", "MlpPolicy", sb3_contrib.MaskablePPO, PPO),
    "maskable_ppo with mlp": ("maskable_ppo", "mlp", sb3_contrib.MaskablePPO, PPO),
    "a2c": ("a2c", "MlpPolicy", MaskableA2C, A2C),
    "dqn": ("dqn", "MlpPolicy", MaskableDQN, DQN),
}


def saved_in(folder):
    """What CheckpointCallback and EvalCallback have written."""
    found = {}
    for path in sorted(Path(folder).iterdir()):
        if path.suffix == ".zip":
            data, parameters, _ = load_from_zip_file(path)
            rates = [data["lr_schedule"](remaining) for remaining in (1, 0)]
            found[path.name] = rates, {k: plain(v) for k, v in parameters["policy"].items()}
        elif path.suffix == ".pkl":
            found[path.name] = plain(pickle.loads(path.read_bytes()).obs_rms.mean)
        else:
            found[path.name] = plain(np.load(path)["results"])
    return found


@pytest.mark.parametrize(("algorithm", "network", "kind", "settings"), CASES.values(), ids=CASES)
def test_callbacks_see_and_do_the_same(algorithm, network, kind, settings, tmp_path):
    masked = kind not in (sb3.A2C, sb3.DQN)
    ours, theirs = str(tmp_path / "ours"), str(tmp_path / "theirs")
    saving = {"save_freq": 60, "save_vecnormalize": True}
    callbacks = [
        HERE + "Spy",
        {"stable_baselines3.common.callbacks:CheckpointCallback": saving | {"save_path": ours}},
        {HERE + "evaluation": {"folder": ours, "masked": masked}},
    ]
    rate = {"learning_rate": {"start": 0.003, "end": 0.001}}
    keys = {"network": network, "wrappers": WRAPPERS, "callbacks": callbacks}
    config = small(algorithm, settings | rate, **keys)
    SEEN.clear()
    train(config, tmp_path / "run")
    in_the_run = SEEN.copy()

    SEEN.clear()
    env = wrapped(make_vec_env(GAME, SLOTS))
    settings = settings | {"learning_rate": LinearSchedule(0.003, 0.001, 1.0)}
    if kind is MaskableDQN:
        settings |= EXPLORING
    if network == "mlp":
        spec = NetworkSpec(GAME, env.observation_space.shape, GAME.num_actions)
        network = MaskablePolicy
        settings |= {"policy_kwargs": {"shape": shape_of(config.network, spec)}}
    model = kind(network, env, seed=training_seed(config), **settings)
    if kind is MaskableDQN:
        model.exploration_rate = 1.0
    model.set_logger(Logger(None, []))
    callbacks = [Spy(), CheckpointCallback(save_path=theirs, **saving), evaluation(theirs, masked)]
    model.learn(STEPS, callbacks, reset_num_timesteps=False)

    assert len(in_the_run) == len(SEEN) > STEPS // SLOTS
    for one, other in zip(in_the_run, SEEN, strict=True):
        assert one == other
    assert any(one[0] == "gradient" for one in SEEN[:-1])
    assert saved_in(ours) == saved_in(theirs)
    assert {name.rpartition(".")[2] for name in saved_in(ours)} == {"zip", "pkl", "npz"}
    assert logged(tmp_path / "run")[-1].keys() >= {"rollout/ep_rew_mean", "eval/mean_reward"}


class Masking(VecEnvWrapper):
    """It says that every action is legal, or forbids the lowest legal one if there is another."""

    def __init__(self, venv, allows_all=False):
        super().__init__(venv)
        self.allows_all = allows_all

    def reset(self):
        return self.venv.reset()

    def step_async(self, actions):
        SEEN.append((~self.masks()[range(self.num_envs), actions]).sum())
        self.venv.step_async(actions)

    def step_wait(self):
        return self.venv.step_wait()

    def masks(self):
        masks = np.stack(self.venv.env_method("action_masks"))
        masks[range(self.num_envs), masks.argmax(1)] = masks.sum(1) == 1
        return masks | self.allows_all

    def env_method(self, name, *arguments, **keywords):
        if name == "action_masks":
            return list(self.masks())
        return self.venv.env_method(name, *arguments, **keywords)


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [("maskable_ppo", PPO), ("a2c", A2C), ("dqn", DQN), ("stable_baselines3:PPO", PPO)],
)
def test_an_action_that_a_wrapper_forbids_is_never_played(algorithm, settings, tmp_path):
    SEEN.clear()
    keys = {"observation": "features", "network": "shared_head", "total_timesteps": 640}
    train(small(algorithm, settings, wrappers=[HERE + "Masking"], **keys), tmp_path)
    assert SEEN == [0] * 80


def test_where_all_is_legal_the_masked_a2c_is_the_librarys():
    policies = []
    for kind in (sb3.A2C, MaskableA2C):
        env = Masking(make_vec_env(GAME, SLOTS), allows_all=True)
        policies.append(kind("MlpPolicy", env, seed=0, **A2C).learn(512).policy.state_dict())
    torch.testing.assert_close(*policies, atol=1e-5, rtol=0)


def test_where_all_is_legal_the_masked_dqn_makes_the_librarys_update():
    env = VecNormalize(Masking(make_vec_env(GAME, SLOTS), allows_all=True))
    ours = MaskableDQN("MlpPolicy", env, seed=0, **DQN).learn(512)
    theirs = sb3.DQN("MlpPolicy", env, **DQN)
    theirs.set_logger(Logger(None, []))
    theirs.set_parameters(pickle.loads(pickle.dumps(ours.get_parameters())))
    vars(theirs.replay_buffer).update(vars(ours.replay_buffer))
    for model in (ours, theirs):
        np.random.seed(0)
        model.train(5, 32)
    torch.testing.assert_close(ours.policy.state_dict(), theirs.policy.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("order", [1, -1], ids=["stack first", "normaliser first"])
def test_dqns_buffer_holds_raw_steps_under_a_normaliser(order):
    learner = new_learner(small("dqn", DQN, wrappers=WRAPPERS[1:][::order]))
    learn(learner, 16)
    buffer, normalizer = learner.model.replay_buffer, learner.model.get_vec_normalize_env()
    assert set(buffer.rewards.ravel()) == {-1, 0, 1}
    assert np.abs(buffer.observations).max() <= 4
    assert buffer.sample(500, normalizer).rewards.max() > 1.5


class Meddling(BaseCallback):
    """It counts in an attribute that it makes as it starts, and sets the model's by that."""

    def _on_training_start(self):
        self.rollouts = 0
        self.model.ent_coef = 0.25

    def _on_step(self):
        return True

    def _on_rollout_end(self):
        self.rollouts += 1
        self.model.ent_coef *= 1 - np.random.random() / self.rollouts
        self.logger.record("mine/ent_coef", self.model.ent_coef)
        self.logger.record("mine/text", f"rollout {self.rollouts}")
        self.logger.record("mine/board", Image(np.zeros((6, 6, 3), np.uint8), "HWC"), "csv")


def test_what_a_callback_sets_and_records_stays_through_a_resume(tmp_path):
    settings = PPO | {"ent_coef": {"start": 1, "end": 2}}
    config = small("maskable_ppo", settings, callbacks=[HERE + "Meddling"])
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    train(config, whole)
    train(config, parts, progress=stop_at(640, signal.SIGTERM))
    train(config, parts, resume=True)
    assert weights(parts) == weights(whole)
    assert logged(parts) == logged(whole)
    assert all(float(row["mine/ent_coef"]) < 0.25 for row in logged(whole))
    events = EventAccumulator(str(parts / "tensorboard"), {"images": 0, "tensors": 0}).Reload()
    steps = list(range(128, STEPS + 1, 128))
    assert [image.step for image in events.Images("mine/board")] == steps
    assert [text.step for text in events.Tensors("mine/text/text_summary")] == steps


class Swapping(BaseCallback):
    def _on_step(self):
        self.training_env.set_attr("opponents", "random")
        return True


@pytest.mark.parametrize(
    ("algorithm", "settings", "keys", "message"),
    [
        ("a2c", A2C, {"callbacks": [HERE + "Swapping"]}, "give the config a `curriculum`"),
        (
            "sb3_contrib:QRDQN",
            {"exploration_final_eps": {"start": 0.5, "end": 0.1}},
            {},
            "exploration_final_eps cannot follow a schedule",
        ),
        (
            "stable_baselines3:DQN",
            DQN,
            {"network": "mlp", "wrappers": WRAPPERS[2:]},
            "Use the algorithm dqn",
        ),
        (
            "a2c",
            A2C,
            {"network": "stable_baselines3.a2c:MlpPolicy"},
            "subclass of sb3-contrib's MaskableActorCriticPolicy",
        ),
    ],
)
def test_what_would_be_ignored_is_refused(algorithm, settings, keys, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(small(algorithm, settings, **keys), tmp_path)


def test_an_n_step_buffer_follows_the_schedule_of_gamma():
    settings = DQN | {"n_steps": 3, "gamma": {"start": 0.5, "end": 1.0}}
    learner = new_learner(small("stable_baselines3:DQN", settings))
    learner.progress = 0.5
    learn(learner)
    assert learner.model.gamma == learner.model.replay_buffer.gamma == 0.75


def test_ars_starts_from_a_checkpoint_and_resumes_its_schedule(tmp_path):
    settings = {"n_delta": 1, "learning_rate": "lin_0.1"}
    config = small("sb3_contrib:ARS", settings, total_timesteps=4096)
    first, parts = tmp_path / "first", tmp_path / "parts"
    train(config, first)
    train(config, parts, progress=stop_at(int(logged(first)[0]["timesteps"]), signal.SIGTERM))
    train(config, parts, resume=True)
    assert weights(parts) == weights(first)
    still = {"n_delta": 1, "learning_rate": 1e-30}
    start = {"start_from": str(first / "final.safetensors"), "total_timesteps": 1}
    train(small("sb3_contrib:ARS", still, **start), tmp_path / "second")
    assert weights(tmp_path / "second") == weights(first)


@pytest.mark.parametrize(("algorithm", "kind"), [("a2c", sb3.A2C), ("dqn", sb3.DQN)])
def test_the_librarys_own_class_plays_an_export_on_observation_and_mask(algorithm, kind, tmp_path):
    train(small(algorithm, A2C if algorithm == "a2c" else DQN), tmp_path)
    states = decisions(GAME)
    inputs = np.hstack([states.observe("board"), states.action_mask])
    actions = kind.load(tmp_path / "final.zip").predict(inputs, deterministic=True)[0]
    assert (actions == load_agent(tmp_path / "final.safetensors", GAME).act_batch(states)).all()
