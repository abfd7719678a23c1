"""Any SB3 algorithm with discrete actions, run one update at a time; and what ours add to that."""

import math
from pathlib import Path
from typing import Any

from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.common.vec_env import unwrap_vec_normalize
from stable_baselines3.dqn.policies import DQNPolicy

from gravity_env import Game, InputError
from gravity_env.envs.seeding import derive_seed
from gravity_env.errors import unknown
from gravity_env.registry import reference_to
from gravity_env.storage.files import replacing
from gravity_training import policies
from gravity_training.agents.sb3_checkpoints import is_policy
from gravity_training.agents.sb3_models import note_task, with_statistics
from gravity_training.checkpoint import Checkpoint
from gravity_training.config import sb3_arguments
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.schedules import Schedule
from gravity_training.config.schema import Config
from gravity_training.learners.learner import Learner, Update, check_buffer
from gravity_training.learners.wrappers import AppendMask
from gravity_training.networks import NETWORKS, building, is_policy_name
from gravity_training.networks.architecture import Network
from gravity_training.sb3.maskable_ppo import LeanPPO

_OURS = {  # for each family of SB3's policies, ours for a policy network; the first that fits
    RecurrentActorCriticPolicy: None,
    MaskableActorCriticPolicy: policies.MaskablePolicy,
    ActorCriticPolicy: policies.Policy,
    DQNPolicy: policies.QPolicy,
}
_PROGRESS = "_update_current_progress_remaining"
_UNLOGGED = ("train/n_updates", "train/clip_range")


class SB3Learner(Learner):
    """Schedules follow our own step count, so they survive a resume."""

    least_steps = 1024  # in an update, since SB3's defaults can make one of a few steps
    obeys_mask = True
    reads_infos = True  # a user's subclass of an algorithm may

    def __init__(self, config: Config, game: Game, trust: bool = False):
        super().__init__(config, game, trust)
        kind, settings = ALGORITHMS[config.algorithm].model_class(), self.settings()
        self.samples = not issubclass(kind, OffPolicyAlgorithm)
        self._check_sizes(kind, settings)
        env = self.make_env(self.reads_infos or bool(config.wrappers or config.callbacks))
        policy, keywords = self._policy(kind)
        settings["policy_kwargs"] = keywords | (settings.get("policy_kwargs") or {})
        env = AppendMask(env) if self._appends_mask(policy) else env
        model: Any = self._build(kind, policy, env, settings | {"device": config.device})
        self.network = model.policy.network if "shape" in keywords else model.policy
        self.optimizer, self.model = getattr(model.policy, "optimizer", None), model
        if "shape" in keywords:
            self.check_network(self.network)
        normaliser = model.get_vec_normalize_env()
        if normaliser and normaliser.observation_space.shape != env.observation_space.shape:
            model._vec_normalize_env = None  # a replay buffer would keep its raw ones instead
        note_task(model, game, config.observation, self._shaping())
        model.set_logger(self.logger)
        setattr(model, _PROGRESS, lambda *_: None)  # each `learn` would take itself for the run
        assert self._games is not None
        self._games.gamma = getattr(model, "gamma", 1.0)

    def advance(self) -> Update:
        model, settings = self.model, self.settings()
        model._current_progress_remaining = 1 - self.progress
        model.action_space.seed(derive_seed(self.config.seed, f"exploring {self.timesteps}"))
        for name, given in self._settings.items():
            if isinstance(given, Schedule):
                self._set(name, settings[name])
        model.learn(self.least_steps, self._callbacks, None, reset_num_timesteps=False)
        self.timesteps = model.num_timesteps
        assert self._games is not None
        return *self._games.results(), {}

    def start_from(self, checkpoint: Checkpoint) -> None:
        super().start_from(checkpoint)
        if isinstance(self.model.policy, policies.QPolicy):
            self.model.q_net_target.load_state_dict(self.model.q_net.state_dict())

    def export(self, path: Path) -> None:
        """The model says what it is shown, and SB3's users get the normaliser as they know it."""
        model = with_statistics(self.model, self.game)
        if isinstance(model.policy, policies.QPolicy):
            shape = model.policy.shape | {"exploration": model.exploration_rate}
            model.policy_kwargs, model.exploration_rate = model.policy_kwargs | {"shape": shape}, 0
        with replacing(path) as draft:
            model.save(draft, exclude=[_PROGRESS])
        if normaliser := unwrap_vec_normalize(model.env):
            with replacing(path.with_name("vecnormalize.pkl")) as draft:
                normaliser.save(str(draft))

    def _check_sizes(self, kind: type, settings: dict[str, Any]) -> None:
        usual = sb3_arguments.parameters_of(kind)
        settings = {name: one.default for name, one in usual.items()} | settings
        config, floats = self.config, math.prod(self.network_spec().observation_shape)
        if settings.get("learning_starts", 0) >= config.total_timesteps:
            raise InputError(
                f"It would never learn: hyperparameters.learning_starts, "
                f"{settings['learning_starts']:,}, must be below total_timesteps, "
                f"{config.total_timesteps:,}."
            )
        if "buffer_size" in settings:
            check_buffer(settings["buffer_size"], 2 * floats, "hyperparameters.buffer_size")
            return
        steps = settings.get("n_steps", 0) * config.num_envs
        check_buffer(steps, floats, "num_envs or hyperparameters.n_steps")
        if steps % (settings.get("batch_size") or steps + 1) == 1:
            raise InputError(
                "A minibatch of one sample has no spread to normalise by: choose a batch_size "
                f"that divides num_envs * n_steps, now {steps}, and make that at least 2."
            )

    def _policy(self, kind: Any) -> tuple[Any, dict[str, Any]]:
        """The policy's class and its keywords: SB3's own, a user's, or ours around a network."""
        network, aliases = self.config.network, kind.policy_aliases
        if is_policy_name(network.kind) and network.kind not in aliases:
            raise InputError(f"network: {unknown('policy', network.kind, aliases)}")
        if is_policy(policy := aliases.get(network.kind) or NETWORKS[network.kind]):
            keywords = sb3_arguments.as_data("network", network.arguments())
            name = reference_to(policy) if network.kind in aliases else network.kind
            self.architecture = Network(kind=name, parameters=keywords)
            return policy, sb3_arguments.with_classes("network", keywords)
        usual = next(iter(aliases.values()), ActorCriticPolicy)
        ours = next((one for family, one in _OURS.items() if issubclass(usual, family)), None)
        if ours is None:
            raise InputError(
                f"{self.config.algorithm} needs more of a network than scores and a value. Use "
                f"network.kind={next(iter(aliases))}, and give it layers of your own with "
                "network.parameters.features_extractor_class."
            )
        return ours, {"shape": policies.shape_of(network, self.network_spec(), self.obeys_mask)}

    def _appends_mask(self, policy: Any) -> bool:
        """Where SB3 passes no masks, or too few for the network, they follow the observation."""
        if policy not in _OURS.values():
            return False
        if policy is not policies.MaskablePolicy and self.obeys_mask:
            return True
        is_raw = not self._preprocessing().steps
        return building.needs_mask(self.config.network) or not is_raw

    def _build(self, kind: Any, policy: Any, env: Any, settings: dict[str, Any]) -> Any:
        return kind(policy, env, **settings)

    def _set(self, name: str, value: float) -> None:
        model = self.model
        own = "lr_schedule" if name == "learning_rate" else f"{name}_schedule"
        attribute = own if hasattr(model, own) else name
        is_function = callable(getattr(model, attribute, None))
        setattr(model, attribute, ConstantSchedule(value) if is_function else value)
        if hasattr(getattr(model, "rollout_buffer", None), name):  # it has its own discounts
            setattr(model.rollout_buffer, name, value)

    def _advance_with_callbacks(self) -> Update:
        return self.advance()

    def _named(self, recorded: dict[str, float]) -> dict[str, float]:
        renamed = {"rollout/exploration_rate": "exploration"}
        return {
            renamed.get(name, name.removeprefix("train/")): value
            for name, value in recorded.items()
            if name not in _UNLOGGED
        }


