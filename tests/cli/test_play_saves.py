"""The play page's games on disk, playing on from a position, and records."""

import json
import shutil
from pathlib import Path

import pytest

from gravity_cli.playing import saves
from gravity_cli.playing.menu import Menu
from gravity_cli.playing.server import make_app
from gravity_env import evaluate, load_game, read_record
from tests.cli.test_play import TABLE, change, start

DATA = Path(__file__).parents[1] / "data"
STORED = "release-one-save"  # an id has 16 characters


def server(folder, *agents):
    return make_app(Menu(None, agents, 0, False), 80, folder).test_client()


def turn(client, view):
    view = change(client, view, "move", action=view["moves"][0]["action"]).json
    while view["agent_is_due"]:
        view = change(client, view, "advance").json
    return view


def test_after_a_restart_a_game_goes_on_as_it_would_have(tmp_path):
    first = server(tmp_path)
    view = turn(first, start(first))
    second = server(tmp_path)
    assert second.get(f"/api/games/{view['id']}").json == view
    assert turn(second, view) == turn(first, view)


def test_a_saved_game_of_version_1_goes_on(tmp_path):
    shutil.copy(DATA / "saved_game_v1.json", tmp_path / f"game-{STORED}.json")
    client = server(tmp_path)
    view = client.get(f"/api/games/{STORED}").json
    assert (view["names"], view["seed"], view["can_undo"]) == (TABLE, "3", True)
    assert turn(client, view)["frames"] > view["frames"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"version": 2}, "from a later release"),
        ({"moves": [0, 99]}, "is damaged"),
        ({"seats": ["human"] * 2}, "is damaged"),
        ({"game": "mine", "code": "never_imported:Game"}, "--game never_imported:Game"),
    ],
)
def test_a_saved_game_that_cannot_be_opened_says_why_and_spoils_no_list(tmp_path, changes, words):
    stored = json.loads((DATA / "saved_game_v1.json").read_bytes())
    (tmp_path / f"game-{STORED}.json").write_text(json.dumps(stored | changes))
    client = server(tmp_path)
    assert words in client.get(f"/api/games/{STORED}").json["error"]
    view = turn(client, start(client))
    assert view["id"] in [game["id"] for game in client.get("/api/games").json["games"]]


def test_a_game_whose_agent_is_gone_waits_for_it_or_takes_a_stand_in(tmp_path):
    rival = "mcts:simulations=2"
    view = start(server(tmp_path, rival), seats=["human", rival, "greedy"])
    path, without = f"/api/games/{view['id']}", server(tmp_path)
    waiting = without.get(path).json
    assert (waiting["moves"], f"gravity play {rival}" in waiting["note"]) == ([], True)
    new = change(without, waiting, "branch", frame=waiting["frame"]).json
    assert (new["names"], new["position"]) == (["human", "master", "greedy"], view["position"])
    assert "master stands in" in new["note"]
    assert server(tmp_path, rival).get(path).json == view


def test_a_folder_that_cannot_be_written_costs_only_a_warning(tmp_path):
    (tmp_path / "file").touch()
    client = server(tmp_path / "file/games")
    assert "GRAVITY_GAMES" in turn(client, start(client))["note"]


def test_old_games_are_removed_unless_a_person_has_one_under_way(tmp_path, monkeypatch):
    monkeypatch.setattr(saves, "MOST_SAVES", 2)
    client = server(tmp_path)
    begun, untouched = turn(client, start(client)), start(client)
    assert [game["id"] for game in client.get("/api/games").json["games"]] == [begun["id"]]
    for _ in range(3):
        start(client)
    answers = [server(tmp_path).get(f"/api/games/{view['id']}") for view in (begun, untouched)]
    assert [answer.status_code for answer in answers] == [200, 404]


def test_playing_on_keeps_the_dice_and_leaves_the_old_game():
    client = server(None)
    first = start(client)
    second = turn(client, first)
    branch = change(client, second, "branch", frame=first["frame"]).json
    assert branch["position"] == first["position"]
    assert turn(client, branch)["position"] == second["position"]
    assert client.get(f"/api/games/{second['id']}").json == second


def test_a_record_lists_its_results_and_a_game_of_it_is_played_on_and_saved(tmp_path):
    client, path = server(None), tmp_path / "games.jsonl"
    evaluate("greedy", load_game("short"), "random", games=60, record=path)
    games = list(read_record(path))
    listing = client.post("/api/files?name=games.jsonl", data=path.read_bytes()).json
    rows = listing["rows"] + client.get(f"/api/files/{listing['id']}?first=51").json["rows"]
    assert [row["winner"] for row in rows] == [game.states[-1].winner for game in games]
    assert (listing["wins"][0][0], sum(wins for _, wins in listing["wins"])) == ("greedy", 60)
    view = client.post(f"/api/files/{listing['id']}/57").json
    assert change(client, view, "branch", frame=view["frames"] - 1).status_code == 409
    branch = change(client, view, "branch", frame=1).json
    assert branch["names"][branch["mover"]] == "human"
    turn(client, branch)
    (tmp_path / "mine").write_bytes(client.get(f"/api/games/{branch['id']}/record").data)
    (mine,), shared = read_record(tmp_path / "mine"), games[56].history().moves_to(1)
    assert mine.moves[: len(shared)] == shared != mine.moves


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: "", "x is no game record"),
        (lambda text: "Dear diary", "x is no game record"),
        (lambda text: text[: len(text) // 2], "x is damaged or cut short at line"),
        (lambda text: text.replace('"action"', '"act"'), "x is damaged or cut short at line 4"),
        (lambda text: text.replace('"winner": ', '"winner": 1'), "x is damaged"),
    ],
)
def test_a_bad_record_is_refused_in_plain_words(damage, words):
    text = damage((DATA / "gravity_delta_record_v1.jsonl").read_text())
    answer = server(None).post("/api/records?name=x", data=text).json
    assert answer["error"].startswith(words)
    assert answer["detail"].startswith("x, line")
