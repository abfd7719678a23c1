"""MaskablePPO with a leaner collection and update, for the CPU. An update is the library's."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from stable_baselines3.common.utils import explained_variance

from gravity_env.engine.interface import Array
from gravity_training.lean import ppo_loss
from gravity_training.networks import adam
from gravity_training.networks.compiled import CompiledNetwork, TorchNetwork, passes_for

Packed = tuple[Array, Array, Array]


class _Buffer(MaskableRolloutBuffer):
    """It is written in place, and keeps its arrays from one rollout to the next."""

    def reset(self) -> None:
        if not hasattr(self, "action_masks") or self.generator_ready:  # `get` has reshaped them
            super().reset()
            self.action_masks = self.action_masks.astype(bool)
        self.pos, self.full = 0, False


class LeanPPO(MaskablePPO):
    """It is saved as a plain MaskablePPO, whose arguments and callbacks it takes."""

    policy: Any
    unsaved = ("_weights_at",)
    _weights_at: list[int] = []
    _pass: CompiledNetwork | TorchNetwork

    def _setup_model(self) -> None:
        self.rollout_buffer_class = _Buffer
        super()._setup_model()
        self.rollout_buffer_class = MaskableRolloutBuffer

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_pass", "_weights_at"]

    def _take_up_network(self) -> None:
        """A callback may have frozen a parameter, or given it other memory."""
        network, before = self.policy.network, self._weights_at
        self._weights_at = [one.requires_grad and one.data_ptr() for one in network.parameters()]
        if self._weights_at != before:
            self._pass = passes_for(network)
        self._pass.refresh()

    def collect_rollouts(
        self, env: Any, callback: Any, rollout_buffer: Any, n_rollout_steps: int, *_: Any
    ) -> bool:
        """Its variables have the library's names, since callbacks read them."""
        self.policy.set_training_mode(False)
        self._take_up_network()
        rollout_buffer.reset()
        masks_now = env.unwrapped.action_masks
        callback.on_rollout_start()
        for n_steps in range(n_rollout_steps):
            rollout_buffer.observations[n_steps] = self._last_obs
            rollout_buffer.action_masks[n_steps] = action_masks = masks_now()
            actions, values, log_probs = self._act(self._last_obs, action_masks)
            new_obs, rewards, dones, infos = env.step(actions)
            self.num_timesteps += env.num_envs
            callback.update_locals(locals())
            if not callback.on_step():
                return False
            if infos[0]:  # they are empty unless a wrapper or a callback may read them
                self._update_info_buffer(infos, dones)
                self._bootstrap(rewards, dones, infos)
            rollout_buffer.actions[n_steps, :, 0] = actions
            rollout_buffer.rewards[n_steps] = rewards
            rollout_buffer.episode_starts[n_steps] = self._last_episode_starts
            rollout_buffer.values[n_steps], rollout_buffer.log_probs[n_steps] = values, log_probs
            self._last_obs, self._last_episode_starts = new_obs, dones
        rollout_buffer.pos, rollout_buffer.full = n_rollout_steps, True
        rollout_buffer.compute_returns_and_advantage(self._act(new_obs, masks_now())[1], dones)
        callback.on_rollout_end()
        return True

    def train(self) -> None:
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        buffer: Any = self.rollout_buffer
        settings, size = self._loss_settings(), buffer.buffer_size * buffer.n_envs
        order = np.arange(size)
        if not buffer.generator_ready:  # the library counts slot by slot
            order = order.reshape(buffer.buffer_size, buffer.n_envs).T.ravel()
        observations = buffer.observations.reshape(size, -1)
        masks, actions = buffer.action_masks.reshape(size, -1), buffer.actions.ravel().astype(int)
        old = np.array([buffer.log_probs, buffer.values, buffer.advantages, buffer.returns], "f4")
        old, terms, stopped, descend = old.reshape(4, size), list[Array](), False, None
        self._take_up_network()
        for _ in range(self.n_epochs):
            shuffled, batch_size = order[np.random.permutation(size)], self.batch_size or size
            latest = len(terms)
            for picks in np.split(shuffled, range(batch_size, size, batch_size)):
                outputs = self._packed(observations, picks, legal := masks.take(picks, 0))
                slopes, means = self._slopes(
                    outputs, legal, actions[picks], old.take(picks, 1), settings
                )
                terms.append(means)
                if stopped := self.target_kl is not None and means[3] > 1.5 * self.target_kl:
                    break
                grad_logits = np.zeros(legal.shape, np.float32)
                grad_logits[legal] = slopes[0]
                self._pass.backward(grad_logits, slopes[2])
                descend = descend or self._descent()
                descend(self.max_grad_norm)
                self._pass.refresh()
            self._n_updates += 1
            if stopped:
                break
        self._record(np.array(terms), latest, settings)

    def _packed(self, observations: Array, picks: Array, masks: Array) -> Packed:
        logits, values = self._pass.forward(observations, masks, picks)
        scores = logits[masks]
        return scores, np.zeros_like(scores), values

    @torch.no_grad()
    def _act(self, observation: Any, masks: Array) -> tuple[Array, torch.Tensor, torch.Tensor]:
        count = len(masks)
        flat = np.ascontiguousarray(observation).reshape(count, -1)
        scores, worths, values = self._packed(flat, np.arange(count), masks)
        actions, logs = np.zeros(count, np.int64), np.zeros(count, np.float32)
        uniforms = np.random.random(count)
        ppo_loss.draw(scores, worths, values, masks, uniforms, np.empty_like(scores), actions, logs)
        return actions, torch.from_numpy(values), torch.from_numpy(logs)

    def _bootstrap(self, rewards: Array, dones: Array, infos: list[dict[str, Any]]) -> None:
        for slot in np.flatnonzero(dones):
            last = infos[slot].get("terminal_observation")
            if last is not None and infos[slot].get("TimeLimit.truncated"):
                with torch.no_grad():
                    value = self.policy.predict_values(self.policy.obs_to_tensor(last)[0])
                rewards[slot] += self.gamma * value.item()

    def _loss_settings(self) -> Array:
        schedules: Any = (self.clip_range, self.clip_range_vf)
        clips = (one(self._current_progress_remaining) if one else np.inf for one in schedules)
        return np.array([(*clips, self.ent_coef, self.vf_coef)], ppo_loss.SETTINGS)

    def _slopes(
        self, outputs: Packed, masks: Array, actions: Array, old: Array, settings: Array
    ) -> tuple[Packed, Array]:
        """The gradient of the loss by each output, and the loss's terms."""
        if self.normalize_advantage:
            old[2] = (old[2] - old[2].mean()) / (old[2].std(ddof=1) + 1e-8)
        slopes, sums = (
            (np.empty_like(outputs[0]), np.empty_like(outputs[1]), np.empty_like(outputs[2])),
            np.zeros(len(ppo_loss.SUMS)),
        )
        ppo_loss.gradients(*outputs, masks, actions, old, settings, *slopes, sums)
        return slopes, sums / len(masks)

    def _descent(self) -> Callable[[float], None]:
        optimizer = self.policy.optimizer
        if not isinstance(self._pass, TorchNetwork) and adam.is_plain_adam(optimizer):
            return adam.CompiledAdam(optimizer).step
        return partial(adam.clip_and_step, optimizer)

    def _record(self, terms: Array, latest: int, settings: Array) -> None:
        """As the library does: means over the update, but the divergence of its last epoch."""
        buffer, logged = self.rollout_buffer, dict(zip(ppo_loss.SUMS, terms.mean(0), strict=True))
        logged |= {
            "approx_kl": terms[latest:, 3].mean(),
            "loss": terms[-1, :3] @ [1, self.vf_coef, self.ent_coef],
            "explained_variance": explained_variance(buffer.values.ravel(), buffer.returns.ravel()),
            "n_updates": self._n_updates,
            "clip_range": settings["clip"][0],
        }
        if self.clip_range_vf:
            logged["clip_range_vf"] = settings["clip_value"][0]
        for name, value in logged.items():
            self.logger.record(f"train/{name}", value)
