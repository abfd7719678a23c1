"""What some graded decisions show: the regret by theme, and the worst of the decisions."""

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

    decisions: int  # in which the mistake could be made
    mistakes: int  # in which it was made
    per_decision: float  # the regret of those mistakes, divided by `decisions`
    share: float  # their part of all the regret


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
    """The costliest mistakes, each once."""
    return sorted(dict.fromkeys(mistakes), key=lambda mistake: -mistake.regret)[:count]


class Findings:
    """Running totals over decisions, whose size does not grow with their number."""

    def __init__(self, blunders: int, names_themes: bool = True):
        self.worst: list[Mistake] = []
        self._blunders = blunders
        self._names_themes = names_themes
        self._regret = 0.0
        self._unnamed_regret = 0.0
        # By theme: the decisions, the mistakes and the regret of those.
        self._totals: dict[str, Array] = defaultdict(lambda: np.zeros(3))

    def weigh(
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
            The regret of each decision, and `mistaken_actions`.
        """
        rows = np.arange(len(states))
        regrets = regrets_of(values)[rows, actions]
        mistaken = mistaken_actions(states, values) if self._names_themes else {}
        counts_for: dict[str, Any]
        if themes is None:
            counts_for = {theme: wrong.any(axis=1) for theme, wrong in mistaken.items()}
        else:
            counts_for = _rows_by_theme(themes)

        made = {}
        is_named = np.zeros(len(states), bool)
        for theme, counts in counts_for.items():
            is_wrong = mistaken[theme][rows, actions] if theme in mistaken else regrets > NEGLIGIBLE
            made[theme] = counts & is_wrong
            is_named |= made[theme]
            self._totals[theme] += [counts.sum(), made[theme].sum(), regrets[made[theme]].sum()]
        self._regret += float(regrets.sum())
        self._unnamed_regret += float(regrets[~is_named].sum())

        costliest = np.argsort(-regrets, kind="stable")[: self._blunders]
        mistakes = [
            Mistake(
                regret=float(regrets[row]),
                state=states[row],
                action=int(actions[row]),
                values=tuple(values[row, states[row].legal_actions()].tolist()),
                themes=tuple(theme for theme in made if made[theme][row]),
            )
            for row in costliest[regrets[costliest] > 0].tolist()
        ]
        self.worst = worst_of(self.worst + mistakes, self._blunders)
        return regrets, mistaken

    def add(self, other: "Findings") -> None:
        self._regret += other._regret
        self._unnamed_regret += other._unnamed_regret
        for theme, totals in other._totals.items():
            self._totals[theme] += totals
        self.worst = worst_of(self.worst + other.worst, self._blunders)

    def fields(self) -> dict[str, Any]:
        """The fields that every kind of grade has from them. The costliest theme comes first."""
        all_regret = self._regret or 1.0
        by_theme = {}
        for theme, totals in self._totals.items():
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
    rows: dict[str, Array] = defaultdict(lambda: np.zeros(len(themes), bool))
    for row, names in enumerate(themes):
        for theme in names:
            rows[theme][row] = True
    return rows
