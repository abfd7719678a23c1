"""The work of `maskable_ppo.py` in compiled code, for the CPU. `ppo_kernels.py` has the formulas.

Our networks are so small that torch spends more on dispatch and on its graph than on arithmetic.
Torch still holds the weights and the optimiser's state.
"""

import math
import weakref
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any, cast

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from gravity_env.engine.interface import Array
from gravity_env.envs.threads import MAX_THREADS
from gravity_env.nn.lanes import aligned_zeros
from gravity_env.nn.passes import MAX_SHARDS
from gravity_training.networks import compiled
from gravity_training.networks.adam import step_function
from gravity_training.policies import MaskablePolicy, network_of
from gravity_training.sb3 import ppo_kernels
from gravity_training.sb3.masks import legal_actions
from gravity_training.sb3.vec_env import GravityVecEnv


class BetweenUpdates(BaseCallback):
    """A callback that acts only as a rollout starts or ends, and so cannot watch the steps."""

    def _on_step(self) -> bool:
        return True


def is_unwatched(callback: BaseCallback) -> bool:
    is_absent = isinstance(callback, ConvertCallback) and callback.callback is None
    return is_absent or isinstance(callback, BetweenUpdates)


def why_not_compiled(model: Any, callback: BaseCallback, use_masking: bool) -> str | None:
    """A clause that says why the library must play and learn, or None if nothing could tell."""
    if not is_unwatched(callback):
        return "a callback or a wrapper of your own watches the steps"
    policy = model.policy
    network = network_of(policy)
    if network is None:
        return f"the policy is a {type(policy).__name__}"
    if not use_masking or (isinstance(policy, MaskablePolicy) and not policy.shape["obeys_mask"]):
        return "the masks are not used"
    if policy._forward_hooks or policy._forward_pre_hooks:
        return "a hook is registered on the policy"
    if type(model.rollout_buffer) is not MaskableRolloutBuffer:
        return f"the buffer is a {type(model.rollout_buffer).__name__}"
    if not isinstance(model.env.unwrapped, GravityVecEnv):
        return "the games are not those of make_vec_env"
    if reason := compiled.why_not_compiled(network):
        return f"the network cannot be compiled: {reason}"
    return None


class CompiledPPO:
    """Plays a model's rollouts, and gives the descent on them, on as many threads as torch has."""

    def __init__(self, model: Any):
        self._model = model
        self.threads = min(torch.get_num_threads(), MAX_THREADS)
        network = network_of(model.policy)
        assert network is not None
        self.network = compiled.CompiledNetwork(network, threads=self.threads)
        self._memory = _ReusedMemory()

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, buffer: Any, n_steps: int
    ) -> bool:
        """Leave the model and its buffer as the library's `collect_rollouts` would."""
        model = self._model
        model.policy.set_training_mode(False)
        callback.on_rollout_start()
        self._reset(buffer)
        self.network.refresh()

        reads_infos = type(model)._update_info_buffer is not BaseAlgorithm._update_info_buffer
        is_bare = isinstance(env, GravityVecEnv) and not reads_infos
        with cast(GravityVecEnv, env).unwatched() if is_bare else nullcontext():
            self._play(env, buffer, n_steps)
            last_values = self.network.forward(model._last_obs, legal_actions(env))[1]

        buffer.pos = n_steps
        buffer.full = True
        dones = model._last_episode_starts
        buffer.compute_returns_and_advantage(torch.from_numpy(last_values), dones)
        callback.on_rollout_end()
        return True

    def act(self, observations: Array, masks: Array) -> tuple[Array, Array, Array]:
        """An action drawn for each observation, the values, and the actions' log-probabilities."""
        if not isinstance(self._model.policy, MaskablePolicy):
            return self._act_as_sb3_does(observations, masks)
        inputs = self.network.checked_inputs(observations, masks, None)
        actions = np.zeros(len(masks), np.int64)
        values, log_probs = np.zeros((2, len(masks)), np.float32)
        uniforms = np.random.random(len(masks))
        self.network.passes.run(ppo_kernels.act, *inputs, uniforms, actions, values, log_probs)
        return actions, values, log_probs

    def _act_as_sb3_does(self, observations: Array, masks: Array) -> tuple[Array, Array, Array]:
        """It draws with torch's generator, so that SB3's own policy plays as in a plain script."""
        logits, values = self.network.forward(observations, masks)
        log_probs = torch.from_numpy(logits).log_softmax(dim=1)
        actions = torch.multinomial(log_probs.softmax(dim=1), 1, replacement=True)
        return actions.numpy()[:, 0], values, log_probs.gather(1, actions).numpy()[:, 0]

    def _play(self, env: VecEnv, buffer: Any, n_steps: int) -> None:
        model = self._model
        observations = buffer.observations
        for step in range(n_steps):
            masks = legal_actions(env)
            observations[step] = model._last_obs  # NumPy copies nothing if it lies there already
            actions, values, log_probs = self.act(observations[step], masks)
            if isinstance(env, GravityVecEnv) and step + 1 < n_steps:
                env.offer_memory(observations[step + 1])
            model._last_obs, rewards, dones, infos = env.step(actions)
            model.num_timesteps += env.num_envs
            if infos[0]:  # a run leaves them empty where nothing reads them
                model._update_info_buffer(infos, dones)
                self._bootstrap_truncated(rewards, dones, infos)
            buffer.action_masks[step] = masks
            buffer.actions[step, :, 0] = actions
            buffer.rewards[step] = rewards
            buffer.episode_starts[step] = model._last_episode_starts
            buffer.values[step] = values
            buffer.log_probs[step] = log_probs
            model._last_episode_starts = dones

    def _reset(self, buffer: Any) -> None:
        """As `buffer.reset()`, which would spend a millisecond on clearing the observations."""
        shape = buffer.obs_shape
        buffer.obs_shape = (0,)
        buffer.reset()
        buffer.obs_shape = shape
        buffer.observations = self._memory.array((buffer.buffer_size, buffer.n_envs, *shape))

    @torch.no_grad()
    def _bootstrap_truncated(self, rewards: Array, dones: Array, infos: list[Any]) -> None:
        policy = self._model.policy
        for slot in np.flatnonzero(dones):
            last = infos[slot].get("terminal_observation")
            if last is not None and infos[slot].get("TimeLimit.truncated"):
                value = policy.predict_values(policy.obs_to_tensor(last)[0])
                rewards[slot] += self._model.gamma * value.item()


