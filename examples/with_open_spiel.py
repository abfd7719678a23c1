"""OpenSpiel's own DQN learns in its own `rl_environment`, and then plays in our arena.

pip install ".[open-spiel]" torch dm-tree
"""

import pyspiel
from open_spiel.python import rl_environment
from open_spiel.python.pytorch.dqn import DQN

import gravity_env
import gravity_env.open_spiel

# Importing gravity_env.open_spiel has registered our games. `.gravity` on an OpenSpiel game or
# state is our own object behind it.
game = pyspiel.load_game(
    "gravity_delta", {"players": 3, "track_length": 8, "observation": "features"}
)
env = rl_environment.Environment(game)
env.seed(0)
greedy = gravity_env.make_bot("greedy", game.gravity, seed=0)
learner = DQN(
    player_id=0,
    state_representation_size=game.observation_tensor_size(),
    num_actions=game.num_distinct_actions(),
    hidden_layers_sizes=[64],
    replay_buffer_capacity=20_000,
    optimizer_str="adam",
    learning_rate=1e-3,
    learn_every=4,
    update_target_network_every=100,
    discount_factor=0.9,
    epsilon_decay_duration=6_000,
    epsilon_decay_schedule_str="linear",
)

while learner.step_counter < 12_000:
    step = env.reset()
    while not step.last():
        if step.current_player() == 0:
            step = env.step([learner.step(step).action])
        else:
            step = env.step([greedy.act(env.get_state.gravity)])
    learner.step(step)  # the last step carries the reward


def play(observation, mask):
    """Return the trained DQN's best legal action."""
    legal_actions = mask.nonzero()[0]
    return learner.act_epsilon_greedy(observation, legal_actions, epsilon=0)[0]


agent = gravity_env.FunctionAgent(game.gravity, play, observation="features")
for name, player in (("random's", "random"), ("the learner's", agent)):
    result = gravity_env.evaluate(player, game.gravity, against="greedy", games=1500).results[0]
    print(f"{name} win rate against greedy: {result.win_rate:.3f}")
