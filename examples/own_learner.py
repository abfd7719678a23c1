"""A `Learner` of your own: advantage actor-critic on one step at a time, in plain PyTorch.

gravity train quickstart algorithm=examples.own_learner:ActorCritic opponents=[self,greedy]
"""

import torch
from pydantic import Field

from gravity_training import Hyperparameters, Learner


class ActorCritic(Learner):
    class Hyperparameters(Hyperparameters):
        learning_rate: float = Field(3e-3, gt=0)
        n_steps: int = Field(8, ge=1)

    def __init__(self, config, game, trust=False):
        super().__init__(config, game, trust)
        self.env = self.make_env()
        self.network = self.make_network()
        rate = config.hyperparameters.learning_rate
        self.optimizer = torch.optim.Adam(self.network.parameters(), rate)
        self.observation = self.env.reset()

    def look(self):
        observation = torch.as_tensor(self.observation, device=self.device)
        mask = torch.as_tensor(self.env.action_masks(), device=self.device)
        scores, values = self.network(observation, mask)
        return torch.distributions.Categorical(logits=scores.masked_fill(~mask, -1e9)), values

    def advance(self):
        for _ in range(self.config.hyperparameters.n_steps):
            policy, values = self.look()
            actions = policy.sample()
            self.observation, rewards, done, _ = self.env.step(actions.cpu().numpy())
            with torch.no_grad():
                targets = values.new_tensor(rewards) + self.look()[1] * values.new_tensor(~done)
            errors = targets - values
            advantages = errors.detach() / (errors.detach().std() + 1e-8)
            loss = (errors**2 - advantages * policy.log_prob(actions)).mean()
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            self.timesteps += self.env.num_envs
        return *self.env.results(), {"loss": loss.item()}
