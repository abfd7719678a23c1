"""Our games as OpenSpiel games, and OpenSpiel's bots as our agents. See docs/bridges.md.

Importing this module registers every game that is known by then with OpenSpiel. `spiel_game`
registers any other.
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
from gravity_env.games.registration import build, game_classes
from gravity_env.games.state import State, States
from gravity_env.games.storage import write_fields

with needs_extra("open-spiel", "The bridge to OpenSpiel"):
    import pyspiel
    from open_spiel.python.algorithms import mcts

__all__ = ["MCTS", "BotAgent", "SpielGame", "SpielState", "spiel_game"]

_CHANCE = int(pyspiel.PlayerId.CHANCE)
_TERMINAL = int(pyspiel.PlayerId.TERMINAL)
_USER_PREFIX = "gravity_env_"  # begins the name of a user's game: OpenSpiel has its own `pig`

# OpenSpiel's parameters are numbers, booleans and strings, so other options are written as strings.
_SEPARATOR = "/"  # lies between the items of a list, such as the rows of a layout
_JSON_PREFIX = "json:"  # begins any other value, which is percent-encoded JSON


class SpielGame(pyspiel.Game):  # type: ignore[misc]
    """One of our games, as `pyspiel.load_game` returns it.

    Its parameters are the rule options and `observation`.
    """

    game_type: ClassVar[Any]
    default: ClassVar[Game]  # our game, with its default options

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
        game.observation(self._observation)  # raises if the game has no such observation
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
        """OpenSpiel's state for one of ours, or for a position in plain form. It has no history."""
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
        outcomes = [
            (outcome - first, probability)
            for outcome, probability in self.gravity.chance_outcomes()
        ]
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
        """A move's number, and its description if the move is legal now.

        OpenSpiel needs a different text for each move, and may ask about one that is not legal.
        """
        state = self.gravity
        description = ""
        if player == self.current_player() and action in self.legal_actions():
            description = state.game.describe(state, action + self._first_outcome())
        label = f"outcome {action}" if player == _CHANCE else f"action {action}"
        return f"{label}: {description}" if description else label

    def _first_outcome(self) -> int:
        """Our number for the move that OpenSpiel calls 0 in this state.

        OpenSpiel's masks span the outcomes from 0, so its levels count from `start_level`.
        """
        game = self.gravity.game
        if game.levels and self.gravity == game.initial_state():
            return game.levels.start
        return 0

    def __str__(self) -> str:
        """The picture, and the position: OpenSpiel's algorithms tell states apart by this text."""
        return f"{self.gravity}\n{_position(self.gravity)}"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.get_game(), self.serialize())


def _restored(game: SpielGame, text: str) -> SpielState:
    return game.deserialize_state(text)


def _position(state: State) -> str:
    """The position as JSON. A chance node has no plain form, so its record's fields stand in."""
    return json.dumps(write_fields(state.to_record()) if state.is_chance else state.to_dict())


class _Observer:
    """OpenSpiel's observer. All of a state is public, so a view of private facts is empty."""

    def __init__(self, game: Game, observation: str, iig_obs_type: Any):
        self._observation = observation
        self._is_private_only = iig_obs_type is not None and not iig_obs_type.public_info
        self._has_perfect_recall = iig_obs_type is not None and iig_obs_type.perfect_recall
        self.tensor: Array | None = None
        self.dict: dict[str, Array] = {}
        if not (self._is_private_only or self._has_perfect_recall):
            self.dict["observation"] = np.zeros(game.observation(observation).shape, np.float32)
            self.tensor = self.dict["observation"].reshape(-1)

    def set_from(self, state: SpielState, player: int) -> None:
        if self.tensor is not None:
            self.tensor[:] = state.gravity.observe(player, self._observation).ravel()

    def string_from(self, state: SpielState, player: int) -> str:
        if self._is_private_only:
            return ""
        position = _position(state.gravity)
        return f"{state.history_str()}\n{position}" if self._has_perfect_recall else position


def _as_parameter(value: Any, default: Any) -> Any:
    """An option as OpenSpiel can hold it. `default` is that option's default."""
    is_native = isinstance(value, bool | int | float | str) and type(value) is type(default)
    if is_native and not str(value).startswith(_JSON_PREFIX):
        return value
    if isinstance(value, list) and isinstance(default, list) and _can_be_joined(value):
        return _SEPARATOR.join(value)
    return _JSON_PREFIX + quote(json.dumps(value))


def _as_option(parameter: Any, default: Any) -> Any:
    """The inverse of `_as_parameter`."""
    if not isinstance(parameter, str):
        return parameter
    if parameter.startswith(_JSON_PREFIX):
        return json.loads(unquote(parameter.removeprefix(_JSON_PREFIX)))
    return parameter.split(_SEPARATOR) if isinstance(default, list) else parameter


def _can_be_joined(items: list[Any]) -> bool:
    """Whether `items` are strings that splitting at `_SEPARATOR` would give back."""
    return bool(items) and all(isinstance(item, str) and _SEPARATOR not in item for item in items)


def _parameters(game: Game, default: Game, observation: str) -> dict[str, Any]:
    """OpenSpiel's parameters for `game`. `default` is the same game with its default options."""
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
        short_name=_USER_PREFIX + name if game.code else name,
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
    """The `SpielGame` class for one of our game classes. The first call registers it."""
    our_default = build(kind, {})

    class Bridged(SpielGame):
        default = our_default
        game_type = _game_type(our_default)

    pyspiel.register_game(Bridged.game_type, Bridged)
    return Bridged


for _kind in game_classes.values():
    _registered(_kind)


def spiel_game(game: Game | str, observation: str = "board") -> SpielGame:
    """OpenSpiel's game for any `Game`, or for anything that `load_game` takes.

    From then on `pyspiel.load_game` knows that game too. The name of a game of your own gets a
    prefix there: `pig` becomes `gravity_env_pig`.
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
        self._make_bot = make_bot
        self._spiel = spiel_game(game, observation)

    def choose(self, states: States, keys: Array) -> Array:
        return np.array(list(map(self._ask, states, keys.tolist())), np.int64)

    def _ask(self, state: State, key: int) -> int:
        seed = key % 2**31  # OpenSpiel's seeds are 32-bit integers
        bot = self._make_bot(self._spiel, seed)
        return bot.step(self._spiel.state_from(state))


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
        """Make OpenSpiel's Python bot, since its C++ bot crashes on any game written in Python."""
        rng = np.random.RandomState(seed)
        evaluator = mcts.RandomRolloutEvaluator(self._rollouts, rng)
        return mcts.MCTSBot(game, self._uct_c, self._simulations, evaluator, random_state=rng)
