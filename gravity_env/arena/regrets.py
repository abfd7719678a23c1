"""Playing deals while noting what each of an agent's decisions gives away."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gravity_env.agents.memories import Memories
from gravity_env.arena.findings import Findings
from gravity_env.arena.judges import Judge
from gravity_env.arena.matches import Job
from gravity_env.engine.interface import TRUNCATED, WON, Array
from gravity_env.envs.batch import Batch
from gravity_env.games.mistakes import themes_of
from gravity_env.games.state import States

CHOICE = np.dtype(
    [("game", "i8"), ("set", "i8"), ("kind", "i8"), ("clock", "i8"), ("regret", "f8")]
)


class Graded(NamedTuple):
    """Some decisions in full, for a file of positions."""

    states: States
    values: Array
    themes: list[tuple[str, ...]]
    played: Array


class Regrets(NamedTuple):
    """What came of some games. Those of one deal are next to each other."""

    choices: Array  # the agent's decisions that had more than one legal action
    won: Array  # by game
    lost_to_cap: Array  # by game, the chance that was left when it was truncated
    findings: Findings
    kept: list[Graded]  # if the job keeps them


@dataclass(frozen=True, kw_only=True)
class GradedJob(Job):
    """A job whose result is the `Regrets` of the matchup's first agent."""

    judge: Judge
    blunders: int
    names_themes: bool = True
    keeps_positions: bool = False

    def __call__(self, threads: int = 1) -> Any:
        seats = self.matchup.seatings().argmin(axis=1)
        heroes, seeds = np.tile(seats, len(self.deals)), self.seeds(len(seats))
        batch = Batch(self.matchup.game, len(seeds), seeds, observation=None, autoreset="disabled")
        findings = Findings(self.blunders, self.names_themes)
        kept: list[Graded] = []
        choices = self._play(batch, heroes, findings, kept)

        ends, lost_to_cap = batch.states, np.zeros(len(seeds))
        capped = np.flatnonzero(ends.array["phase"] == TRUNCATED)
        lost_to_cap[capped] = self.judge.values_at_cap(ends[capped], heroes[capped])
        won = (ends.array["phase"] == WON) & (ends.array["winner"] == heroes)
        return Regrets(choices, won, lost_to_cap, findings, kept)

    def _play(self, batch: Batch, heroes: Array, findings: Findings, kept: list[Graded]) -> Array:
        """Play to the games' ends, and return the choices. It adds to `findings` and `kept`."""
        rng = np.random.default_rng([self.seed, self.deals.start])
        actions, sets = np.zeros(len(heroes), np.int64), _Sets(len(heroes))
        noted = [np.zeros(0, CHOICE)]
        movers = batch.reset().current_player
        memories = Memories(len(heroes), batch.game.num_players)
        while (playing := np.flatnonzero(movers >= 0)).size:
            states, is_hero = batch.states[playing], (movers == heroes)[playing]
            kinds, clocks = self.judge.classify(states)
            sets.note(playing, clocks)
            for agent, asked in zip(self.matchup.members, (is_hero, ~is_hero), strict=False):
                if asked.any():
                    keys = rng.integers(2**63, size=asked.sum())
                    slots = playing[asked]
                    actions[slots] = memories.ask(agent, states[asked], keys, slots)
            is_heros_seat = heroes[playing, None] == np.arange(batch.game.num_players)
            for agent, sits in zip(
                self.matchup.members, (is_heros_seat, ~is_heros_seat), strict=True
            ):
                memories.show(agent, states, actions[playing], playing, sits)
            legal = states.array["legal"]
            if (free := is_hero & (legal & legal - 1 != 0)).any():
                games = playing[free]
                decisions = states[free]
                values = self.judge.action_values(decisions)
                regrets, mistaken = findings.weigh(decisions, values, actions[games])
                if self.keeps_positions:
                    themes = themes_of(mistaken, len(games))
                    kept.append(Graded(decisions, values, themes, actions[games]))
                columns = [games, sets.current[games], kinds[free], clocks[free], regrets]
                noted.append(np.rec.fromarrays(columns, CHOICE))
            movers = batch.step(actions).current_player
        choices = np.concatenate(noted)
        is_late = choices["clock"] > sets.last_clock[choices["set"]] - self.judge.late
        choices["kind"][is_late] = len(self.judge.kinds) - 1
        return choices


class _Sets:
    """Numbers the sets of some games. A new one begins where a game's clock goes back."""

    def __init__(self, games: int):
        self.current = np.arange(games)  # by game
        self.last_clock = np.zeros(games, np.int64)  # by set

    def note(self, games: Array, clocks: Array) -> None:
        if (anew := games[clocks < self.last_clock[self.current[games]]]).size:
            self.current[anew] = len(self.last_clock) + np.arange(len(anew))
            self.last_clock = np.pad(self.last_clock, (0, len(anew)))
        self.last_clock[self.current[games]] = clocks
