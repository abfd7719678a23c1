"""Any SB3 algorithm with discrete actions as a run's learner, and what ours add to that.

The model is built as a plain script would build it, and the run calls its `learn` once.
"""

import math
import sys
from pathlib import Path
from typing import Any

import torch
from sb3_contrib import ARS
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3 import A2C
from stable_baselines3.common.buffers import ReplayBuffer, RolloutBuffer
from stable_baselines3.common.logger import HumanOutputFormat
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize
from stable_baselines3.dqn.policies import DQNPolicy

from gravity_env import Game, InputError
from gravity_env.errors import unknown
from gravity_env.registry import reference_to
from gravity_env.storage.files import replacing
from gravity_training import policies
from gravity_training.agents.sb3_checkpoints import is_policy
from gravity_training.agents.sb3_models import note_task, with_statistics
from gravity_training.checkpoint import Checkpoint
from gravity_training.config import sb3_arguments
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.schema import Config
from gravity_training.learners import sb3_schedules
from gravity_training.learners.learner import Learner, check_buffer, training_seed
from gravity_training.learners.wrappers import has_own_wrappers, stacking_first
from gravity_training.networks import NETWORKS, building, is_policy_name
from gravity_training.networks.architecture import Network
from gravity_training.sb3.maskable_ppo import MaskablePPO
from gravity_training.sb3.masks import AppendMask, space_with_mask

_OUR_POLICIES = {  # for each family of SB3's policies; the first that fits counts
    RecurrentActorCriticPolicy: None,
    MaskableActorCriticPolicy: policies.MaskablePolicy,
    ActorCriticPolicy: policies.Policy,
    DQNPolicy: policies.QPolicy,
}


