"""The checks of `check_game` on all that is built on a game's rules. Each takes sample states."""

import json
import math
import pickle
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gravity_env.agents.bot import Bot, bot_kinds
from gravity_env.checking.rule_checks import require, run_read_only
from gravity_env.engine.interface import MAX_PLAYERS, observe_each, run_routine
from gravity_env.engine.sparse_network import INPUTS, MAX_UNITS
from gravity_env.envs.batch import Batch
from gravity_env.errors import InputError, brief
from gravity_env.games import as_game
from gravity_env.games.afterstates import afterstates_of
from gravity_env.games.game import Game
from gravity_env.games.landings import LandingReader
from gravity_env.games.presentation import apply_within_set
from gravity_env.games.state import State, States
from gravity_env.games.wording import can_be_told_apart
from gravity_env.pictures.svg import svg

Check = Callable[[Game, Sequence[State]], None]

MARGIN = 4096  # floats on each side of an observation, which its routine must leave alone
UNWRITTEN = np.float32(-1.2345e37)  # fills a buffer, to show which entries a routine wrote
MAX_DESCRIBED = 1000  # outcomes of one chance node; a draw among levels can have far more
SLOW_BOT_DECISIONS = 5  # how many decisions a slow bot is checked on
PICTURES = 50  # about how many states are drawn
BATCH_SLOTS = 8
BATCH_STEPS = 300


def checks_for(game: Game) -> dict[str, Check]:
    """The checks by the name of their part. An optional part is included if the game has it."""
    checks: dict[str, Check | None] = {
        "throw_routine": _check_throw if game.throw_routine else None,
        "positions": _check_positions,
        **{
            f"observation {name!r}": partial(_check_observation, name) for name in game.observations
        },
        "estimate_routine": _check_estimate if game.estimate_routine else None,
        **{f"bot {name!r}": partial(_check_bot, name) for name in game.bots},
        "words": _check_words,
        "picture": _check_picture if game.has_picture else None,
        "afterstates": _check_afterstates if game.afterstates else None,
        "landings": _check_landings if game.landings else None,
        "options": _check_options,
        "pickling": _check_pickling,
        "batch": _check_batch,
    }
    return {part: check for part, check in checks.items() if check}


def _check_throw(game: Game, states: Sequence[State]) -> None:
    """`throw_routine` must match drawing and applying the chance nodes one by one."""
    assert game.throw_routine
    for key, start in enumerate(state for state in states if state.is_chance):
        array = start.to_array()
        count = run_routine(game.throw_routine.address, game.rules, array, key)

        state = start
        drawn = 0
        while state.is_chance and drawn < count:
            state = state.apply(state.outcome_for(key))
            drawn += 1
        require(drawn == count, f"it counts {count} chance nodes, of {drawn}", start)
        require(
            State.unchecked(game, array) == state,
            "it differs from draw_routine and apply_routine",
            start,
        )


def _check_positions(game: Game, states: Sequence[State]) -> None:
    """A position must come back from JSON as the same state, byte for byte."""
    for state in (state for state in states if not state.is_chance):
        position = json.loads(json.dumps(state.to_dict()))
        try:
            read_back = game.state_from_dict(position)
        except InputError as error:
            require(False, f"read_position refuses what write_position gave ({error})", state)
        is_kept = read_back.to_dict() == state.to_dict()
        require(
            is_kept, f"a position changes when it is read back, to {read_back.to_dict()}", state
        )

        first, second = state.to_record(), read_back.to_record()
        differing = [name for name in first.dtype.names if np.any(first[name] != second[name])]
        require(
            read_back == state,
            f"equal positions must have equal bytes, but {', '.join(differing) or 'the padding'} "
            "differs once the position is read back. Clear what is stale, or write it too",
            state,
        )


def _check_observation(name: str, game: Game, states: Sequence[State]) -> None:
    """The routine must write all its entries and no others, each finite and within the bound."""
    observation = game.observation(name)
    size = observation.floats_written
    for state in states:
        for player in range(game.num_players):
            array = state.to_array()
            out = np.full((1, size + 2 * MARGIN), UNWRITTEN)
            inside = out[0, MARGIN:-MARGIN]
            observe_each(
                observation.routine.address, game.rules, array, np.array([player]), inside[None]
            )
            require(State.unchecked(game, array) == state, "it changes the state", state)

            unwritten = np.flatnonzero(inside == UNWRITTEN)
            is_contained = (out != UNWRITTEN).sum() == size - len(unwritten)
            require(is_contained, f"it writes past its size of {size}", state)
            require(not unwritten.size, f"it leaves entries {unwritten[:8]} unwritten", state)

            seen = observation.shown(inside[None])[0]
            require(
                seen.shape == observation.shape,
                f"its shape is {seen.shape}, not {observation.shape}",
            )
            is_in_bounds = np.isfinite(seen) & (np.abs(seen) <= observation.bound)
            for index in np.flatnonzero(~is_in_bounds):
                wanted = f"a finite number within its bound of {observation.bound:g}"
                require(
                    False, f"entry {index} is {seen.flat[index]:g}, and must be {wanted}", state
                )


def _check_estimate(game: Game, states: Sequence[State]) -> None:
    assert game.estimate_routine
    for state in _after_moves(states, State.apply):
        out = np.full(MARGIN, UNWRITTEN)
        run_read_only(game.estimate_routine, state, out.ctypes.data, "it")
        require((out[MAX_PLAYERS:] == UNWRITTEN).all(), "it writes past the players", state)
        is_sound = (np.abs(out[: game.num_players]) <= 1 + 1e-5).all()
        require(is_sound, "it must give each player a reward from -1 to 1", state)


