"""Finding which actions make which of a game's *themes*: the kinds of mistake that it names."""

import numpy as np

from gravity_env.engine.interface import Array
from gravity_env.errors import InputError, brief
from gravity_env.games.state import States

NEGLIGIBLE = 1e-3  # an action that gives away no more than this counts among the best
_DECISIONS_AT_ONCE = 1024  # bounds memory: a game may follow each to hundreds of states


def regrets_of(values: Array) -> Array:
    """Each action's regret: the best value in its row minus its own. NaN stays NaN."""
    return np.fmax.reduce(values, axis=1, keepdims=True) - values


def mistaken_actions(states: States, values: Array) -> dict[str, Array]:
    """For each of the game's themes, whether each action of each decision makes that mistake.

    An action makes the mistake if it is not among the best actions, and its measure from
    `Game.measure_themes` is at least 1 more than that of one of the best.

    Args:
        values: each action's chance to win, as (decisions, actions), with NaN for illegal ones.
    """
    mistaken = {theme: np.zeros(values.shape, bool) for theme in states.game.themes}
    if not mistaken:
        return mistaken

    for start in range(0, len(states), _DECISIONS_AT_ONCE):
        part = slice(start, start + _DECISIONS_AT_ONCE)
        is_best = regrets_of(values[part]) <= NEGLIGIBLE
        for theme, measures in _measured(states[part]).items():
            at_best = np.fmin.reduce(np.where(is_best, measures, np.nan), axis=1, keepdims=True)
            mistaken[theme][part] = ~is_best & (measures >= at_best + 1)
    return mistaken


def themes_of(mistaken: dict[str, Array], decisions: int) -> list[tuple[str, ...]]:
    """For each decision, the themes of the mistakes that can be made in it."""
    themes: list[tuple[str, ...]] = [()] * decisions
    for theme, actions in mistaken.items():
        for row in np.flatnonzero(actions.any(axis=1)).tolist():
            themes[row] += (theme,)
    return themes


def _measured(states: States) -> dict[str, Array]:
    """The game's measures, as (decisions, actions), with NaN for illegal actions."""
    game = states.game
    legal = states.action_mask
    rows, actions = np.nonzero(legal)
    given = game.measure_themes(states[rows], actions)

    measured = {}
    for theme in game.themes:
        if theme not in given or np.shape(given[theme]) != actions.shape:
            raise InputError(
                f"{type(game).__name__}.measure_themes must give the theme {theme!r} a number for "
                f"each of {len(actions)} actions, and it gave {brief(given)}."
            )
        measured[theme] = np.full(legal.shape, np.nan)
        measured[theme][legal] = given[theme]
    return measured
