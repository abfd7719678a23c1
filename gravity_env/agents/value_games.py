"""Games that a `ValueAgent` plays to learn from: afterstates, each with its TD(lambda) target."""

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
from gravity_env.games.values import NOTHING, Chances
from gravity_env.searches.value_search import (
    MAX_REPLIES,
    WORK,
    begin,
    encode,
    estimate,
    play,
    seat_table,
    throw,
    value,
)

LONGEST_GAME = 300  # in afterstates; an untrained network can dither for ever


# Where a row's afterstate was met: with whom at the table, and from whose seat.
SITUATION = np.dtype(
    [("state", ANY_STATE), ("searcher", "i8"), ("kinds", "i8", MAX_PLAYERS)], align=True
)


class Experience(NamedTuple):
    """A row for each afterstate. Players are counted from the one about to move."""

    indices: Array  # of the inputs that are not zero, padded with zeros
    values: Array
    targets: Array  # each player's chance to win
    errors: Array  # how far the network's estimate was from the target, in the mean over players
    situations: Array
    games: int
    wins: int
    simulated: int  # how many actions its searches tried

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of all the parts, and the sums of their counts."""
        fields = zip(*parts, strict=True)
        return cls._make(sum(one) if np.isscalar(one[0]) else np.concatenate(one) for one in fields)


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

    `tables` has rows of the rivals' kinds, of which each game draws one.
    """
    game = agent.game
    check_has_decisions(game)
    active = afterstates_of(game).active + game.num_players
    if tables is None:
        tables = np.full((1, game.num_players - 1), agent.search["rival_kind"][0])
    indices, values = np.zeros((count, active), np.int64), np.zeros((count, active), np.float32)
    targets, estimates = np.empty((2, count, game.num_players))
    situations = np.empty(count, SITUATION)
    follows = np.zeros(count + 1, bool)
    rows = (indices, values, targets, estimates, situations, follows)
    openings = starts.states if starts else game.initial_states(0)
    share = float(starts.share) if starts else 0.0
    given = (float(exploration), openings.array, share, tables)
    counts = _play(game.rules, agent.search, key, *given, *rows)
    _trace_back(float(td_lambda), targets, estimates, follows)
    errors = np.abs(targets - estimates).mean(axis=1).astype(np.float32)
    return Experience(
        indices, values, _from_mover(targets, situations), errors, situations, *counts
    )


def throw_again(agent: ValueAgent, situations: Array, key: int) -> tuple[Array, int]:
    """A new one-step target for each situation, and how many actions the searches tried."""
    targets = np.empty((len(situations), agent.game.num_players))
    simulated = _throw_again(agent.game.rules, agent.search, key, situations, targets)
    return _from_mover(targets, situations), simulated


def _from_mover(chances: Array, situations: Array) -> Array:
    """Chances by seat, turned so that each row begins with its afterstate's mover."""
    players = chances.shape[1]
    seats = (situations["state"]["mover"][:, None] + np.arange(players)) % players
    return np.take_along_axis(chances, seats, 1).astype(np.float32)


@inlined
def _style(shares: Array, key: int) -> int:
    """One of the replies, drawn by their shares, or MAX_REPLIES for a player that searches."""
    bot, rest = 0, fraction(key)
    while bot < MAX_REPLIES and rest >= shares[bot]:
        bot, rest = bot + 1, rest - shares[bot]
    return bot


@inlined
def _play_to_afterstate(
    rules: Record, search: Record, work: Record, state: Record, exploration: float
) -> tuple[Chances, bool]:
    """Play as the search expects. Returns the values that it first found, and if it explored."""
    key, explored, searched, values = work.key, False, False, NOTHING
    while state.phase == DECISION:
        key, mover = derive(key, 0), int64(state.mover)
        style = _style(search.shares[work.kinds[mover]], derive(work.key, 1 + mover))
        if style < MAX_REPLIES:
            action = bot_action(rules, state, search.replies[style], key)
        else:
            found, best = value(rules, search, work, state, int64(1), mover)
            values, searched = values if searched else found, True
            explores = fraction(derive(key, 1)) < exploration
            action, explored = any_of(key, state.legal if explores else best), explored or explores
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
    follows: Array,
) -> tuple[int, int, int]:
    """Fill the rows. `follows[row]` says that unexplored play led there from the row before."""
    rules, search, work = game[0], searches[0], on_stack(WORK)
    row = games = wins = work.simulated = 0
    last_start_row = -1
    while row < len(targets):
        key, state = derive(key, 0), clone(rules.initial)
        searcher, follows[row] = below(derive(key, 1), rules.players), False
        # A start that is won at once gives no row. Never two in one row, or it might not end.
        if fraction(derive(key, 4)) < start_share and row != last_start_row:
            overwrite(state, starts[below(derive(key, 5), len(starts))])
            searcher, last_start_row = int64(state.mover), row
        table = tables[below(derive(key, 6), len(tables))]
        for turn in range(LONGEST_GAME):
            begin(search, work, searcher, derive(derive(key, 2), turn))
            seat_table(rules, work, table)
            # The opening is no afterstate: nobody is to move in it yet. Nor is a start.
            kept = state.mover != NOBODY and state.phase == CHANCE
            if kept:
                encode(rules, search, work, state)
                for place in range(work.inputs.count):
                    indices[row, place] = work.inputs.index[place]
                    values[row, place] = work.inputs.value[place]
                situation = situations[row]
                overwrite(situation.state, state)
                situation.searcher = searcher
                guess = estimate(rules, search, work, state)
                for seat in range(rules.players):
                    estimates[row, seat] = guess[seat]
                    situation.kinds[seat] = work.kinds[seat]
            throw(rules, search, state, derive(key, 3))
            found, explored = _play_to_afterstate(rules, search, work, state, exploration)
            if kept:
                for seat in range(rules.players):
                    targets[row, seat] = found[seat]
                row += 1
                follows[row] = not explored
            if state.phase != CHANCE or row == len(targets):
                break
        games += state.phase == WON
        wins += state.phase == WON and state.winner == searcher
    return games, wins, work.simulated


@entry
def _throw_again(game: Array, searches: Array, key: int, situations: Array, targets: Array) -> int:
    rules, search, work = game[0], searches[0], on_stack(WORK)
    work.simulated = 0
    for row in range(len(situations)):
        situation = situations[row]
        key = derive(key, 0)
        begin(search, work, situation.searcher, derive(key, 1))
        for seat in range(rules.players):
            work.kinds[seat] = situation.kinds[seat]
        state = clone(situation.state)
        throw(rules, search, state, derive(key, 2))
        found, _explored = _play_to_afterstate(rules, search, work, state, 0.0)
        for seat in range(rules.players):
            targets[row, seat] = found[seat]
    return work.simulated


@entry
def _trace_back(td_lambda: float, targets: Array, estimates: Array, follows: Array) -> None:
    """Add to each one-step target a share of how wrong the next afterstate's estimate proved."""
    for row in range(len(targets) - 1, 0, -1):
        for seat in range(targets.shape[1] * follows[row]):
            targets[row - 1, seat] += td_lambda * (targets[row, seat] - estimates[row, seat])
