"""Training games of a `ValueAgent`, which yield afterstates with their TD(lambda) targets.

`searches/value_search.py` explains afterstates, kinds and replies.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numba import int64

from gravity_env.agents.value_agent import ValueAgent
from gravity_env.engine.compiler import Record, entry, inlined
from gravity_env.engine.interface import (
    ANY_STATE,
    CHANCE,
    DECISION,
    MAX_PLAYERS,
    NOBODY,
    WON,
    Array,
    bot_action,
)
from gravity_env.engine.intrinsics import clone, on_stack, overwrite
from gravity_env.engine.randomness import any_of, below, derive, fraction
from gravity_env.games.afterstates import afterstates_of
from gravity_env.games.requirements import check_has_decisions
from gravity_env.games.starts import Starts
from gravity_env.games.values import ZERO_CHANCES, Chances
from gravity_env.searches.value_search import (
    MAX_REPLIES,
    WORK,
    begin,
    encode,
    estimate,
    play,
    seat_rivals,
    throw,
    value,
)

LONGEST_GAME = 300  # in afterstates; an untrained network may never finish a game

# The labels of the random streams that are derived from a game's key.
_NEXT_GAME = 0
_SEARCHER = 1
_TURNS = 2
_DICE = 3
_USES_START = 4
_WHICH_START = 5
_TABLE = 6

# An afterstate, with the searcher's seat and each seat's kind in the game in which it was met.
SITUATION = np.dtype(
    [("state", ANY_STATE), ("searcher", "i8"), ("kinds", "i8", MAX_PLAYERS)], align=True
)


class Experience(NamedTuple):
    """Training data, with a row for each afterstate. Players are counted from its mover."""

    indices: Array  # (rows, active inputs): the inputs that are not zero, padded with zeros
    values: Array  # (rows, active inputs): the values of those inputs
    targets: Array  # (rows, players): each player's chance to win
    errors: Array  # how far the network's estimate was from the target, in the mean over players
    situations: Array  # SITUATION records
    games: int  # how many games ended with a winner
    wins: int  # how many of those the searcher won
    simulated: int  # how many actions the searches tried

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of all the parts, and the sums of their counts."""
        fields = []
        for pieces in zip(*parts, strict=True):
            is_count = np.isscalar(pieces[0])
            fields.append(sum(pieces) if is_count else np.concatenate(pieces))
        return cls._make(fields)


def gather(
    agent: ValueAgent,
    count: int,
    key: int,
    exploration: float,
    td_lambda: float,
    starts: Starts | None = None,
    tables: Array | None = None,
) -> Experience:
    """Play new games, with the dice of `key`, until they have given `count` afterstates.

    Args:
        exploration: the chance that a searching player takes a random legal action.
        td_lambda: 0 gives one-step targets, and 1 follows a game to its end or its next
            exploration.
        starts: positions from which a share of the games begin.
        tables: rows of the rivals' kinds, of which each game draws one.
    """
    game = agent.game
    check_has_decisions(game)
    active = afterstates_of(game).active + game.num_players
    if tables is None:
        tables = np.full((1, game.num_players - 1), agent.search["rival_kind"][0])

    indices = np.zeros((count, active), np.int64)
    values = np.zeros((count, active), np.float32)
    targets, estimates = np.empty((2, count, game.num_players))
    situations = np.empty(count, SITUATION)
    is_on_policy = np.zeros(count + 1, bool)
    outputs = (indices, values, targets, estimates, situations, is_on_policy)

    start_states = starts.states if starts else game.initial_states(0)
    start_share = float(starts.share) if starts else 0.0
    settings = (float(exploration), start_states.array, start_share, tables)
    games, wins, simulated = _play(game.rules, agent.search, key, *settings, *outputs)

    _add_lambda_returns(float(td_lambda), targets, estimates, is_on_policy)
    errors = np.abs(targets - estimates).mean(axis=1).astype(np.float32)
    targets = _from_mover(targets, situations)
    return Experience(indices, values, targets, errors, situations, games, wins, simulated)


def throw_again(agent: ValueAgent, situations: Array, key: int) -> tuple[Array, int]:
    """A new one-step target for each situation, and how many actions the searches tried."""
    targets = np.empty((len(situations), agent.game.num_players))
    simulated = _throw_again(agent.game.rules, agent.search, key, situations, targets)
    return _from_mover(targets, situations), simulated


def _from_mover(chances: Array, situations: Array) -> Array:
    """Chances by seat, rotated so that each row begins with its afterstate's mover."""
    players = chances.shape[1]
    seats = (situations["state"]["mover"][:, None] + np.arange(players)) % players
    return np.take_along_axis(chances, seats, 1).astype(np.float32)


@inlined
def _draw_reply(shares: Array, key: int) -> int:
    """One of the replies, drawn by their shares, or MAX_REPLIES for a player that searches."""
    bot = 0
    remainder = fraction(key)
    while bot < MAX_REPLIES and remainder >= shares[bot]:
        remainder = remainder - shares[bot]
        bot = bot + 1
    return bot


