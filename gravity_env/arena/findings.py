"""What graded decisions show: the regret by theme, and the worst decisions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gravity_env.engine.interface import Array
from gravity_env.games.mistakes import NEGLIGIBLE, mistaken_actions, regrets_of
from gravity_env.games.state import State, States


@dataclass
class Blunder:
    """A decision that gave away much of the chance to win."""

    position: dict[str, Any]  # as `reset` takes it
    action: int
    best_action: int
    regret: float
    action_values: dict[int, float]  # the chance to win after each legal action
    themes: list[str] = field(default_factory=list)  # the mistakes that the action makes


@dataclass
class ThemeRegret:
    """The chance of winning that one kind of mistake gave away. A move can make several."""

    decisions: int  # the decisions in which the mistake could be made
    mistakes: int  # the decisions in which it was made
    per_decision: float  # the regret of those mistakes, divided by `decisions`
    share: float  # the regret of those mistakes, as a fraction of all regret


class Mistake(NamedTuple):
    """A `Blunder` that can be hashed, and whose position is not yet written out."""

    regret: float
    state: State
    action: int
    values: tuple[float, ...]  # of the legal actions, in order
    themes: tuple[str, ...]

    def as_blunder(self) -> Blunder:
        values = dict(zip(self.state.legal_actions(), self.values, strict=True))
        best = max(values, key=values.__getitem__)
        position = self.state.to_dict()
        return Blunder(position, self.action, best, self.regret, values, list(self.themes))


def worst_of(mistakes: list[Mistake], count: int) -> list[Mistake]:
    """The `count` costliest mistakes, without duplicates."""
    return sorted(dict.fromkeys(mistakes), key=lambda mistake: -mistake.regret)[:count]


class Findings:
    """Running totals over graded decisions. Their size does not grow with the number of decisions.

    Args:
        blunders: how many of the worst decisions to keep.
        names_themes: whether to work out which themes each mistake belongs to.
    """

    def __init__(self, blunders: int, names_themes: bool = True):
        self.worst: list[Mistake] = []
        self._max_blunders = blunders
        self._names_themes = names_themes
        self._regret = 0.0
        self._unnamed_regret = 0.0
        # Three numbers for each theme: its decisions, its mistakes, and their regret.
        self._totals_by_theme: dict[str, Array] = defaultdict(lambda: np.zeros(3))

    def add_decisions(
        self,
        states: States,
        values: Array,
        actions: Array,
        themes: Sequence[tuple[str, ...]] | None = None,
    ) -> tuple[Array, dict[str, Array]]:
        """Add some decisions, with the values of all their actions and the actions played.

        Args:
            themes: for each decision, the themes that it counts for. By default, those whose
                mistake can be made in it. Under a theme that the game does not know, any action
                but the best is a mistake.

        Returns:
            The regret of each decision, and the result of `mistaken_actions`.
        """
        rows = np.arange(len(states))
        regrets = regrets_of(values)[rows, actions]
        mistaken = mistaken_actions(states, values) if self._names_themes else {}
        applies_by_theme: dict[str, Any]  # a mask of the decisions that count for each theme
        if themes is None:
            applies_by_theme = {theme: wrong.any(axis=1) for theme, wrong in mistaken.items()}
        else:
            applies_by_theme = _rows_by_theme(themes)

        made_by_theme = {}  # a mask of the decisions in which each theme's mistake was made
        is_named = np.zeros(len(states), bool)
        for theme, applies in applies_by_theme.items():
            is_wrong = mistaken[theme][rows, actions] if theme in mistaken else regrets > NEGLIGIBLE
            is_made = applies & is_wrong
            made_by_theme[theme] = is_made
            is_named |= is_made
            self._totals_by_theme[theme] += [applies.sum(), is_made.sum(), regrets[is_made].sum()]
        self._regret += float(regrets.sum())
        self._unnamed_regret += float(regrets[~is_named].sum())

        costliest = np.argsort(-regrets, kind="stable")[: self._max_blunders]
        mistakes = [
            Mistake(
                regret=float(regrets[row]),
                state=states[row],
                action=int(actions[row]),
                values=tuple(values[row, states[row].legal_actions()].tolist()),
                themes=tuple(theme for theme in made_by_theme if made_by_theme[theme][row]),
            )
            for row in costliest[regrets[costliest] > 0].tolist()
        ]
        self.worst = worst_of(self.worst + mistakes, self._max_blunders)
        return regrets, mistaken

    def merge(self, other: "Findings") -> None:
        """Add the totals of `other` to these."""
        self._regret += other._regret
        self._unnamed_regret += other._unnamed_regret
        for theme, totals in other._totals_by_theme.items():
            self._totals_by_theme[theme] += totals
        self.worst = worst_of(self.worst + other.worst, self._max_blunders)

    def report_fields(self) -> dict[str, Any]:
        """The fields that every kind of grade takes from the findings, costliest theme first."""
        all_regret = self._regret or 1.0
        by_theme = {}
        for theme, totals in self._totals_by_theme.items():
            decisions, mistakes, regret = totals.tolist()
            if decisions:
                by_theme[theme] = ThemeRegret(
                    decisions=int(decisions),
                    mistakes=int(mistakes),
                    per_decision=regret / decisions,
                    share=regret / all_regret,
                )
        return {
            "by_theme": dict(sorted(by_theme.items(), key=lambda item: -item[1].share)),
            "unnamed_share": self._unnamed_regret / all_regret,
            "blunders": [mistake.as_blunder() for mistake in self.worst],
        }


def _rows_by_theme(themes: Sequence[tuple[str, ...]]) -> dict[str, Array]:
    """Turn each decision's themes into a mask of the decisions for each theme."""
    rows: dict[str, Array] = defaultdict(lambda: np.zeros(len(themes), bool))
    for row, names in enumerate(themes):
        for theme in names:
            rows[theme][row] = True
    return rows
