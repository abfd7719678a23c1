"""Who sat where: mixed tables, pools, the worst case, and a tournament's payoffs."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from gravity_env import (
    InputError,
    Pool,
    compare,
    evaluate,
    load_game,
    make_bot,
    read_record,
    tournament,
)

SHORT = load_game("short")
CAPPED = load_game("gravity_delta", max_rounds=5, track_length=20)


def first_legal(observation, mask):
    return mask.argmax()


@pytest.mark.parametrize(
    ("game", "against", "tables"),
    [
        (SHORT, "greedy", 1),
        (SHORT, "greedy+random", 2),
        (CAPPED, "greedy+greedy+random", 3),
        (SHORT, Pool(["greedy", "random"]), 4),
        (CAPPED, ("lookahead", *[Pool(["greedy", "random"])] * 2), 12),
        (load_game("miniature"), {"greedy": 1, "random": 1}, 2),
    ],
)
def test_each_table_has_the_wins_that_the_record_shows(game, against, tables, tmp_path):
    path = tmp_path / "games.jsonl"
    [result] = evaluate(first_legal, game, against, games=144, record=path).results
    games, wins = Counter(), Counter()
    for played in read_record(path):
        names = [agent.name for agent in played.agents]
        seat = names.index("first_legal")
        table = (*names[seat:], *names[:seat])
        games[table] += 1
        if (winner := played.states[-1].winner) is not None:
            wins[table, (winner - seat) % game.num_players] += 1

    assert len(result.by_table) == tables
    assert {tuple(table.seats): table.games for table in result.by_table} == games
    for table in result.by_table:
        assert table.wins == [wins[tuple(table.seats), place] for place in range(game.num_players)]
    assert sum(table.wins[0] for table in result.by_table) == result.wins
    assert (result.truncations > 0) or game != CAPPED


def test_whoever_drafts_after_the_weak_player_wins_far_more():
    [result] = evaluate("expert", SHORT, "expert+random", games=1200).results
    shares = {tuple(table.seats): table.wins[0] / table.games for table in result.by_table}
    assert shares["expert", "expert", "random"] > shares["expert", "random", "expert"] + 0.15


def test_a_pool_is_drawn_by_its_weights_for_each_seat():
    [result] = evaluate("greedy", SHORT, Pool(["greedy", "random"], [3, 1]), games=6000).results
    assert result.opponent == "pool(greedy 75%, random 25%)"
    assert result.optimum is None
    shares = [table.games / result.games for table in result.by_table]
    assert shares == pytest.approx(np.array([9, 3, 3, 1]) / 16, abs=0.025)


def test_an_agent_in_its_own_pool_is_told_from_its_copies():
    bot = make_bot("greedy", SHORT)
    [pooled] = evaluate(bot, SHORT, Pool([bot]), games=300).results
    [plain] = evaluate(bot, SHORT, bot, games=300).results
    assert pooled.by_table == plain.by_table
    assert pooled.wins == 100


def test_two_agents_meet_the_same_draws_of_a_pool():
    both = compare("greedy", "random", SHORT, {"greedy": 1, "lookahead": 1}, games=90)
    first, second = (one.results[0].by_table for one in (both.first, both.second))
    assert [table.games for table in first] == [table.games for table in second]


def test_two_pools_at_a_table_are_refused():
    with pytest.raises(InputError, match="one Pool"):
        evaluate("greedy", SHORT, (Pool(["greedy"]), Pool(["random"])))


def test_the_worst_case_stands_beside_the_mean():
    both = compare("greedy", "random", SHORT, ["random", "expert", "greedy"], games=300)
    results, overall = both.first.results, both.first.overall
    assert overall.mean == pytest.approx(np.mean([result.win_rate for result in results]))
    assert overall.worst_opponent == "expert"
    assert (overall.worst, overall.worst_interval) == (results[1].win_rate, results[1].interval)
    assert both.overall.worst == min(one.difference for one in both.differences)
    assert both.to_dict()["compared_with"]["overall"]["mean"] == both.second.overall.mean


@pytest.mark.parametrize("game", [SHORT, CAPPED, load_game("miniature")], ids=repr)
def test_the_payoffs_are_the_mean_rewards_of_every_seating(game, tmp_path):
    path = tmp_path / "games.jsonl"
    standings = tournament(["random"], game, games=10, copies=True, record=path)
    names = [entry.agent for entry in standings.ratings]
    assert names == ["greedy", "random"]  # not the order in which they were entered
    rewards = {seating: [] for seating in product(range(2), repeat=game.num_players)}
    for played in read_record(path):
        seating = tuple(names.index(agent.name) for agent in played.agents)
        rewards[seating].append(played.states[-1].returns)

    standings.write_payoffs(tmp_path / "payoffs.npz")
    with np.load(tmp_path / "payoffs.npz") as file:
        assert (file["agents"].tolist(), file["games"], file["version"]) == (names, 10, 1)
        for seating, returns in rewards.items():
            assert len(returns) == 10
            assert file["payoffs"][:, *seating] == pytest.approx(np.mean(returns, axis=0), abs=1e-6)


def test_payoffs_need_every_seating(tmp_path):
    with pytest.raises(InputError, match="copies=True"):
        tournament(["random"], SHORT, games=10).write_payoffs(tmp_path / "payoffs.npz")
    many = [f"mcts:simulations={number}" for number in range(1, 20)]
    with pytest.raises(InputError, match="20 agents make 1,540 matchups"):
        tournament(many, SHORT, copies=True)
