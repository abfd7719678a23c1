"""The compiled loops under `States`. Each writes new states, and leaves the given ones alone."""

from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import CHANCE, DECISION, WON, Array, apply, draw, is_legal, reward
from gravity_env.engine.intrinsics import call, overwrite


@entry
def apply_each(game: Array, states: Array, moves: Array, out: Array) -> int:
    """Returns the index of the first illegal action, or -1. Chance outcomes are taken on trust."""
    for index in range(len(states)):
        state = out[index]
        overwrite(state, states[index])
        if state.phase == DECISION and not is_legal(state, moves[index]):
            return index
        if state.phase < WON:
            apply(game[0], state, moves[index])
    return -1


@entry
def throw_each(game: Array, states: Array, keys: Array, out: Array) -> None:
    rules = game[0]
    for index in range(len(states)):
        state = out[index]
        overwrite(state, states[index])
        if rules.throw_routine and state.phase == CHANCE:
            call(rules.throw_routine, (rules, state, keys[index]))
        while state.phase == CHANCE:
            apply(rules, state, draw(rules, state, keys[index]))


@entry
def write_each_returns(game: Array, states: Array, out: Array) -> None:
    for index in range(len(states)):
        for player in range(game[0].players):
            out[index, player] = reward(game[0], states[index], player)
