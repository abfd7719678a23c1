"""The peers: other packages whose speed we compare with ours.

Each is set up as its own documentation shows, and is imported only when it is measured.
"""

import itertools
import time

import numpy as np

from benchmarks.measure import Sampler, batch_sampler, random_legal


def connect_four(**settings):
    """PettingZoo's Connect Four, as an AEC environment."""
    import pettingzoo

    return pettingzoo.make("aec", "classic/connect_four-v3", **settings)


def pgx_connect_four(slots: int) -> Sampler:
    """Decisions per second of Pgx's Connect Four, with a call from Python for each step.

    The step is compiled and vectorised, resets finished games, and gives observations and masks.
    """
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make("connect_four")
    rng = np.random.default_rng(0)
    keys = jax.random.split(jax.random.PRNGKey(0), slots)
    step = jax.jit(jax.vmap(auto_reset(env.step, env.init)))
    state = jax.jit(jax.vmap(env.init))(keys)

    def timed_step() -> float:
        nonlocal state
        actions = random_legal(np.asarray(state.legal_action_mask), rng).astype(np.int32)
        actions = jax.block_until_ready(jax.device_put(actions))
        start = time.perf_counter()
        state = jax.block_until_ready(step(state, actions, keys))
        return time.perf_counter() - start

    return batch_sampler(timed_step, slots)


def pgx_scan(env, slots: int, resets: bool, steps: int = 20) -> Sampler:
    """Decisions per second of any `pgx.Env` under `vmap`, in one `scan` of `steps` under `jit`.

    With `resets`, Pgx's `auto_reset` replaces finished games. An action is the first legal one from
    a random index on, which costs about the same in any game.
    """
    import jax
    import jax.numpy as jnp
    from pgx.experimental import auto_reset

    step = jax.vmap(auto_reset(env.step, env.init) if resets else env.step)
    actions = jnp.arange(env.num_actions)

    def act(state, key):
        action_key, dice_key = jax.random.split(key)
        first_index = jax.random.randint(action_key, (slots, 1), 0, len(actions))
        # Without branches: 0 if illegal, 1 if legal, and 2 if also at `first_index` or after it.
        priority = state.legal_action_mask * (1 + (actions >= first_index))
        action = jnp.argmax(priority, axis=1)
        return step(state, action, jax.random.split(dice_key, slots)), None

    @jax.jit
    def run(state, key):
        last_state, _ = jax.lax.scan(act, state, jax.random.split(key, steps))
        return last_state

    state = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.key(0), slots))
    seeds = itertools.count(1)

    def timed_scan() -> float:
        nonlocal state
        key = jax.block_until_ready(jax.random.key(next(seeds)))
        start = time.perf_counter()
        after = jax.block_until_ready(run(state, key))
        seconds = time.perf_counter() - start
        if resets:  # otherwise each scan starts from the openings, since finished games cost less
            state = after
        return seconds

    return batch_sampler(timed_scan, slots * steps)


def envpool_backgammon(slots: int) -> Sampler:
    """Decisions per second of EnvPool's Backgammon, on one thread."""
    import envpool

    env = envpool.make_gymnasium("Backgammon-v1", num_envs=slots, num_threads=1, seed=0)
    _, info = env.reset()
    rng = np.random.default_rng(0)

    def timed_step() -> float:
        nonlocal info
        actions = random_legal(info["legal_action_mask"], rng).astype(np.int32)
        start = time.perf_counter()
        *_, info = env.step(actions, info["env_id"])
        return time.perf_counter() - start

    return batch_sampler(timed_step, slots)


def tutorial_training() -> Sampler:
    """Training steps per second of MaskablePPO, as PettingZoo's tutorial sets it up.

    The model has its defaults, and one game of Connect Four. A sample is a rollout and its update.
    """
    import gymnasium
    import torch
    from sb3_contrib import MaskablePPO

    class BothSides(gymnasium.Env):
        """Connect Four in which the learner moves for both players."""

        def __init__(self):
            self.game = connect_four()
            self.observation_space = self.game.observation_space("player_0")["observation"]
            self.action_space = self.game.action_space("player_0")

        def observe_as_mover(self):
            return self.game.observe(self.game.agent_selection)

        def reset(self, *, seed=None, options=None):
            self.game.reset(seed)
            return self.observe_as_mover()["observation"], {}

        def step(self, action):
            mover = self.game.agent_selection
            self.game.step(action)
            terminated = self.game.terminations[mover]
            truncated = self.game.truncations[mover]
            observation = self.observe_as_mover()["observation"]
            return observation, self.game.rewards[mover], terminated, truncated, {}

        def action_masks(self):
            return self.observe_as_mover()["action_mask"]

    torch.set_num_threads(1)
    model = MaskablePPO("MlpPolicy", BothSides(), seed=0, device="cpu")

    def sample(_: float) -> float:
        start = time.perf_counter()
        model.learn(model.n_steps, reset_num_timesteps=False)
        return model.n_steps / (time.perf_counter() - start)

    return sample


def torchrl_training(slots: int = 512, steps: int = 8, updates: int = 20) -> Sampler:
    """Training steps per second of TorchRL's masked PPO, on our vector environment.

    An update makes one pass over `slots * steps` transitions, in minibatches of 512.
    """
    import gymnasium
    import torch
    from tensordict.nn import TensorDictModule, TensorDictSequential
    from torchrl.envs import GymWrapper
    from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
    from torchrl.objectives import ClipPPOLoss
    from torchrl.objectives.value import GAE

    torch.set_num_threads(1)
    vector_env = gymnasium.make_vec(
        "gravity_env:gravity_env/GravityDelta-v0",
        slots,
        observation="features",
        autoreset_mode="same_step",
        players=3,
    )
    env = GymWrapper(vector_env, categorical_action_encoding=True)
    num_inputs = vector_env.single_observation_space.shape[0]
    num_actions = 24

    policy_network = MLP(num_inputs, num_actions, num_cells=[64, 64])
    logits_and_mask = TensorDictSequential(
        TensorDictModule(policy_network, ["observation"], ["logits"]),
        TensorDictModule(torch.Tensor.bool, ["action_mask"], ["mask"]),
    )
    actor = ProbabilisticActor(
        logits_and_mask,
        in_keys=["logits", "mask"],
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    critic = ValueOperator(MLP(num_inputs, 1, num_cells=[64, 64]))
    add_advantages = GAE(gamma=1.0, lmbda=0.5, value_network=critic)
    loss = ClipPPOLoss(actor, critic)
    optimiser = torch.optim.Adam(loss.parameters(), lr=2e-3, fused=True)
    current = env.reset()

    def sample(_: float) -> float:
        nonlocal current
        start = time.perf_counter()
        for _ in range(updates):
            with torch.no_grad():
                rollout = env.rollout(
                    steps, actor, tensordict=current, auto_reset=False, break_when_any_done=False
                )
                current = env.maybe_reset(env.step_mdp(rollout[:, -1]))
                transitions = add_advantages(rollout).reshape(-1)
            for minibatch in torch.randperm(len(transitions)).split(512):
                terms = loss(transitions[minibatch])
                optimiser.zero_grad()
                (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
                optimiser.step()
        return updates * slots * steps / (time.perf_counter() - start)

    return sample
