"""Tianshou's DQN, which reads a mask from the observation.

pip install . tianshou
"""

import gymnasium
import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

import gravity_env

GAMES = 32  # played side by side
game = gravity_env.load_game("gravity_delta", players=3)


def make_env() -> gymnasium.Env:
    """Make an environment whose observation is a dict, with the keys that Tianshou reads."""
    settings = {"opponents": "greedy", "illegal_action": "raise", "observation": "features"}
    env = gymnasium.make("gravity_env/GravityDelta-v0", players=3, **settings)
    mask_space = gymnasium.spaces.Box(0, 1, (game.num_actions,), bool)
    return gymnasium.wrappers.TransformObservation(
        env,
        lambda observation: {"obs": observation, "mask": env.unwrapped.action_masks()},
        gymnasium.spaces.Dict(obs=env.observation_space, mask=mask_space),
    )


np.random.seed(0)
torch.manual_seed(0)
envs = DummyVectorEnv([make_env] * GAMES)
envs.seed(0)

size = game.observation("features").size
network = Net(state_shape=size, action_shape=game.num_actions, hidden_sizes=[128, 64])
policy = DiscreteQLearningPolicy(model=network, action_space=envs.action_space[0], eps_training=0.1)
optimiser = AdamOptimizerFactory(lr=7e-4)
dqn = DQN(
    policy=policy, optim=optimiser, gamma=0.9, n_step_return_horizon=2, target_update_freq=100
)

collector = Collector(dqn, envs, VectorReplayBuffer(50_000, GAMES), exploration_noise=True)
dqn.run_training(
    OffPolicyTrainerParams(
        training_collector=collector,
        max_epochs=1,
        epoch_num_steps=60_000,
        collection_step_num_env_steps=8 * GAMES,
        update_step_num_gradient_steps_per_sample=1 / 32,
        batch_size=256,
        show_progress=False,
    )
)


def act(observation: np.ndarray, mask: np.ndarray) -> int:
    """Return the trained policy's best legal action, by asking it about a batch of one."""
    inputs = Batch(obs=observation[None], mask=mask[None])
    return policy(Batch(obs=inputs, info={})).act[0]


agent = gravity_env.FunctionAgent(game, act, observation="features")
result = gravity_env.evaluate(agent, game, against="greedy", games=900).results[0]
print(f"win rate against greedy: {result.win_rate:.3f}")
