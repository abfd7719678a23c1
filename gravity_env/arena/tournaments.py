"""`tournament`: many agents in shared matchups, rated on one scale."""

import copy
import itertools
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gravity_env.agents.agent import Agent
from gravity_env.agents.bot import Bot, bot_kinds
from gravity_env.agents.references import AgentReference, Kind
from gravity_env.agents.registry import AgentLike, make_agent, resolve, resolve_with_game
from gravity_env.arena.evaluation import Progress
from gravity_env.arena.executors import Executor, Threads, executor_for
from gravity_env.arena.matches import MAX_GAMES, Matchup, jobs_for
from gravity_env.arena.results import counting_replies, training_of
from gravity_env.arena.standings import Rating, Standings
from gravity_env.engine.interface import NOBODY, Array
from gravity_env.envs.seeding import derive_seed
from gravity_env.envs.threads import checked_threads
from gravity_env.errors import InputError, whole_number
from gravity_env.games.game import Game
from gravity_env.games.stamp import stamp_fields
from gravity_env.records.writing import recording

MAX_AGENTS = 100
MAX_MATCHUPS = 300
MAX_MATCHUPS_WITH_COPIES = 1000  # these are never sampled, as the payoffs need them all
MIN_DEALS = 10  # a bootstrap over fewer says nothing
MAX_GROUPS = 1000  # deals are counted in at most this many groups, which bounds memory


def tournament(
    agents: Sequence[AgentLike] | None = None,
    game: Game | str | None = None,
    *,
    games: int = 1000,
    copies: bool = False,
    seed: int = 0,
    threads: int | None = None,
    record: str | Path | None = None,
    trust: bool = False,
    progress: Progress | None = None,
    scheduler: str | None = None,
) -> Standings:
    """Rate agents on one Elo scale, by letting them play each other.

    The bot `greedy` always takes part, and is rated 0. In a game that has no `greedy`, the game's
    `usual_bot` takes its place.

    Args:
        agents: by default, the scripted bots. A run folder stands for all its checkpoints.
        games: how many each matchup plays, rounded up to whole deals, on throws of its own.
        copies: let an agent also sit beside itself. Every seating of any of the agents then plays
            `games`, and the standings have their `payoffs`.
        scheduler: the address of a Dask scheduler, whose workers then play the games.

    The other arguments are those of `evaluate`.
    """
    from gravity_env.arena.ratings import rate  # its imports take most of a second

    given = [agents] if isinstance(agents, str | Path) else list(agents or ())
    references, game = resolve_with_game(given, game, trust)
    references = references or [resolve(bot) for bot in bot_kinds(game)]
    anchor = game.usual_bot
    entrants = _entrants(references, anchor, game, seed)

    if copies:
        lineups = _lineups_with_copies(len(entrants), game.num_players)
    else:
        lineups = _lineups(len(entrants), game.num_players, derive_seed(seed, "tables"))
    matchups = [Matchup(game, [entrants[index] for index in lineup]) for lineup in lineups]
    games = whole_number("games", games, 1, MAX_GAMES)
    deals = max(MIN_DEALS, *(matchup.deals_for(games) for matchup in matchups))
    total_games = deals * sum(len(matchup.seatings()) for matchup in matchups)

    games_played = 0
    number_by_id = {id(matchup): number for number, matchup in enumerate(matchups)}
    dice_seed = derive_seed(seed, "tournament")
    groups = min(deals, MAX_GROUPS)
    # The last axis holds the wins of each place in the lineup, and then the truncations. A
    # truncated game has the winner -1, which indexes that last entry.
    counts = np.zeros((groups, len(matchups), game.num_players + 1))
    # For each matchup, the wins as (seatings, seats).
    wins_by_seat = [np.zeros(matchup.seatings().shape) for matchup in matchups]
    executor = _executor(references, entrants, scheduler, checked_threads(threads))
    with counting_replies(entrants) as replies, executor, recording(record, game) as recorder:
        jobs = (
            jobs_for([matchup], dice_seed + number * deals, range(deals), bool(recorder))
            for number, matchup in enumerate(matchups)
        )
        for job, results in executor.in_order(itertools.chain.from_iterable(jobs)):
            group = np.array(job.deals)[:, None] % groups
            number = number_by_id[id(job.matchup)]
            np.add.at(counts[:, number], (group, results.winner), 1)
            is_won = results.winning_seat != NOBODY
            _deals, seatings = is_won.nonzero()
            np.add.at(wins_by_seat[number], (seatings, results.winning_seat[is_won]), 1)

            games_played += results.winner.size
            if recorder:
                recorder.write(results.played)
            if progress:
                progress("tournament", games_played, total_games)

    anchor_index = [agent.name for agent in entrants].index(anchor)
    is_mixed = (lineups != lineups[:, :1]).any(axis=1)  # copies alone say nothing of strength
    bootstrap_seed = derive_seed(seed, "bootstrap")
    elo, intervals = rate(lineups[is_mixed], counts[:, is_mixed, :-1], anchor_index, bootstrap_seed)

    totals = counts.sum(axis=0)
    wins = totals[:, :-1]  # (matchups, places)
    truncations = totals[:, -1]
    order = np.argsort(-elo, kind="stable")
    ratings = [
        Rating(
            agent=entrants[index].name,
            rating=float(elo[index]),
            interval=(float(intervals[index, 0]), float(intervals[index, 1])),
            games=int(totals[(lineups == index).any(axis=1)].sum()),
            wins=int(wins[lineups == index].sum()),
            sha256=entrants[index].digest,
            observation=entrants[index].observation,
        )
        for index in order
    ]

    payoffs = None
    if copies:
        ranks = np.argsort(order)
        payoffs = _payoffs(ranks[lineups], matchups, wins_by_seat, deals).tolist()
    return Standings(
        **stamp_fields(game),
        seed=int(seed),
        anchor=anchor,
        tables=len(matchups),
        deals=deals,
        games=total_games,
        truncations=int(truncations.sum()),
        ratings=ratings,
        cross_table=_cross_table(lineups, wins, order),
        trained_with=training_of(entrants),
        payoffs=payoffs,
        replies=replies,
    )