class _ReusedMemory:
    """Gives float32 arrays, each in the memory of the one before if nobody still holds that."""

    def __init__(self) -> None:
        self._memory = aligned_zeros(0)
        self._latest: Callable[[], Array | None] = lambda: None

    def array(self, shape: tuple[int, ...]) -> Array:
        if self._latest() is not None or len(self._memory) != math.prod(shape):
            self._memory = aligned_zeros(math.prod(shape))
        flat = np.frombuffer(self._memory.data, np.float32)  # each view of it keeps it alive
        self._latest = weakref.ref(flat)
        return flat.reshape(shape)


class Rollout:
    """A full buffer with a row for each step, for one update. A minibatch is an array of rows."""

    def __init__(self, model: Any, network: compiled.CompiledNetwork):
        self._batch_size = model.batch_size
        self._network = network
        self._buffer = buffer = model.rollout_buffer
        size = buffer.buffer_size * buffer.n_envs
        self.observations, self.masks, self._rows = network.checked_inputs(
            buffer.observations.reshape(size, -1), buffer.action_masks.reshape(size, -1), None
        )
        self.actions = buffer.actions.reshape(size).astype(np.int64)
        self.old_log_probs, self.old_values, self.advantages, self.returns = (
            np.ascontiguousarray(array.reshape(size), np.float32)
            for array in (buffer.log_probs, buffer.values, buffer.advantages, buffer.returns)
        )
        # The library counts the rows slot by slot, and its `get` rearranges the buffer so.
        if not buffer.generator_ready:
            self._rows = self._rows.reshape(buffer.buffer_size, buffer.n_envs).T.ravel()

    def minibatches(self) -> Iterator[Array]:
        shuffled = self._rows[np.random.permutation(len(self._rows))]
        size = self._batch_size or len(shuffled)
        for start in range(0, len(shuffled), size):
            yield shuffled[start : start + size]

    def in_torch(self, rows: Array) -> tuple[MaskableRolloutBufferSamples, Tensor, Tensor]:
        """The arguments of a model's `loss`. The network's passes behind them stay compiled."""

        def taken(array: Array) -> Tensor:
            return torch.from_numpy(array.take(rows, axis=0))

        batch = MaskableRolloutBufferSamples(
            observations=taken(self.observations).view(-1, *self._buffer.obs_shape),
            actions=taken(self._buffer.actions.reshape(-1, 1)),
            old_values=taken(self.old_values),
            old_log_prob=taken(self.old_log_probs),
            advantages=taken(self.advantages),
            returns=taken(self.returns),
            action_masks=taken(self.masks).float(),
        )
        return batch, *self._network.with_autograd(self.observations, self.masks, rows)


class CompiledDescent:
    """Gradient descent on PPO's own loss, for one update."""

    def __init__(self, model: Any, ppo: CompiledPPO):
        self._model = model
        self._network = ppo.network
        self._network.refresh()
        self._rollout = Rollout(model, ppo.network)
        self.minibatches = self._rollout.minibatches
        clip_range, clip_range_vf = model.clip_ranges()
        self._settings = ppo_kernels.Settings(
            clip_range=float(clip_range),
            clip_range_vf=math.inf if clip_range_vf is None else float(clip_range_vf),
            ent_coef=float(model.ent_coef),
            vf_coef=float(model.vf_coef),
            normalize_advantage=float(model.normalize_advantage),
        )
        self._step = step_function(model.policy.optimizer, ppo.threads)

    def forward(self, rows: Any) -> dict[str, float]:
        """Compute a minibatch's loss and its gradient. Returns the numbers to log."""
        rollout = self._rollout
        sums = np.zeros((MAX_SHARDS, ppo_kernels.TERMS))
        self._network.differentiate(
            len(rows),
            ppo_kernels.differentiate_loss,
            rollout.observations,
            rollout.masks,
            rows,
            rollout.actions,
            rollout.old_log_probs,
            rollout.old_values,
            rollout.advantages,
            rollout.returns,
            *self._settings,
            sums,
        )
        means = (sums.sum(axis=0) / len(rows)).tolist()
        pg_loss, value_loss, entropy, approx_kl, clip_fraction = means
        settings = self._settings
        return {
            "policy_gradient_loss": pg_loss,
            "value_loss": value_loss,
            "entropy_loss": -entropy,
            "loss": pg_loss + settings.vf_coef * value_loss - settings.ent_coef * entropy,
            "approx_kl": approx_kl,
            "clip_fraction": clip_fraction,
        }

    def step(self) -> None:
        """Take one step down the gradient of the latest loss."""
        self._step(self._model.max_grad_norm)
        self._network.refresh()
