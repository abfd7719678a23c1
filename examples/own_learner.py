"""A `Learner` of your own: advantage actor-critic on one step at a time, in plain PyTorch.

gravity train quickstart algorithm=examples.own_learner:ActorCritic opponents=[self,greedy]
"""

import torch
from pydantic import Field

from gravity_training import Hyperparameters, Learner


class ActorCritic(Learner):
    """Learns from the one-step TD error, which is also its estimate of the advantage."""

    class Hyperparameters(Hyperparameters):
        """The keys that a config may set under `hyperparameters`."""

        learning_rate: float = Field(3e-3, gt=0)
        n_steps: int = Field(8, ge=1)

    def __init__(self, config, game, trust=False):
        super().__init__(config, game, trust)
        self.env = self.make_env()
        self.network = self.make_network()
        learning_rate = config.hyperparameters.learning_rate
        self.optimizer = torch.optim.Adam(self.network.parameters(), learning_rate)
        self.observation = self.env.reset()

    def policy_and_values(self):
        """Run the network on the current observation of every game."""
        observation = torch.as_tensor(self.observation, device=self.device)
        mask = torch.as_tensor(self.env.action_masks(), device=self.device)
        logits, values = self.network(observation, mask)
        policy = torch.distributions.Categorical(logits=logits.masked_fill(~mask, -1e9))
        return policy, values

    def advance(self):
        """Play and learn for `n_steps`. Return the finished games' results, and figures to log."""
        for _ in range(self.config.hyperparameters.n_steps):
            policy, values = self.policy_and_values()
            actions = policy.sample()
            self.observation, rewards, done, _ = self.env.step(actions.cpu().numpy())

            with torch.no_grad():
                _, next_values = self.policy_and_values()
                targets = values.new_tensor(rewards) + next_values * values.new_tensor(~done)
            td_errors = targets - values
            advantages = td_errors.detach() / (td_errors.detach().std() + 1e-8)
            loss = (td_errors**2 - advantages * policy.log_prob(actions)).mean()

            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            self.timesteps += self.env.num_envs
        return *self.env.results(), {"loss": loss.item()}