def _check_bot(name: str, game: Game, states: Sequence[State]) -> None:
    """The bot must leave the state alone, and its best actions must be legal."""
    kind = bot_kinds(game)[name]
    bot = Bot(game, name)
    decisions = [state for state in states if state.legal_actions()]
    if kind.slow:
        decisions = decisions[:SLOW_BOT_DECISIONS]

    for state in decisions:
        asked = States.of(game, [state])
        bot.choose(asked, np.zeros(1, np.int64))
        require(asked[0] == state, "it changes the state: work on a clone(state)", state)
        best = bot.best_actions(state)
        legal = state.legal_actions()
        is_legal = best and set(best) <= set(legal)
        require(is_legal, f"it must give a bit set of actions among {legal}, not {best}", state)


def _check_words(game: Game, states: Sequence[State]) -> None:
    """The rules, moves and states must be described in text, and each action's notation differ."""
    rules = game.rules_in_brief()
    is_list = isinstance(rules, list) and all(isinstance(line, str) for line in rules)
    require(is_list, f"rules_in_brief must give a list of str, not {brief(rules)}")
    for state in states:
        moves = state.legal_actions() or [move for move, _ in state.chance_outcomes()]
        stride = 1 + len(moves) // MAX_DESCRIBED
        for move in moves[::stride]:
            require(isinstance(game.describe(state, move), str), "describe must give a str", state)
        is_text = state.is_chance or isinstance(game.draw_text(state), str)
        require(is_text, "draw_text must give a str", state)
        notations = [game.wording.notation(state, action) for action in state.legal_actions()]
        why = f"wording.notation must give each action words of its own, not {brief(notations)}"
        require(can_be_told_apart(notations), why, state)


def _check_picture(game: Game, states: Sequence[State]) -> None:
    stride = max(1, len(states) // PICTURES)
    for state in states[::stride]:
        scene = game.picture(state)
        svg(scene)  # which raises if a shape cannot be drawn
        is_legal = set(scene.spots) <= set(state.legal_actions())
        require(is_legal, "it has spots for an action that is illegal", state)


def _check_afterstates(game: Game, states: Sequence[State]) -> None:
    afterstates = afterstates_of(game)
    require(afterstates.active < MAX_UNITS, f"active must be below {MAX_UNITS}")
    sums_to_one = not afterstates.throws or math.isclose(
        sum(chance for _, chance in afterstates.throws), 1
    )
    require(sums_to_one, "the chances of throws must sum to 1")
    for state in _after_moves(states, apply_within_set):
        inputs = np.zeros(2, INPUTS)  # the second is a margin
        size = run_read_only(afterstates.encode, state, inputs.ctypes.data, "encode")
        require(
            size == afterstates.size,
            f"encode returns {size}, but size is {afterstates.size}",
            state,
        )
        count = inputs[0]["count"]
        require(count <= afterstates.active, f"encode sets {count} inputs, more than active", state)
        indices = inputs[0]["index"][:count]
        values = inputs[0]["value"][:count]
        is_sound = ((indices >= 0) & (indices < size) & np.isfinite(values)).all()
        require(is_sound, "encode sets an input past its size, or to NaN or an infinity", state)


def _check_landings(game: Game, states: Sequence[State]) -> None:
    """The inputs must be finite. The reader itself refuses bad indices and missing landings."""
    assert game.landings
    reader = LandingReader(game)
    for state in (state for state in states if state.legal_actions()):
        single = States.of(game, [state])
        seen = single.observe(game.landings.observation).reshape(1, -1)
        bags = reader.read(seen, np.arange(1), single.action_mask)
        is_finite = np.isfinite(bags.boards.values).all() & np.isfinite(bags.landings.values).all()
        require(is_finite, "read sets an input to NaN or an infinity", state)


def _check_options(game: Game, states: Sequence[State]) -> None:
    options = json.loads(json.dumps(game.options_dict()))
    require(as_game(game, options) == game, f"{options} gives another game when it is read back")
    for option in (*game.episode_options, *game.usual_choices):
        require(option in options, f"episode_options or usual_choices names the unknown {option!r}")


def _check_pickling(game: Game, states: Sequence[State]) -> None:
    why = "define the class at the top level of a module"
    require("<locals>" not in game.reference, f"no other process could find it: {why}")
    require(pickle.loads(pickle.dumps(states)) == states, "states differ after pickle.loads")


def _check_batch(game: Game, states: Sequence[State]) -> None:
    """The compiled loop and `State` must play the same game from the same dice."""
    batch = Batch(game, BATCH_SLOTS, 0, autoreset="disabled")
    rng = np.random.default_rng(0)
    step = batch.reset()
    twins = [game.initial_state()] * BATCH_SLOTS  # each slot's game, played through `State`
    for _ in range(BATCH_STEPS):
        # A random legal action: the noise is too small to lift an illegal one above a legal one.
        actions = (step.action_mask + rng.random(step.action_mask.shape) / 2).argmax(axis=1)
        for slot, (state, key) in enumerate(zip(batch.states, batch.dice_keys, strict=True)):
            while twins[slot].is_chance:
                twins[slot] = twins[slot].apply(twins[slot].outcome_for(key))
            require(twins[slot] == state, "it comes to another state than State.apply", state)
            if state.legal_actions():
                is_same = np.array_equal(step.observation[slot], state.observe())
                require(is_same, "it shows another observation than State.observe", state)
                twins[slot] = state.apply(actions[slot])
        step = batch.step(actions)
    require(np.shape(batch.lengths) == (BATCH_SLOTS,), "length must give one number for each game")


def _after_moves(states: Sequence[State], move: Callable[[State, int], State]) -> list[State]:
    """The chance nodes that `move` leads to, with the first legal action of each decision."""
    after = (move(state, action) for state in states for action in state.legal_actions()[:1])
    return [state for state in after if state.is_chance]
