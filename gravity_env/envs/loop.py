"""The compiled loop that plays games: it deals, throws the dice, and lets the bots move."""

import numpy as np
from numba import int64

from gravity_env.engine.compiler import Record, compiled, entry, inlined
from gravity_env.engine.crew import job, share_out
from gravity_env.engine.interface import (
    ANY_STATE,
    BOT,
    CHANCE,
    DECISION,
    FORFEITED,
    MAX_PLAYERS,
    NOBODY,
    STATE_BYTES,
    TRUNCATED,
    WON,
    Array,
    apply,
    best_actions,
    draw,
    is_legal,
    reward,
    write_mask,
)
from gravity_env.engine.intrinsics import call, overwrite, prefetch, record_at, word
from gravity_env.engine.randomness import any_of, below, derive, fraction
from gravity_env.engine.stopping import is_stopped
from gravity_env.games.requirements import MAX_REDEALS

MAX_POOL = 32
MAX_ROLES = MAX_PLAYERS + MAX_POOL
CALLER, COMPILED, PYTHON, POOL = range(4)  # who answers for a role
STEP, ANSWER, DEAL, BEGIN, LOOK = range(5)  # orders; see `run`
AUTORESET_MODES = ("same_step", "next_step", "disabled")
SAME_STEP, NEXT_STEP, DISABLED = range(3)
ILLEGAL_ACTION_MODES = ("raise", "random", "lose")
RAISE, REPLACE, LOSE = range(3)

_DICE, _CHOICES, _SEATS = range(3)  # an episode's separate streams
_WHETHER_TO_START, _WHICH_START = MAX_PLAYERS, MAX_PLAYERS + 1  # the seats have those below
_SHORT_ROW = 512  # in bytes; the processor fetches such rows in time by itself

SLOT = np.dtype(
    [
        ("seed", "i8"),
        ("episodes", "i8"),  # begun since the slot was seeded
        ("dice_key", "i8"),
        ("choice_key", "i8"),
        ("decisions", "i4"),  # in this episode
        ("draws", "i4"),
        ("redeals", "i4"),  # games that ended unseen since the caller last acted
        ("seating", "i1", MAX_PLAYERS),  # by seat, a role, before rotation and the pool's draw
        ("roles", "i1", MAX_PLAYERS),  # by seat, the role in this episode
        ("observer", "i1"),  # the seat of the caller's latest decision in this episode, or NOBODY
        ("waiting", "i1"),  # the role whose Python agent is to act, or NOBODY
        ("illegal", "?"),  # whether the caller's latest action was
    ],
    align=True,
)

CONFIG = np.dtype(
    [
        ("bots", BOT, MAX_ROLES),  # by role
        ("answered_by", "i1", MAX_ROLES),
        ("pool_totals", "f8", MAX_POOL),  # running sums of the pool's weights, up to 1
        ("observe_routine", "i8"),
        ("starts", "i8"),  # the address of the states from which a share of the games begin
        ("start_count", "i8"),
        ("start_share", "f8"),
        ("autoreset", "i1"),
        ("illegal_action", "i1"),
        ("rotate", "?"),  # whether each episode turns the roles by a random number of seats
        ("has_caller", "?"),
        ("has_levels", "?"),
    ],
    align=True,
)


def seed_slots(slots: Array, seeds: Array, indices: Array | slice = slice(None)) -> None:
    """Start the episodes of the slots at `indices` afresh. `seeds` has a uint64 for every slot."""
    slots["seed"][indices] = seeds.view(np.int64)[indices]
    slots["episodes"][indices] = 0


@inlined
def begin_episode(slot: Record) -> int:
    """Take the keys of the slot's next episode, and return the one for its seating."""
    key = derive(derive(slot.seed, 0), slot.episodes)
    slot.episodes += 1
    slot.dice_key, slot.choice_key = derive(key, _DICE), derive(key, _CHOICES)
    slot.decisions = slot.draws = 0
    slot.observer = NOBODY
    return derive(key, _SEATS)


@compiled
def take_seats(rules: Record, config: Record, slot: Record, turn_by: int, key: int) -> None:
    for seat in range(rules.players):
        role = slot.seating[(seat - turn_by * config.rotate) % rules.players]
        if config.answered_by[role] == POOL:
            drawn, role = fraction(derive(key, seat)), MAX_PLAYERS
            while config.pool_totals[role - MAX_PLAYERS] <= drawn:
                role += 1
        slot.roles[seat] = role


