"""Advantage actor-critic (Mnih et al., 2016) with action masks."""

from typing import Any

import sb3_contrib
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3 import A2C
from stable_baselines3.common.utils import explained_variance

from gravity_env import InputError
from gravity_training.sb3.masks import collect_masked_rollouts


class MaskableA2C(A2C):
    """The algorithm `a2c`: SB3's A2C, with sb3-contrib's maskable policies and rollouts.

    Its `predict` takes `action_masks`, as MaskablePPO's does.
    """

    policy: Any
    policy_aliases = sb3_contrib.MaskablePPO.policy_aliases

    collect_rollouts = collect_masked_rollouts
    predict = sb3_contrib.MaskablePPO.predict

    def _setup_model(self) -> None:
        """A2C's own would pass `use_sde`, which a maskable policy does not take."""
        self.rollout_buffer_class = self.rollout_buffer_class or MaskableRolloutBuffer
        for given, needed in (
            (self.policy_class, MaskableActorCriticPolicy),
            (self.rollout_buffer_class, MaskableRolloutBuffer),
        ):
            if not issubclass(given, needed):
                raise InputError(
                    f"a2c obeys the masks, so {given.__name__} must be a subclass of sb3-contrib's "
                    f"{needed.__name__}. For A2C without masks, use stable_baselines3:A2C."
                )
        self._setup_lr_schedule()
        self.set_random_seed(self.seed)
        spaces = (self.observation_space, self.action_space)
        policy_class: Any = self.policy_class
        self.policy = policy_class(*spaces, self.lr_schedule, **self.policy_kwargs).to(self.device)
        self.rollout_buffer = self.rollout_buffer_class(
            self.n_steps,
            *spaces,
            self.device,
            gamma=self.gamma,
            gae_lambda=self.gae_lambda,
            n_envs=self.n_envs,
            **self.rollout_buffer_kwargs,
        )

    def train(self) -> None:
        """Take one step of descent on the whole rollout."""
        policy = self.policy
        policy.set_training_mode(True)
        self._update_learning_rate(policy.optimizer)
        batch: Any = next(self.rollout_buffer.get(batch_size=None))
        values, log_prob, entropy = policy.evaluate_actions(
            batch.observations, batch.actions.long().view(-1), action_masks=batch.action_masks
        )
        advantages = batch.advantages
        if self.normalize_advantage:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        losses = {
            "policy_loss": -(advantages * log_prob).mean(),
            "entropy_loss": -entropy.mean(),
            "value_loss": torch.nn.functional.mse_loss(batch.returns, values.view(-1)),
        }
        loss = losses["policy_loss"] + self.ent_coef * losses["entropy_loss"]
        loss = loss + self.vf_coef * losses["value_loss"]

        policy.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), self.max_grad_norm)
        policy.optimizer.step()

        self._n_updates += 1
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        for name, term in losses.items():
            self.logger.record(f"train/{name}", term.item())
        predicted = self.rollout_buffer.values.ravel()
        returns = self.rollout_buffer.returns.ravel()
        self.logger.record("train/explained_variance", explained_variance(predicted, returns))
