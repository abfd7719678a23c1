"""The mistakes that `grade` names in Gravity Delta. See `Game.measure_themes`."""

import numpy as np
from numba import int64

from gravity_env.engine.compiler import FLOATS, Record, routine
from gravity_env.engine.interface import NOBODY, Array, observe_each
from gravity_env.engine.intrinsics import array_at
from gravity_env.games.gravity_delta.records import FIRST_PUSH, FIRST_SHOVE, RULES, STATE, on_track
from gravity_env.games.gravity_delta.track import HEIGHTS, LOCATION_BITS, LOCATION_MASK, pull_on
from gravity_env.games.state import States
from gravity_env.games.turns import TurnEnds, own_records

THEMES = {
    "missed win": "It could have reached the Home Ship on this turn.",
    "handing a rival the win": (
        "It sent a rival to the Home Ship, or left the next player dice that get there."
    ),
    "not stopping the leader": (
        "It let a rival who leads in the track's second half get at least two spaces further."
    ),
    "missed doubles": "It took unequal dice, where doubles were better.",
    "needless doubles": "It took doubles, where a move of its own was better.",
    "leaving doubles": "It left the next player doubles, where the best move takes them away.",
    "missed push": "It shoved, where pushing its riders was better.",
    "missed ride": "It could have landed on a rival, to be carried.",
    "running too far ahead": "It took a lead that was longer by at least two spaces.",
    "falling behind": "It ended at least two spaces further behind the leader.",
    "pulled backward": "It stopped where its pull points toward the Black Hole.",
}
NOTABLE_SPACES = 2  # so many spaces measure 1, which is the least that counts as a mistake


@routine(RULES, STATE, int64, FLOATS)
def _write_pull(rules: Record, state: Record, player: int, pointer: Array) -> int:
    array_at(pointer, 0, 1)[0] = pull_on(state.track, on_track(rules, state).home_ship, player)
    return 0


def measure(states: States, actions: Array) -> dict[str, Array]:
    """For each theme, a number for each action: the higher, the more it shows that mistake.

    NaN means that the theme does not apply. `ends.least` judges a draft of doubles by the shove or
    push that shows the mistake least.
    """
    movers = states.current_player
    after = states.apply(actions)
    ends = TurnEnds.after(states, actions)
    end_movers = movers[ends.origins]
    winners = own_records(ends.states)["winner"]

    # By end of the turn: what the rivals can do next.
    leaders = _threatening_leaders(states)[ends.origins]
    next_can_win, next_reach = _next_turn(ends.states)
    leader_spaces = _entries(_spaces(ends.states), leaders)
    leader_moves_next = ends.states.current_player == leaders
    leader_reach = np.where(leader_moves_next, next_reach, leader_spaces)
    leader_threat = np.where(leaders == NOBODY, 0, leader_reach)
    rival_wins = ((winners != NOBODY) & (winners != end_movers)) | next_can_win

    # Until doubles are resolved, it is not known where anybody will stand.
    takes_doubles = own_records(after)["doubles"] > 0
    lead = np.where(takes_doubles, np.nan, _lead(after, movers))
    is_draft = actions < FIRST_SHOVE
    is_shove = ~is_draft & (actions < FIRST_PUSH)
    rides = _entries(_locations(after), movers) % HEIGHTS > 0

    # Where the game can be won at once, the mistake is to miss that, whatever else differs.
    can_win = ends.least(winners != end_movers) == 0
    other_themes = {
        "handing a rival the win": ends.least(rival_wins),
        "not stopping the leader": ends.least(leader_threat) / NOTABLE_SPACES,
        "missed doubles": ~takes_doubles,
        "needless doubles": takes_doubles,
        "leaving doubles": np.where(is_draft, ends.least(_has_doubles(ends.states)), np.nan),
        "missed push": is_shove,
        "missed ride": np.where(is_draft & ~takes_doubles, ~rides, np.nan),
        "running too far ahead": np.maximum(lead, 0) / NOTABLE_SPACES,
        "falling behind": np.maximum(-lead, 0) / NOTABLE_SPACES,
        "pulled backward": np.where(takes_doubles, np.nan, _pulls(after, movers) < 0),
    }
    return {
        "missed win": ~can_win,
        **{name: np.where(can_win, np.nan, numbers) for name, numbers in other_themes.items()},
    }


def _locations(states: States) -> Array:
    """Each marker's 4 * space + height, as (states, players); see track.py."""
    shifts = LOCATION_BITS * np.arange(states.game.num_players)
    return (own_records(states)["track"][:, None] >> shifts) & LOCATION_MASK


def _spaces(states: States) -> Array:
    return _locations(states) // HEIGHTS


def _entries(by_player: Array, players: Array) -> Array:
    """From an array of the shape (states, players), one player's entry in each row."""
    return by_player[np.arange(len(players)), players]


def _rivals_spaces(states: States, players: Array) -> Array:
    """The markers' spaces as (states, players), with -1 for the given player of each state."""
    is_own = np.arange(states.game.num_players) == players[:, None]
    return np.where(is_own, -1, _spaces(states))


def _lead(states: States, players: Array) -> Array:
    """By how many spaces a player is ahead of its furthest rival. It is negative if behind."""
    return _entries(_spaces(states), players) - _rivals_spaces(states, players).max(axis=1)


def _pulls(states: States, players: Array) -> Array:
    pulls = np.empty((len(states), 1), np.float32)
    observe_each(_write_pull.address, states.game.rules, states.array, players, pulls)
    return pulls[:, 0]


def _has_doubles(states: States) -> Array:
    """Whether the player to act can take two equal dice."""
    records = own_records(states)
    green = records["green"][:, :, None]
    yellow = records["yellow"][:, None, :]
    return ((green == yellow) & (green > 0)).any(axis=(1, 2)) & (states.current_player >= 0)


def _threatening_leaders(states: States) -> Array:
    """The rival who is furthest ahead of the mover, if it is past the middle, or NOBODY."""
    movers = states.current_player
    level_tracks = own_records(states)["level_track"]
    track_lengths = np.where(level_tracks > 0, level_tracks, states.game.options.track_length)
    rivals = _rivals_spaces(states, movers)
    threatens = (_lead(states, movers) < 0) & (2 * rivals.max(axis=1) > track_lengths)
    return np.where(threatens, rivals.argmax(axis=1), NOBODY)


def _next_turn(states: States) -> tuple[Array, Array]:
    """Whether the player to act can win with the dice that are left, and the furthest it can get.

    Where the round or the game is over, those are false and 0.
    """
    rows, actions = np.nonzero(states.action_mask)
    ends = TurnEnds.after(states[rows], actions)
    end_rows = rows[ends.origins]
    movers = states.current_player[end_rows]

    can_win = np.zeros(len(states), bool)
    can_win[end_rows[own_records(ends.states)["winner"] == movers]] = True
    can_reach = np.zeros(len(states), np.int64)
    np.maximum.at(can_reach, end_rows, _entries(_spaces(ends.states), movers))
    return can_win, can_reach
