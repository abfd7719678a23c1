"""RLlib's PPO with its own masking module, against `greedy` or in self-play.

pip install . "ray[rllib]" torch
python examples/with_rllib.py [--self-play]
"""

import argparse
import os
from unittest import mock

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on Linux too, this means loopback only

import gymnasium
import numpy as np
import ray
import torch
from pettingzoo.utils import BaseWrapper
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.rllib.examples.rl_modules.classes.action_masking_rlm import ActionMaskingTorchRLModule
from ray.tune import register_env

import gravity_env

RULES = {"players": 3, "track_length": 8}
ITERATIONS = 30

game = gravity_env.load_game("gravity_delta", **RULES)
SPACE = gymnasium.spaces.Dict(
    observations=gymnasium.spaces.Box(-np.inf, np.inf, game.observation("features").shape),
    action_mask=gymnasium.spaces.Box(0, 1, (game.num_actions,)),
)


def masked(observation: np.ndarray, action_mask: np.ndarray) -> dict[str, np.ndarray]:
    """Return an observation in the form that RLlib's masking module reads.

    Its key is `observations`, in the plural. The mask is float, since the module takes its log.
    """
    return {"observations": observation, "action_mask": action_mask.astype(np.float32)}


def against_greedy(_config: dict) -> gymnasium.Env:
    """Make the single-agent environment, in which `greedy` takes the other seats."""
    settings = {"opponents": "greedy", "illegal_action": "raise", "observation": "features"}
    env = gymnasium.make("gravity_env:gravity_env/GravityDelta-v0", **RULES, **settings)
    return gymnasium.wrappers.TransformObservation(
        env, lambda observation: masked(observation, env.unwrapped.action_masks()), SPACE
    )


class Masked(BaseWrapper):
    """Gives a PettingZoo environment's observations the form of `masked`."""

    def observation_space(self, agent: str) -> gymnasium.Space:
        return SPACE

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        return masked(**self.env.observe(agent))


def every_seat(_config: dict) -> PettingZooEnv:
    """Make the multi-agent environment, for self-play."""
    return PettingZooEnv(Masked(gravity_env.gravity_delta_v0.env(**RULES, observation="features")))


parser = argparse.ArgumentParser()
parser.add_argument("--self-play", action="store_true", help="one policy takes every seat")
self_play = parser.parse_args().self_play

# Even with no dashboard and no statistics, this server asks cloud metadata addresses where it runs.
with mock.patch("ray._private.node.Node.start_api_server"):
    ray.init(address="local", include_dashboard=False, num_cpus=1, object_store_memory=10**8)

register_env("gravity", every_seat if self_play else against_greedy)
layers = {"fcnet_hiddens": [128, 64], "fcnet_activation": "relu", "vf_share_layers": True}
config = (
    PPOConfig()
    .environment("gravity", disable_env_checking=True)  # the check would ignore the mask
    .env_runners(num_env_runners=0, num_envs_per_env_runner=32, batch_mode="complete_episodes")
    .rl_module(rl_module_spec=RLModuleSpec(ActionMaskingTorchRLModule, model_config=layers))
    .training(train_batch_size_per_learner=2048, minibatch_size=256, num_epochs=3, lr=1e-3)
    .training(gamma=1.0, lambda_=0.8, use_kl_loss=False, clip_param=0.2, entropy_coeff=0.01)
    .debugging(seed=0)
)
if self_play:
    config.multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
ppo = config.build_algo()
for _ in range(ITERATIONS):
    ppo.train()
module = ppo.get_module("shared" if self_play else "default_policy")


def act(observation: np.ndarray, mask: np.ndarray) -> int:
    """Return the trained policy's likeliest action."""
    batch = {key: torch.tensor(value[None]) for key, value in masked(observation, mask).items()}
    return module.forward_inference({"obs": batch})["action_dist_inputs"].argmax().item()


learner = gravity_env.FunctionAgent(game, act, observation="features")
for name, agent in {"random": "random", "PPO": learner}.items():
    result = gravity_env.evaluate(agent, game, against="greedy", games=1500).results[0]
    print(f"{name}'s win rate against greedy: {result.win_rate:.3f}")
ppo.stop()
ray.shutdown()
