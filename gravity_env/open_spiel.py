"""Importing this registers both games with OpenSpiel. See docs/bridges.md."""

import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.engine.interface import Array
from gravity_env.errors import InputError, brief, needs_extra, whole_number
from gravity_env.games import as_game, load_game
from gravity_env.games.game import Game
from gravity_env.games.presentation import plain
from gravity_env.games.state import State, States

with needs_extra("open-spiel", "The bridge to OpenSpiel"):
    import pyspiel
    from open_spiel.python.algorithms import mcts

__all__ = ["MCTS", "BotAgent", "SpielGame", "SpielState", "spiel_game"]

_CHANCE, _TERMINAL = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.TERMINAL)
_ROW_MARK = "/"  # OpenSpiel's parameters hold no lists, so a layout is one string


class SpielGame(pyspiel.Game):  # type: ignore[misc]
    """What `pyspiel.load_game` gives. Its parameters are the rule options and `observation`."""

    game_type: ClassVar[Any]
    highest_throw: ClassVar[int]

    def __init__(self, parameters: Mapping[str, Any] | None = None):
        parameters = self.game_type.parameter_specification | dict(parameters or {})
        options = dict(parameters)
        self._observation = options.pop("observation")
        if "layout" in options:
            options["layout"] = options["layout"].split(_ROW_MARK)
        self.gravity: Game = load_game(self.game_type.short_name, **options)
        """Our own `Game`."""
        game = self.gravity
        game.observation(self._observation)
        info = pyspiel.GameInfo(
            num_distinct_actions=game.num_actions,
            max_chance_outcomes=max(self.highest_throw + 1, len(game.levels)),
            num_players=game.num_players,
            min_utility=-1 / (game.num_players - 1),
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=self._longest(game.options),
        )
        super().__init__(self.game_type, info, parameters)

    @staticmethod
    def _longest(options: Any) -> int:
        """A bound on the decisions in a game, which OpenSpiel takes for the chance nodes too."""
        raise NotImplementedError

    def new_initial_state(self) -> "SpielState":
        return SpielState(self, self.gravity.initial_state())

    def state_from(self, position: State | dict[str, Any]) -> "SpielState":
        """One of our states, or a position in plain form, with an empty history."""
        state = position if isinstance(position, State) else self.gravity.state_from_dict(position)
        if state.game != self.gravity:
            raise InputError(f"Expected a State of {self.gravity!r}, not of {state.game!r}.")
        return SpielState(self, state)

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> "_Observer":
        if isinstance(iig_obs_type, dict):  # with no type, OpenSpiel passes the parameters first
            iig_obs_type, params = None, iig_obs_type
        if params:
            raise InputError(
                f"An observer takes no parameters, not {brief(params)}: "
                "give the game the parameter `observation`."
            )
        return _Observer(self.gravity, self._observation, iig_obs_type)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.get_parameters(),)


class SpielState(pyspiel.State):  # type: ignore[misc]
    """One of our states, for OpenSpiel. A game that is stopped at its cap is a draw."""

    def __init__(self, game: SpielGame, state: State):
        super().__init__(game)
        self.gravity = state
        """Our own `State`, on which our agents act."""

    def current_player(self) -> int:
        if (player := self.gravity.current_player) is not None:
            return player
        return _CHANCE if self.gravity.is_chance else _TERMINAL

    def is_terminal(self) -> bool:
        return self.current_player() == _TERMINAL

    def returns(self) -> list[float]:
        return list(self.gravity.returns)

    def chance_outcomes(self) -> list[tuple[int, float]]:
        first = self._first_outcome()
        return [(outcome - first, chance) for outcome, chance in self.gravity.chance_outcomes()]

    def _legal_actions(self, player: int) -> list[int]:
        return self.gravity.legal_actions()

    def _apply_action(self, action: int) -> None:
        self.gravity = self.gravity.apply(action + self._first_outcome())

    def _action_to_string(self, player: int, action: int) -> str:
        """OpenSpiel wants a different text for each, and may ask for one that is not legal now."""
        state, words = self.gravity, ""
        if player == self.current_player() and action in self.legal_actions():
            words = state.game.describe(state, action + self._first_outcome())
        number = f"{'outcome' if player == _CHANCE else 'action'} {action}"
        return f"{number}: {words}" if words else number

    def _first_outcome(self) -> int:
        """OpenSpiel's masks span the outcomes from 0, so levels count from `start_level`."""
        game = self.gravity.game
        return game.levels.start if game.levels and self.gravity == game.initial_state() else 0

    def __str__(self) -> str:
        """The picture, and the position: OpenSpiel's algorithms tell states apart by this text."""
        return f"{self.gravity}\n{_position(self.gravity)}"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.get_game(), self.serialize())


def _restored(game: SpielGame, text: str) -> SpielState:
    return game.deserialize_state(text)


def _position(state: State) -> str:
    return json.dumps(plain(state))


