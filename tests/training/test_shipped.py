import copy
import pickle

import pytest

from gravity_env import evaluate, grade, load_game
from gravity_env.storage.documents import shipped
from gravity_training import load_agent, load_config
from gravity_training.agents.shipped import shipped_checkpoints
from gravity_training.run.identity import Identity
from tests.conftest import decisions
from tests.training.test_planes import WIDE
from tools import agent_tables
from tools.measurements import published

SETS = load_game("gaining_gravity", sets_to_win=1)
THREE, FOUR = load_game("gravity_delta", players=3), load_game("gravity_delta")
UNSEEN = load_game("gaining_gravity", sets_to_win=1, num_levels=1000, start_level=1_000_000)
SHORT = load_game("short")


@pytest.mark.parametrize(
    ("name", "game", "games", "floor"),
    [
        ("maskable_ppo", SETS, 4000, 0.70),
        ("maskable_ppo", THREE, 3000, 0.50),
        ("maskable_ppo", FOUR, 4000, 0.32),
        ("champion", SETS, 1000, 0.72),
        ("champion", THREE, 900, 0.53),
        ("champion", SHORT, 3000, 0.47),
        ("champion:prune=true", FOUR, 400, 0.36),
        ("adaptive", THREE, 900, 0.63),
        ("adaptive", SHORT, 3000, 0.48),
        ("adaptive", FOUR, 400, 0.39),
        ("master", SETS, 1000, 0.71),
        ("generalist", UNSEEN, 4000, 0.72),
        ("generalist", load_game("gaining_gravity", sets_to_win=1, layout=WIDE), 2000, 0.65),
        ("generalist", load_game("gravity_delta", players=3, track_length=20), 1500, 0.55),
        ("generalist", load_game("gravity_delta", players=3, track_length=54), 600, 0.55),
        ("generalist:prune=true", FOUR, 400, 0.36),
    ],
    ids=repr,
)
def test_a_shipped_agent_keeps_its_strength(name, game, games, floor):
    assert evaluate(name, game, "greedy", games=games).results[0].win_rate > floor


@pytest.mark.parametrize(("game", "games"), [(SHORT, 3000), (THREE, 600), (FOUR, 200)], ids=repr)
def test_master_wins_more_than_its_share_against_expert(game, games):
    assert (
        evaluate("master", game, "expert", games=games).results[0].interval[0]
        > 1 / game.num_players
    )


def test_adaptive_gives_little_away_to_equilibrium_where_master_gives_away_much():
    adaptive, master = (
        grade(name, SHORT, "equilibrium", games=600).regret.per_game
        for name in ("adaptive", "master")
    )
    assert adaptive < 0.01
    assert master > 0.03


@pytest.mark.parametrize("table", agent_tables.TABLES)
def test_the_manual_has_the_stored_results(table):
    assert published(table) == agent_tables.table_of(table, agent_tables.stored_results())


@pytest.mark.parametrize("key", ["short/adaptive/lookahead", "short/champion/greedy"])
def test_a_stored_result_is_that_of_the_shipped_weights(key):
    stored = agent_tables.stored_results()[key]
    measured = agent_tables.measure(key, stored["games"], minutes=0)
    assert measured["win_rate"] == pytest.approx(stored["win_rate"], abs=0.005)


def test_each_is_small_and_was_trained_with_its_shipped_config():
    assert len(shipped_checkpoints()) == 17
    for path, checkpoint in shipped_checkpoints().items():
        config = load_config(shipped()[f"{path.parent.name}_{path.stem}"])
        plays_itself = any("self" in stage.opponents for stage in config.stages())
        has_league = plays_itself and config.algorithm != "td"
        stored, now = Identity(checkpoint.training["config"]), Identity(config.resolved())
        assert stored.differences(now, ignoring=[] if has_league else ["league"]) == []
        assert max(checkpoint.game.levels, default=0) < 1_000_000  # those are kept for testing
        assert path.stat().st_size < 2_000_000


@pytest.mark.parametrize("name", ["maskable_ppo", "champion", "generalist"])
def test_in_a_match_an_agent_plays_each_set_as_it_would_a_single_one(name):
    match, states = load_game("gaining_gravity"), decisions(SETS, 40, steps=40)
    scored = [match.state_from_dict(state.to_dict() | {"sets": [1, 2]}) for state in states]
    single = load_agent(name, SETS, seed=0).act_batch(states)
    assert (load_agent(name, match, seed=0).act_batch(scored) == single).all()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
@pytest.mark.parametrize("name", ["maskable_ppo", "champion"])
def test_a_copy_of_an_agent_plays_the_same(name, duplicate):
    agent, states = load_agent(name, THREE, seed=0), decisions(THREE)
    agent.act_batch(states)
    twin, expected = duplicate(agent), agent.act_batch(states)
    del agent
    assert (twin.act_batch(states) == expected).all()


def test_rules_that_no_shipped_agent_can_see_are_refused():
    with pytest.raises(ValueError, match=r"No shipped 'champion' plays .*sideways=True"):
        load_agent("champion", load_game("publisher"))


@pytest.mark.parametrize(("track", "learnt"), [(12, None), (15, 12), (30, None), (54, 30)])
def test_a_name_stands_for_the_agent_that_learnt_the_nearest_rules(track, learnt):
    agent = load_agent("champion", load_game("gravity_delta", players=3, track_length=track))
    assert agent.trained_with.get("track_length") == learnt
