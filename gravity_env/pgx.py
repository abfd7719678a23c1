"""Our games as Pgx environments, for programs in JAX. See docs/bridges.md.

The rules are not written again in JAX. A step is one callback into the engine, which runs on the
CPU, for all the games of a `vmap` at once.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from gravity_env.engine.interface import Array
from gravity_env.envs.pure_steps import PureSteps, Stepped, states_of
from gravity_env.errors import InputError, brief, needs_extra
from gravity_env.games import as_game
from gravity_env.games.game import Game
from gravity_env.games.state import State, States
from gravity_env.pictures.svg import svg_grid, text_scene
from gravity_env.storage.files import writing

with needs_extra("pgx", "The bridge to Pgx"):
    import jax
    import jax.numpy as jnp
    import pgx

try:
    from jax.experimental.buffer_callback import buffer_callback
except ImportError:  # it is experimental, and only saves time
    buffer_callback = None

__all__ = ["PgxEnv", "PgxState", "make"]

MAX_DRAWN = 64  # games in one picture


def make(game: Game | str | Path, /, observation: str = "board", **options: Any) -> "PgxEnv":
    """A `pgx.Env` for a `Game`, or for anything that `load_game` takes, with its rule options.

    Args:
        observation: the name of one of the game's observations, or a pure function of your own as
            `module:attribute`.
    """
    return PgxEnv(as_game(game, options), observation)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PgxState(pgx.State):  # type: ignore[misc]
    """A game's state in JAX: Pgx's fields, and the engine's record as 32-bit words.

    The state holds no random key, so it reveals nothing about the next throw. A game that is
    stopped at its cap is a draw, and is both `terminated` and `truncated`.
    """

    _words: Any
    _game: Game = field(metadata={"static": True})

    @property
    def env_id(self) -> str:
        return self._game.name

    @property
    def gravity(self) -> State | States:
        """Our own `State`, or for a batch of any shape our `States`, flattened.

        This cannot be read under `jit`.
        """
        words = np.asarray(self._words)
        states = states_of(self._game, words.reshape(-1, words.shape[-1]))
        return states[0] if words.ndim == 1 else states

    def to_svg(self, *, color_theme: str | None = None, scale: float | None = None) -> str:
        """The picture as SVG, or a grid of the first 64 games of a batch.

        `color_theme` is ignored, since the pictures have only one.
        """
        ours = self.gravity
        states = [ours] if isinstance(ours, State) else ours[:MAX_DRAWN]
        scenes = [
            self._game.picture(state) if self._game.has_picture else text_scene(str(state))
            for state in states
        ]
        return svg_grid(scenes, 1.0 if scale is None else scale)

    def save_svg(self, filename: str | Path, **settings: Any) -> None:
        """Write `to_svg(**settings)` to a file."""
        picture = self.to_svg(**settings)
        with writing(Path(filename)) as file:
            file.write(picture)


class PgxEnv(pgx.Env):  # type: ignore[misc]
    """A game as a `pgx.Env`, from `make`. `step` needs a key, for the throws after the action."""

    def __init__(self, game: Game, observation: str = "board"):
        self.gravity = game
        """Our own `Game`."""
        self._observation = observation
        self._steps = PureSteps(game, observation)

        # Compile the engine now, so that a failure is an ordinary error and not one in a callback.
        example = self._steps.blank(1)
        self._steps.deal(example, np.zeros((1, 1), np.uint32))

        shapes = Stepped(*(jax.ShapeDtypeStruct(array.shape[1:], array.dtype) for array in example))
        self._deal = _for_jax(self._steps.deal, shapes)
        self._take_step = _for_jax(self._steps.step, shapes)
        self._observe_words = _for_jax(self._write_observations, shapes.observation)
        _prepare_api_test(self.id)

    @property
    def id(self) -> str:
        return self.gravity.name

    @property
    def version(self) -> str:
        return f"v{self.gravity.version}"

    @property
    def num_players(self) -> int:
        return self.gravity.num_players

    @property
    def num_actions(self) -> int:
        return self.gravity.num_actions

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return self._steps.observation.shape

    def state_from(self, position: State | States | dict[str, Any]) -> PgxState:
        """The `PgxState` for a `State` or a position in plain form. `States` give a batch."""
        game = self.gravity
        if not isinstance(position, State | States):
            position = game.state_from_dict(position)
        if position.game != game:
            raise InputError(f"Expected a State of {game!r}, not of {position.game!r}.")
        states = position if isinstance(position, States) else States.of(game, [position])
        if states.is_chance.any():
            raise InputError("Pgx has no chance nodes: call sample_chance first.")

        stepped = self._steps.blank(len(states))
        self._steps.show(stepped, self._steps.words_of(states))
        batch = jax.vmap(self._new_state)(Stepped(*map(jnp.asarray, stepped)))
        if isinstance(position, States):
            return batch
        return jax.tree.map(lambda array: array[0], batch)

    # Pgx's own `init` and `step` would each call the engine a second time, to observe.
    def init(self, key: Any) -> PgxState:
        """A new game, at its first decision."""
        return self._new_state(self._deal(_key_words(key)))

    def step(self, state: PgxState, action: Any, key: Any = None) -> PgxState:
        """Play an action, and return the state at the next decision or at the game's end.

        A finished game was_over as it is, with no rewards. An illegal action ends the game: its
        player gets -1, and each other player gets 1 / (players - 1).
        """
        words = self._words_of(state)
        action = jnp.asarray(action)
        if action.shape or not jnp.issubdtype(action.dtype, jnp.integer):
            raise InputError(
                f"An action is one integer, not {action.dtype} of shape {action.shape}. "
                "For a batch, use jax.vmap(env.step)."
            )

        was_over = state.terminated | state.truncated
        stepped = self._take_step(words, action, _key_words(key), was_over)
        return self._state(
            stepped,
            terminated=state.terminated | stepped.is_over,
            truncated=state.truncated | stepped.is_truncated,
            step_count=state._step_count + jnp.int32(~was_over),
        )

    def _init(self, key: Any) -> PgxState:
        return self.init(key)

    def _step(self, state: PgxState, action: Any, key: Any) -> PgxState:
        return self.step(state, action, key)

    def _observe(self, state: PgxState, player_id: Any) -> Any:
        # A player out of range is clipped, as JAX clips an index.
        player = jnp.clip(jnp.int32(player_id), 0, self.num_players - 1)
        return self._observe_words(self._words_of(state), player)

    def _write_observations(self, out: Array, words: Array, players: Array) -> None:
        out[...] = states_of(self.gravity, words).observe(self._observation, players)

    def _new_state(self, stepped: Stepped) -> PgxState:
        return self._state(stepped, stepped.is_over, stepped.is_truncated, jnp.int32(0))

    def _state(
        self, stepped: Stepped, terminated: Any, truncated: Any, step_count: Any
    ) -> PgxState:
        return PgxState(
            current_player=stepped.mover,
            observation=stepped.observation,
            rewards=stepped.rewards,
            terminated=terminated,
            truncated=truncated,
            legal_action_mask=stepped.action_mask | terminated,  # Pgx allows all at the end
            _step_count=step_count,
            _words=stepped.words,
            _game=self.gravity,
        )

    def _words_of(self, state: PgxState) -> Any:
        """One state's record, checked first: the engine could crash on a record of other rules."""
        if not isinstance(state, PgxState) or state._game != self.gravity:
            found = state._game if isinstance(state, PgxState) else type(state)
            raise InputError(f"Expected a state of {self.gravity!r}, not of {brief(found)}.")
        if state._words.ndim != 1:
            raise InputError(
                f"This state is a batch of shape {state._words.shape[:-1]}. Use jax.vmap."
            )
        return state._words

    def __reduce__(self) -> tuple[Any, ...]:
        return PgxEnv, (self.gravity, self._observation)


