"""What the play page's server offers beside moves: opponents, hints, reviews and the story."""

import json
import os
import shutil
import sys
from datetime import datetime
from pathlib import Path

import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from gravity_cli.playing import catalogue, evaluators, review
from gravity_cli.playing.menu import Menu
from gravity_cli.playing.runs import describe_run, labels
from gravity_cli.playing.server import make_app
from gravity_cli.playing.session import Session
from gravity_env import evaluate, load_game, load_solution
from gravity_env.agents.registry import agent_names, resolve
from gravity_env.games import game_names
from tests.cli.test_play import change, finish, start
from tools.game_lengths import choices

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(scope="module")
def client():
    return make_app(Menu(None, [], 0), 80).test_client()


def test_every_shipped_agent_variant_and_choice_is_described():
    listed = catalogue.catalogue()
    shipped = [name for name in game_names() if not load_game(name).code]
    assert set(listed.variants) == set(shipped)
    agents = {agent for name in shipped for agent in agent_names(load_game(name))}
    assert set(listed.agents) == agents
    assert all(catalogue.length_in_words(game).startswith("About") for game in choices())


def test_champions_finish_the_short_variant_in_about_fifteen_rounds():
    result = evaluate("champion", load_game("short"), "champion", games=300).results[0]
    assert 12 <= result.length["median"] <= 18


def test_on_every_board_the_opponents_are_in_the_order_of_their_measured_ratings():
    measured = json.loads(catalogue.RATINGS.read_bytes())["boards"]
    for game in choices():
        ratings = measured[catalogue.board_of(game)]
        _person, *offers = Menu(None, [], 0).offers(game)
        assert sorted(offer.name for offer in offers) == sorted(set(agent_names(game)))
        shown = [offer.rating for offer in offers]
        assert shown == [ratings[offer.name]["rating"] for offer in offers]
        assert shown == sorted(shown, reverse=True)


def test_rules_that_were_not_rated_show_no_ratings():
    offers = Menu(None, [], 0).offers(load_game("gravity_delta", track_length=21))
    assert {offer.rating for offer in offers} == {None}


def test_the_preferred_agents_decide_the_default_opponent_and_the_evaluator(monkeypatch):
    game = load_game("short")
    assert Menu(None, [], 0).default_seats(game) == ["human", "adaptive", "adaptive"]
    other = catalogue.catalogue().model_copy(update={"preferred": ["nobody", "expert", "champion"]})
    monkeypatch.setattr(catalogue, "catalogue", lambda: other)
    uncached = evaluators._from_shipped_agent.__wrapped__
    monkeypatch.setattr(evaluators, "_from_shipped_agent", uncached)
    assert Menu(None, [], 0).default_seats(game)[1] == "expert"
    assert "as champion estimates" in evaluators.evaluator_for(game, [], 0).measure


def test_the_default_opponent_is_not_one_that_plays_these_rules_badly():
    assert catalogue.default_opponent(load_game("long", players=3)) == "champion"
    assert catalogue.default_opponent(load_game("gravity_delta", track_length=21)) == "adaptive"


def test_a_move_that_the_page_would_show_as_equal_is_not_called_worse(monkeypatch):
    def chances(state):
        first, *others = state.legal_actions()
        return {first: 0.3251} | dict.fromkeys(others, 0.3254)

    evaluator = evaluators.MoveEvaluator(False, "chance", chances)
    monkeypatch.setattr(review, "evaluator_for", lambda *_: evaluator)
    session = Session(load_game("short"), [None] * 3, seed=0)
    seat = session.history.state.current_player
    session.play(min(session.moves()))
    (decision,) = review.review(session.history, ["human"] * 3, seat)["decisions"]
    assert (decision["best"], decision["loss"]) == (decision["played"], 0)
    assert review.best_actions({0: 0.3239, 1: 0.3251, 2: 0.3254}) == [2, 1]


def test_a_run_is_described_by_its_steps_its_date_and_its_last_win_rate(tmp_path):
    run = shutil.copytree(DATA / "run_v1_td_gravity_delta", tmp_path / "run")
    rows = ["timesteps,evaluation_win_rate,loss", "1000,0.5,1", "2000,0.712,1", "3000,,1", "40"]
    (run / "progress.csv").write_text("\n".join(rows))
    for name in ("progress.csv", "best.safetensors"):
        os.utime(run / name, (0, datetime(2026, 3, 4, 5, 6).timestamp()))
    assert describe_run(run) == "3,000 steps, 2026-03-04 05:06, last win rate 71.2% against greedy."
    (run / "progress.csv").unlink()
    assert describe_run(run) == "32 steps, 2026-03-04 05:06."


def test_the_view_has_what_adaptive_concludes_about_each_player(client):
    first = start(client, {"variant": "long"}, ["human", "adaptive", "random", "greedy"])
    last = finish(client, first)
    [belief] = last["beliefs"]
    assert belief["seat"] == 1
    kinds = {rival["seat"]: rival["kind"] for rival in belief["rivals"]}
    assert (kinds[2], kinds[3]) == ("random", "greedy")
    assert client.get(f"/api/games/{last['id']}?frame=0").json["beliefs"] == []


