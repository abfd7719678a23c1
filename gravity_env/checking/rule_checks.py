"""The checks of `check_game` on a game's rules and dice."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

import numpy as np

from gravity_env.engine.compiler import Routine
from gravity_env.engine.interface import CHANCE, DECISION, TRUNCATED, WON, run_routine
from gravity_env.errors import InputError, brief
from gravity_env.games.game import Game
from gravity_env.games.state import State

FALSE_ALARM = 1e-10  # the highest probability that a count from correct dice is refused
NODES = 40  # how many chance nodes have their frequencies tested
DRAWS = 3000  # at each of those nodes
LAGS = 8  # each outcome is compared with this many earlier ones, to find repeats


def require(holds: object, complaint: str, state: State | None = None) -> None:
    """Raise `InputError` with `complaint` unless `holds` is true.

    The message shows the state's raw fields, since its other forms may be what is broken.
    """
    if holds:
        return
    if state is None:
        raise InputError(f"{complaint}.")
    record = state.to_record()
    fields = ", ".join(f"{name}={record[name].tolist()}" for name in record.dtype.names)
    raise InputError(f"{complaint}.\nThe state: {fields}")


def run_read_only(routine: Routine, state: State, argument: int, name: str) -> int:
    """Run a routine, require that it leaves the state unchanged, and return its result."""
    array = state.to_array()
    answer = run_routine(routine.address, state.game.rules, array, argument)
    require(State.unchecked(state.game, array) == state, f"{name} changes the state", state)
    return answer


def play(game: Game, rng: np.random.Generator, max_moves: int, dice: "DiceChecker") -> list[State]:
    """Play one random game, check each of its states, and return them."""
    states = [game.initial_state()]
    key = _random_key(rng)
    rules_before = game.own_rules.tobytes()
    thrown: set[State] = set()
    dice.new_game()
    while _goes_on(state := states[-1]):
        if len(states) > max_moves:
            why = "give it a cap, at which its phase is TRUNCATED, or raise max_moves"
            require(False, f"a random game had not ended after {max_moves:,} moves: {why}", state)
        if state.is_chance:
            why = "so it would get the same throw again: count the turns in the state"
            require(state not in thrown, f"a game comes to one chance node twice, {why}", state)
            thrown.add(state)
            move = dice.draw(state, key)
        else:
            actions = state.legal_actions()
            move = actions[rng.integers(len(actions))]
        states.append(state.apply(move))

    require(game.own_rules.tobytes() == rules_before, "a routine changes the rules record")
    return states


def _goes_on(state: State) -> bool:
    """Check the fields that all games' states have, and return whether the game goes on."""
    game = state.game
    record = state.to_record()
    phase = int(record["phase"])
    legal = int(record["legal"])
    seats = range(game.num_players)

    beyond = state.to_array().tobytes()[game.state_dtype.itemsize :]
    require(not beyond.strip(b"\0"), "apply_routine writes past the end of state_dtype", state)
    phases = (CHANCE, DECISION, WON, TRUNCATED)
    require(phase in phases, "phase must be CHANCE, DECISION, WON or TRUNCATED", state)

    if phase == DECISION:
        require(record["mover"] in seats, "the mover at a decision must be a player", state)
        require(legal, "a decision has no legal action", state)
        require(0 < legal < 1 << game.num_actions, "a legal action is past num_actions", state)
    else:
        require(not legal, "legal must be 0 except at a decision", state)

    if phase == WON:
        is_zero_sum = math.isclose(sum(state.returns), 0, abs_tol=1e-6)
        require(is_zero_sum, "the returns do not sum to zero: the winner must be a player", state)
        is_known = 0 <= record["reason"] < len(game.ways_to_win)
        require(is_known, "reason must be an index into ways_to_win", state)
    return phase < WON


class Count:
    """How often something happened, beside how often it should have."""

    def __init__(self) -> None:
        self.seen = 0
        self.expected = 0.0
        self._variance = 0.0

    def add(self, seen: int, chance: float, trials: int = 1) -> None:
        """Note that an event with the probability `chance` happened `seen` times in `trials`."""
        self.seen += seen
        self.expected += trials * chance
        self._variance += trials * chance * max(0.0, 1 - chance)

    @property
    def is_plausible(self) -> bool:
        """Whether correct dice could give this count, by Bernstein's inequality.

        The inequality holds for rare outcomes too:

            P(|seen - expected| >= gap) <= 2 * exp(-gap**2 / (2 * (variance + gap / 3)))
        """
        gap = abs(self.seen - self.expected)
        return gap**2 <= 2 * (self._variance + gap / 3) * math.log(2 / FALSE_ALARM)

    def __str__(self) -> str:
        return f"{self.seen:,} times where chance_outcomes expects {self.expected:,.0f}"


class DiceChecker:
    """Tests `draw_routine` against `chance_outcomes`, at one node and from node to node."""

    def __init__(self) -> None:
        self._latest: deque[int] = deque(maxlen=LAGS)  # the last outcomes, newest first
        self._repeats = [Count() for _ in range(LAGS)]  # how often an outcome recurred, by lag

    def new_game(self) -> None:
        self._latest.clear()

    def draw(self, state: State, key: int) -> int:
        """Draw the outcome of a chance node in a game that is being played, and count repeats."""
        listed = state.chance_outcomes()
        chances = dict(listed)
        is_sound = len(chances) == len(listed) and math.isclose(sum(chances.values()), 1)
        if not (is_sound and min(chances.values()) > 0):
            wanted = "distinct outcomes whose chances are positive and sum to 1"
            require(False, f"chance_outcomes must give {wanted}, not {brief(listed)}", state)

        outcome = run_read_only(state.game.draw_routine, state, key, "draw_routine")
        _require_listed(outcome, chances, state)
        for earlier, repeats in zip(self._latest, self._repeats, strict=False):
            repeats.add(outcome == earlier, chances.get(earlier, 0.0))
        self._latest.appendleft(outcome)
        return outcome

    def check(self, states: Sequence[State], rng: np.random.Generator) -> None:
        """Test the frequencies at some of the chance nodes in `states`, and then the repeats."""
        nodes = [state for state in states if state.is_chance][:NODES]
        pooled: dict[object, Count] = defaultdict(Count)  # over the nodes with the same chances
        for state in nodes:
            chances = dict(state.chance_outcomes())
            keys = rng.integers(-(2**63), 2**63, DRAWS)
            arguments = (state.game.draw_routine.address, state.game.rules, state.to_array())
            drawn = Counter(run_routine(*arguments, key) for key in keys.tolist())
            for outcome in drawn:
                _require_listed(outcome, chances, state)
            for outcome, chance in chances.items():
                # The count at this node alone, and then the count over all nodes so far.
                for count in (Count(), pooled[outcome, chance]):
                    count.add(drawn[outcome], chance, DRAWS)
                    require(count.is_plausible, f"draw_routine gave {outcome} {count}", state)

        for lag, repeats in enumerate(self._repeats, 1):
            require(
                repeats.is_plausible,
                f"a throw equalled the one {lag} before it {repeats}. The key is the same all "
                "game, so draw_routine must derive another from it for each chance node",
            )


def _require_listed(outcome: int, chances: dict[int, float], state: State) -> None:
    complaint = f"draw_routine gave {outcome}, which chance_outcomes does not list"
    require(outcome in chances, complaint, state)


def _random_key(rng: np.random.Generator) -> int:
    return int(rng.integers(-(2**63), 2**63))
