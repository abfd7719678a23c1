"""The checks of `check_game` on all that is built on a game's rules. Each takes some states."""

import json
import math
import pickle
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gravity_env.agents.bot import Bot, bot_kinds
from gravity_env.checking.rule_checks import ask, require
from gravity_env.engine.interface import MAX_PLAYERS, observe_each, run_routine
from gravity_env.engine.sparse_network import INPUTS, MAX_UNITS
from gravity_env.envs.batch import Batch
from gravity_env.errors import InputError, brief
from gravity_env.games import as_game
from gravity_env.games.afterstates import afterstates_of
from gravity_env.games.game import Game
from gravity_env.games.landings import LandingReader
from gravity_env.games.presentation import within_set
from gravity_env.games.state import State, States
from gravity_env.games.wording import can_be_told_apart
from gravity_env.pictures.svg import svg

Check = Callable[[Game, Sequence[State]], None]

MARGIN = 4096  # floats on each side of an observation, which its routine must leave alone
UNWRITTEN = np.float32(-1.2345e37)
MOST_DESCRIBED = 1000  # outcomes of one chance node; a draw among levels can have far more
FEW, SLOTS, STEPS = 5, 8, 300


def checks_for(game: Game) -> dict[str, Check]:
    """By the part's name. An optional part is there only if the game has it."""
    checks: dict[str, Check | None] = {
        "throw_routine": _throw if game.throw_routine else None,
        "positions": _positions,
        **{f"observation {name!r}": partial(_observation, name) for name in game.observations},
        "estimate_routine": _estimate if game.estimate_routine else None,
        **{f"bot {name!r}": partial(_bot, name) for name in game.bots},
        "words": _words,
        "picture": _picture if game.has_picture else None,
        "afterstates": _afterstates if game.afterstates else None,
        "landings": _landings if game.landings else None,
        "options": _options,
        "pickling": _pickling,
        "batch": _batch,
    }
    return {part: check for part, check in checks.items() if check}


def _throw(game: Game, states: Sequence[State]) -> None:
    assert game.throw_routine
    for key, start in enumerate(state for state in states if state.is_chance):
        array, state = start.to_array(), start
        count, drawn = run_routine(game.throw_routine.address, game.rules, array, key), 0
        while state.is_chance and drawn < count:
            state, drawn = state.apply(state.outcome_for(key)), drawn + 1
        require(drawn == count, f"it counts {count} chance nodes, of {drawn}", start)
        require(
            State.unchecked(game, array) == state,
            "it differs from draw_routine and apply_routine",
            start,
        )


def _positions(game: Game, states: Sequence[State]) -> None:
    for state in (state for state in states if not state.is_chance):
        position = json.loads(json.dumps(state.to_dict()))
        try:
            again = game.state_from_dict(position)
        except InputError as error:
            require(False, f"read_position refuses what write_position gave ({error})", state)
        is_kept = again.to_dict() == state.to_dict()
        require(is_kept, f"a position changes when it is read back, to {again.to_dict()}", state)
        first, second = state.to_record(), again.to_record()
        differ = [name for name in first.dtype.names if np.any(first[name] != second[name])]
        require(
            again == state,
            f"equal positions must have equal bytes, but {', '.join(differ) or 'the padding'} "
            "differs once the position is read back. Clear what is stale, or write it too",
            state,
        )


def _observation(name: str, game: Game, states: Sequence[State]) -> None:
    kind = game.observation(name)
    size = kind.floats_written
    for state in states:
        for player in range(game.num_players):
            out, array = np.full((1, size + 2 * MARGIN), UNWRITTEN), state.to_array()
            inside = out[0, MARGIN:-MARGIN]
            observe_each(kind.routine.address, game.rules, array, np.array([player]), inside[None])
            require(State.unchecked(game, array) == state, "it changes the state", state)
            unwritten = np.flatnonzero(inside == UNWRITTEN)
            is_contained = (out != UNWRITTEN).sum() == size - len(unwritten)
            require(is_contained, f"it writes past its size of {size}", state)
            require(not unwritten.size, f"it leaves entries {unwritten[:8]} unwritten", state)
            seen = kind.shown(inside[None])[0]
            require(seen.shape == kind.shape, f"its shape is {seen.shape}, not {kind.shape}")
            for at in np.flatnonzero(~(np.isfinite(seen) & (np.abs(seen) <= kind.bound))):
                wanted = f"a finite number within its bound of {kind.bound:g}"
                require(False, f"entry {at} is {seen.flat[at]:g}, and must be {wanted}", state)


def _estimate(game: Game, states: Sequence[State]) -> None:
    assert game.estimate_routine
    for state in _after_moves(states, State.apply):
        out = np.full(MARGIN, UNWRITTEN)
        ask(game.estimate_routine, state, out.ctypes.data, "it")
        require((out[MAX_PLAYERS:] == UNWRITTEN).all(), "it writes past the players", state)
        is_sound = (np.abs(out[: game.num_players]) <= 1 + 1e-5).all()
        require(is_sound, "it must give each player a reward from -1 to 1", state)


