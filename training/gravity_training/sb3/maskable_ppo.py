"""PPO with action masks (Schulman et al., 2017; Huang and Ontañón, 2020), from top to bottom.

SB3's `learn` takes turns between two methods. `collect_rollouts` plays `n_steps` steps in each game
and estimates the advantages. `train` descends `loss` on minibatches of those steps.

`compiled_ppo.py` does the same arithmetic faster. It is used only where nothing could tell the
difference, and the tests hold it to this file and to the library.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import sb3_contrib
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBufferSamples
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from gravity_training.networks.adam import clip_and_step, step_function
from gravity_training.networks.layers import MASKED
from gravity_training.policies import MaskablePolicy, network_of
from gravity_training.sb3 import compiled_ppo
from gravity_training.sb3.masks import collect_masked_rollouts


class MaskablePPO(sb3_contrib.MaskablePPO):
    """The algorithm `maskable_ppo`: sb3-contrib's MaskablePPO, with a `loss` to override.

    A subclass that a config names as its `algorithm` has the defaults and the networks of
    `maskable_ppo`. The further arguments of its `__init__` are hyperparameters.

    ```python
    class SmallValues(gravity_training.MaskablePPO):
        def loss(self, batch, logits, values):
            return super().loss(batch, logits, values) + 0.01 * values.square().mean()
    ```
    """

    policy: Any
    unsaved = ("compiled", "why_not_compiled", "loss_terms")
    compiled: compiled_ppo.CompiledPPO | None = None
    why_not_compiled: str | None = "it has collected no rollout"
    loss_terms: dict[str, float]  # of the latest minibatch, for the logs

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: Any,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        """Fill the buffer with steps and their advantages. Returns whether to go on learning."""
        # Within one `learn`, only a callback or a subclass could change the answer.
        is_subclass = type(self) is not MaskablePPO
        is_first = self.num_timesteps == self._num_timesteps_at_start
        if is_first or is_subclass or not compiled_ppo.is_unwatched(callback):
            self.why_not_compiled = compiled_ppo.why_not_compiled(self, callback, use_masking)
        if self.why_not_compiled:
            self.compiled = None
            return collect_masked_rollouts(
                self, env, callback, rollout_buffer, n_rollout_steps, use_masking
            )
        if self.compiled is None:
            self.compiled = compiled_ppo.CompiledPPO(self)
        return self.compiled.collect_rollouts(env, callback, rollout_buffer, n_rollout_steps)

    def loss(self, batch: MaskableRolloutBufferSamples, logits: Tensor, values: Tensor) -> Tensor:
        """The loss of one minibatch of n steps, as a tensor of one number.

        Args:
            batch: SB3's samples, with the fields `observations`, `actions`, `action_masks`,
                `old_log_prob`, `old_values`, `advantages` and `returns`.
            logits: of shape (n, actions). That of an illegal action is -1e9.
            values: of shape (n,).
        """
        log_probs = logits.log_softmax(dim=1)
        log_prob = log_probs.gather(1, batch.actions.long().view(-1, 1)).view(-1)
        log_ratio = log_prob - batch.old_log_prob
        ratio = log_ratio.exp()

        advantages = batch.advantages
        if self.normalize_advantage:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)

        clip_range, clip_range_vf = self.clip_ranges()
        clipped_ratio = ratio.clamp(1 - clip_range, 1 + clip_range)
        pg_loss = -torch.minimum(ratio * advantages, clipped_ratio * advantages).mean()

        if clip_range_vf is not None:
            change = (values - batch.old_values).clamp(-clip_range_vf, clip_range_vf)
            values = batch.old_values + change
        value_loss = (values - batch.returns).square().mean()

        entropy = -(log_probs.exp() * log_probs).sum(dim=1).mean()

        self.loss_terms = {
            "policy_gradient_loss": pg_loss.item(),
            "value_loss": value_loss.item(),
            "entropy_loss": -entropy.item(),
        }
        return pg_loss + self.vf_coef * value_loss - self.ent_coef * entropy

    def train(self) -> None:
        """Make `n_epochs` passes over the rollout, with a step of descent for each minibatch."""
        descent: _Descent | compiled_ppo.CompiledDescent
        if self.has_own_loss():
            descent = _Descent(self)
        elif self.compiled:
            descent = compiled_ppo.CompiledDescent(self, self.compiled)
        else:
            super().train()  # the same steps, as the library writes them
            return

        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        history: dict[str, list[float]] = defaultdict(list)
        has_strayed = False
        for _ in range(self.n_epochs):
            history["approx_kl"].clear()  # the library logs that of the last epoch alone
            for batch in descent.minibatches():
                statistics = descent.forward(batch)
                for name, value in statistics.items():
                    history[name].append(value)
                if self.target_kl is not None and statistics["approx_kl"] > 1.5 * self.target_kl:
                    has_strayed = True
                    break
                descent.step()
            self._n_updates += 1
            if has_strayed:
                break
        self._record(history)

    def clip_ranges(self) -> tuple[float, float | None]:
        """How far the ratio, and the value if that is clipped, may move in this update."""
        schedules: Any = (self.clip_range, self.clip_range_vf)
        remaining = self._current_progress_remaining
        return schedules[0](remaining), schedules[1] and schedules[1](remaining)

    def has_own_loss(self) -> bool:
        return getattr(self.loss, "__func__", None) is not MaskablePPO.loss

    def _record(self, history: dict[str, list[float]]) -> None:
        """Log what the library logs."""
        record = self.logger.record
        record("train/loss", history.pop("loss")[-1])
        for name, values in history.items():
            record(f"train/{name}", np.mean(values))
        predicted = self.rollout_buffer.values.ravel()
        returns = self.rollout_buffer.returns.ravel()
        record("train/explained_variance", explained_variance(predicted, returns))
        record("train/n_updates", self._n_updates, exclude="tensorboard")
        clip_range, clip_range_vf = self.clip_ranges()
        record("train/clip_range", clip_range)
        if clip_range_vf is not None:
            record("train/clip_range_vf", clip_range_vf)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), *MaskablePPO.unsaved]


class _Descent:
    """Gradient descent on a model's `loss`, which torch differentiates."""

    def __init__(self, model: MaskablePPO):
        self._model = model
        self._rollout = None
        self._step: Callable[[float], None] = partial(clip_and_step, model.policy.optimizer)
        if model.compiled:
            model.compiled.network.refresh()
            self._rollout = compiled_ppo.Rollout(model, model.compiled.network)
            self._step = step_function(model.policy.optimizer, model.compiled.threads)

    def minibatches(self) -> Iterator[Any]:
        """The arguments of `loss` for each minibatch of one epoch."""
        model = self._model
        if self._rollout:
            yield from map(self._rollout.in_torch, self._rollout.minibatches())
        else:
            for batch in model.rollout_buffer.get(model.batch_size):
                yield batch, *_logits_and_values(model.policy, batch)

    def forward(self, minibatch: Any) -> dict[str, float]:
        """Compute a minibatch's loss. Returns the numbers to log."""
        model = self._model
        batch, logits, values = minibatch
        model.loss_terms = {}
        self._loss = model.loss(batch, logits, values)

        with torch.no_grad():
            log_prob = logits.log_softmax(dim=1).gather(1, batch.actions.long().view(-1, 1))
            log_ratio = log_prob.view(-1) - batch.old_log_prob
            ratio = log_ratio.exp()
        is_clipped = (ratio - 1).abs() > model.clip_ranges()[0]
        return model.loss_terms | {
            "loss": self._loss.item(),
            "approx_kl": (ratio - 1 - log_ratio).mean().item(),
            "clip_fraction": is_clipped.float().mean().item(),
        }

    def step(self) -> None:
        """Take one step down the gradient of the latest loss."""
        model = self._model
        model.policy.optimizer.zero_grad()
        self._loss.backward()
        self._step(model.max_grad_norm)
        if model.compiled:
            model.compiled.network.refresh()


def _logits_and_values(policy: Any, batch: Any) -> tuple[Tensor, Tensor]:
    if isinstance(policy, MaskablePolicy):
        return policy.logits_and_values(batch.observations, batch.action_masks)
    if (network := network_of(policy)) is not None:  # the logits that compiled code gives too
        logits, values = network(batch.observations, batch.action_masks)
    else:
        logits = policy.get_distribution(batch.observations).distribution.logits
        values = policy.predict_values(batch.observations).view(-1)
    return logits.masked_fill(batch.action_masks == 0, MASKED), values