class _Ours(SB3Learner):
    least_steps, reads_infos = 1, False
    metrics: tuple[str, ...] = (
        *("learning_rate", "loss", "policy_loss", "policy_gradient_loss", "value_loss"),
        *("entropy_loss", "approx_kl", "clip_fraction", "explained_variance"),
    )


class MaskablePPOLearner(_Ours):
    def _build(self, kind: Any, policy: Any, env: Any, settings: dict[str, Any]) -> Any:
        is_usual = policy is policies.MaskablePolicy and "rollout_buffer_class" not in settings
        return (LeanPPO if is_usual and self.device.type == "cpu" else kind)(
            policy, env, **settings
        )


class UnmaskedLearner(_Ours):
    obeys_mask = False


class A2CLearner(_Ours):
    def _build(self, kind: Any, policy: Any, env: Any, settings: dict[str, Any]) -> Any:
        return kind(policy, env, **{"use_rms_prop": False, "normalize_advantage": True} | settings)


class DQNLearner(_Ours):
    metrics = ("learning_rate", "loss", "exploration")

    def _build(self, kind: Any, policy: Any, env: Any, settings: dict[str, Any]) -> Any:
        if settings["target_update_interval"] < self.config.num_envs:
            raise InputError("hyperparameters.target_update_interval must be at least num_envs.")
        if theirs := [key for key in settings if key.startswith(("exploration_", "train_freq"))]:
            raise InputError(
                f"hyperparameters.{theirs[0]}: dqn has `n_steps` for SB3's train_freq, and "
                "`exploration: {start, end, until}` for its three settings of that."
            )
        del settings["exploration"]
        kind = policies.MaskedDQN if policy is policies.QPolicy else kind
        return kind(policy, env, train_freq=settings.pop("n_steps"), **settings)

    def _set(self, name: str, value: float) -> None:
        super()._set(name, value)
        if name == "exploration":
            self.model.exploration_rate = value
