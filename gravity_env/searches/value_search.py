"""A search over a network's values of afterstates, written once for all games.

An *afterstate* is the chance node that a turn or a round leaves. The network gives each player's
chance to win from there. Each seat holds a *kind* of player, who follows scripted bots, the
*replies*, in some share of its decisions, and maximises its own chance in the others. The searcher
is of the kind STRONG, which follows none. The network may be told where each kind sits.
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
from gravity_env.games.values import NOTHING, TIE, WORST, Chances, added, keep_best

MAX_LISTED_THROWS = 36
MAX_REPLIES = 4
MAX_KINDS = 8
STRONG = 0
CANDIDATES, MARGIN = 3, 0.03  # only so many actions, so near the best, are searched deeper
_REMEMBERED = 512

SEARCH = np.dtype(
    [
        ("network", NETWORK),
        ("play_routine", "i8"),
        ("encode_routine", "i8"),
        ("state_words", "i8"),
        ("depth", "i8"),
        ("prunes", "?"),  # whether candidates are picked at depth 1 too, by a search of depth 0
        ("greedy", BOT),
        ("replies", BOT, MAX_REPLIES),
        ("shares", "f8", (MAX_KINDS, MAX_REPLIES)),  # of a kind's decisions that each reply makes
        ("reply_share", "f8", MAX_KINDS),  # their sum
        ("rival_kind", "i8"),  # that of the other seats, unless `seat_table` gives theirs
        ("told_kinds", "i8"),  # the network has an input for each seat of the kinds below this
        ("doubt", "f8"),  # the temperature of the others' choices; at 0 they take their best
        ("throws", "i8"),
        ("listed", "?"),  # whether the throws are those below, or else samples
        ("outcome", "i8", MAX_LISTED_THROWS),
        ("chance", "f8", MAX_LISTED_THROWS),
    ],
    align=True,
)

WORK = np.dtype(
    [
        ("units", "f4", MAX_UNITS),
        ("inputs", INPUTS),
        ("searcher", "i8"),
        ("kinds", "i8", MAX_PLAYERS),  # by seat
        ("key", "i8"),
        ("simulated", "i8"),  # how many actions have been tried
        ("only_choosing", "?"),  # whether the next call needs an action, and no values
        ("seen", "i8", _REMEMBERED),  # digests of afterstates, which many move orders share
        ("seen_values", "f8", (_REMEMBERED, MAX_PLAYERS)),
    ],
    align=True,
)

# At one decision: what each of the replies may play, and a first guess at each action's value.
_SCRATCH = np.dtype([("scripts", "i8", MAX_REPLIES), ("guesses", "f8", 64)])


@inlined
def begin(search: Record, work: Record, searcher: int, key: int) -> None:
    work.searcher, work.key, work.only_choosing = searcher, key, False
    for seat in range(MAX_PLAYERS):
        work.kinds[seat] = STRONG if seat == searcher else search.rival_kind
    for place in range(_REMEMBERED):
        work.seen[place] = 0


@inlined
def seat_table(rules: Record, work: Record, table: Array) -> None:
    """After `begin`: seat the kinds of a table, which lists the rivals from the searcher's left."""
    for place in range(rules.players - 1):
        work.kinds[(work.searcher + 1 + place) % rules.players] = table[place]


@inlined
def play(rules: Record, search: Record, state: Record, move: int) -> None:
    call(search.play_routine, (rules, state, move))


@inlined
def throw(rules: Record, search: Record, state: Record, key: int) -> None:
    while state.phase == CHANCE:
        play(rules, search, state, draw(rules, state, key))


@inlined
def seats_from_mover(rules: Record, state: Record, seat: int) -> int:
    return seat - state.mover + rules.players * (seat < state.mover)


@inlined
def encode(rules: Record, search: Record, work: Record, state: Record) -> None:
    work.inputs.count = 0
    size = call(search.encode_routine, (rules, state, work.inputs))
    for seat in range(rules.players):
        kind = work.kinds[seat]
        index = size + kind * rules.players + seats_from_mover(rules, state, seat)
        put(work.inputs, index, 1.0 * (kind < search.told_kinds))


@compiled
def estimate(rules: Record, search: Record, work: Record, state: Record) -> Chances:
    """The network's own values. None is quite 0 or 1, so a sure win is always preferred."""
    encode(rules, search, work, state)
    forward(search.network, work.inputs, work.units)
    logits = work.units
    for seat in range(MAX_PLAYERS):
        above_first = logits[seats_from_mover(rules, state, seat)] - logits[0]
        odds = math.exp(max(-15.0, min(15.0, above_first))) if seat < rules.players else 0.0
        logits[MAX_PLAYERS + seat] = odds
    a, b, c, d = logits[4], logits[5], logits[6], logits[7]
    return added(NOTHING, 1 / (1e-9 + a + b + c + d), (1.0 * a, 1.0 * b, 1.0 * c, 1.0 * d))


@inlined
def digest(search: Record, state: Record, depth: int) -> int:
    total = depth
    for index in range(search.state_words):
        total += derive(word(state, index), index)
    return total


@compiled
def leaders(guesses: Array, legal: int, count: int) -> int:
    """Up to `count` actions within MARGIN of the best. Equals, mostly one position, count once."""
    chosen, floor, ceiling = 0, WORST, 2.0
    for _ in range(count):
        rest, best, pick = legal, floor, 0
        while rest:
            action = lowest_bit(rest)
            rest &= rest - 1
            if best < guesses[action] < ceiling:
                best, pick = guesses[action], 1 << action
        chosen, floor, ceiling = chosen | pick, max(floor, best - MARGIN), best - TIE
    return chosen


@inlined
def certain(winner: int) -> Chances:
    return 1.0 * (winner == 0), 1.0 * (winner == 1), 1.0 * (winner == 2), 1.0 * (winner == 3)


