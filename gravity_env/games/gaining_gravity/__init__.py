"""Gaining Gravity: two players gather prey on a see-saw."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gravity_env.engine.compiler import Record
from gravity_env.engine.interface import NOBODY, Array, run_routine
from gravity_env.games.afterstates import afterstate_observation
from gravity_env.games.gaining_gravity import (
    board,
    dice,
    drawing,
    expert,
    landings_in_torch,
    layout,
    levels,
    narration,
    observation,
    picture,
    planes,
    position,
    rules,
    themes,
    value,
)
from gravity_env.games.gaining_gravity.afterstate import afterstates
from gravity_env.games.gaining_gravity.bots import Lookahead, greedy, lookahead
from gravity_env.games.gaining_gravity.landings import BOARD, LANDING, read
from gravity_env.games.gaining_gravity.options import Options
from gravity_env.games.gaining_gravity.records import ACTIONS_PER_PIECE, STATE, WAYS_TO_WIN
from gravity_env.games.gaining_gravity.shape import fitted_to
from gravity_env.games.gaining_gravity.wording import GainingWording
from gravity_env.games.game import BotKind
from gravity_env.games.landings import Landings
from gravity_env.games.levels import GameWithLevels
from gravity_env.games.presentation import apply_within_set, position_of
from gravity_env.games.state import State, States
from gravity_env.pictures.scene import Scene


class GainingGravity(GameWithLevels):
    """Gaining Gravity as a `Game`. docs/gaining-gravity.md has the rules and the options."""

    name = "gaining_gravity"
    title = "Gaining Gravity"
    version = 0
    Options = Options
    episode_options = ("sets_to_win", "max_turns")
    board_option = "layout"
    board_of = staticmethod(levels.layout)
    usual_choices = {"sets_to_win": (1, 2, 3)}
    num_players = 2
    max_outcome = 66  # two sixes
    ways_to_win = WAYS_TO_WIN
    length_unit = "turns"
    themes = themes.THEMES
    wording = GainingWording()
    state_dtype = STATE
    apply_routine = rules.apply
    draw_routine = dice.draw
    throw_routine = dice.throw
    estimate_routine = value.estimate
    landings = Landings(read, BOARD.size, LANDING.size, in_torch=landings_in_torch.read)
    bots = {
        "greedy": BotKind(greedy),
        "lookahead": BotKind(lookahead, Lookahead, slow=True),
        "expert": BotKind(expert.expert, expert.Expert, slow=True),
    }

    def __init__(self, options: Any):
        super().__init__(options)
        self.apply_routine = fitted_to(options, rules.apply)
        self.throw_routine = fitted_to(options, dice.throw)
        self.bots = {**self.bots, "greedy": BotKind(fitted_to(options, greedy))}

        self.keeps_score = options.sets_to_win > 1
        most_sets = 2 * options.sets_to_win - 1
        self.max_moves = most_sets * options.max_turns * 2  # a turn has two legs
        self.num_actions = ACTIONS_PER_PIECE * len(options.pieces)

        self.afterstates = afterstates(options)
        self.observations = observation.observations(options) | {
            "planes": planes.observation(options),
            "afterstate": afterstate_observation(self, bound=4.0 * len(options.pieces)),
        }

    def build_rules(self) -> Array:
        return board.build_rules(self.options, self.levels)

    def hidden_options(self, observation: str) -> set[str]:
        return set() if observation == "planes" else super().hidden_options(observation)

    def as_single_sets(self, states: States) -> States:
        if not self.keeps_score:
            return states
        array = states.array.take(np.arange(len(states)))  # a copy
        with_field_names = np.ndarray(len(array), STATE, buffer=array, strides=array.strides)
        with_field_names["sets"] = 0
        return States.unchecked(self._single_set, array)

    @cached_property
    def _single_set(self) -> "GainingGravity":
        """This game with `sets_to_win=1`."""
        return type(self)(self.options.model_copy(update={"sets_to_win": 1}))

    def throw_outcomes(self, record: Record) -> list[tuple[int, float]]:
        return list(dice.OPENINGS if record["mover"] == NOBODY else dice.THROWS)

    def read_board(self, options: Any, data: object, states: Array) -> None:
        position.read(options, data, self.fields(states))
        run_routine(rules.resume.address, self.rules, states, 0)
        position.check_resumed(options, self.fields(states))

    def write_board(self, options: Any, record: Record) -> dict[str, Any]:
        return position.write(options, record)

    def draw_text(self, state: State) -> str:
        moment = int(state.to_record()["moment"])
        return self.with_level_heading(
            state, drawing.draw_text(self.options, state.to_dict(), moment)
        )

    def picture(self, state: State, trail: Sequence[State] = ()) -> Scene:
        return self._draw(layout.Wide(self.options), state, trail)

    def narrow_picture(self, state: State, trail: Sequence[State] = ()) -> Scene:
        return self._draw(layout.Upright(self.options), state, trail)

    def _draw(self, places: layout.Wide, state: State, trail: Sequence[State]) -> Scene:
        now = position_of(state)
        landings = {}
        for action in state.legal_actions():
            after = position_of(apply_within_set(state, action))
            landings[action] = after["pieces"][now["mover"]][action // ACTIONS_PER_PIECE]

        moment = int(state.to_record()["moment"])
        past = [position_of(earlier) for earlier in trail[-2:]]  # a turn has at most two legs
        return self.with_level_caption(state, picture.draw(places, now, past, moment, landings))

    def rules_in_brief(self) -> list[str]:
        return narration.rules_in_brief(self.options)

    def describe_option(self, name: str) -> str:
        return narration.options_in_words(self.options).get(name) or super().describe_option(name)

    def measure_themes(self, states: States, actions: Array) -> dict[str, Array]:
        return themes.measure(states, actions)

    def describe_board(self, options: Any) -> str:
        return " ".join(options.layout)

    def describe_move(self, state: State, move: int) -> str:
        if state.is_chance:
            return narration.describe_throw(state, move)
        return narration.describe_leg(state, move)
