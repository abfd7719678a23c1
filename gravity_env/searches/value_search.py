"""Expectimax with a value for each player (max^n), and a network at the leaves.

It is written once for all games. Start reading at `value`.

An *afterstate* is the chance node that a turn or a round leaves. The network gives each player's
chance to win from there. Depth is counted in afterstates.

Each seat holds a *kind* of player. A kind follows scripted bots in some share of its decisions, and
maximises its own chance in the others. Those bots are the agent's parameter `replies`, so a *reply*
here is a bot and not a move. The *searcher*, who is the player that the search is for, is of the
kind STRONG, which follows no bot. The network may be told where each kind sits.

The functions share two records: `search` (SEARCH) holds an agent's settings, and `work` (WORK)
holds what changes during one search.
"""

import math

import numpy as np
from numba import int64

from gravity_env.engine.compiler import Record, compiled, inlined
from gravity_env.engine.interface import (
    BOT,
    CHANCE,
    DECISION,
    MAX_PLAYERS,
    WON,
    Array,
    best_actions,
    draw,
)
from gravity_env.engine.intrinsics import call, clone, count_bits, lowest_bit, on_stack, word
from gravity_env.engine.randomness import derive
from gravity_env.engine.sparse_network import INPUTS, MAX_UNITS, NETWORK, forward, put
from gravity_env.engine.stopping import is_stopped
from gravity_env.games.values import TIE, WORST, ZERO_CHANCES, Chances, add_weighted, keep_best

MAX_LISTED_THROWS = 36
MAX_REPLIES = 6
MAX_KINDS = 12
STRONG = 0  # the kind that always maximises its own chance
CANDIDATES = 3  # at most so many of a decision's actions are searched deeper,
MARGIN = 0.03  # and only those whose chance to win is this near the best
_CACHE_SIZE = 512  # in afterstates; a power of two
_MAX_LOG_ODDS = 15.0  # of one player's win against the mover's

SEARCH = np.dtype(
    [
        ("network", NETWORK),
        ("play_routine", "i8"),  # the address of the game's `Afterstates.play`
        ("encode_routine", "i8"),  # the address of the game's `Afterstates.encode`
        ("state_words", "i8"),  # the size of the game's state, in 64-bit words
        ("depth", "i8"),
        ("prunes", "?"),  # whether candidates are picked at depth 1 too, by a search of depth 0
        ("greedy", BOT),  # plays for the others at depth 0
        ("replies", BOT, MAX_REPLIES),
        ("shares", "f8", (MAX_KINDS, MAX_REPLIES)),  # of a kind's decisions that each reply makes
        ("reply_share", "f8", MAX_KINDS),  # the sum of each kind's `shares`
        ("rival_kind", "i8"),  # the kind in the other seats, unless `seat_rivals` gives theirs
        ("told_kinds", "i8"),  # kinds 0 to this - 1 each get one input for each seat
        ("valued_as", "i8", MAX_KINDS),  # the kind that the network is told, for each kind
        ("doubt", "f8"),  # the temperature of the others' choices; at 0 they take their best
        ("num_throws", "i8"),  # how many throws are tried at a chance node
        ("lists_throws", "?"),  # whether those are `throw_outcomes`, or else samples
        ("throw_outcomes", "i8", MAX_LISTED_THROWS),
        ("throw_probabilities", "f8", MAX_LISTED_THROWS),
    ],
    align=True,
)

WORK = np.dtype(
    [
        ("units", "f4", MAX_UNITS),  # the network's activations, and then its outputs
        ("inputs", INPUTS),
        ("searcher", "i8"),  # a seat
        ("kinds", "i8", MAX_PLAYERS),  # by seat
        ("key", "i8"),  # the random bits from which throws are sampled
        ("simulated", "i8"),  # how many actions have been tried
        ("only_choosing", "?"),  # whether the next call needs an action, and no values
        # A cache of afterstates' values, since many orders of moves reach the same afterstate.
        ("cached_digests", "i8", _CACHE_SIZE),
        ("cached_values", "f8", (_CACHE_SIZE, MAX_PLAYERS)),
    ],
    align=True,
)