def test_a_review_against_a_table_has_the_solvers_losses(client):
    view = finish(client, start(client, {"variant": "miniature"}, ["human", "greedy"]))
    path, solution = f"/api/games/{view['id']}", load_solution("miniature", "greedy")
    report = client.get(f"{path}/review").json
    frames = [client.get(f"{path}?frame={n}").json for n in range(view["frames"])]
    mine = [frame for frame in frames if frame["mover"] == 0]
    assert [one["frame"] for one in report["decisions"]] == [frame["frame"] for frame in mine]
    losses = {}
    for frame in mine:
        values = solution.action_values(frame["position"])
        losses[frame["frame"]] = max(values.values()) - values[frame["legal"][-1]["action"]]
    worst = [n for n in sorted(losses, key=lambda n: -losses[n]) if losses[n] >= 0.005][:5]
    assert worst
    assert {one["frame"]: one["loss"] for one in report["mistakes"]} == {
        n: losses[n] for n in worst
    }
    assert report["exact"]
    assert report["endings"] == [{"frame": view["frame"], "won": view["winner"] == 0}]
    assert "from 0 to 1" in client.get(f"{path}/review?seat=2").json["error"]


def test_the_story_is_whole_and_names_the_players_by_colour(client):
    view = finish(client, start(client, seats=["greedy", "expert", "expert"]))
    assert view["frames"] > 60
    assert view["log"][0].endswith("takes the starting marker.")
    assert view["log"][-1] == f"{view['colours'][view['winner']]} reaches the Home Ship and wins."
    assert "player" not in " ".join([*view["log"], view["picture"]]).lower()


def test_a_hint_for_another_version_is_refused(client):
    view = start(client)
    change(client, view, "move", action=view["moves"][0]["action"])
    assert client.get(f"/api/games/{view['id']}/hint?version={view['version']}").status_code == 409


def test_runs_are_listed_with_their_reasons_and_none_is_imported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("strangers_code.py").write_text("def see(states, players): ...")
    source = DATA / "run_v1_maskable_ppo/best.safetensors"
    with safe_open(source, "np") as file:
        metadata = file.metadata()
    for name, changes in {
        "sound": {},
        "own_view": {"observation": "strangers_code:see"},
        "broken": {"architecture": "{"},
    }.items():
        Path("runs", name).mkdir(parents=True)
        save_file(load_file(source), f"runs/{name}/best.safetensors", metadata | changes)
    Path("runs/junk").mkdir()
    Path("runs/junk/best.safetensors").write_text("junk")
    shutil.copytree(DATA / "run_v1_td_gravity_delta", "runs/sweep/other")
    menu = Menu(None, [resolve("greedy", trust=True)], 0, runs=Path("runs"))
    client = make_app(menu, 80).test_client()
    setup = menu.setup(game := resolve("runs/sound").trained_on())
    rules = {"variant": setup["variant"], "options": setup["options"]}
    offers = {one["name"]: one for one in client.post("/api/seats", json=rules).json["offers"]}
    for name, usable, words in [
        ("sound", True, "32 steps"),
        ("own_view", False, "gravity play runs/own_view --trust"),
        ("broken", False, "cannot be loaded"),
        ("junk", False, "is damaged"),
        ("sweep/other", False, "other rules: Gravity Delta"),
    ]:
        offer, seats = offers[f"runs/{name}"], [f"runs/{name}"] * game.num_players
        assert (offer["usable"], words in offer["line"]) == (usable, True)
        assert "Error(" not in offer["line"]
        assert ("id" in client.post("/api/games", json=rules | {"seats": seats}).json) == usable
    assert "strangers_code" not in sys.modules


def test_the_rules_of_a_run_join_the_menu(tmp_path):
    source = DATA / "run_v1_td_gravity_delta/best.safetensors"
    with safe_open(source, "np") as file:
        metadata = file.metadata() | {"options": '{"players": 3, "track_length": 21}'}
    (tmp_path / "odd").mkdir()
    save_file(load_file(source), tmp_path / "odd/best.safetensors", metadata)
    menu = Menu(None, [], 0, runs=tmp_path)
    variant = menu.to_dict()["variants"][-1]
    assert variant["line"] == "Your rules: players 3, track length 21."
    assert menu.game(variant["name"], {}) == load_game("gravity_delta", players=3, track_length=21)


@pytest.mark.parametrize(
    ("names", "short"),
    [
        ("greedy runs/mine", "greedy mine"),
        ("a/long/way/lr-1/seed-0 a/long/way/lr-2/seed-0", "lr-1/seed-0 lr-2/seed-0"),
        ("runs/one/best.safetensors", "one/best.safetensors"),
        ("greedy runs/greedy", "greedy runs/greedy"),
        ("a/b/c b/a/c", "a/b/c b/a/c"),
        ("runs/mine runs/mine", "mine mine"),
    ],
)
def test_short_names_tell_paths_apart(names, short):
    assert labels(names.split()) == short.split()