def _bot(name: str, game: Game, states: Sequence[State]) -> None:
    kind = bot_kinds(game)[name]
    bot, decisions = Bot(game, name), [state for state in states if state.legal_actions()]
    for state in decisions[: FEW if kind.slow else None]:
        asked = States.of(game, [state])
        bot.choose(asked, np.zeros(1, np.int64))
        require(asked[0] == state, "it changes the state: work on a clone(state)", state)
        best, legal = bot.best_actions(state), state.legal_actions()
        is_legal = best and set(best) <= set(legal)
        require(is_legal, f"it must give a bit set of actions among {legal}, not {best}", state)


def _words(game: Game, states: Sequence[State]) -> None:
    rules = game.rules_in_brief()
    is_list = isinstance(rules, list) and all(isinstance(line, str) for line in rules)
    require(is_list, f"rules_in_brief must give a list of str, not {brief(rules)}")
    for state in states:
        moves = state.legal_actions() or [move for move, _ in state.chance_outcomes()]
        for move in moves[:: 1 + len(moves) // MOST_DESCRIBED]:
            require(isinstance(game.describe(state, move), str), "describe must give a str", state)
        is_text = state.is_chance or isinstance(game.draw_text(state), str)
        require(is_text, "draw_text must give a str", state)
        notations = [game.wording.notation(state, action) for action in state.legal_actions()]
        why = f"wording.notation must give each action words of its own, not {brief(notations)}"
        require(can_be_told_apart(notations), why, state)


def _picture(game: Game, states: Sequence[State]) -> None:
    for state in states[:: max(1, len(states) // 50)]:
        svg(scene := game.picture(state))
        is_legal = set(scene.spots) <= set(state.legal_actions())
        require(is_legal, "it has spots for an action that is illegal", state)


def _afterstates(game: Game, states: Sequence[State]) -> None:
    own = afterstates_of(game)
    require(own.active < MAX_UNITS, f"active must be below {MAX_UNITS}")
    is_whole = not own.throws or math.isclose(sum(chance for _, chance in own.throws), 1)
    require(is_whole, "the chances of throws must sum to 1")
    for state in _after_moves(states, within_set):
        inputs = np.zeros(2, INPUTS)  # the second is a margin
        size = ask(own.encode, state, inputs.ctypes.data, "encode")
        require(size == own.size, f"encode returns {size}, but size is {own.size}", state)
        count = inputs[0]["count"]
        require(count <= own.active, f"encode sets {count} inputs, more than active", state)
        index, value = inputs[0]["index"][:count], inputs[0]["value"][:count]
        is_sound = ((index >= 0) & (index < size) & np.isfinite(value)).all()
        require(is_sound, "encode sets an input past its size, or to NaN or an infinity", state)


def _landings(game: Game, states: Sequence[State]) -> None:
    """The reader itself refuses an index out of range, and an action with no landing."""
    assert game.landings
    reader = LandingReader(game)
    for state in (state for state in states if state.legal_actions()):
        one = States.of(game, [state])
        seen = one.observe(game.landings.observation).reshape(1, -1)
        found = reader.read(seen, np.arange(1), one.action_mask)
        is_finite = (
            np.isfinite(found.boards.values).all() & np.isfinite(found.landings.values).all()
        )
        require(is_finite, "read sets an input to NaN or an infinity", state)


def _options(game: Game, states: Sequence[State]) -> None:
    options = json.loads(json.dumps(game.options_dict()))
    require(as_game(game, options) == game, f"{options} gives another game when it is read back")
    for option in (*game.episode_options, *game.usual_choices):
        require(option in options, f"episode_options or usual_choices names the unknown {option!r}")


def _pickling(game: Game, states: Sequence[State]) -> None:
    why = "define the class at the top level of a module"
    require("<locals>" not in game.reference, f"no other process could find it: {why}")
    require(pickle.loads(pickle.dumps(states)) == states, "states differ after pickle.loads")


def _batch(game: Game, states: Sequence[State]) -> None:
    """The compiled loop and `State` play the same game from the same dice."""
    batch = Batch(game, SLOTS, 0, autoreset="disabled")
    rng = np.random.default_rng(0)
    step = batch.reset()
    twins = [game.initial_state()] * SLOTS
    for _ in range(STEPS):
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
    require(np.shape(batch.lengths) == (SLOTS,), "length must give one number for each game")


def _after_moves(states: Sequence[State], move: Callable[[State, int], State]) -> list[State]:
    """The chance nodes that an action leads to."""
    after = (move(state, action) for state in states for action in state.legal_actions()[:1])
    return [state for state in after if state.is_chance]
