"""The value search again, slowly: on `State`, with the network in torch. It prunes nothing."""

import numpy as np
import torch

from gravity_env import make_agent
from gravity_env.agents.value_agent import input_size
from gravity_env.engine.compiler import entry
from gravity_env.engine.intrinsics import call
from gravity_env.engine.randomness import derive
from gravity_env.engine.sparse_network import INPUTS
from gravity_training import load_config
from gravity_training.checkpoint import Checkpoint
from gravity_training.learners.td import TDLearner


@entry
def sample_key(number):
    return derive(0, number)


@entry
def _encode(address, rules, states, inputs):
    return call(address, (rules[0], states[0], inputs[0]))


def encoding(state):
    """The size that the game's routine reports, and the indices and values that it sets."""
    game, inputs = state.game, np.zeros(1, INPUTS)
    size = _encode(game.afterstates.encode.address, game.rules, state.to_array(), inputs)
    count = inputs["count"][0]
    return size, inputs["index"][0, :count], inputs["value"][0, :count]


class PlainSearch:
    """Expects `self`, `reply` and `random` as 1:2:1. At depth 2 it starts from an afterstate."""

    def __init__(self, folder, game, reply):
        learner = TDLearner(load_config(folder), game)
        learner.start_from(Checkpoint.load(folder / "best.safetensors"))
        self.game, self.network, self.reply = game, learner.network, make_agent(reply, game)

    def value(self, state, searcher, depth):
        if state.is_terminal:
            return np.eye(self.game.num_players)[state.winner]
        if state.is_chance:
            if depth == 1:
                return self.estimate(state, searcher)
            return sum(p * self.value(after, searcher, 1) for after, p in self.throws(state))
        mover = state.current_player
        values = {a: self.value(state.apply(a), searcher, depth) for a in state.legal_actions()}
        best = max(values.values(), key=lambda found: found[mover])
        if mover == searcher:
            return best
        reply = np.mean([values[a] for a in self.reply.best_actions(state)], axis=0)
        return (best + 2 * reply + np.mean(list(values.values()), axis=0)) / 4

    def throws(self, state):
        if self.game.afterstates.throws:
            yield from ((state.apply(outcome), p) for outcome, p in state.chance_outcomes())
            return
        for number in range(2):
            after = state
            while after.is_chance:
                after = after.apply(after.outcome_for(sample_key(number)))
            yield after, 1 / 2

    def estimate(self, state, searcher):
        size, indices, values = encoding(state)
        mover, inputs = int(state.to_array()["mover"][0]), np.zeros(input_size(self.game), "f4")
        np.add.at(inputs, indices, values)
        inputs[size + (searcher - mover) % self.game.num_players] = 1
        with torch.no_grad():
            return np.roll(self.network(torch.from_numpy(inputs)).softmax(0).numpy(), mover)