# At one decision: each reply's best actions as a bit set, and each action's value in a shallower
# search.
_SCRATCH = np.dtype([("reply_actions", "i8", MAX_REPLIES), ("shallow_values", "f8", 64)])


@inlined
def begin(search: Record, work: Record, searcher: int, key: int) -> None:
    """Prepare `work` for a new search by the player in the seat `searcher`."""
    work.searcher = searcher
    work.key = key
    work.only_choosing = False
    for seat in range(MAX_PLAYERS):
        work.kinds[seat] = STRONG if seat == searcher else search.rival_kind
    for slot in range(_CACHE_SIZE):
        work.cached_digests[slot] = 0


@inlined
def seat_rivals(rules: Record, work: Record, table: Array) -> None:
    """Give the rivals the kinds in `table`, from the searcher's left on. Call `begin` first."""
    for place in range(rules.players - 1):
        work.kinds[(work.searcher + 1 + place) % rules.players] = table[place]


@inlined
def play(rules: Record, search: Record, state: Record, move: int) -> None:
    call(search.play_routine, (rules, state, move))


@inlined
def throw(rules: Record, search: Record, state: Record, key: int) -> None:
    """Throw the dice of `key`, up to the next decision or the end of the game."""
    while state.phase == CHANCE:
        play(rules, search, state, draw(rules, state, key))


@inlined
def seats_from_mover(rules: Record, state: Record, seat: int) -> int:
    """(seat - mover) % players. Multiplying by a boolean spares the search a division."""
    return seat - state.mover + rules.players * (seat < state.mover)


@inlined
def encode(rules: Record, search: Record, work: Record, state: Record) -> None:
    """Set the network's inputs: the game's encoding, and then the seats of the told kinds."""
    work.inputs.count = 0
    size = call(search.encode_routine, (rules, state, work.inputs))
    for seat in range(rules.players):
        kind = search.valued_as[work.kinds[seat]]
        index = size + kind * rules.players + seats_from_mover(rules, state, seat)
        # `put` leaves out a value of 0, so this needs no branch.
        put(work.inputs, index, 1.0 * (kind < search.told_kinds))


@compiled
def estimate(rules: Record, search: Record, work: Record, state: Record) -> Chances:
    """Each seat's chance to win, as the softmax of the network's outputs.

    No chance is quite 0 or 1, so a sure win is always preferred.
    """
    encode(rules, search, work, state)
    forward(search.network, work.inputs, work.units)

    # outputs[:4] are the logits, with the mover's first.
    # outputs[4:8] are scratch space for the odds, by seat.
    outputs = work.units
    for seat in range(MAX_PLAYERS):
        log_odds = outputs[seats_from_mover(rules, state, seat)] - outputs[0]
        if seat < rules.players:
            odds = math.exp(max(-_MAX_LOG_ODDS, min(_MAX_LOG_ODDS, log_odds)))
        else:
            odds = 0.0
        outputs[MAX_PLAYERS + seat] = odds

    first, second, third, fourth = outputs[4], outputs[5], outputs[6], outputs[7]
    total = 1e-9 + first + second + third + fourth
    return add_weighted(
        ZERO_CHANCES, 1 / total, (1.0 * first, 1.0 * second, 1.0 * third, 1.0 * fourth)
    )


@inlined
def digest(search: Record, state: Record, depth: int) -> int:
    """A hash of a state and the depth to which it is searched, as a key to the cache."""
    total = depth
    for index in range(search.state_words):
        total += derive(word(state, index), index)
    return total


@compiled
def top_actions(shallow_values: Array, legal: int, count: int) -> int:
    """Up to `count` actions within MARGIN of the best, as a bit set.

    Of actions with equal values only one is taken, since they mostly lead to the same position.
    """
    chosen = 0
    floor, ceiling = WORST, 2.0  # the next pick lies between these; at first, any chance does
    for _ in range(count):
        remaining = legal
        best, pick = floor, 0
        while remaining:
            action = lowest_bit(remaining)
            remaining &= remaining - 1
            if best < shallow_values[action] < ceiling:
                best, pick = shallow_values[action], 1 << action

        chosen = chosen | pick
        floor = max(floor, best - MARGIN)
        ceiling = best - TIE
    return chosen