@inlined
def deal(rules: Record, config: Record, slot: Record, state: Record) -> None:
    overwrite(state, rules.initial)
    key = begin_episode(slot)
    turn_by = below(key, rules.players)
    if config.start_share and fraction(derive(key, _WHETHER_TO_START)) < config.start_share:
        number = below(derive(key, _WHICH_START), config.start_count)
        overwrite(state, record_at(config.starts + number * STATE_BYTES, ANY_STATE))
        turn_by = int64(state.mover)
        slot.draws = config.has_levels  # as in `obey`, for the level that is drawn already
    take_seats(rules, config, slot, turn_by, key)


@compiled
def is_initial(rules: Record, state: Record) -> bool:
    differences = 0
    for index in range(STATE_BYTES // 8):
        differences |= word(state, index) ^ word(rules.initial, index)
    return differences == 0


@inlined
def throw_dice(rules: Record, slot: Record, state: Record) -> None:
    if rules.throw_routine and state.phase == CHANCE:
        slot.draws += call(rules.throw_routine, (rules, state, slot.dice_key))
    while state.phase == CHANCE:
        apply(rules, state, draw(rules, state, slot.dice_key))
        slot.draws += 1


@inlined
def choice_key(slot: Record) -> int:
    """The random bits for the decision at hand."""
    return derive(slot.choice_key, slot.decisions)


@inlined
def act(rules: Record, slot: Record, state: Record, action: int) -> None:
    apply(rules, state, action)
    slot.decisions += 1


@inlined
def play_on(rules: Record, config: Record, slot: Record, state: Record) -> bool:
    """Play until the game is over or somebody outside has to act. False if it was stopped."""
    slot.waiting = NOBODY
    while True:
        throw_dice(rules, slot, state)
        if state.phase != DECISION:
            return True
        role = slot.roles[state.mover]
        if config.answered_by[role] == CALLER:
            slot.observer = state.mover
            return True
        bot, key = config.bots[role], choice_key(slot)
        best = best_actions(rules, state, bot, key) if bot.routine else 0
        if config.answered_by[role] == PYTHON and not best:  # it has no shortcut for this decision
            slot.waiting = role
            return True
        action = any_of(key, best)
        if is_stopped():
            return False
        act(rules, slot, state, action)


@inlined
def action_taken(config: Record, slot: Record, state: Record, action: int) -> int:
    """What is played for the caller's action at a decision, or -1 if that forfeits the game."""
    if is_legal(state, action):
        return action
    return -1 if config.illegal_action == LOSE else any_of(choice_key(slot), state.legal)


@inlined
def take_step(rules: Record, config: Record, slot: Record, state: Record, action: int) -> None:
    taken = action_taken(config, slot, state, action)
    slot.illegal = taken != action or taken < 0
    if taken < 0:
        state.phase, state.legal = FORFEITED, 0
    else:
        act(rules, slot, state, taken)


@inlined
def obey(
    rules: Record, config: Record, slot: Record, state: Record, order: int, action: int
) -> bool:
    """Carry out an order. False if the game was over already, and stays so."""
    was_over = state.phase >= WON
    if order != ANSWER and order != LOOK:
        slot.redeals, slot.illegal = 0, False
    if order == DEAL or (order == STEP and was_over and config.autoreset == NEXT_STEP):
        deal(rules, config, slot, state)
        return True
    if order == BEGIN:
        take_seats(rules, config, slot, int64(state.mover), begin_episode(slot))
        # A game's length leaves out one draw for its level, so count one that is already made.
        slot.draws = config.has_levels and not is_initial(rules, state)
    elif order == ANSWER:
        act(rules, slot, state, action)
    elif order == STEP and not was_over:
        take_step(rules, config, slot, state, action)
    return not was_over


@inlined
def observe(rules: Record, config: Record, slot: Record, state: Record, out: Array) -> None:
    if config.observe_routine:
        call(config.observe_routine, (rules, state, slot.observer, out))


@inlined
def expect_row(array: Array, index: int, third: int) -> None:
    """Fetch a third of a row while the slot before it is played. All at once would stall."""
    if array.strides[0] > _SHORT_ROW:
        size = (array.strides[0] // (3 * 64) + 1) * 64
        start = int64(array.ctypes.data) + index * array.strides[0] + third * size
        for offset in range(0, size, 64):
            prefetch(start + offset)


@entry
def run(
    crew: int,
    share: int,
    order: int,
    indices: Array,
    actions: Array,
    game: Array,
    configs: Array,
    slots: Array,
    states: Array,
    legal: Array,
    current_player: Array,
    observation: Array,
    action_mask: Array,
    rewards: Array,
    terminated: Array,
    truncated: Array,
    final_observation: Array,
) -> int:
    """Carry out an order in the slots at `indices`, play on, and write what the caller sees.

    STEP takes the caller's actions and ANSWER those of Python agents. DEAL starts a new game, and
    BEGIN an episode from the position that is already in place. LOOK changes nothing. Rewards and
    flags come in as zeros; they and `final_observation` are written only where a game ends.

    The threads of the `crew` take `share` slots at a time.

    Returns -1, or the slot at which it gave up because the caller never gets to act there.
    """
    given = (share, order, indices, actions, game[0], configs[0], slots, states, legal)
    shown = (current_player, observation, action_mask, rewards, terminated, truncated)
    shares = (len(indices) + share - 1) // share
    return share_out(crew, shares, job(_run_share, (*given, shown, final_observation))) - 1


@compiled
def _run_share(
    number: int,
    thread: int,
    share: int,
    order: int,
    indices: Array,
    actions: Array,
    rules: Record,
    config: Record,
    slots: Array,
    states: Array,
    legal: Array,
    shown: tuple[Array, ...],
    final_observation: Array,
) -> int:
    """Returns 0, or 1 more than the slot at which it gave up."""
    current_player, observation, action_mask, rewards, terminated, truncated = shown
    for place in range(number * share, min((number + 1) * share, len(indices))):
        index = indices[place]
        slot, state = slots[index], states[index]
        expect_row(observation, index + 1, 0)
        goes_on = obey(rules, config, slot, state, order, actions[index])
        expect_row(observation, index + 1, 1)
        while goes_on:
            if not play_on(rules, config, slot, state):
                return 0
            if state.phase == DECISION:
                break
            if slot.observer == NOBODY and config.has_caller:
                slot.redeals += 1
                if slot.redeals == MAX_REDEALS:
                    return index + 1
            else:
                terminated[index] = state.phase != TRUNCATED
                truncated[index] = state.phase == TRUNCATED
                for player in range(rules.players):
                    rewards[index, player] = reward(rules, state, player)
                if config.autoreset != SAME_STEP:
                    break
                if len(final_observation):
                    observe(rules, config, slot, state, final_observation[index])
            deal(rules, config, slot, state)

        expect_row(observation, index + 1, 2)
        if slot.waiting == NOBODY:
            current_player[index] = state.mover if state.phase == DECISION else NOBODY
            legal[index] = state.legal
            write_mask(state.legal, action_mask[index])
            observe(rules, config, slot, state, observation[index])
    return 0


@entry
def first_refused(legal: Array, actions: Array, num_actions: int, must_be_legal: bool) -> int:
    """The first slot at a decision whose action is out of range, or illegal, or else -1.

    It reads the copies of the legal sets that `run` leaves, which lie far closer than the states.
    """
    for index in range(len(legal)):
        allowed = legal[index] if must_be_legal else -1
        if legal[index] and not (
            0 <= actions[index] < num_actions and allowed >> actions[index] & 1
        ):
            return index
    return -1


@entry
def write_choice_keys(slots: Array, keys: Array) -> None:
    for index in range(len(slots)):
        keys[index] = choice_key(slots[index])


@entry
def write_actions_taken(
    configs: Array, slots: Array, states: Array, actions: Array, taken: Array
) -> None:
    """What a STEP with these actions will play in each slot, or -1 where it plays nothing."""
    for index in range(len(slots)):
        taken[index] = -1
        if states[index].phase == DECISION:
            taken[index] = action_taken(configs[0], slots[index], states[index], actions[index])


# One game with no bots, for the AEC environment: fewer arguments make a call four times cheaper.
REFUSED, OVER = -2, -1


@entry
def begin_one(game: Array, slots: Array, states: Array) -> int:
    """Begin an episode from the state in place. Returns the mover, or OVER."""
    begin_episode(slots[0])
    throw_dice(game[0], slots[0], states[0])
    return states[0].mover if states[0].phase == DECISION else OVER


@entry
def step_one(game: Array, slots: Array, states: Array, action: int) -> int:
    """Take an action. Returns the next mover, OVER, or REFUSED if the action is illegal."""
    if not is_legal(states[0], action):
        return REFUSED
    act(game[0], slots[0], states[0], action)
    throw_dice(game[0], slots[0], states[0])
    return states[0].mover if states[0].phase == DECISION else OVER


@entry
def observe_one(
    address: int, game: Array, states: Array, player: int, observation: Array, mask: Array
) -> None:
    call(address, (game[0], states[0], player, observation))
    write_mask(states[0].legal if states[0].mover == player else 0, mask)
