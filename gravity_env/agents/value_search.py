"""A search over a network's values of afterstates, written once for all games.

An *afterstate* is the chance node that a turn or a round leaves. The network gives each player's
chance to win from there. Every mover maximises its own, except that the searcher can expect the
others to follow a scripted bot in some share of their decisions.
"""

import math

import numpy as np
from numba import int64

from gravity_env.engine.compiler import Record, compiled, inlined
from gravity_env.engine.interface import BOT, CHANCE, DECISION, MAX_PLAYERS, WON, best_actions, draw
from gravity_env.engine.intrinsics import call, clone, count_bits, lowest_bit, word
from gravity_env.engine.randomness import derive
from gravity_env.engine.sparse_network import INPUTS, MAX_UNITS, NETWORK, forward, put
from gravity_env.games.ties import WORST, keep_best

MAX_LISTED_THROWS = 36
CANDIDATES, MARGIN = 3, 0.05  # only so many actions, so near the best, are searched deeper
_REMEMBERED = 512

SEARCH = np.dtype(
    [
        ("network", NETWORK),
        ("play_routine", "i8"),
        ("encode_routine", "i8"),
        ("state_words", "i8"),
        ("depth", "i8"),
        ("replies", BOT),
        ("reply_share", "f8"),
        ("seat_input", "?"),  # whether the network is told where the searcher sits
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
        ("key", "i8"),
        ("seen", "i8", _REMEMBERED),  # digests of afterstates, which many move orders share
        ("seen_values", "f8", (_REMEMBERED, MAX_PLAYERS)),
    ],
    align=True,
)

Values = tuple[float, float, float, float]  # each seat's chance to win
_NOTHING = (0.0, 0.0, 0.0, 0.0)


@inlined
def begin(work: Record, searcher: int, key: int) -> None:
    work.searcher, work.key = searcher, key
    for place in range(_REMEMBERED):
        work.seen[place] = 0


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
    put(work.inputs, size + seats_from_mover(rules, state, work.searcher), 1.0 * search.seat_input)


@inlined
def added(total: Values, weight: float, more: Values) -> Values:
    a, b, c, d = total
    return a + weight * more[0], b + weight * more[1], c + weight * more[2], d + weight * more[3]


@compiled
def estimate(rules: Record, search: Record, work: Record, state: Record) -> Values:
    """The network's own values. None is quite 0 or 1, so a sure win is always preferred."""
    encode(rules, search, work, state)
    forward(search.network, work.inputs, work.units)
    logits = work.units
    for seat in range(MAX_PLAYERS):
        above_first = logits[seats_from_mover(rules, state, seat)] - logits[0]
        odds = math.exp(max(-15.0, min(15.0, above_first))) if seat < rules.players else 0.0
        logits[MAX_PLAYERS + seat] = odds
    a, b, c, d = logits[4], logits[5], logits[6], logits[7]
    return added(_NOTHING, 1 / (1e-9 + a + b + c + d), (1.0 * a, 1.0 * b, 1.0 * c, 1.0 * d))


@inlined
def digest(search: Record, state: Record, depth: int) -> int:
    total = depth
    for index in range(search.state_words):
        total += derive(word(state, index), index)
    return total


@compiled
def value(
    rules: Record, search: Record, work: Record, state: Record, depth: int
) -> tuple[Values, int]:
    """The values `depth` afterstates ahead, and at a decision the mover's best actions.

    It is one function because compiled functions can call themselves, but not each other.
    """
    if state.phase == WON:
        won = state.winner
        return (1.0 * (won == 0), 1.0 * (won == 1), 1.0 * (won == 2), 1.0 * (won == 3)), 0

    if state.phase != DECISION:
        name, mean = digest(search, state, depth), _NOTHING
        place = name & _REMEMBERED - 1
        known = work.seen_values[place]
        if work.seen[place] == name:
            return (known[0], known[1], known[2], known[3]), 0
        if depth == 1 or state.phase != CHANCE:
            mean = estimate(rules, search, work, state)
        else:
            for number in range(search.throws):
                after = clone(state)
                if search.listed:
                    play(rules, search, after, search.outcome[number])
                else:  # every afterstate meets the same samples, so their luck cancels
                    throw(rules, search, after, derive(work.key, number))
                chance = search.chance[number] if search.listed else 1 / search.throws
                mean = added(mean, chance, value(rules, search, work, after, depth - 1)[0])
        work.seen[place] = name
        known[0], known[1], known[2], known[3] = mean
        return mean, 0

    mover, candidates, scripted = int64(state.mover), state.legal, 0
    share = 0.0 if mover == work.searcher else search.reply_share
    if share:
        scripted = best_actions(rules, state, search.replies, work.key)
    if share == 1:
        candidates = 0
    elif depth > 1:
        candidates, floor = 0, WORST
        for _ in range(CANDIDATES if mover == work.searcher else 1):
            rest, best, pick = state.legal & ~candidates, floor, 0
            while rest:
                action, after = lowest_bit(rest), clone(state)
                rest &= rest - 1
                play(rules, search, after, action)
                shallow = value(rules, search, work, after, int64(1))[0][mover]
                if shallow > best:
                    best, pick = shallow, 1 << action
            candidates, floor = candidates | pick, max(floor, best - MARGIN)

    rest, actions, best = candidates | scripted, 0, WORST
    chosen = followed = _NOTHING
    while rest:
        action, after = lowest_bit(rest), clone(state)
        rest &= rest - 1
        play(rules, search, after, action)
        found = value(rules, search, work, after, depth)[0]
        if scripted >> action & 1:
            followed = added(followed, share / count_bits(scripted), found)
        if found[mover] > best:
            chosen = found
        actions, best = keep_best(actions, best, action, found[mover])
    return added(followed, 1 - share, chosen), actions