@inlined
def _play_to_afterstate(
    rules: Record, search: Record, work: Record, state: Record, exploration: float
) -> tuple[Chances, bool]:
    """Play `state` on to the next afterstate, with each player deciding as its kind does.

    Returns the values that the first search found, and whether any player explored. If nobody
    searched, the values are those of the state that was reached.
    """
    key = work.key
    explored = False
    searched = False
    values = ZERO_CHANCES
    while state.phase == DECISION:
        key = derive(key, 0)
        mover = int64(state.mover)
        # This key is the same for all of a mover's decisions up to the afterstate.
        reply = _draw_reply(search.shares[work.kinds[mover]], derive(work.key, 1 + mover))
        if reply < MAX_REPLIES:
            action = bot_action(rules, state, search.replies[reply], key)
        else:
            new_values, best = value(rules, search, work, state, int64(1), mover)
            values = values if searched else new_values
            searched = True
            explores = fraction(derive(key, 1)) < exploration
            action = any_of(key, state.legal if explores else best)
            explored = explored or explores
        play(rules, search, state, action)

    if not searched:
        values = value(rules, search, work, state, int64(1), work.searcher)[0]
    return values, explored


@entry
def _play(
    game: Array,
    searches: Array,
    key: int,
    exploration: float,
    starts: Array,
    start_share: float,
    tables: Array,
    indices: Array,
    values: Array,
    targets: Array,
    estimates: Array,
    situations: Array,
    is_on_policy: Array,
) -> tuple[int, int, int]:
    """Play games until every row holds an afterstate, with its one-step target.

    `is_on_policy[row]` says that the game led to this row from the row before, with no exploration.
    Returns the games that were won, the searcher's wins, and the actions that the searches tried.
    """
    rules, search = game[0], searches[0]
    work = on_stack(WORK)
    row = games = wins = work.simulated = 0
    last_start_row = -1
    while row < len(targets):
        key = derive(key, _NEXT_GAME)
        state = clone(rules.initial)
        searcher = below(derive(key, _SEARCHER), rules.players)
        is_on_policy[row] = False
        # A start that is won at once gives no row. Each row tries one start at most, or this loop
        # might never end.
        if fraction(derive(key, _USES_START)) < start_share and row != last_start_row:
            overwrite(state, starts[below(derive(key, _WHICH_START), len(starts))])
            searcher = int64(state.mover)
            last_start_row = row
        table = tables[below(derive(key, _TABLE), len(tables))]

        for turn in range(LONGEST_GAME):
            begin(search, work, searcher, derive(derive(key, _TURNS), turn))
            seat_rivals(rules, work, table)
            # The opening is no afterstate: nobody is to move in it yet. Nor is a start.
            is_afterstate = state.mover != NOBODY and state.phase == CHANCE
            if is_afterstate:
                encode(rules, search, work, state)
                for place in range(work.inputs.count):
                    indices[row, place] = work.inputs.index[place]
                    values[row, place] = work.inputs.value[place]
                situation = situations[row]
                overwrite(situation.state, state)
                situation.searcher = searcher
                estimated = estimate(rules, search, work, state)
                for seat in range(rules.players):
                    estimates[row, seat] = estimated[seat]
                    situation.kinds[seat] = work.kinds[seat]

            throw(rules, search, state, derive(key, _DICE))
            target, explored = _play_to_afterstate(rules, search, work, state, exploration)
            if is_afterstate:
                for seat in range(rules.players):
                    targets[row, seat] = target[seat]
                row += 1
                is_on_policy[row] = not explored
            if state.phase != CHANCE or row == len(targets):
                break

        # Adding the booleans counts without a branch.
        games += state.phase == WON
        wins += state.phase == WON and state.winner == searcher
    return games, wins, work.simulated


@entry
def _throw_again(game: Array, searches: Array, key: int, situations: Array, targets: Array) -> int:
    rules, search = game[0], searches[0]
    work = on_stack(WORK)
    work.simulated = 0
    for row in range(len(situations)):
        situation = situations[row]
        key = derive(key, 0)
        begin(search, work, situation.searcher, derive(key, 1))
        for seat in range(rules.players):
            work.kinds[seat] = situation.kinds[seat]

        state = clone(situation.state)
        throw(rules, search, state, derive(key, 2))
        target, _explored = _play_to_afterstate(rules, search, work, state, 0.0)
        for seat in range(rules.players):
            targets[row, seat] = target[seat]
    return work.simulated


@entry
def _add_lambda_returns(
    td_lambda: float, targets: Array, estimates: Array, is_on_policy: Array
) -> None:
    """Turn one-step targets into TD(lambda) targets, in place, from the last row back.

        target[row - 1] += td_lambda * (target[row] - estimate[row])

    The trace is cut where a game begins, and where a player explored.
    """
    for row in range(len(targets) - 1, 0, -1):
        # Where the trace is cut, the boolean makes this range empty, without a branch.
        for seat in range(targets.shape[1] * is_on_policy[row]):
            targets[row - 1, seat] += td_lambda * (targets[row, seat] - estimates[row, seat])