class SB3Learner(Learner):
    """Holds an SB3 model. It has no `advance`, since the model has a loop of its own."""

    least_steps = 1024
    """In a row of the logs. SB3's defaults can make a rollout of a few steps."""
    obeys_mask = True
    passes_masks = False
    """Whether the model gives its policy the masks with every observation."""

    def __init__(self, config: Config, game: Game, trust: bool = False):
        super().__init__(config, game, trust)
        kind = ALGORITHMS[config.algorithm].model_class()
        is_off_policy = issubclass(kind, OffPolicyAlgorithm)
        self.samples = not is_off_policy
        self._check_sizes(kind)

        is_ours = config.algorithm in ("maskable_ppo", "ppo", "a2c", "dqn")
        watched = not is_ours or bool(config.wrappers or config.callbacks)
        wrappers = stacking_first(config.wrappers) if is_off_policy else config.wrappers
        env = self._make_env(wrappers, watched)
        policy, keywords = self._policy(kind)
        if self._needs_appended_mask(policy):
            env = self._append_mask(env, is_off_policy)

        parameters = sb3_arguments.parameters_of(kind)
        arguments, numbers = sb3_schedules.split_schedules(self._settings, parameters)
        arguments["policy_kwargs"] = keywords | (arguments.get("policy_kwargs") or {})
        arguments |= {"seed": training_seed(config), "device": config.device}
        model = self._build(kind, policy, env, arguments)
        note_task(model, game, config.observation, self._shaping())
        model.set_logger(self.logger)
        if model.verbose:
            self.logger.output_formats.append(HumanOutputFormat(sys.stdout))

        has_our_policy = policy in _OUR_POLICIES.values()
        self.network = model.policy.network if has_our_policy else model.policy
        self.optimizer = getattr(model.policy, "optimizer", None)
        self.model = model
        self.exploration_rng = model.action_space.np_random  # named here, so that it is saved
        self.torch_rng_after_rollout: torch.Tensor | None = None
        self.scheduled_numbers = sb3_schedules.ScheduledNumbers(model, self._numbers_among(numbers))
        if has_our_policy:
            self.check_network(self.network)

    def before_update(self) -> None:
        self.scheduled_numbers.set_to(self.progress)
        super().before_update()

    def _discount(self) -> float:
        return getattr(self.model, "gamma", 1.0)

    def describe_execution(self) -> str:
        model = self.model
        if not isinstance(model, MaskablePPO):
            is_appended = isinstance(model.env, AppendMask)
            masks = ", with the mask after each observation" if is_appended else ""
            return f"{type(model).__name__} runs in SB3 and torch{masks}."
        if model.why_not_compiled:
            return f"PPO runs in SB3 and torch, since {model.why_not_compiled}."
        if model.has_own_loss():
            return "PPO runs in compiled code, except for your loss, which runs in torch."
        return "PPO runs in compiled code."

    def start_from(self, checkpoint: Checkpoint) -> None:
        super().start_from(checkpoint)
        model: Any = self.model
        if isinstance(model.policy, policies.QPolicy):
            model.q_net_target.load_state_dict(model.q_net.state_dict())
        if issubclass(type(model), ARS):  # it learns a copy of the weights
            model.weights = torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach()

    def export(self, path: Path) -> None:
        """Write the model for SB3's own class to load, and the normaliser beside it."""
        model = self._as_exported()
        with replacing(path) as draft:
            model.save(draft)
        if normalizer := unwrap_vec_normalize(model.env):
            with replacing(path.with_name("vecnormalize.pkl")) as draft:
                normalizer.save(str(draft))

    def _as_exported(self) -> Any:
        """A copy of the model that needs no more than SB3's class, our policies and its inputs."""
        model = with_statistics(self.model, self.game)
        for name in sb3_schedules.schedule_names(model):  # one may be the user's own function
            setattr(model, name, ConstantSchedule(getattr(model, name)(1 - self.progress)))
        if isinstance(model.policy, policies.QPolicy):
            shape = model.policy.shape | {"exploration": model.exploration_rate}
            model.policy_kwargs = model.policy_kwargs | {"shape": shape}
            model.exploration_rate = 0
        is_masked = self.obeys_mask and type(model.policy) in _OUR_POLICIES.values()
        takes_masks = type(model.policy) is policies.MaskablePolicy and not isinstance(model, A2C)
        if is_masked and not takes_masks and not isinstance(model.env, AppendMask):
            model.observation_space = space_with_mask(model.observation_space, model.action_space)
        return model

    def _check_sizes(self, kind: type) -> None:
        defaults = {name: one.default for name, one in sb3_arguments.parameters_of(kind).items()}
        settings = defaults | self.settings()
        config = self.config
        floats = math.prod(self.network_spec().observation_shape)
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
        network = self.config.network
        aliases = kind.policy_aliases
        if is_policy_name(network.kind) and network.kind not in aliases:
            raise InputError(f"network: {unknown('policy', network.kind, aliases)}")
        policy = aliases.get(network.kind) or NETWORKS[network.kind]
        if is_policy(policy):
            keywords = sb3_arguments.as_data("network", network.arguments())
            stored = self._stored_aliases(kind).get(network.kind)
            name = reference_to(stored) if stored else network.kind
            self.architecture = Network(kind=name, parameters=keywords)
            return policy, sb3_arguments.with_classes("network", keywords)

        usual = next(iter(aliases.values()), ActorCriticPolicy)
        fitting = (ours for family, ours in _OUR_POLICIES.items() if issubclass(usual, family))
        policy = next(fitting, None)
        if policy is None:
            raise InputError(
                f"{self.config.algorithm} needs more of a network than scores and a value. Use "
                f"network.kind={next(iter(aliases))}, and give it layers of your own with "
                "network.parameters.features_extractor_class."
            )
        return policy, {"shape": policies.shape_of(network, self.network_spec(), self.obeys_mask)}

    def _stored_aliases(self, kind: Any) -> dict[str, Any]:
        """The classes that a checkpoint names for `MlpPolicy` and its like."""
        return dict(kind.policy_aliases)

    def _needs_appended_mask(self, policy: Any) -> bool:
        """Whether only the observation could carry the masks that one of our policies needs."""
        if policy not in _OUR_POLICIES.values() or self.passes_masks:
            return False
        spec = self.network_spec()
        if spec.row_size and spec.observation and not has_own_wrappers(self.get_env()):
            return False  # each action's row says whether it is legal
        if building.needs_mask(self.config.network):
            return True
        if policy is policies.MaskablePolicy:
            # The library values a rollout's last observation without its mask.
            return self.config.network.kind == "shared_head"
        return self.obeys_mask

    def _append_mask(self, env: VecEnv, is_off_policy: bool) -> VecEnv:
        if is_off_policy and unwrap_vec_normalize(env):
            raise InputError(
                f"{self.config.algorithm} passes no masks, so its network gets them in the "
                "observation, which its replay buffer cannot do under VecNormalize. Use the "
                "algorithm dqn, or the network MlpPolicy."
            )
        return AppendMask(env)

    def _build(self, kind: Any, policy: Any, env: VecEnv, arguments: dict[str, Any]) -> Any:
        return kind(policy, env, **arguments)

    def _numbers_among(self, schedules: dict[str, Any]) -> dict[str, Any]:
        """The schedules that the model does not follow by itself."""
        return schedules


