"""A policy network as a compiled agent, for a run's league and its evaluations.

A batch plays it inside its own loop, one decision at a time, as it does a scripted bot.
"""

from typing import Any

from gravity_env import Agent
from gravity_env.agents.bot import Compiled
from gravity_env.engine.interface import Array
from gravity_env.games.observations import FunctionObservation
from gravity_env.nn.playing import Player, can_play
from gravity_env.nn.program import Program
from gravity_training.agents.policy import NetworkAgent
from gravity_training.networks.compiled import arrays_of, checked_trace
from gravity_training.networks.tracing import Untraceable


class CompiledAgent(Compiled):
    """It plays as the agent that it is made from, but for rounding."""

    def __init__(self, agent: NetworkAgent, program: Program):
        super().__init__(agent.game, agent.name)
        self.observation = agent.observation
        self.network = agent.network
        self._source = agent
        self._player = Player(
            program, agent.game.observation(agent.observation).routine, agent.sample
        )

    def record(self) -> Array:
        return self._player.record()

    def __reduce__(self) -> tuple[Any, ...]:
        """Its program holds addresses, which mean nothing in a copy."""
        return compiled_agent, (self._source,)


def compiled_agent(agent: Agent) -> Agent:
    """The same agent in compiled code, or the agent itself if a batch cannot run it."""
    if not (isinstance(agent, NetworkAgent) and _sees_the_routines_output(agent)):
        return agent
    try:
        graph = checked_trace(agent.network).graph
    except Untraceable:
        return agent
    only_logits = graph._replace(outputs=graph.outputs[:1])
    program = Program(only_logits, arrays_of(agent.network))
    size = agent.game.observation(agent.observation).size
    return (
        CompiledAgent(agent, program) if can_play(program, size, agent.game.num_actions) else agent
    )


def _sees_the_routines_output(agent: NetworkAgent) -> bool:
    """Whether nothing lies between its observation's routine and one pass of its network."""
    if agent.parameters.simulations or agent.preprocessing.steps or agent.hidden:
        return False
    kind = agent.game.observation(agent.observation)
    return not isinstance(kind, FunctionObservation) and kind.floats_written == kind.size