@inlined
def certain_win(winner: int) -> Chances:
    """The chances in a game that `winner` has won. The products build them without a branch."""
    return 1.0 * (winner == 0), 1.0 * (winner == 1), 1.0 * (winner == 2), 1.0 * (winner == 3)


@inlined
def read_cache(work: Record, state_digest: int) -> tuple[bool, Chances]:
    """Whether the afterstate with this digest is in the cache, and if so its values."""
    slot = state_digest & (_CACHE_SIZE - 1)
    cached = work.cached_values[slot]
    return work.cached_digests[slot] == state_digest, (cached[0], cached[1], cached[2], cached[3])


@inlined
def write_cache(work: Record, state_digest: int, values: Chances) -> Chances:
    """Store an afterstate's values in place of whatever its slot held, and return them."""
    slot = state_digest & (_CACHE_SIZE - 1)
    work.cached_digests[slot] = state_digest
    cached = work.cached_values[slot]
    cached[0], cached[1], cached[2], cached[3] = values
    return values


@inlined
def take_throw(rules: Record, search: Record, work: Record, state: Record, number: int) -> float:
    """Make one of the search's throws, and return its probability."""
    if search.lists_throws:
        play(rules, search, state, search.throw_outcomes[number])
        return search.throw_probabilities[number]
    # Every afterstate meets the same samples, so their luck cancels.
    throw(rules, search, state, derive(work.key, number))
    return 1 / search.num_throws


@inlined
def ask_replies(
    rules: Record, search: Record, work: Record, state: Record, share: float, reply_actions: Array
) -> int:
    """Write the best actions of each reply that the mover follows, and return their union.

    All are bit sets. If the mover's `share` of replies is 0, they are empty.
    """
    scripted = 0
    for bot in range(MAX_REPLIES):
        reply_actions[bot] = 0
        if share and search.shares[work.kinds[state.mover], bot]:
            reply_actions[bot] = best_actions(rules, state, search.replies[bot], work.key)
            scripted |= reply_actions[bot]
    return scripted


@inlined
def add_replies(
    shares: Array, reply_actions: Array, action: int, total: Chances, values: Chances
) -> Chances:
    """Add an action's values to `total`, weighted by how often the replies take that action."""
    for bot in range(MAX_REPLIES):
        if reply_actions[bot] >> action & 1:
            total = add_weighted(total, shares[bot] / count_bits(reply_actions[bot]), values)
    return total


@inlined
def add_to_softmax(
    total: Chances, weight_sum: float, values: Chances, lead: float, temperature: float
) -> tuple[Chances, float]:
    """Add an action's `values` to a running softmax, and return the new `total` and `weight_sum`.

    `total` is the weighted sum of the values of the actions so far, and `weight_sum` is the sum of
    their weights. `lead` is the mover's chance after this action, less the best so far.

        weight = exp((the mover's chance - the best chance) / temperature)

    So a new best action gets the weight 1, and scales the earlier ones down. At temperature 0 only
    the best action counts.
    """
    decay = math.exp(-abs(lead) / temperature) if temperature else 0.0
    if lead > 0:
        return add_weighted(values, decay, total), 1 + decay * weight_sum
    return add_weighted(total, decay, values), weight_sum + decay


@compiled
def value(
    rules: Record, search: Record, work: Record, state: Record, depth: int, planner: int
) -> tuple[Chances, int]:
    """Each seat's chance `depth` afterstates ahead, and the mover's best actions as a bit set.

    The set is empty except at a decision.

    `planner` is a seat that follows no bot, whatever its kind. It is usually the searcher. In
    training, and at depth 0, it is the player whose decision is being valued. Depth 0 is a quick
    look at the next afterstate, in which everyone but the planner plays as `greedy`.
    """
    if state.phase == WON:
        return certain_win(state.winner), 0
    if state.phase != DECISION:
        return afterstate_value(rules, search, work, state, depth, planner), 0
    return decision_value(rules, search, work, state, depth, planner)


@compiled
def value_after(
    rules: Record,
    search: Record,
    work: Record,
    state: Record,
    action: int,
    depth: int,
    planner: int,
) -> Chances:
    """Each seat's chance after `action`. `state` is left as it is."""
    after = clone(state)
    work.simulated = work.simulated + 1
    play(rules, search, after, action)
    return value(rules, search, work, after, depth, planner)[0]


