"""The compiled loop that plays games: it begins them, throws the dice, and lets the bots move.

Start reading at `run`.

| Word | Meaning |
|---|---|
| Slot | The place of one game in a batch |
| Caller | The code that steps the batch |
| Seat | A player's number in a game |
| Role | Who sits in a seat: an index into `Batch.seats`, or from MAX_PLAYERS on into the pool |
| To deal | To reset a slot to a new game |

Python passes a single record, such as the rules or the config, as an array of one.
"""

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
CALLER, COMPILED, PYTHON, POOL = range(4)  # who plays a role
STEP, AGENT_STEP, RESET, RESET_TO_STATE, OBSERVE = range(5)  # the commands; see `run`

# The modes by name, and below them as the numbers that CONFIG holds.
AUTORESET_MODES = ("same_step", "next_step", "disabled")
SAME_STEP, NEXT_STEP, DISABLED = range(3)
ILLEGAL_ACTION_MODES = ("raise", "random", "lose")
RAISE, RANDOM, LOSE = range(3)

# The labels by which an episode's key gives its three separate random streams.
_DICE, _CHOICES, _SEATS = range(3)
# Labels within the stream _SEATS. Those below MAX_PLAYERS are for each seat's draw from the pool.
_WHETHER_TO_START = MAX_PLAYERS
_WHICH_START = MAX_PLAYERS + 1

_SHORT_ROW = 512  # bytes; the processor fetches such rows in time by itself
_CACHE_LINE = 64  # bytes

# What a slot holds besides its game's state.
SLOT = np.dtype(
    [
        ("seed", "i8"),
        ("episodes", "i8"),  # begun since the slot was seeded
        ("dice_key", "i8"),  # for this episode's throws
        ("choice_key", "i8"),  # for the agents' random choices in this episode
        ("decisions", "i4"),  # made in this episode
        ("draws", "i4"),  # how many chance nodes this episode has had
        ("redeals", "i4"),  # games that ended unseen since the caller last acted
        ("seating", "i1", MAX_PLAYERS),  # by seat, a role, before rotation and the pool's draw
        ("roles", "i1", MAX_PLAYERS),  # by seat, the role in this episode
        ("observer", "i1"),  # the seat of the caller's latest decision in this episode, or NOBODY
        ("waiting", "i1"),  # the role whose Python agent is to act, or NOBODY
        ("illegal", "?"),  # whether the caller's latest action was illegal
    ],
    align=True,
)