class _ShippedLearner(SB3Learner):
    least_steps = 1
    passes_masks = True
    metrics: tuple[str, ...] = (
        *("learning_rate", "loss", "policy_loss", "policy_gradient_loss", "value_loss"),
        *("entropy_loss", "approx_kl", "clip_fraction", "explained_variance"),
    )


class MaskablePPOLearner(_ShippedLearner):
    """`maskable_ppo`, or a subclass of its model."""


class UnmaskedLearner(_ShippedLearner):
    """`ppo`."""

    obeys_mask = False
    passes_masks = False


class A2CLearner(_ShippedLearner):
    """`a2c`. Its files name the classes of SB3's A2C, whose weights are the same."""

    def _stored_aliases(self, kind: Any) -> dict[str, Any]:
        return dict(A2C.policy_aliases)

    def _as_exported(self) -> Any:
        model = super()._as_exported()
        unmasked = {
            policies.MaskablePolicy: policies.Policy,
            MaskableActorCriticPolicy: ActorCriticPolicy,
        }
        model.policy_class = unmasked.get(model.policy_class, model.policy_class)
        model.rollout_buffer_class = RolloutBuffer
        return model


class DQNLearner(_ShippedLearner):
    """`dqn`."""

    metrics = ("learning_rate", "loss", "exploration")

    def _build(self, kind: Any, policy: Any, env: VecEnv, arguments: dict[str, Any]) -> Any:
        if arguments["target_update_interval"] < self.config.num_envs:
            raise InputError("hyperparameters.target_update_interval must be at least num_envs.")
        if theirs := [key for key in arguments if key.startswith(("exploration_", "train_freq"))]:
            raise InputError(
                f"hyperparameters.{theirs[0]}: dqn has `n_steps` for SB3's train_freq, and "
                "`exploration: {start, end, until}` for its three settings of that."
            )
        del arguments["exploration"]
        exploration = self._settings["exploration"]
        model = kind(
            policy,
            env,
            train_freq=arguments.pop("n_steps"),
            exploration_initial_eps=exploration.start,
            exploration_final_eps=exploration.end,
            exploration_fraction=exploration.until,
            **arguments,
        )
        model.exploration_schedule = sb3_schedules.as_function(exploration)
        model.exploration_rate = exploration.start
        return model

    def _numbers_among(self, schedules: dict[str, Any]) -> dict[str, Any]:
        return {name: one for name, one in schedules.items() if name != "exploration"}

    def _as_exported(self) -> Any:
        model = super()._as_exported()
        model.replay_buffer_class = ReplayBuffer
        return model