class _Observer:
    """Everything is public, so one who is shown only what is private sees nothing."""

    def __init__(self, game: Game, observation: str, kind: Any):
        self._observation = observation
        self._is_blind = kind is not None and not kind.public_info
        self._recalls = kind is not None and kind.perfect_recall
        self.tensor: Array | None = None
        self.dict: dict[str, Array] = {}
        if not (self._is_blind or self._recalls):
            self.dict["observation"] = np.zeros(game.observation(observation).shape, np.float32)
            self.tensor = self.dict["observation"].reshape(-1)

    def set_from(self, state: SpielState, player: int) -> None:
        if self.tensor is not None:
            self.tensor[:] = state.gravity.observe(player, self._observation).ravel()

    def string_from(self, state: SpielState, player: int) -> str:
        if self._is_blind:
            return ""
        position = _position(state.gravity)
        return f"{state.history_str()}\n{position}" if self._recalls else position


def _parameters(game: Game) -> dict[str, Any]:
    return {
        name: _ROW_MARK.join(value) if isinstance(value, list) else value
        for name, value in game.options_dict().items()
    }


def _game_type(name: str) -> Any:
    game, kinds = load_game(name), pyspiel.GameType
    players = game.usual_choices.get("players", [game.num_players])
    return pyspiel.GameType(
        short_name=game.name,
        long_name=game.title,
        dynamics=kinds.Dynamics.SEQUENTIAL,
        chance_mode=kinds.ChanceMode.EXPLICIT_STOCHASTIC,
        information=kinds.Information.PERFECT_INFORMATION,
        utility=kinds.Utility.ZERO_SUM,
        reward_model=kinds.RewardModel.TERMINAL,
        max_num_players=max(players),
        min_num_players=min(players),
        provides_information_state_string=True,
        provides_information_state_tensor=False,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=_parameters(game) | {"observation": "board"},
    )


class _GainingGravity(SpielGame):
    game_type, highest_throw = _game_type("gaining_gravity"), 66

    @staticmethod
    def _longest(options: Any) -> int:
        return (2 * options.sets_to_win - 1) * options.max_turns * 2  # a turn has two legs


class _GravityDelta(SpielGame):
    game_type, highest_throw = _game_type("gravity_delta"), 12

    @staticmethod
    def _longest(options: Any) -> int:
        return 2 + options.max_rounds * options.players * 2  # the level, the starter and the dice


_KINDS = {f"{kind.game_type.short_name}_v0": kind for kind in (_GainingGravity, _GravityDelta)}
for _kind in _KINDS.values():
    pyspiel.register_game(_kind.game_type, _kind)


def spiel_game(game: Game | str, observation: str = "board") -> SpielGame:
    """OpenSpiel's game for one of ours, or for anything that `load_game` takes."""
    game = as_game(game, {})
    if game.reference not in _KINDS:
        raise InputError(f"{game!r} is not bridged to OpenSpiel: only {' and '.join(_KINDS)} are.")
    return _KINDS[game.reference](_parameters(game) | {"observation": observation})


class BotAgent(Agent):
    """An OpenSpiel bot as one of our agents.

    `make_bot(spiel_game, seed)` is called for each decision, so that a result does not depend on
    the order in which the arena plays its games. The bot sees a state with no history.
    """

    slow = True

    def __init__(
        self,
        game: Game,
        make_bot: Callable[[SpielGame, int], Any],
        name: str | None = None,
        observation: str = "board",
    ):
        super().__init__(game, name)
        self._make_bot, self._spiel = make_bot, spiel_game(game, observation)

    def choose(self, states: States, keys: Array) -> Array:
        return np.array(list(map(self._ask, states, keys.tolist())), np.int64)

    def _ask(self, state: State, key: int) -> int:
        return self._make_bot(self._spiel, key % 2**31).step(self._spiel.state_from(state))


class MCTS(BotAgent):
    """OpenSpiel's `MCTSBot` with random rollouts: the agent `gravity_env.open_spiel:MCTS`."""

    def __init__(self, game: Game, simulations: int = 100, rollouts: int = 1, uct_c: float = 2.0):
        # The first simulation only values the root, and leaves no action to choose.
        self._simulations = whole_number("simulations", simulations, 2, 10**9)
        self._rollouts = whole_number("rollouts", rollouts, 1, 10**9)
        if not (isinstance(uct_c, int | float) and 0 <= uct_c < np.inf):
            raise InputError(f"uct_c must be a number of at least 0, not {brief(uct_c)}.")
        self._uct_c = uct_c
        super().__init__(game, self._bot)

    def _bot(self, game: SpielGame, seed: int) -> Any:
        """The bot written in Python: the one in C++ crashes on any Python game."""
        rng = np.random.RandomState(seed)
        evaluator = mcts.RandomRolloutEvaluator(self._rollouts, rng)
        return mcts.MCTSBot(game, self._uct_c, self._simulations, evaluator, random_state=rng)
