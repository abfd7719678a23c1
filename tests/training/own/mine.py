"""A researcher's own code, sound and unsound."""

import os
from collections import defaultdict, deque
from dataclasses import dataclass

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.logger import KVWriter
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnvWrapper
from torch import nn

import gravity_training


class Net(nn.Module):
    """It reads the mask, and has state that is no parameter."""

    def __init__(self, spec, width=16):
        super().__init__()
        inputs = int(np.prod(spec.observation_shape)) + spec.num_actions
        self.body = nn.Sequential(
            nn.Linear(inputs, width), nn.BatchNorm1d(width), nn.Dropout(0.1), nn.ReLU()
        )
        self.scores, self.value = nn.Linear(width, spec.num_actions), nn.Linear(width, 1)
        self.scale = torch.ones(spec.num_actions) * spec.game.num_players

    def forward(self, observation, action_mask):
        assert action_mask.dtype == torch.bool
        hidden = self.body(torch.cat([observation.flatten(1), action_mask], 1))
        return self.scores(hidden) * self.scale, self.value(hidden)[:, 0]


class Faulty(Net):
    def __init__(self, spec, fault):
        super().__init__(spec)
        self.fault = fault

    def forward(self, observation, action_mask):
        scores, values = super().forward(observation, action_mask)
        if self.fault == "raises" or (self.fault == "in_training" and self.training):
            return scores[0, 0, 0]
        return {
            "alone": scores,
            "column": (scores, values[:, None]),
            "narrow": (scores[:, 1:], values),
            "double": (scores.double(), values),
            "nan": (scores * torch.nan, values),
            "in_training": (scores, values),
        }[self.fault]


class Blind(Net):
    def forward(self, observation):
        return observation


def see(states, players):
    """Two rows, so that it is not flat."""
    board = states.observe("board", players)
    return np.stack([board, board**2], 1)


def lead(states, players):
    return states.observe("board", players)[:, 0]


def cosine(remaining):
    return 1e-3 * (1 - np.cos(np.pi * remaining)) / 2 + 1e-5


class Noisy(VecEnvWrapper):
    """Noise on the rewards, from a generator of its own, which fades."""

    def __init__(self, venv, scale):
        super().__init__(venv)
        self.scale, self.rng = scale, np.random.default_rng(3)

    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        observation, rewards, done, infos = self.venv.step_wait()
        self.scale *= 0.99
        return observation, rewards + self.scale * self.rng.normal(size=len(done)), done, infos


class Doubling(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        observation, *rest = self.venv.step_wait()
        observation *= 2
        return observation, *rest


class Augmenting(Doubling):
    training_only = True


class Breaking(Doubling):
    def step_wait(self):
        return self.venv.step_wait()[7]


EVENTS = []


class Output(KVWriter):
    def write(self, key_values, key_excluded, step=0):
        EVENTS.append((step, dict(key_values)))


class Log(BaseCallback):
    def __init__(self, until=10**9):
        super().__init__()
        self.until, self.endings = until, 0

    def _on_training_start(self):
        EVENTS.append(("start", self.locals["total_timesteps"]))
        self.logger.output_formats.append(Output())

    def _on_step(self):
        self.endings += sum("terminal_observation" in one for one in self.locals.get("infos", ()))
        self.logger.record("=calls", self.n_calls)
        if self.endings:
            self.logger.record("mine/endings", self.endings)
        return self.num_timesteps < self.until

    def _on_training_end(self):
        EVENTS.append(("end", self.num_timesteps))


class Forgetful(BaseCallback):
    def _on_step(self):
        pass


class Late(BaseCallback):
    def _on_step(self):
        return 1 / (self.num_timesteps < 1500)


class Curious(PPO):
    """An SB3 algorithm with an argument and a state of its own."""

    def __init__(self, *arguments, bonus: float = 0.0, **settings):
        super().__init__(*arguments, **settings)
        self.bonus, self.visits = bonus, np.zeros(self.action_space.n)

    def train(self):
        actions = self.rollout_buffer.actions.astype(int)[..., 0]
        self.visits += np.bincount(actions.ravel(), minlength=len(self.visits))
        self.rollout_buffer.advantages += self.bonus / np.sqrt(self.visits[actions])
        super().train()


def stock(trial):
    envs = gravity_training.make_vec_env(trial.game, 8, observation=trial.observation)
    keywords = {"net_arch": [8], "activation_fn": nn.ELU}
    model = PPO("MlpPolicy", envs, seed=trial.seed, policy_kwargs=keywords, **trial.parameters)
    while True:
        yield model.num_timesteps, model
        model.learn(512, reset_num_timesteps=False)


class Idle(gravity_training.Learner):
    def __init__(self, config, game, trust=False):
        super().__init__(config, game, trust)
        self.network = self.make_network()

    def advance(self):
        return 0, 0, {}


@dataclass
class Visit:
    key: bytes
    bonus: float


class Novelty(VecEnvWrapper):
    """A bonus for rare observations, from counts that have bytes for keys."""

    def __init__(self, venv):
        super().__init__(venv)
        self.counts = defaultdict(int)
        self.file = open(os.devnull, "w")  # noqa: SIM115

    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        observations, rewards, dones, infos = self.venv.step_wait()
        self.recent = getattr(self, "recent", deque(maxlen=50))
        for slot, observation in enumerate(observations):
            self.counts[key := observation.tobytes()] += 1
            self.recent.append(Visit(key, self.counts[key] ** -0.5))
            rewards[slot] += self.recent[-1].bonus - self.recent[0].bonus
        print(len(self.counts), file=self.file)
        return observations, rewards, dones, infos


class Evaluating(EvalCallback):
    """The entropy bonus follows the score in an environment of its own."""

    def __init__(self):
        env = Monitor(gymnasium.make("gravity_env/GainingGravity-v0", game="miniature"))
        env.reset(seed=0)
        super().__init__(env, n_eval_episodes=5, eval_freq=4, verbose=0)

    def _on_step(self):
        super()._on_step()
        lengths = self.eval_env.envs[0].get_episode_lengths()
        self.model.ent_coef = sum(lengths) % 10 / 100
        return True


class Counting(BaseCallback):
    def __init__(self):
        super().__init__()
        self.numbers = (number for number in range(10**9))

    def _on_step(self):
        return next(self.numbers) >= 0
