"""The arithmetic of `maskable_ppo.py`, compiled for the CPU.

Our networks are so small that torch spends more on dispatch and on its graph than on arithmetic.
Torch still holds the weights and the optimiser's state.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import int64
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.vec_env import VecEnv

from gravity_env.engine.compiler import entry, inlined
from gravity_env.engine.interface import Array
from gravity_env.engine.intrinsics import lowest_bit
from gravity_training.networks import compiled
from gravity_training.networks.adam import step_function
from gravity_training.policies import MaskablePolicy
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
    if type(policy) is not MaskablePolicy:
        return f"the policy is a {type(policy).__name__}"
    if not (use_masking and policy.shape["obeys_mask"]):
        return "the masks are not used"
    if policy._forward_hooks or policy._forward_pre_hooks:
        return "a hook is registered on the policy"
    if type(model.rollout_buffer) is not MaskableRolloutBuffer:
        return f"the buffer is a {type(model.rollout_buffer).__name__}"
    if not isinstance(model.env.unwrapped, GravityVecEnv):
        return "the games are not those of make_vec_env"
    if reason := compiled.why_not_compiled(policy.network):
        return f"the network cannot be compiled: {reason}"
    return None


class CompiledPPO:
    """Plays a model's rollouts, and gives the descent on them.

    With `reuses_memory`, each rollout's observations overwrite those of the one before. That
    spares the operating system from clearing many megabytes of planes for each update.
    """

    def __init__(self, model: Any, reuses_memory: bool):
        self._model = model
        self._reuses_memory = reuses_memory
        self._network = compiled.CompiledNetwork(model.policy.network)

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, buffer: MaskableRolloutBuffer, n_steps: int
    ) -> bool:
        """Leave the model and its buffer as the library's `collect_rollouts` would."""
        model = self._model
        model.policy.set_training_mode(False)
        memory = buffer.observations
        buffer.reset()
        if self._reuses_memory and memory.shape == buffer.observations.shape:
            buffer.observations = memory
        callback.on_rollout_start()
        self._network.refresh()

        for step in range(n_steps):
            masks = legal_actions(env)
            buffer.observations[step] = model._last_obs
            actions, values, log_probs = self.act(buffer.observations[step], masks)
            observations, rewards, dones, infos = env.step(actions)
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
            model._last_obs = observations
            model._last_episode_starts = dones

        buffer.pos = n_steps
        buffer.full = True
        last_values = self._forward(model._last_obs, legal_actions(env))[1]
        buffer.compute_returns_and_advantage(torch.from_numpy(last_values), dones)
        callback.on_rollout_end()
        return True

    def act(self, observations: Array, masks: Array) -> tuple[Array, Array, Array]:
        """An action drawn for each observation, the values, and the actions' log-probabilities."""
        logits, values = self._forward(observations, masks)
        actions = np.zeros(len(masks), np.int64)
        log_probs = np.zeros(len(masks), np.float32)
        uniforms = np.random.random(len(masks))
        _draw(logits, masks, uniforms, np.empty(masks.shape[1]), actions, log_probs)
        return actions, values, log_probs

    def descent(self) -> "CompiledDescent":
        self._network.refresh()
        return CompiledDescent(self._model, self._network)

    def _forward(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        flat = np.ascontiguousarray(observations, np.float32).reshape(len(masks), -1)
        return self._network.forward(flat, masks)

    @torch.no_grad()
    def _bootstrap_truncated(self, rewards: Array, dones: Array, infos: list[Any]) -> None:
        policy = self._model.policy
        for slot in np.flatnonzero(dones):
            last = infos[slot].get("terminal_observation")
            if last is not None and infos[slot].get("TimeLimit.truncated"):
                value = policy.predict_values(policy.obs_to_tensor(last)[0])
                rewards[slot] += self._model.gamma * value.item()


class _Samples(NamedTuple):
    """The steps of a rollout or of a minibatch, without their observations."""

    masks: Array
    actions: Array
    old_log_probs: Array
    old_values: Array
    advantages: Array
    returns: Array


class CompiledDescent:
    """Gradient descent on PPO's own loss, for one update. A minibatch is an array of rows."""

    def __init__(self, model: Any, network: compiled.CompiledNetwork):
        self._model = model
        self._network = network
        buffer = model.rollout_buffer
        size = buffer.buffer_size * buffer.n_envs
        self._observations = buffer.observations.reshape(size, -1)
        self._rollout = _Samples(
            masks=buffer.action_masks.reshape(size, -1).astype(bool),
            actions=buffer.actions.ravel().astype(np.int64),
            old_log_probs=buffer.log_probs.ravel(),
            old_values=buffer.values.ravel(),
            advantages=buffer.advantages.ravel().astype(np.float32),
            returns=buffer.returns.ravel().astype(np.float32),
        )
        # The library counts the rows slot by slot, and its `get` rearranges the buffer so.
        self._rows = np.arange(size)
        if not buffer.generator_ready:
            self._rows = self._rows.reshape(buffer.buffer_size, buffer.n_envs).T.ravel()

        clip_range, clip_range_vf = model.clip_ranges()
        value_clip = math.inf if clip_range_vf is None else clip_range_vf
        settings = (clip_range, value_clip, model.ent_coef, model.vf_coef)
        self._settings = tuple(map(float, settings))
        self._step = step_function(model.policy.optimizer)

    def minibatches(self) -> Iterator[Array]:
        shuffled = self._rows[np.random.permutation(len(self._rows))]
        size = self._model.batch_size or len(shuffled)
        for start in range(0, len(shuffled), size):
            yield shuffled[start : start + size]

    def forward(self, rows: Any) -> dict[str, float]:
        """Compute the gradient of a minibatch's loss by the outputs. Returns the numbers to log."""
        model = self._model
        batch = _Samples(*(array.take(rows, axis=0) for array in self._rollout))
        logits, values = self._network.forward(self._observations, batch.masks, rows)
        if model.normalize_advantage:
            _normalize(batch.advantages)
        self._grad_logits = np.zeros_like(logits)
        self._grad_values = np.empty_like(values)
        probabilities = np.empty(logits.shape[1])
        pg_loss, value_loss, entropy, approx_kl, clip_fraction = _loss_gradients(
            logits,
            values,
            *batch,
            self._settings,
            probabilities,
            self._grad_logits,
            self._grad_values,
        )
        return {
            "policy_gradient_loss": pg_loss,
            "value_loss": value_loss,
            "entropy_loss": -entropy,
            "loss": pg_loss + model.vf_coef * value_loss - model.ent_coef * entropy,
            "approx_kl": approx_kl,
            "clip_fraction": clip_fraction,
        }

    def step(self) -> None:
        """Take one step down the gradient of the latest loss."""
        self._network.backward(self._grad_logits, self._grad_values)
        self._step(self._model.max_grad_norm)
        self._network.refresh()


@inlined
def _legal_bits(masks: Array, sample: int) -> int:
    """A sample's legal actions as the bits of a number, so that loops skip the others."""
    bits = 0
    for action in range(masks.shape[1]):
        bits |= int64(masks[sample, action]) << action
    return bits


@inlined
def _softmax(logits: Array, sample: int, legal: int, probabilities: Array) -> float:
    """Write the legal actions' probabilities. Returns log(sum(exp(logits)))."""
    largest = -math.inf
    rest = legal
    while rest:
        largest = max(largest, logits[sample, lowest_bit(rest)])
        rest &= rest - 1
    total = 0.0
    rest = legal
    while rest:
        action = lowest_bit(rest)
        probabilities[action] = math.exp(np.float32(logits[sample, action] - largest))
        total += probabilities[action]
        rest &= rest - 1
    rest = legal
    while rest:
        probabilities[lowest_bit(rest)] /= total
        rest &= rest - 1
    return largest + math.log(total)


@entry
def _draw(
    logits: Array,
    masks: Array,
    uniforms: Array,
    probabilities: Array,
    actions: Array,
    log_probs: Array,
) -> None:
    """Draw each sample's action by the inverse of its distribution function."""
    for sample in range(len(logits)):
        rest = _legal_bits(masks, sample)
        log_sum = _softmax(logits, sample, rest, probabilities)
        remaining = uniforms[sample]
        while rest and not remaining < 0:  # NaN too must end in a legal action
            actions[sample] = lowest_bit(rest)
            remaining -= probabilities[lowest_bit(rest)]
            rest &= rest - 1
        log_probs[sample] = logits[sample, actions[sample]] - log_sum


@entry
def _normalize(advantages: Array) -> None:
    """Subtract the mean, and divide by the sample's standard deviation."""
    count = len(advantages)
    mean = 0.0
    for sample in range(count):
        mean += advantages[sample] / count
    variance = 0.0
    for sample in range(count):
        variance += (advantages[sample] - mean) ** 2 / (count - 1)
    scale = 1 / (math.sqrt(variance) + 1e-8)
    for sample in range(count):
        advantages[sample] = (advantages[sample] - mean) * scale


@entry
def _loss_gradients(
    logits: Array,
    values: Array,
    masks: Array,
    actions: Array,
    old_log_probs: Array,
    old_values: Array,
    advantages: Array,
    returns: Array,
    settings: Any,
    probabilities: Array,
    grad_logits: Array,
    grad_values: Array,
) -> tuple[float, float, float, float, float]:
    """Write the gradients of `MaskablePPO.loss` by the logits (n, actions) and the values (n,).

    For one sample, with the action a, its advantage A, p = softmax(logits), the ratio
    r = p[a] / old p[a] and the entropy H = -sum(p * log p):

        d pg_loss / d logit[b] = -r * A * ([b == a] - p[b]), or 0 where the clipped term is less
        d H / d logit[b]       = -p[b] * (log p[b] + H)
        d value_loss / d value = 2 * (clipped value - return), or 0 where the value is clipped

    Returns the means of pg_loss, value_loss, the entropy, the KL divergence and being clipped.
    """
    clip_range, clip_range_vf, ent_coef, vf_coef = settings
    share = 1 / len(values)
    pg_loss = value_loss = mean_entropy = approx_kl = clip_fraction = 0.0
    for sample in range(len(values)):
        legal = _legal_bits(masks, sample)
        log_sum = _softmax(logits, sample, legal, probabilities)
        entropy = 0.0
        rest = legal
        while rest:
            action = lowest_bit(rest)
            entropy -= probabilities[action] * (logits[sample, action] - log_sum)
            rest &= rest - 1

        log_ratio = logits[sample, actions[sample]] - log_sum - old_log_probs[sample]
        ratio = math.exp(log_ratio)
        surrogate = ratio * advantages[sample]
        clipped_surrogate = max(1 - clip_range, min(1 + clip_range, ratio)) * advantages[sample]
        grad_log_prob = -surrogate if surrogate <= clipped_surrogate else 0.0

        rest = legal
        while rest:
            action = lowest_bit(rest)
            probability = probabilities[action]
            grad_entropy = -probability * (logits[sample, action] - log_sum + entropy)
            grad = -grad_log_prob * probability - ent_coef * grad_entropy
            grad_logits[sample, action] = grad * share
            rest &= rest - 1
        grad_logits[sample, actions[sample]] += grad_log_prob * share

        change = values[sample] - old_values[sample]
        clipped_change = max(-clip_range_vf, min(clip_range_vf, change))
        error = old_values[sample] + clipped_change - returns[sample]
        is_clipped = abs(change) > clip_range_vf
        grad_values[sample] = 0.0 if is_clipped else 2 * vf_coef * error * share

        pg_loss -= min(surrogate, clipped_surrogate) * share
        value_loss += error * error * share
        mean_entropy += entropy * share
        approx_kl += (ratio - 1 - log_ratio) * share
        clip_fraction += share if abs(ratio - 1) > clip_range else 0.0
    return pg_loss, value_loss, mean_entropy, approx_kl, clip_fraction