@inlined
def recall(work: Record, name: int) -> tuple[bool, Chances]:
    """Whether the afterstate with this digest is remembered, and if so its values."""
    place = name & _REMEMBERED - 1
    known = work.seen_values[place]
    return work.seen[place] == name, (known[0], known[1], known[2], known[3])


@inlined
def remember(work: Record, name: int, values: Chances) -> Chances:
    place = name & _REMEMBERED - 1
    work.seen[place], known = name, work.seen_values[place]
    known[0], known[1], known[2], known[3] = values
    return values


@inlined
def take_throw(rules: Record, search: Record, work: Record, state: Record, number: int) -> float:
    """Make one of the search's throws, and return its probability."""
    if search.listed:
        play(rules, search, state, search.outcome[number])
        return search.chance[number]
    # Every afterstate meets the same samples, so their luck cancels.
    throw(rules, search, state, derive(work.key, number))
    return 1 / search.throws


@inlined
def ask_replies(
    rules: Record, search: Record, work: Record, state: Record, share: float, scripts: Array
) -> int:
    """Write what each of the replies may play, if they have a `share`. Returns all of that."""
    scripted = 0
    for bot in range(MAX_REPLIES):
        scripts[bot] = 0
        if share and search.shares[work.kinds[state.mover], bot]:
            scripts[bot] = best_actions(rules, state, search.replies[bot], work.key)
            scripted |= scripts[bot]
    return scripted


@inlined
def follow(shares: Array, scripts: Array, action: int, total: Chances, found: Chances) -> Chances:
    """Add an action's values to `total`, as often as the replies take that action."""
    for bot in range(MAX_REPLIES):
        if scripts[bot] >> action & 1:
            total = added(total, shares[bot] / count_bits(scripts[bot]), found)
    return total


@inlined
def weigh_in(
    total: Chances, weights: float, found: Chances, lead: float, temperature: float
) -> tuple[Chances, float]:
    """Add an action to a running softmax. `lead` is its mover's chance less the best so far.

    `total` is the weighted sum of the actions' values, and `weights` the sum of their weights. The
    best action has the weight 1. At temperature 0 it is the only one.
    """
    fading = math.exp(-abs(lead) / temperature) if temperature else 0.0
    if lead > 0:
        return added(found, fading, total), 1 + fading * weights
    return added(total, fading, found), weights + fading


@compiled
def value(
    rules: Record, search: Record, work: Record, state: Record, depth: int, planner: int
) -> tuple[Chances, int]:
    """The values `depth` afterstates ahead, and at a decision the mover's best actions.

    `planner` follows no bot, though it may not be the searcher. Depth 0 is a quick look at the
    next afterstate, with everyone else as `greedy`.
    """
    if state.phase == WON:
        return certain(state.winner), 0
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
    after, work.simulated = clone(state), work.simulated + 1
    play(rules, search, after, action)
    return value(rules, search, work, after, depth, planner)[0]


@compiled
def afterstate_value(
    rules: Record, search: Record, work: Record, state: Record, depth: int, planner: int
) -> Chances:
    name = digest(search, state, max(1, depth))
    is_known, known = recall(work, name)
    if is_known:
        return known
    if depth <= 1 or state.phase != CHANCE:
        return remember(work, name, estimate(rules, search, work, state))
    mean = NOTHING
    for number in range(search.throws):
        if is_stopped():
            break
        after = clone(state)
        chance = take_throw(rules, search, work, after, number)
        mean = added(mean, chance, value(rules, search, work, after, depth - 1, planner)[0])
    return remember(work, name, mean)


@compiled
def shortlist(
    rules: Record, search: Record, work: Record, state: Record, depth: int, planner: int, count: int
) -> int:
    """Up to `count` actions that a shallower search finds best."""
    mover, rest, guesses = int64(state.mover), state.legal, on_stack(_SCRATCH).guesses
    shallower, planner = (1, planner) if depth > 1 else (0, mover)
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        guesses[action] = value_after(rules, search, work, state, action, shallower, planner)[mover]
    return leaders(guesses, state.legal, count)


@compiled
def decision_value(
    rules: Record, search: Record, work: Record, state: Record, depth: int, planner: int
) -> tuple[Chances, int]:
    mover, candidates, share = int64(state.mover), state.legal, 0.0
    only_choosing, work.only_choosing = work.only_choosing, False
    has_choice, scripts = count_bits(state.legal) > 1, on_stack(_SCRATCH).scripts
    is_other = mover != planner and (depth == 0 or mover != work.searcher)
    if has_choice and is_other and depth == 0:
        candidates = 1 << lowest_bit(best_actions(rules, state, search.greedy, work.key))
    elif has_choice and is_other:
        share = search.reply_share[work.kinds[mover]]
    scripted = ask_replies(rules, search, work, state, share, scripts)
    if share == 1:
        candidates = 0
    elif has_choice and depth + search.prunes > 1:
        count = 1 if is_other else CANDIDATES
        candidates = shortlist(rules, search, work, state, depth, planner, count)
        if only_choosing and count_bits(candidates) == 1:
            return NOTHING, candidates

    rest, actions, best = candidates | scripted, 0, WORST
    chosen = followed = NOTHING
    weights = 0.0
    doubt = search.doubt if is_other else 0.0
    while rest:
        action = lowest_bit(rest)
        rest &= rest - 1
        found = value_after(rules, search, work, state, action, depth, planner)
        followed = follow(search.shares[work.kinds[mover]], scripts, action, followed, found)
        chosen, weights = weigh_in(chosen, weights, found, found[mover] - best, doubt)
        actions, best = keep_best(actions, best, action, found[mover])
    return added(followed, (1 - share) / max(1.0, weights), chosen), actions
