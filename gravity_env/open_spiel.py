"""Our games as OpenSpiel's, and its bots as our agents. See docs/bridges.md.

Importing this registers every game that is known by then. `spiel_game` registers any other.
"""

import json
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, ClassVar
from urllib.parse import quote, unquote

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.engine.interface import MAX_PLAYERS, Array
from gravity_env.errors import InputError, brief, needs_extra, whole_number
from gravity_env.games import as_game
from gravity_env.games.game import Game
from gravity_env.games.registration import build, kinds
from gravity_env.games.state import State, States
from gravity_env.games.storage import write_fields

with needs_extra("open-spiel", "The bridge to OpenSpiel"):
    import pyspiel
    from open_spiel.python.algorithms import mcts

__all__ = ["MCTS", "BotAgent", "SpielGame", "SpielState", "spiel_game"]

_CHANCE, _TERMINAL = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.TERMINAL)
_OUTSIDE = "gravity_env_"  # begins the name of a user's game, since OpenSpiel has its own `pig`
# OpenSpiel's parameters are numbers, booleans and strings, so other options are written as strings.
_ITEM_MARK = "/"  # lies between the items of a list, such as the rows of a layout
_JSON = "json:"  # begins any other value, which is percent-encoded JSON


class SpielGame(pyspiel.Game):  # type: ignore[misc]
    """What `pyspiel.load_game` gives. Its parameters are the rule options and `observation`."""

    game_type: ClassVar[Any]
    default: ClassVar[Game]  # ours, with its default options

    def __init__(self, parameters: Mapping[str, Any] | None = None):
        parameters = self.game_type.parameter_specification | dict(parameters or {})
        self._observation = parameters["observation"]
        defaults = self.default.options_dict()
        options = {
            name: _as_option(value, defaults.get(name))
            for name, value in parameters.items()
            if name != "observation"
        }
        self.gravity: Game = build(type(self.default), options)
        """Our own `Game`."""
        game = self.gravity
        game.observation(self._observation)  # refuses an unknown one
        info = pyspiel.GameInfo(
            num_distinct_actions=game.num_actions,
            max_chance_outcomes=max(game.max_outcome + 1, len(game.levels)),
            num_players=game.num_players,
            min_utility=-1 / (game.num_players - 1),
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=game.max_moves,
        )
        super().__init__(self.game_type, info, parameters)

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
        return spiel_game, (self.gravity, self._observation)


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
        outcomes = [(outcome - first, chance) for outcome, chance in self.gravity.chance_outcomes()]
        highest = max((outcome for outcome, _ in outcomes), default=0)
        if highest >= self.get_game().max_chance_outcomes():  # OpenSpiel would write past a mask
            raise InputError(
                f"{self.gravity.game.title} has the chance outcome {highest:,}. For OpenSpiel, set "
                "max_outcome in its class to the highest that there is."
            )
        return outcomes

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
    """The position as JSON. A chance node has none, so its fields stand in."""
    return json.dumps(write_fields(state.to_record()) if state.is_chance else state.to_dict())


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


def _as_parameter(value: Any, default: Any) -> Any:
    """An option as OpenSpiel can hold it. `default` is that option's default."""
    is_native = isinstance(value, bool | int | float | str) and type(value) is type(default)
    if is_native and not str(value).startswith(_JSON):
        return value
    if isinstance(value, list) and isinstance(default, list) and _are_words(value):
        return _ITEM_MARK.join(value)
    return _JSON + quote(json.dumps(value))


def _as_option(parameter: Any, default: Any) -> Any:
    """The inverse of `_as_parameter`."""
    if not isinstance(parameter, str):
        return parameter
    if parameter.startswith(_JSON):
        return json.loads(unquote(parameter.removeprefix(_JSON)))
    return parameter.split(_ITEM_MARK) if isinstance(default, list) else parameter


def _are_words(items: list[Any]) -> bool:
    return bool(items) and all(isinstance(item, str) and _ITEM_MARK not in item for item in items)


def _parameters(game: Game, default: Game, observation: str) -> dict[str, Any]:
    defaults = default.options_dict()
    options = game.options_dict().items()
    parameters = {name: _as_parameter(value, defaults[name]) for name, value in options}
    return parameters | {"observation": observation}


def _game_type(game: Game) -> Any:
    """What OpenSpiel's registry knows of a game, given that game with its default options."""
    name = game.id if game.version else game.name
    players = game.usual_choices.get("players", (2, MAX_PLAYERS))
    if isinstance(getattr(type(game), "num_players", None), int):  # no option changes it
        players = (game.num_players,)
    return pyspiel.GameType(
        short_name=_OUTSIDE + name if game.code else name,
        long_name=game.title,
        dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
        chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
        information=pyspiel.GameType.Information.PERFECT_INFORMATION,
        utility=pyspiel.GameType.Utility.ZERO_SUM,
        reward_model=pyspiel.GameType.RewardModel.TERMINAL,
        max_num_players=max(players),
        min_num_players=min(players),
        provides_information_state_string=True,
        provides_information_state_tensor=False,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=_parameters(game, game, "board"),
    )


@cache
def _registered(kind: type[Game]) -> type[SpielGame]:
    """The class that OpenSpiel has for one of ours. The first call registers it."""
    our_default = build(kind, {})

    class Bridged(SpielGame):
        default = our_default
        game_type = _game_type(our_default)

    pyspiel.register_game(Bridged.game_type, Bridged)
    return Bridged


for _kind in kinds.values():
    _registered(_kind)


def spiel_game(game: Game | str, observation: str = "board") -> SpielGame:
    """OpenSpiel's game for any `Game`, or for anything that `load_game` takes.

    From then on `pyspiel.load_game` knows that game too. One of your own that is called `pig` is
    `gravity_env_pig` there.
    """
    game = as_game(game, {})
    bridged = _registered(type(game))
    return bridged(_parameters(game, bridged.default, observation))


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