@compiled
def afterstate_value(
    rules: Record, search: Record, work: Record, state: Record, depth: int, planner: int
) -> Chances:
    """The network's estimate at the last depth, and before that the mean over the throws."""
    state_digest = digest(search, state, max(1, depth))  # depths 0 and 1 share their estimates
    is_cached, cached = read_cache(work, state_digest)
    if is_cached:
        return cached
    if depth <= 1 or state.phase != CHANCE:
        return write_cache(work, state_digest, estimate(rules, search, work, state))

    mean = ZERO_CHANCES
    for number in range(search.num_throws):
        if is_stopped():
            break
        after = clone(state)
        probability = take_throw(rules, search, work, after, number)
        values = value(rules, search, work, after, depth - 1, planner)[0]
        mean = add_weighted(mean, probability, values)
    return write_cache(work, state_digest, mean)


@compiled
def shortlist(
    rules: Record, search: Record, work: Record, state: Record, depth: int, planner: int, count: int
) -> int:
    """Up to `count` actions that a shallower search finds best, as a bit set."""
    mover = int64(state.mover)
    remaining = state.legal
    shallow_values = on_stack(_SCRATCH).shallow_values
    # Above depth 1, the actions are ranked by a search of depth 1. At depth 1 they are ranked by
    # depth 0, with the mover as the planner.
    shallow_depth, planner = (1, planner) if depth > 1 else (0, mover)
    while remaining:
        action = lowest_bit(remaining)
        remaining &= remaining - 1
        values = value_after(rules, search, work, state, action, shallow_depth, planner)
        shallow_values[action] = values[mover]
    return top_actions(shallow_values, state.legal, count)


@compiled
def decision_value(
    rules: Record, search: Record, work: Record, state: Record, depth: int, planner: int
) -> tuple[Chances, int]:
    """Each seat's chance at a decision, and the mover's best actions as a bit set.

    The mover follows the replies in some `share` of its decisions, and searches in the others:

        values = sum over the replies of their share * the mean values of their actions
                 + (1 - share) * the values of the best action

    With `doubt`, a rival's best action is a softmax over the actions that were tried.
    """
    mover = int64(state.mover)
    candidates = state.legal
    share = 0.0
    only_choosing = work.only_choosing
    work.only_choosing = False  # the decisions below this one must give their values
    has_choice = count_bits(state.legal) > 1
    reply_actions = on_stack(_SCRATCH).reply_actions

    is_modelled = mover != planner and (depth == 0 or mover != work.searcher)
    if has_choice and is_modelled and depth == 0:
        candidates = 1 << lowest_bit(best_actions(rules, state, search.greedy, work.key))
    elif has_choice and is_modelled:
        share = search.reply_share[work.kinds[mover]]
    scripted = ask_replies(rules, search, work, state, share, reply_actions)

    if share == 1:
        candidates = 0
    elif has_choice and (depth >= 2 or (depth == 1 and search.prunes)):
        count = 1 if is_modelled else CANDIDATES
        candidates = shortlist(rules, search, work, state, depth, planner, count)
        if only_choosing and count_bits(candidates) == 1:
            return ZERO_CHANCES, candidates

    remaining = candidates | scripted
    actions, best = 0, WORST
    searched_sum = replies_sum = ZERO_CHANCES
    weight_sum = 0.0
    doubt = search.doubt if is_modelled else 0.0
    while remaining:
        action = lowest_bit(remaining)
        remaining &= remaining - 1
        values = value_after(rules, search, work, state, action, depth, planner)
        shares = search.shares[work.kinds[mover]]
        replies_sum = add_replies(shares, reply_actions, action, replies_sum, values)
        lead = values[mover] - best
        searched_sum, weight_sum = add_to_softmax(searched_sum, weight_sum, values, lead, doubt)
        actions, best = keep_best(actions, best, action, values[mover])

    # `weight_sum` is at least 1 once an action has been tried, so the bound only rules out 0.
    return add_weighted(replies_sum, (1 - share) / max(1.0, weight_sum), searched_sum), actions
