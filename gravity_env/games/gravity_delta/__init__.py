"""Gravity Delta: three or four players draft dice and race by each other's gravity."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from gravity_env.engine.compiler import Record
from gravity_env.engine.interface import Array, run_routine
from gravity_env.games.afterstates import afterstate_observation
from gravity_env.games.game import BotKind
from gravity_env.games.gravity_delta import (
    dice,
    drawing,
    expert,
    landings_in_torch,
    levels,
    narration,
    observation,
    picture,
    planes,
    position,
    records,
    rules,
    themes,
    value,
)
from gravity_env.games.gravity_delta.afterstate import afterstates
from gravity_env.games.gravity_delta.bots import greedy, lookahead
from gravity_env.games.gravity_delta.landings import BOARD, LANDING, read
from gravity_env.games.gravity_delta.layout import Layout
from gravity_env.games.gravity_delta.options import Options
from gravity_env.games.gravity_delta.wording import DeltaWording
from gravity_env.games.landings import Landings
from gravity_env.games.levels import GameWithLevels
from gravity_env.games.presentation import position_of
from gravity_env.games.state import State, States
from gravity_env.pictures.scene import Scene


class GravityDelta(GameWithLevels):
    """The `Game` of Gravity Delta. docs/gravity-delta.md has its rules and observations."""

    name = "gravity_delta"
    title = "Gravity Delta"
    version = 0
    Options = Options
    episode_options = ("max_rounds",)
    board_option = "track_length"
    board_of = staticmethod(levels.track_length)
    usual_choices = {"players": (3, 4)}
    max_outcome = max(records.GREEN_DICE)
    ways_to_win = records.WAYS_TO_WIN
    length_unit = "rounds"
    themes = themes.THEMES
    wording = DeltaWording()
    state_dtype = records.STATE
    apply_routine = rules.apply
    draw_routine = dice.draw
    throw_routine = dice.throw
    estimate_routine = value.estimate
    landings = Landings(read, BOARD.size, LANDING.size, in_torch=landings_in_torch.read)
    bots = {
        "greedy": BotKind(greedy),
        "lookahead": BotKind(lookahead),
        "expert": BotKind(expert.expert, expert.Expert, slow=True),
    }

    def __init__(self, options: Any):
        super().__init__(options)
        self.num_players = options.players
        self.num_actions = records.ACTIONS
        # The chance nodes are the level, the starter and two dice for each player in each round.
        self.max_moves = 2 + options.max_rounds * options.players * 2
        self.afterstates = afterstates(options)
        self.observations = observation.observations(options) | {
            "planes": planes.observation(options),
            "afterstate": afterstate_observation(self, bound=4.0),
        }

    def build_rules(self) -> Array:
        return records.build_rules(self.options)

    def hidden_options(self, observation: str) -> set[str]:
        if observation in self.observations:
            return set()
        return super().hidden_options(observation)

    def throw_outcomes(self, record: Record) -> list[tuple[int, float]]:
        return dice.outcomes(self.num_players, record)

    def read_board(self, options: Any, data: object, states: Array) -> None:
        position.read(options, data, self.fields(states))
        self.fields(states)["level_track"] = options.track_length if self.levels else 0
        run_routine(rules.resume.address, self.rules, states, 0)

    def write_board(self, options: Any, record: Record) -> dict[str, Any]:
        return position.write(options, record)

    def pull(self, state: State) -> int:
        """The mover's pull: 1 toward the Home Ship, -1 toward the Black Hole, 0 if cancelled."""
        return run_routine(rules.resume.address, self.rules, state.to_array(), 0)

    def draw_text(self, state: State) -> str:
        options = self.options_at(state.to_record())
        return self.with_level_heading(
            state, drawing.draw_text(options, state.to_dict(), self.pull(state))
        )

    def picture(self, state: State, trail: Sequence[State] = ()) -> Scene:
        return self.with_level_caption(state, self._draw(state, trail, narrow=False))

    def narrow_picture(self, state: State, trail: Sequence[State] = ()) -> Scene:
        return self.with_level_caption(state, self._draw(state, trail, narrow=True))

    def _draw(self, state: State, trail: Sequence[State], narrow: bool) -> Scene:
        options = self.options_at(state.to_record())
        layout = Layout(options, narrow, self._track_bottoms[narrow])
        now = position_of(state)
        past = [position_of(earlier) for earlier in trail]
        if state.is_chance:  # a throw is shown only once it is whole
            no_dice = {"green": [0] * self.num_players, "yellow": [0] * self.num_players}
            return picture.draw(layout, now | no_dice, past, pull=0, after_doubles={})

        after_doubles = {}
        if now["doubles"]:
            after_doubles = {
                action: position_of(state.apply(action)) for action in state.legal_actions()
            }
        return picture.draw(layout, now, past, self.pull(state), after_doubles)

    @cached_property
    def _track_bottoms(self) -> dict[bool, int]:
        """The largest `bottom` of any level's layout, by `narrow`, so that frames have one size."""
        boards = [self.level(number).options for number in self.levels[: levels.TRACK_LENGTHS]]
        return {
            narrow: max((Layout(options, narrow).bottom for options in boards), default=0)
            for narrow in (False, True)
        }

    def rules_in_brief(self) -> list[str]:
        return narration.rules_in_brief(self.options)

    def describe_option(self, name: str) -> str:
        return narration.options_in_words(self.options).get(name) or super().describe_option(name)

    def measure_themes(self, states: States, actions: Array) -> dict[str, Array]:
        return themes.measure(states, actions)

    def describe_board(self, options: Any) -> str:
        return f"a track of {options.track_length}"

    def describe_move(self, state: State, move: int) -> str:
        if state.is_chance:
            return narration.describe_throw(state, move)
        return narration.describe_action(state, move, self.pull(state))

    def length(self, draws: Array) -> Array:
        # The division also drops the draw of the first starter, if the game had one.
        return super().length(draws) // (2 * self.num_players)
