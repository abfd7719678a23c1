"""Values of actions by rollouts, for the exam of Gaining Gravity. Its solver cannot give them.

A value agent finishes the turn that an action begins. From there it plays both sides to the end of
the set at depth 1, several times. Two things make those few rollouts precise.

1. All the actions of a position meet the same throws.
2. The luck of each throw is taken out, as in GNU Backgammon. With V the network's value of a
   position between turns, and T(s) the mean of V after the best turn for each of the 21 throws:

       estimate = result - sum over the turns of (V(next position) - T(position))

   The agent plays that best turn, so each term has the mean 0, however wrong the network is.
"""

from typing import NamedTuple

import numpy as np

from gravity_env import States
from gravity_env.agents import value_agent
from gravity_env.agents.value_agent import ValueAgent
from gravity_env.engine.compiler import entry
from gravity_env.engine.interface import ANY_STATE, Array, apply_each
from gravity_env.engine.intrinsics import call
from gravity_env.games.mistakes import regrets_of

MAX_TURNS = 100  # the network's value stands for the result of a rollout that lasts longer
# An action that the agent puts more than CONTENDER_REGRET below the best is unlikely to be the
# best, so its number of rollouts is divided by FEWER_ROLLOUTS.
CONTENDER_REGRET = 0.05
FEWER_ROLLOUTS = 4


class RolloutValues(NamedTuple):
    """Arrays of (decisions, actions), with NaN for the illegal actions."""

    values: Array  # the mover's chance to win
    errors: Array  # their standard errors
    errors_with_luck: Array  # the standard errors if the luck is not taken out


def roll_out(
    quick: ValueAgent, deep: ValueAgent, states: States, rollouts: int, seed: int | list[int]
) -> RolloutValues:
    """Roll out every action of some decisions in single sets of Gaining Gravity.

    Args:
        quick: the agent at depth 1.
        deep: the same network at depth 2.
        rollouts: how many for each action that may be the best.
    """
    rng = np.random.default_rng(seed)
    legal = states.action_mask
    rows, actions = np.nonzero(legal)
    ends = _finish_turns(deep, states[rows].apply(actions))
    is_contender = regrets_of(deep.action_values(states))[legal] <= CONTENDER_REGRET

    # Two orders of the same legs lead to one position, which is rolled out once.
    _, firsts, end_of_action = np.unique(
        np.column_stack([rows, _state_ids(ends)]), axis=0, return_index=True, return_inverse=True
    )
    counts = np.full(len(firsts), rollouts // FEWER_ROLLOUTS)
    counts[end_of_action[is_contender]] = rollouts

    # For each rollout: the index in `ends` that it starts from, and its number among those that
    # start there. Rollouts of one decision with the same number meet the same throws.
    origins = np.repeat(firsts, counts)
    numbers = np.concatenate([np.arange(count) for count in counts])
    outcomes, chances = zip(*states.game.afterstates.throws, strict=True)
    throws = rng.choice(outcomes, (len(states), rollouts, MAX_TURNS), p=chances)
    results, luck = _play_out(quick, deep, ends[origins], throws[rows[origins], numbers])

    def by_action(numbers_by_end: list[float]) -> Array:
        table = np.full(legal.shape, np.nan)
        table[legal] = np.array(numbers_by_end)[end_of_action]
        return table

    def by_end(samples: Array) -> list[Array]:
        return np.split(samples, np.cumsum(counts)[:-1])

    def standard_errors(samples: Array) -> Array:
        return by_action([part.std(ddof=1) / np.sqrt(len(part)) for part in by_end(samples)])

    estimates = results - luck  # of player 0's chance to win
    means = by_action([part.mean() for part in by_end(estimates)])
    values = np.where(states.current_player[:, None] == 0, means, 1 - means)
    return RolloutValues(values.clip(0, 1), standard_errors(estimates), standard_errors(results))


def _play_out(
    quick: ValueAgent, deep: ValueAgent, states: States, throws: Array
) -> tuple[Array, Array]:
    """Player 0's result and its luck, from each state on with its row of `throws`."""
    results = _chances_of_player_0(quick, states)
    luck = np.zeros(len(states))
    playing = np.arange(len(states))
    for turn in range(MAX_TURNS):
        playing = playing[states.is_chance]
        states = states[states.is_chance]
        if not len(states):
            break

        expected = _chances_of_player_0(deep, states)
        thrown = np.empty(len(states), ANY_STATE)
        apply_each(states.game.rules, states.array, throws[playing, turn], thrown)
        states = _finish_turns(quick, States.unchecked(states.game, thrown))
        results[playing] = _chances_of_player_0(quick, states)
        luck[playing] += results[playing] - expected
    return results, luck


def _finish_turns(agent: ValueAgent, states: States) -> States:
    """Let `agent` move in each state until the turn or the set ends."""
    array = states.array.copy()
    while (moving := np.flatnonzero(States.unchecked(states.game, array).current_player >= 0)).size:
        decisions = States.unchecked(states.game, array.take(moving))
        array[moving] = decisions.apply(agent.choose(decisions, np.zeros(len(moving), int))).array
    return States.unchecked(states.game, array)


def _chances_of_player_0(agent: ValueAgent, states: States) -> Array:
    """V at depth 1, and T at depth 2. `agent.action_values` would take only decisions."""
    _, firsts, inverse = np.unique(_state_ids(states), return_index=True, return_inverse=True)
    out = np.empty(len(firsts))
    arguments = (states.game.rules, agent.record(), states[firsts].array, out)
    _write_chances(value_agent._win_chance.address, *arguments)
    return out[inverse]


@entry
def _write_chances(address: int, game: Array, bots: Array, states: Array, out: Array) -> None:
    for index in range(len(states)):
        billionths = call(address, (game[0], states[index], bots[0], 0))
        out[index] = billionths / 1e9


def _state_ids(states: States) -> Array:
    """A number for each state, which equal states share."""
    return np.unique(states.array.view((np.void, ANY_STATE.itemsize)), return_inverse=True)[1]
