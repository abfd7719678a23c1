"""`GamePresentation`: the part of a game that shows it to people, in words and in pictures."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from gravity_env.engine.interface import Array, run_routine
from gravity_env.errors import InputError
from gravity_env.games.rules import GameRules
from gravity_env.games.state import State, States
from gravity_env.games.wording import Wording
from gravity_env.pictures.scene import Scene

TRAIL = 8  # the most earlier states that a picture can use


class GamePresentation(GameRules):
    """A game's words and pictures. Each has a default, and none bears on play."""

    title: ClassVar[str]  # by default, the name with capitals
    usual_choices: ClassVar[Mapping[str, Sequence[int]]] = {}  # the options that a menu offers
    length_unit: ClassVar[str] = "throws"  # what `length` counts
    themes: ClassVar[Mapping[str, str]] = {}  # the mistakes that `grade` names, each described
    wording: ClassVar[Wording] = Wording()  # for language models

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "name" in vars(cls) and "title" not in vars(cls):
            cls.title = str(cls.name).replace("_", " ").title()

    def rules_in_brief(self) -> list[str]:
        """A few paragraphs for somebody who is about to play. By default, the class's docstring."""
        # `Game` and its parts have docstrings too, but no name.
        game_classes = (cls for cls in type(self).__mro__ if hasattr(cls, "name"))
        docstrings = (cls.__doc__ for cls in game_classes if cls.__doc__)
        text = next(docstrings, f"{self.title} does not state its rules.")
        return [" ".join(paragraph.split()) for paragraph in text.split("\n\n")]

    def describe_option(self, name: str) -> str:
        """An option's value in words that follow "with", such as "a track of 12"."""
        value = self.options.model_dump(mode="json")[name]
        return f"{name.replace('_', ' ')} set to {json.dumps(value, ensure_ascii=False)}"

    def describe(self, state: State, move: int) -> str:
        """An action or a chance outcome in the rulebook's words; empty partway through a throw."""
        if state.is_chance:
            return f"The throw is {move}."
        return f"player_{state.current_player} plays action {move}."

    def draw_text(self, state: State) -> str:
        """Draw a state in plain text; never a chance node. By default, this lists its position."""
        return "\n".join(f"{key}: {value}" for key, value in state.to_dict().items())

    def picture(self, state: State, trail: Sequence[State] = ()) -> Scene:
        """The picture of any state. `trail` holds the states before it, to mark the last move."""
        raise InputError(f"{self.title} has no picture, only text: its class lacks `picture`.")

    def narrow_picture(self, state: State, trail: Sequence[State] = ()) -> Scene:
        """Like `picture`, laid out for a phone that is 390 pixels wide. By default, the same."""
        return self.picture(state, trail)

    @property
    def has_picture(self) -> bool:
        """Whether the game can be drawn in pixels and SVG, and not only in text."""
        return type(self).picture is not GamePresentation.picture

    def measure_themes(self, states: States, actions: Array) -> Mapping[str, Array]:
        """For each of `themes`, how far each action goes toward that mistake in its decision.

        An action makes the mistake if it loses some chance to win, and measures at least 1 more
        than one of the best actions. So booleans work as measures. NaN leaves an action out.
        """
        return {}

    def length(self, draws: Array) -> Array:
        """Games' lengths in `length_unit`, from `draws`, the number of chance nodes in each."""
        return draws


def position_of(state: State) -> dict[str, Any]:
    """Like `state.to_dict`, for pictures: a chance node also gets a position, with no dice."""
    return state.game.write_position(state.to_record())


def apply_within_set(state: State, action: int) -> State:
    """Like `state.apply`, for showing a move: a won set ends the game, and stays on the board."""
    game = state.game
    after = state.apply(action)  # refuses an illegal action
    if game.afterstates is None:
        return after
    array = state.to_array()
    run_routine(game.afterstates.play.address, game.rules, array, int(action))
    return State.unchecked(game, array)