def _key_words(key: Any) -> Any:
    """The 32-bit words of one key, from either `jax.random.key` or `jax.random.PRNGKey`."""
    if key is None:
        raise InputError("This game throws dice, so it needs a key: env.step(state, action, key).")
    words = jax.random.key_data(key)
    if words.ndim != 1:
        raise InputError(f"Expected one key, not a batch of {words.shape[:-1]}. Use jax.vmap.")
    return words


def _for_jax(fill: Callable[..., None], shapes: Any) -> Callable[..., Any]:
    """Wrap `fill(out, *arguments)`, whose arrays have a row for each game, as a JAX function.

    The JAX function takes one game, and returns arrays of these `shapes`. Its first argument must
    have one axis. Under `vmap`, `fill` is called once for all the games.
    """

    def in_place(_context: object, out: Any, *arguments: Any) -> None:
        batch_shape = arguments[0].shape[:-1]  # an axis for each `vmap`

        def as_rows(given: Any) -> Array:
            array = np.asarray(given)
            return array.reshape(math.prod(batch_shape), *array.shape[len(batch_shape) :])

        fill(*jax.tree.map(as_rows, (out, *arguments)))

    def in_new_arrays(*arguments: Any) -> Any:
        batch_shape = arguments[0].shape[:-1]
        out = jax.tree.map(lambda spec: np.empty((*batch_shape, *spec.shape), spec.dtype), shapes)
        in_place(None, out, *arguments)
        return out

    on_any_device = partial(jax.pure_callback, in_new_arrays, shapes, vmap_method="broadcast_all")
    if buffer_callback is None:
        return jax.jit(on_any_device)
    # On the CPU the engine can write straight into JAX's arrays, which about halves a step's time.
    on_the_cpu = buffer_callback(in_place, shapes, vmap_method="broadcast_all")
    return jax.jit(partial(jax.lax.platform_dependent, cpu=on_the_cpu, default=on_any_device))


def _prepare_api_test(name: str) -> None:
    """Let `pgx.api_test` run on a game of this name. Nothing outside that test's module changes.

    That test accepts only the names of Pgx's own games. And from JAX 0.10.1 on, its choice of a
    random action fails on a single mask, even for the games of Pgx 2.6.
    """
    api_test: Any = import_module(pgx.api_test.__module__)
    names = (*get_args(getattr(api_test, "EnvId", None)), name)
    api_test.EnvId = Literal[names]
    api_test.act_randomly = jax.jit(_act_randomly)


def _act_randomly(key: Any, mask: Any) -> Any:
    return jax.random.categorical(key, jnp.where(mask, 0.0, -jnp.inf))