# The settings that all slots share.
CONFIG = np.dtype(
    [
        ("bots", BOT, MAX_ROLES),  # by role
        ("played_by", "i1", MAX_ROLES),  # by role: CALLER, COMPILED, PYTHON or POOL
        ("pool_totals", "f8", MAX_POOL),  # running sums of the pool's weights, up to 1
        ("observe_routine", "i8"),  # an address, or 0 for no observation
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
    """Set up the keys and counters of the slot's next episode. Returns the key for its seating."""
    key = derive(derive(slot.seed, 0), slot.episodes)
    slot.episodes += 1
    slot.dice_key = derive(key, _DICE)
    slot.choice_key = derive(key, _CHOICES)
    slot.decisions = slot.draws = 0
    slot.observer = NOBODY
    return derive(key, _SEATS)


@compiled
def take_seats(rules: Record, config: Record, slot: Record, rotation: int, key: int) -> None:
    """Give each seat its role: turned by `rotation` if the config says so, and drawn for a pool."""
    for seat in range(rules.players):
        # `rotate` is 0 or 1, so the product needs no branch.
        role = slot.seating[(seat - rotation * config.rotate) % rules.players]
        if config.played_by[role] == POOL:
            drawn = fraction(derive(key, seat))
            role = MAX_PLAYERS
            while config.pool_totals[role - MAX_PLAYERS] <= drawn:
                role += 1
        slot.roles[seat] = role


@inlined
def deal(rules: Record, config: Record, slot: Record, state: Record) -> None:
    """Begin a new game, from the initial state or from one of the config's starts."""
    overwrite(state, rules.initial)
    key = begin_episode(slot)
    rotation = below(key, rules.players)
    if config.start_share and fraction(derive(key, _WHETHER_TO_START)) < config.start_share:
        number = below(derive(key, _WHICH_START), config.start_count)
        overwrite(state, record_at(config.starts + number * STATE_BYTES, ANY_STATE))
        rotation = int64(state.mover)
        slot.draws = config.has_levels  # 1 for a level that is drawn already; see `run_command`
    take_seats(rules, config, slot, rotation, key)


@compiled
def is_initial(rules: Record, state: Record) -> bool:
    """Whether a state equals the initial one, byte for byte."""
    differences = 0
    for index in range(STATE_BYTES // 8):
        differences |= word(state, index) ^ word(rules.initial, index)
    return differences == 0


@inlined
def throw_dice(rules: Record, slot: Record, state: Record) -> None:
    """Play chance nodes until a decision or the game's end, and count them in the slot."""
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
    """Play until the game is over, or the caller or a Python agent has to act.

    Returns False if this thread was told to stop.
    """
    slot.waiting = NOBODY
    while True:
        throw_dice(rules, slot, state)
        if state.phase != DECISION:
            return True

        role = slot.roles[state.mover]
        if config.played_by[role] == CALLER:
            slot.observer = state.mover
            return True

        # A Python agent may have a compiled copy of its policy. If that gives no actions, the
        # agent is asked in Python.
        bot = config.bots[role]
        key = choice_key(slot)
        best = best_actions(rules, state, bot, key) if bot.routine else 0
        if config.played_by[role] == PYTHON and not best:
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
    """Play the caller's action, or handle an illegal one as the config says."""
    taken = action_taken(config, slot, state, action)
    slot.illegal = taken != action or taken < 0  # the second test catches the action -1
    if taken < 0:
        state.phase = FORFEITED
        state.legal = 0
    else:
        act(rules, slot, state, taken)


@inlined
def run_command(
    rules: Record, config: Record, slot: Record, state: Record, command: int, action: int
) -> bool:
    """Run a command in one slot. Returns False if there is no game to play on."""
    was_over = state.phase >= WON
    if command != AGENT_STEP and command != OBSERVE:
        slot.redeals = 0
        slot.illegal = False

    if command == RESET or (command == STEP and was_over and config.autoreset == NEXT_STEP):
        deal(rules, config, slot, state)
        return True
    if command == RESET_TO_STATE:
        take_seats(rules, config, slot, int64(state.mover), begin_episode(slot))
        # `Game.length` subtracts the level's draw. This state has its level, so count that draw.
        slot.draws = config.has_levels and not is_initial(rules, state)
    elif command == AGENT_STEP:
        act(rules, slot, state, action)
    elif command == STEP and not was_over:
        take_step(rules, config, slot, state, action)
    return not was_over


@inlined
def observe(rules: Record, config: Record, slot: Record, state: Record, out: Array) -> None:
    """Write what the slot's `observer` sees, unless the batch has no observation."""
    if config.observe_routine:
        call(config.observe_routine, (rules, state, slot.observer, out))


@inlined
def prefetch_third(array: Array, index: int, third: int) -> None:
    """Fetch one third of a row into the cache, while the slot before it is played.

    `third` is 0, 1 or 2. Fetching the whole row at once would stall the processor.
    """
    if array.strides[0] > _SHORT_ROW:
        size = (array.strides[0] // (3 * _CACHE_LINE) + 1) * _CACHE_LINE
        start = int64(array.ctypes.data) + index * array.strides[0] + third * size
        for offset in range(0, size, _CACHE_LINE):
            prefetch(start + offset)


@entry
def run(
    crew: int,
    chunk_size: int,
    command: int,
    indices: Array,
    actions: Array,
    rules_array: Array,
    config_array: Array,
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
    """Run a command in the slots at `indices`, play on, and write what the caller sees.

    | Command | Effect in a slot |
    |---|---|
    | STEP | plays the caller's action |
    | AGENT_STEP | plays the action of the Python agent that the slot waits for |
    | RESET | begins a new game |
    | RESET_TO_STATE | begins an episode from the state that is already in place |
    | OBSERVE | changes nothing |

    The arrays from `legal` on are the outputs, with a row for each slot. `rewards`, `terminated`
    and `truncated` come in as zeros. They and `final_observation` are written only where a game
    ends. `crew` is the address of the threads' shared record. Each takes `chunk_size` slots at
    a time.

    Returns -1, or the index of a slot in which the caller never gets to act.
    """
    rules = rules_array[0]
    config = config_array[0]
    inputs = (chunk_size, command, indices, actions, rules, config, slots, states, legal)
    outputs = (current_player, observation, action_mask, rewards, terminated, truncated)
    chunks = (len(indices) + chunk_size - 1) // chunk_size
    stuck_slot_plus_one = share_out(
        crew, chunks, job(_run_chunk, (*inputs, outputs, final_observation))
    )
    return stuck_slot_plus_one - 1


@compiled
def _run_chunk(
    chunk: int,
    thread: int,
    chunk_size: int,
    command: int,
    indices: Array,
    actions: Array,
    rules: Record,
    config: Record,
    slots: Array,
    states: Array,
    legal: Array,
    outputs: tuple[Array, ...],
    final_observation: Array,
) -> int:
    """Do the work of `run` for one chunk of the slots.

    Returns 0, or else 1 + the index of a slot in which the caller never gets to act.
    """
    current_player, observation, action_mask, rewards, terminated, truncated = outputs
    first = chunk * chunk_size
    end = min((chunk + 1) * chunk_size, len(indices))
    for place in range(first, end):
        index = indices[place]
        slot = slots[index]
        state = states[index]

        prefetch_third(observation, index + 1, 0)
        is_playing = run_command(rules, config, slot, state, command, actions[index])
        prefetch_third(observation, index + 1, 1)

        while is_playing:
            if not play_on(rules, config, slot, state):
                return 0  # stopped, so the result is never read
            if state.phase == DECISION:
                break

            # The game is over. If the caller never acted in it, it is dealt again unreported.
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

        prefetch_third(observation, index + 1, 2)
        if slot.waiting == NOBODY:
            current_player[index] = state.mover if state.phase == DECISION else NOBODY
            legal[index] = state.legal
            write_mask(state.legal, action_mask[index])
            observe(rules, config, slot, state, observation[index])
    return 0


@entry
def first_refused(legal: Array, actions: Array, num_actions: int, must_be_legal: bool) -> int:
    """The first slot at a decision whose action is refused, or else -1.

    An action is refused if it is out of range, or if it is illegal and `must_be_legal`. `legal`
    holds the copies of the legal sets that `run` leaves, which are quicker to read than the states.
    """
    for index in range(len(legal)):
        allowed = legal[index] if must_be_legal else -1  # -1 has every bit set
        if legal[index] and not (
            0 <= actions[index] < num_actions and (allowed >> actions[index]) & 1
        ):
            return index
    return -1


@entry
def write_choice_keys(slots: Array, keys: Array) -> None:
    for index in range(len(slots)):
        keys[index] = choice_key(slots[index])


@entry
def write_actions_taken(
    config_array: Array, slots: Array, states: Array, actions: Array, taken: Array
) -> None:
    """Write what a STEP with these actions will play in each slot, or -1 where it plays nothing."""
    config = config_array[0]
    for index in range(len(slots)):
        taken[index] = -1
        if states[index].phase == DECISION:
            taken[index] = action_taken(config, slots[index], states[index], actions[index])


# One game with no bots, for PettingZoo's AEC loop: fewer arguments make a call much cheaper.
REFUSED, OVER = -2, -1


@entry
def begin_one(rules_array: Array, slots: Array, states: Array) -> int:
    """Begin an episode from the state in place. Returns the mover, or OVER."""
    begin_episode(slots[0])
    throw_dice(rules_array[0], slots[0], states[0])
    return states[0].mover if states[0].phase == DECISION else OVER


@entry
def step_one(rules_array: Array, slots: Array, states: Array, action: int) -> int:
    """Take an action. Returns the next mover, OVER, or REFUSED if the action is illegal."""
    if not is_legal(states[0], action):
        return REFUSED
    act(rules_array[0], slots[0], states[0], action)
    throw_dice(rules_array[0], slots[0], states[0])
    return states[0].mover if states[0].phase == DECISION else OVER


@entry
def observe_one(
    address: int, rules_array: Array, states: Array, player: int, observation: Array, mask: Array
) -> None:
    """Write a player's observation, and its mask, which is empty unless that player is to act."""
    call(address, (rules_array[0], states[0], player, observation))
    write_mask(states[0].legal if states[0].mover == player else 0, mask)