def _executor(
    references: list[AgentReference], entrants: list[Agent], scheduler: str | None, workers: int
) -> Executor:
    """Choose what plays the games: a scheduler's workers, local processes or threads.

    Threads start at once, so they are preferred where every agent allows them. A caller's own
    objects stay in this process too, since they may not survive being copied. So does an agent
    that answers in words, whose replies are counted and kept here.
    """
    text_agents = [agent.name for agent in entrants if agent.reply_log]
    if text_agents and scheduler is not None:
        raise InputError(f"{text_agents[0]} answers in words, so it cannot play on a scheduler.")
    thread_safe = all(agent.thread_safe for agent in entrants)
    loaded_by_name = all(reference.kind is not Kind.OBJECT for reference in references)
    if scheduler is None and (thread_safe or text_agents or not loaded_by_name or workers == 1):
        return Threads(workers if thread_safe else 1)
    return executor_for(scheduler, workers)


def _entrants(references: list[AgentReference], anchor: str, game: Game, seed: int) -> list[Agent]:
    """Load the agents, check that their names differ, and add the anchor if it is missing."""
    members = [member for reference in references for member in reference.members()]
    if len(members) > MAX_AGENTS:
        raise InputError(f"A tournament takes at most {MAX_AGENTS} agents, not {len(members)}.")
    entrants = [_renamed_if_anchor(anchor, member.load(game, seed)) for member in members]
    names = [agent.name for agent in entrants]
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"Two agents are called {duplicates[0]!r}. Enter each once, by its own name."
        )
    if anchor not in names:
        entrants.append(make_agent(anchor, game))
    if len(entrants) < 2:
        raise InputError(f"A tournament needs an agent besides {anchor}.")
    return entrants


def _renamed_if_anchor(anchor: str, agent: Agent) -> Agent:
    """Rename a user's agent that has the anchor's name, so that it is not the scale's zero."""
    if agent.name == anchor and not isinstance(agent, Bot):
        agent = copy.copy(agent)
        agent.name = f"{anchor} (not the bot)"
    return agent


def _lineups(agents: int, players: int, seed: int) -> Array:
    """Who meets whom: every group of different agents, or a balanced sample if that is too many."""
    if agents < players:  # some must sit twice
        lineups = itertools.combinations_with_replacement(range(agents), players)
        return np.array([lineup for lineup in lineups if len(set(lineup)) == agents])
    if math.comb(agents, players) <= MAX_MATCHUPS:
        return np.array(list(itertools.combinations(range(agents), players)))

    # Shuffle the agents into a ring, and take every run of neighbours as a lineup. That links all
    # agents, and seats each equally often.
    rng = np.random.default_rng(seed)
    neighbours = np.add.outer(range(agents), range(players))
    rings = [rng.permutation(agents)[neighbours % agents] for _ in range(MAX_MATCHUPS // agents)]
    return np.unique(np.sort(np.concatenate(rings)), axis=0)


def _lineups_with_copies(agents: int, players: int) -> Array:
    """Every group of agents, in which each may sit any number of times."""
    count = math.comb(agents + players - 1, players)
    if count > MAX_MATCHUPS_WITH_COPIES:
        raise InputError(
            f"With their copies, {agents} agents make {count:,} matchups, and a tournament takes "
            f"at most {MAX_MATCHUPS_WITH_COPIES:,}. Enter fewer. A run folder enters all its "
            "snapshots, unless you name its best.safetensors."
        )
    return np.array(list(itertools.combinations_with_replacement(range(agents), players)))


def _payoffs(
    lineups: Array, matchups: list[Matchup], wins_by_seat: list[Array], deals: int
) -> Array:
    """The mean rewards, with an axis for the seat that is paid, and one for who sits in each.

    A win pays 1, and each other player gets -1 / (players - 1). A truncated game pays nothing.
    """
    players = lineups.shape[1]
    payoffs = np.empty((players, *[lineups.max() + 1] * players))
    for lineup, matchup, wins in zip(lineups, matchups, wins_by_seat, strict=True):
        losses = wins.sum(axis=1, keepdims=True) - wins
        rewards = (wins - losses / (players - 1)) / deals
        for seating, by_seat in zip(matchup.seatings(), rewards, strict=True):
            payoffs[:, *lineup[seating]] = by_seat
    return payoffs


def _cross_table(lineups: Array, wins: Array, order: Array) -> list[list[float | None]]:
    """For each pair of agents, the row's share of the wins of the two in their shared matchups.

    An agent that fills several seats has its wins divided by their number. The entry is `None` on
    the diagonal, and where neither agent won a game. Rows and columns follow `order`.
    """
    wins_against = np.zeros((len(order), len(order)))
    for lineup, wins_by_place in zip(lineups, wins, strict=True):
        agents, agent_by_place, seats = np.unique(lineup, return_inverse=True, return_counts=True)
        wins_per_seat = np.bincount(agent_by_place, wins_by_place) / seats
        wins_against[np.ix_(agents, agents)] += wins_per_seat[:, None]
    decided = (wins_against + wins_against.T) * (1 - np.eye(len(order)))

    def share(row: int, column: int) -> float | None:
        if not decided[row, column]:
            return None
        return float(wins_against[row, column] / decided[row, column])

    return [[share(row, column) for column in order] for row in order]
