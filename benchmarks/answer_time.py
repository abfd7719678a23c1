"""How long the shipped agents that search take over their slowest decision, for docs/agents.md."""

import time

from gravity_env import Agent, load_game, make_agent
from gravity_env.agents.registry import agent_names

SEED = 2028
DECISIONS = 300
GAMES = {
    "Gaining Gravity": load_game("gaining_gravity", sets_to_win=1),
    "Gravity Delta, three players": load_game("gravity_delta", players=3),
    "Gravity Delta, four players": load_game("gravity_delta", players=4),
}


def slowest_answer(agent: Agent) -> float:
    """Processor seconds to choose with no evidence, and then to watch a decision such as that."""
    batch = agent.game.batch(1, SEED, observation=None)
    seconds = []
    for _ in range(1 + DECISIONS):
        states, memory = batch.states, agent.new_memory()
        start = time.process_time()
        actions = agent.act_batch(states, memory)
        agent.watch(states, actions, memory)
        seconds.append(time.process_time() - start)
        batch.step(actions)
    return max(seconds[1:])  # the first loads compiled code


if __name__ == "__main__":
    for title, game in GAMES.items():
        for name in ("adaptive", "master"):
            if name in agent_names(game):
                print(f"{title}, {name}: {1000 * slowest_answer(make_agent(name, game)):.0f} ms")
