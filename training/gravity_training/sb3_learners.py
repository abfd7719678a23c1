"""MaskablePPO, PPO, A2C and DQN, run one update at a time."""

from pathlib import Path
from typing import Any

from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule

from gravity_env import Game, InputError
from gravity_env.files import replacing
from gravity_training.checkpoint import Checkpoint
from gravity_training.config import Config
from gravity_training.hyperparameters import Schedule
from gravity_training.league import League
from gravity_training.learner import Learner, check_buffer
from gravity_training.networks import load_weights, weights_of
from gravity_training.policies import MaskablePolicy, MaskedDQN, Policy, QPolicy
from gravity_training.tensor_files import Tensors, prefixed, under
from gravity_training.training_env import TrainingEnv

_ON_POLICY = {
    "maskable_ppo": (MaskablePPO, MaskablePolicy),
    "ppo": (PPO, Policy),
    "a2c": (A2C, Policy),
}
_REPLAY = ("observations", "next_observations", "actions", "rewards", "dones")


class SB3Learner(Learner):
    """An on-policy algorithm. Schedules follow our own step count, so they survive a resume."""

    metrics: tuple[str, ...] = (
        "learning_rate",
        "loss",
        "policy_loss",
        "policy_gradient_loss",
        "value_loss",
        "entropy_loss",
        "approx_kl",
        "clip_fraction",
        "explained_variance",
    )

    def __init__(self, config: Config, game: Game, trust: bool = False):
        super().__init__(config, game, trust)
        shape, settings = game.observation(config.observation), dict(config.hyperparameters)
        self._steps = config.hyperparameters.n_steps * config.num_envs
        check_buffer(self._steps, shape.size, "num_envs or hyperparameters.n_steps")
        self.league = League(config, game, trust)
        self.env = TrainingEnv(config, game, self.league)
        self._schedules = {k: v for k, v in settings.items() if isinstance(v, Schedule)}
        settings |= {name: schedule.start for name, schedule in self._schedules.items()}
        sizes = {"board": shape.board_size, "actions": shape.num_actions, "row": len(shape.row)}
        network = {"network": config.network.model_dump(mode="json")}
        settings |= {"policy_kwargs": {"shape": network | sizes}, "device": config.device}
        self.model: Any = self._build(settings)
        self.model.set_logger(Logger(None, []))
        self.optimizer = self.model.policy.optimizer
        self._dealt = False

    def _build(self, settings: dict[str, Any]) -> Any:
        algorithm, policy = _ON_POLICY[self.config.algorithm]
        if self._steps % settings.get("batch_size", self._steps + 1) == 1:
            raise InputError(
                "A minibatch of one sample has no spread to normalise by: choose a batch_size "
                f"that divides num_envs * n_steps, now {self._steps}, and make that at least 2."
            )
        if algorithm is A2C:
            settings |= {"use_rms_prop": False, "normalize_advantage": True}
        model: Any = algorithm(policy, self.env, **settings)
        self.network = model.policy.network
        return model

    def advance(self) -> tuple[int, int, dict[str, float]]:
        self.env.vector.opponents = self.league.pool(
            self.timesteps, self.progress, lambda: weights_of(self.network)
        )
        if not self._dealt:
            self.env.deal()
        self._dealt, self.env.games, self.env.wins = True, 0, 0
        self._set({name: schedule.at(self.progress) for name, schedule in self._schedules.items()})
        self.model.learn(self._steps, log_interval=None, reset_num_timesteps=False)
        self.timesteps = self.model.num_timesteps
        logged = self.model.logger.name_to_value
        metrics = {k: float(logged[f"train/{k}"]) for k in self.metrics if f"train/{k}" in logged}
        return self.env.games, self.env.wins, metrics

    def _set(self, values: dict[str, float]) -> None:
        self.model.lr_schedule = ConstantSchedule(values["learning_rate"])
        if "ent_coef" in values:
            self.model.ent_coef = values["ent_coef"]
        if "clip_range" in values:
            self.model.clip_range = ConstantSchedule(values["clip_range"])

    def export(self, path: Path) -> None:
        with replacing(path) as draft:
            self.model.save(draft)

    def save(self) -> tuple[Tensors, dict[str, Any]]:
        (tensors, notes), (league, league_notes) = super().save(), self.league.save()
        notes |= {"league": league_notes, "games": self.env.vector.batch.save()}
        return tensors | prefixed("league", league), notes | {"updates": self.model._n_updates}

    def restore(self, tensors: Tensors, notes: dict[str, Any]) -> None:
        super().restore(tensors, notes)
        self.model.num_timesteps, self.model._n_updates = self.timesteps, int(notes["updates"])
        self.league.restore(under("league", tensors), notes["league"])
        self.env.deal(notes["games"])
        self._dealt = True


class DQNLearner(SB3Learner):
    metrics = ("learning_rate", "loss", "exploration")

    def _build(self, settings: dict[str, Any]) -> Any:
        size = 2 * self.env.observation_space.shape[0]  # type: ignore[index]
        check_buffer(settings["buffer_size"], size, "hyperparameters.buffer_size")
        if settings["target_update_interval"] < self.config.num_envs:
            raise InputError("hyperparameters.target_update_interval must be at least num_envs.")
        del settings["exploration"]
        model: Any = MaskedDQN(QPolicy, self.env, train_freq=settings.pop("n_steps"), **settings)
        self.network, self._target = model.q_net.network, model.q_net_target.network
        return model

    def _set(self, values: dict[str, float]) -> None:
        super()._set(values)
        self.model.exploration_rate = values["exploration"]
        self.model.exploration_schedule = ConstantSchedule(values["exploration"])
        self.model.logger.record("train/exploration", values["exploration"])

    def start_from(self, checkpoint: Checkpoint) -> None:
        super().start_from(checkpoint)
        load_weights(self._target, checkpoint.weights, "start_from")

    def save(self) -> tuple[Tensors, dict[str, Any]]:
        (tensors, notes), buffer = super().save(), self.model.replay_buffer
        tensors |= prefixed("target", weights_of(self._target))
        tensors |= prefixed("replay", {k: getattr(buffer, k)[: buffer.size()] for k in _REPLAY})
        return tensors, notes | {"replay_position": buffer.pos}

    def restore(self, tensors: Tensors, notes: dict[str, Any]) -> None:
        super().restore(tensors, notes)
        load_weights(self._target, under("target", tensors), "The saved state")
        buffer, saved = self.model.replay_buffer, under("replay", tensors)
        for name in _REPLAY:
            getattr(buffer, name)[: len(saved[name])] = saved[name]
        buffer.pos = int(notes["replay_position"]) % buffer.buffer_size
        buffer.full = len(saved["dones"]) == buffer.buffer_size
        self.model._n_calls = self.timesteps // self.config.num_envs
