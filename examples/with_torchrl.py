"""TorchRL's PPO on the vector environment, with a masked distribution.

pip install . torchrl
"""

import gymnasium
import numpy as np
import torch
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl.envs import GymWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import gravity_env

GAMES = 256  # played side by side
STEPS = 16  # in each game, for one update
UPDATES = 40
EPOCHS = 2
MINIBATCH_SIZE = 512

torch.manual_seed(0)
game = gravity_env.load_game("gravity_delta", players=3)
# GymWrapper takes a few unmasked steps to learn the specs, so illegal actions must not raise.
settings = {"opponents": "greedy", "observation": "features"}
vector = gymnasium.make_vec(
    "gravity_env/GravityDelta-v0", GAMES, autoreset_mode="same_step", players=3, **settings
)
env = GymWrapper(vector, categorical_action_encoding=True)
env.set_seed(0)

size = game.observation("features").size
scores = MLP(size, game.num_actions, num_cells=[64, 64])
actor = ProbabilisticActor(
    TensorDictSequential(
        TensorDictModule(scores, ["observation"], ["logits"]),
        TensorDictModule(torch.Tensor.bool, ["action_mask"], ["mask"]),
    ),
    in_keys=["logits", "mask"],
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
critic = ValueOperator(MLP(size, 1, num_cells=[64, 64]))
advantage = GAE(gamma=0.99, lmbda=0.7, value_network=critic, average_gae=True)
loss = ClipPPOLoss(actor, critic)
optimiser = torch.optim.Adam(loss.parameters(), lr=2e-3)

now = env.reset()  # the current step of every game, from which the next rollout continues
for _ in range(UPDATES):
    with torch.no_grad():
        rollout = env.rollout(
            STEPS, actor, tensordict=now, auto_reset=False, break_when_any_done=False
        )
        now = env.maybe_reset(env.step_mdp(rollout[:, -1]))
        assert not rollout["next", "illegal_action"].any()
        samples = advantage(rollout).reshape(-1)

    for _ in range(EPOCHS):
        for rows in torch.randperm(len(samples)).split(MINIBATCH_SIZE):
            terms = loss(samples[rows])
            optimiser.zero_grad()
            (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
            optimiser.step()


def act(observation: np.ndarray, mask: np.ndarray) -> int:
    """Return the legal action with the highest logit."""
    logits = scores(torch.from_numpy(observation)).detach()
    return int(np.where(mask, logits, -np.inf).argmax())


agent = gravity_env.FunctionAgent(game, act, observation="features")
result = gravity_env.evaluate(agent, game, against="greedy", games=900).results[0]
print(f"win rate against greedy: {result.win_rate:.3f}")
