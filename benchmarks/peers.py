"""The peers, each set up as its own documentation shows."""

import itertools
import time

import numpy as np

from benchmarks.measure import Sampler, batch_sampler, random_legal


def connect_four(**settings):
    import pettingzoo

    return pettingzoo.make("aec", "classic/connect_four-v3", **settings)


def pgx_connect_four(slots: int) -> Sampler:
    """Pgx's compiled, vectorised step with its own autoreset. It returns observation and mask."""
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env, rng = pgx.make("connect_four"), np.random.default_rng(0)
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
    """Any `pgx.Env` under `vmap`, in one `scan` under `jit`, with or without Pgx's `auto_reset`.

    An action is the first legal one from a random place on, which costs about the same in any game.
    """
    import jax
    import jax.numpy as jnp
    from pgx.experimental import auto_reset

    step = jax.vmap(auto_reset(env.step, env.init) if resets else env.step)
    actions = jnp.arange(env.num_actions)

    def act(state, key):
        action_key, dice_key = jax.random.split(key)
        places = jax.random.randint(action_key, (slots, 1), 0, len(actions))
        action = jnp.argmax(state.legal_action_mask * (1 + (actions >= places)), axis=1)
        return step(state, action, jax.random.split(dice_key, slots)), None

    run = jax.jit(lambda state, key: jax.lax.scan(act, state, jax.random.split(key, steps))[0])
    state = jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.key(0), slots))
    seeds = itertools.count(1)

    def timed_scan() -> float:
        nonlocal state
        key = jax.block_until_ready(jax.random.key(next(seeds)))
        start = time.perf_counter()
        after = jax.block_until_ready(run(state, key))
        spent = time.perf_counter() - start
        if resets:  # otherwise each scan starts from the openings, since finished games cost less
            state = after
        return spent

    return batch_sampler(timed_scan, slots * steps)


def envpool_backgammon(slots: int) -> Sampler:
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
    """MaskablePPO as PettingZoo's tutorial sets it up: its defaults, on one Connect Four `env()` in
    which the learner takes both sides. A sample is one rollout and its update."""
    import gymnasium
    import torch
    from sb3_contrib import MaskablePPO

    class BothSides(gymnasium.Env):
        def __init__(self):
            self.game = connect_four()
            self.observation_space = self.game.observation_space("player_0")["observation"]
            self.action_space = self.game.action_space("player_0")

        def seen(self):
            return self.game.observe(self.game.agent_selection)

        def reset(self, *, seed=None, options=None):
            self.game.reset(seed)
            return self.seen()["observation"], {}

        def step(self, action):
            mover = self.game.agent_selection
            self.game.step(action)
            flags = self.game.terminations[mover], self.game.truncations[mover]
            return self.seen()["observation"], self.game.rewards[mover], *flags, {}

        def action_masks(self):
            return self.seen()["action_mask"]

    torch.set_num_threads(1)
    model = MaskablePPO("MlpPolicy", BothSides(), seed=0, device="cpu")

    def sample(_: float) -> float:
        start = time.perf_counter()
        model.learn(model.n_steps, reset_num_timesteps=False)
        return model.n_steps / (time.perf_counter() - start)

    return sample


def torchrl_training(slots: int = 512, steps: int = 8, updates: int = 20) -> Sampler:
    """TorchRL's masked PPO on our vector environment: one pass, in minibatches of 512."""
    import gymnasium
    import torch
    from tensordict.nn import TensorDictModule, TensorDictSequential
    from torchrl.envs import GymWrapper
    from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
    from torchrl.objectives import ClipPPOLoss
    from torchrl.objectives.value import GAE

    torch.set_num_threads(1)
    settings = {"observation": "features", "autoreset_mode": "same_step", "players": 3}
    vector = gymnasium.make_vec("gravity_env:gravity_env/GravityDelta-v0", slots, **settings)
    env, size = (
        GymWrapper(vector, categorical_action_encoding=True),
        vector.single_observation_space.shape[0],
    )
    scores = TensorDictSequential(
        TensorDictModule(MLP(size, 24, num_cells=[64, 64]), ["observation"], ["logits"]),
        TensorDictModule(torch.Tensor.bool, ["action_mask"], ["mask"]),
    )
    masked = {"distribution_class": MaskedCategorical, "return_log_prob": True}
    actor = ProbabilisticActor(scores, in_keys=["logits", "mask"], **masked)
    critic = ValueOperator(MLP(size, 1, num_cells=[64, 64]))
    advantage, loss = GAE(gamma=1.0, lmbda=0.5, value_network=critic), ClipPPOLoss(actor, critic)
    optimiser, now = torch.optim.Adam(loss.parameters(), 2e-3, fused=True), env.reset()

    def sample(_: float) -> float:
        nonlocal now
        start = time.perf_counter()
        for _ in range(updates):
            with torch.no_grad():
                played = env.rollout(
                    steps, actor, tensordict=now, auto_reset=False, break_when_any_done=False
                )
                now = env.maybe_reset(env.step_mdp(played[:, -1]))
                samples = advantage(played).reshape(-1)
            for rows in torch.randperm(len(samples)).split(512):
                terms = loss(samples[rows])
                optimiser.zero_grad()
                (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
                optimiser.step()
        return updates * slots * steps / (time.perf_counter() - start)

    return sample
