"""Playing deals while noting the regret of each of one agent's decisions."""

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

# One decision of the graded agent that had more than one legal action.
CHOICE = np.dtype(
    [
        ("game", "i8"),  # an index into the job's games
        ("set", "i8"),  # the set's number, from `_SetCounter`
        ("kind", "i8"),  # an index into the judge's `kinds`
        ("clock", "i8"),  # the number of the round or turn
        ("regret", "f8"),
    ]
)


class GradedDecisions(NamedTuple):
    """Some decisions in full, for a file of positions."""

    states: States
    values: Array
    themes: list[tuple[str, ...]]
    played: Array


class GradedGames(NamedTuple):
    """The result of a `GradedJob`. The games of one deal are next to each other."""

    choices: Array  # of the dtype `CHOICE`
    won: Array  # by game, whether the agent won
    lost_to_cap: Array  # by game, the chance that was left when it was truncated
    findings: Findings
    kept: list[GradedDecisions]  # empty unless the job `keeps_positions`


@dataclass(frozen=True, kw_only=True)
class GradedJob(Job):
    """A job that grades the matchup's first agent, and returns `GradedGames`."""

    judge: Judge
    blunders: int
    names_themes: bool = True
    keeps_positions: bool = False

    def __call__(self, threads: int = 1) -> Any:
        seat_by_seating = self.matchup.seatings().argmin(axis=1)  # where agent 0 sits
        agent_seats = np.tile(seat_by_seating, len(self.deals))  # by game
        seeds = self.seeds(len(seat_by_seating))
        batch = Batch(self.matchup.game, len(seeds), seeds, observation=None, autoreset="disabled")
        findings = Findings(self.blunders, self.names_themes)
        kept: list[GradedDecisions] = []
        choices = self._play(batch, agent_seats, findings, kept)

        ends = batch.states
        lost_to_cap = np.zeros(len(seeds))
        truncated = np.flatnonzero(ends.array["phase"] == TRUNCATED)
        lost_to_cap[truncated] = self.judge.values_at_cap(ends[truncated], agent_seats[truncated])
        won = (ends.array["phase"] == WON) & (ends.array["winner"] == agent_seats)
        return GradedGames(choices, won, lost_to_cap, findings, kept)

    def _play(
        self, batch: Batch, agent_seats: Array, findings: Findings, kept: list[GradedDecisions]
    ) -> Array:
        """Play the games to their ends, and return the agent's choices as `CHOICE` records.

        The graded decisions are also added to `findings` and, if the job keeps them, to `kept`.
        """
        rng = np.random.default_rng([self.seed, self.deals.start])
        actions = np.zeros(len(agent_seats), np.int64)
        sets = _SetCounter(len(agent_seats))
        choices_by_step = [np.zeros(0, CHOICE)]
        movers = batch.reset().current_player
        memories = Memories(len(agent_seats), batch.game.num_players)

        while (playing := np.flatnonzero(movers >= 0)).size:
            states = batch.states[playing]
            is_agents_turn = (movers == agent_seats)[playing]
            kinds, clocks = self.judge.classify(states)
            sets.update(playing, clocks)

            # The members are the graded agent and its opponent. Each acts where it is to move.
            turns = (is_agents_turn, ~is_agents_turn)
            for member, is_asked in zip(self.matchup.members, turns, strict=False):
                if is_asked.any():
                    keys = rng.integers(2**63, size=is_asked.sum())
                    slots = playing[is_asked]
                    actions[slots] = memories.ask(member, states[is_asked], keys, slots)

            # A member with a memory is shown what the other seats played.
            is_agents_seat = agent_seats[playing, None] == np.arange(batch.game.num_players)
            seat_masks = (is_agents_seat, ~is_agents_seat)
            for member, seat_mask in zip(self.matchup.members, seat_masks, strict=True):
                memories.show(member, states, actions[playing], playing, seat_mask)

            legal = states.array["legal"]
            has_choice = (legal & (legal - 1)) != 0  # more than one bit is set
            is_graded = is_agents_turn & has_choice
            if is_graded.any():
                games = playing[is_graded]
                decisions = states[is_graded]
                values = self.judge.action_values(decisions)
                regrets, mistaken = findings.add_decisions(decisions, values, actions[games])
                if self.keeps_positions:
                    themes = themes_of(mistaken, len(games))
                    kept.append(GradedDecisions(decisions, values, themes, actions[games]))
                columns = [games, sets.current[games], kinds[is_graded], clocks[is_graded], regrets]
                choices_by_step.append(np.rec.fromarrays(columns, CHOICE))

            movers = batch.step(actions).current_player

        # Only now is it known which decisions came late in their set. They get the last kind.
        choices = np.concatenate(choices_by_step)
        is_late = choices["clock"] > sets.last_clock[choices["set"]] - self.judge.late
        choices["kind"][is_late] = len(self.judge.kinds) - 1
        return choices


class _SetCounter:
    """Numbers the sets of some games. A new one begins where a game's clock goes back."""

    def __init__(self, games: int):
        self.current = np.arange(games)  # by game
        self.last_clock = np.zeros(games, np.int64)  # by set

    def update(self, games: Array, clocks: Array) -> None:
        """Note the clock that each of `games` has reached."""
        in_new_set = games[clocks < self.last_clock[self.current[games]]]
        if in_new_set.size:
            self.current[in_new_set] = len(self.last_clock) + np.arange(len(in_new_set))
            self.last_clock = np.pad(self.last_clock, (0, len(in_new_set)))
        self.last_clock[self.current[games]] = clocks
