"""Deep Q-learning (Mnih et al., 2015) with action masks, in its exploration and in its target."""

from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.buffers import ReplayBuffer
from torch import Tensor

from gravity_env import InputError
from gravity_env.engine.interface import Array
from gravity_training.networks.layers import MASKED
from gravity_training.policies import DuellingQNetwork
from gravity_training.sb3.masks import legal_actions


class MaskableReplayBufferSamples(NamedTuple):
    """The fields of SB3's `ReplayBufferSamples`, and the masks of both observations."""

    observations: Tensor
    actions: Tensor
    next_observations: Tensor
    dones: Tensor
    rewards: Tensor
    discounts: None
    action_masks: Tensor
    next_action_masks: Tensor


class MaskableReplayBuffer(ReplayBuffer):
    """SB3's replay buffer, which also keeps the legal actions before and after each step."""

    def __init__(self, *arguments: Any, **keywords: Any):
        super().__init__(*arguments, **keywords)
        action_space: Any = self.action_space
        shape = (self.buffer_size, self.n_envs, int(action_space.n))
        self.action_masks = np.ones(shape, bool)
        self.next_action_masks = np.ones(shape, bool)

    def _get_samples(self, batch_inds: Array, env: Any = None) -> Any:
        slots = np.random.randint(0, self.n_envs, size=len(batch_inds))
        at = (batch_inds, slots)
        if self.optimize_memory_usage:
            next_observations = self.observations[(batch_inds + 1) % self.buffer_size, slots]
        else:
            next_observations = self.next_observations[at]

        def tensor(array: Any) -> Tensor:
            return self.to_torch(array, copy=False)  # indexing has copied it

        return MaskableReplayBufferSamples(
            observations=tensor(self._normalize_obs(self.observations[at], env)),
            actions=tensor(self.actions[at]),
            next_observations=tensor(self._normalize_obs(next_observations, env)),
            dones=tensor((self.dones[at] * (1 - self.timeouts[at]))[:, None]),
            rewards=tensor(self._normalize_reward(self.rewards[at][:, None], env)),
            discounts=None,
            action_masks=tensor(self.action_masks[at]),
            next_action_masks=tensor(self.next_action_masks[at]),
        )


class MaskableDQN(DQN):
    """The algorithm `dqn`: SB3's DQN, which only ever looks at legal actions.

    Its `predict` takes `action_masks`, as MaskablePPO's does, and explores in each game separately.
    """

    replay_buffer: Any

    def _setup_model(self) -> None:
        self.replay_buffer_class = self.replay_buffer_class or MaskableReplayBuffer
        if not issubclass(self.replay_buffer_class, MaskableReplayBuffer):
            raise InputError(
                f"dqn keeps masks in its buffer, and {self.replay_buffer_class.__name__} cannot. "
                "For a buffer of your own, use the algorithm stable_baselines3:DQN."
            )
        super()._setup_model()

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, Any]:
        """The best legal actions. Unless `deterministic`, some are random legal ones."""
        self.policy.set_training_mode(False)
        observations, is_batch = self.policy.obs_to_tensor(observation)
        with torch.no_grad():
            q_values = _q_values(self.q_net, observations, action_masks).cpu().numpy()
        actions = q_values.argmax(axis=1)
        if not deterministic:
            explores = np.random.random(len(actions)) < self.exploration_rate
            actions = np.where(explores, _random_legal(q_values > MASKED / 2), actions)
        return (actions if is_batch else actions.squeeze(0)), state

    def _sample_action(self, learning_starts: int, *_: Any, **__: Any) -> tuple[Array, Array]:
        assert self.env is not None
        masks = legal_actions(self.env)
        self.replay_buffer.action_masks[self.replay_buffer.pos] = masks
        if self.num_timesteps < learning_starts:
            actions = _random_legal(masks)
        else:
            actions = self.predict(self._last_obs, action_masks=masks)[0]
        return actions, actions

    def _store_transition(
        self,
        replay_buffer: Any,
        buffer_action: Array,
        new_obs: Any,
        reward: Array,
        dones: Array,
        infos: list[dict[str, Any]],
    ) -> None:
        assert self.env is not None
        # A slot whose game has ended shows the mask of its next game, which is not this step's.
        next_masks = legal_actions(self.env) | dones[:, None]
        replay_buffer.next_action_masks[replay_buffer.pos] = next_masks
        super()._store_transition(replay_buffer, buffer_action, new_obs, reward, dones, infos)

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        """Move Q(s, a) toward reward + gamma * the target network's best legal Q(s', a')."""
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        losses = []
        for _ in range(gradient_steps):
            batch = self.replay_buffer.sample(batch_size, env=self.get_vec_normalize_env())
            with torch.no_grad():
                next_q_values = _q_values(
                    self.q_net_target, batch.next_observations, batch.next_action_masks
                )
                next_values = next_q_values.amax(dim=1, keepdim=True)
                targets = batch.rewards + (1 - batch.dones) * self.gamma * next_values
            q_values = _q_values(self.q_net, batch.observations, batch.action_masks)
            chosen = q_values.gather(1, batch.actions.long())
            loss = torch.nn.functional.smooth_l1_loss(chosen, targets)

            self.policy.optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
            self.policy.optimizer.step()
            losses.append(loss.item())

        self._n_updates += gradient_steps
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/loss", np.mean(losses))


def _q_values(q_net: Any, observations: Any, masks: Any) -> Tensor:
    """A Q-network's values, with `MASKED` for the illegal actions."""
    if isinstance(q_net, DuellingQNetwork):
        return q_net(observations, masks)
    q_values = q_net(observations)
    if masks is None:
        return q_values
    legal = torch.as_tensor(masks, device=q_values.device).reshape(q_values.shape).bool()
    return q_values.masked_fill(~legal, MASKED)


def _random_legal(masks: Array) -> Array:
    return (masks + np.random.random(masks.shape) / 2).argmax(axis=1)
