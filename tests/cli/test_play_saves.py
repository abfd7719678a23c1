"""The play page's games on disk, playing on from a position, and records."""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from gravity_cli.playing import saves
from gravity_cli.playing.menu import Menu
from gravity_cli.playing.open_games import MAX_OPEN_GAMES
from gravity_cli.playing.server import make_app
from gravity_cli.playing.session import Session
from gravity_env import evaluate, load_game, read_record
from gravity_env.agents.registry import resolve
from gravity_training.checkpoint import Checkpoint
from tests.cli.test_play import TABLE, change, finish, start

DATA = Path(__file__).parents[1] / "data"
SHIPPED = DATA.parents[1] / "checkpoints/gravity_delta_short"
STORED = "release-one-save"  # an id has 16 characters
MINIATURE = {"variant": "miniature"}
SHORT = {"variant": "short"}


def server(folder, *agents):
    menu = Menu(None, list(map(resolve, agents)), 0, runs=Path("runs"))
    return make_app(menu, 80, folder).test_client()


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def listed(client):
    return {game["id"]: game for game in client.get("/api/games").json["games"]}


def reopened(client, view):
    return client.get(f"/api/games/{view['id']}").json


def make_run(folder, agent):
    """A run folder whose weights are a shipped agent's, in a file of its own. Returns its hash."""
    shipped = Checkpoint.load(SHIPPED / f"{agent}.safetensors")
    Path(folder).mkdir(parents=True, exist_ok=True)
    path = Path(folder, "best.safetensors")
    replace(shipped, training={}).save(path)
    return hashlib.sha256(path.read_bytes()).hexdigest()


def recorded_seats(client, view):
    Path("record").write_bytes(client.get(f"/api/games/{view['id']}/record").data)
    return next(read_record("record")).agents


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
    shutil.copytree(tmp_path, copy := tmp_path / "copy")
    assert turn(server(copy), view) == turn(first, view)


def test_a_stale_server_catches_up_and_cuts_no_game(tmp_path):
    fresh, stale = server(tmp_path), server(tmp_path)
    old = turn(fresh, start(fresh))
    assert reopened(stale, old) == old
    new = turn(fresh, turn(fresh, old))
    assert change(stale, old, "move", action=old["moves"][0]["action"]).status_code == 409
    assert reopened(stale, old) == reopened(server(tmp_path), old) == new
    newest = turn(stale, new)
    assert reopened(fresh, old) == newest != new


def test_a_move_on_another_server_while_an_agent_thinks_is_not_written_over(tmp_path, monkeypatch):
    slow, quick = server(tmp_path), server(tmp_path)
    view = start(slow, seats=["greedy"] * 3)

    def advance_late(session):
        monkeypatch.undo()
        change(quick, change(quick, view, "advance").json, "advance")
        session.advance()

    monkeypatch.setattr(Session, "advance", advance_late)
    assert change(slow, view, "advance").status_code == 409
    assert reopened(slow, view)["version"] == reopened(server(tmp_path), view)["version"] == 2


@pytest.mark.parametrize("version", [1, 2])
def test_a_saved_game_of_each_version_goes_on(tmp_path, version):
    shutil.copy(DATA / f"saved_game_v{version}.json", tmp_path / f"game-{STORED}.json")
    client = server(tmp_path)
    view = client.get(f"/api/games/{STORED}").json
    assert (view["names"], view["seed"], view["can_undo"]) == (TABLE, "3", True)
    assert turn(client, view)["frames"] > view["frames"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"version": 3}, "from a later release"),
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
    assert set(listed(client)) == {view["id"], STORED}


@pytest.mark.parametrize("text", ["", '{"format": "gravity-env saved ga', "[]"])
def test_a_damaged_game_is_listed_as_damaged_until_it_is_deleted(tmp_path, monkeypatch, text):
    monkeypatch.setattr(saves, "MAX_UNPLAYED", 0)
    (tmp_path / f"game-{STORED}.json").write_text(text)
    client = server(tmp_path)
    start(client)
    row = listed(client)[STORED]
    assert (row["result"], f"game-{STORED}.json" in row["problem"]) == ("Damaged", True)
    assert client.post(f"/api/games/{STORED}/delete").json == {"games": []}


@pytest.mark.parametrize("spelling", ["runs/a/", "./runs/a", "runs/a/best.safetensors"])
def test_a_run_is_the_same_agent_however_its_path_is_written(tmp_path, spelling):
    make_run("runs/a", "champion")
    named = server(tmp_path, spelling)
    view = turn(named, start(named, SHORT, ["human", spelling, "greedy"]))
    plain = reopened(server(tmp_path), view)
    assert (plain["names"][1], plain["moves"], plain["note"]) == ("runs/a", view["moves"], "")
    Path("runs/a").rename("runs/renamed")
    assert reopened(server(tmp_path), view)["names"][1] == "runs/renamed"


def test_a_run_from_the_command_line_is_offered_once(tmp_path):
    make_run("runs/a", "champion")
    offered = server(tmp_path, "runs/a/").post("/api/seats", json=SHORT).json["agents"]
    assert [name for name in offered if "runs" in name] == ["runs/a/"]


def test_a_game_says_that_its_agents_weights_have_changed(tmp_path):
    sha256 = make_run("runs/a", "champion")
    first = server(tmp_path, "runs/a/")
    view = start(first, SHORT, ["human", "runs/a/", "greedy"])
    assert recorded_seats(first, view)[1].sha256 == sha256
    make_run("runs/a", "master")
    second = server(tmp_path)
    turn(second, reopened(second, view))
    for client in (second, server(tmp_path)):
        assert "The weights of runs/a have changed" in reopened(client, view)["note"]
        assert recorded_seats(client, view)[1].sha256 is None


def test_a_game_whose_agent_is_gone_waits_for_it_or_takes_a_stand_in(tmp_path):
    rival = "mcts:simulations=2"
    view = start(server(tmp_path, rival), seats=["human", rival, "greedy"])
    path, without = f"/api/games/{view['id']}", server(tmp_path)
    waiting = without.get(path).json
    assert (waiting["moves"], f"gravity play {rival}" in waiting["note"]) == ([], True)
    new = change(without, waiting, "branch", frame=waiting["frame"]).json
    assert (new["names"], new["position"]) == (["human", "adaptive", "greedy"], view["position"])
    assert ("adaptive stands in" in new["note"], new["seed"]) == (True, view["seed"])
    assert server(tmp_path, rival).get(path).json == view


def test_a_folder_that_cannot_be_written_costs_only_a_warning(tmp_path):
    (tmp_path / "file").touch()
    client = server(tmp_path / "file/games")
    view = turn(client, start(client))
    assert "GRAVITY_GAMES" in view["note"]
    for _ in range(MAX_OPEN_GAMES):
        start(client)
    assert (reopened(client, view), list(listed(client))) == (view, [view["id"]])


def test_only_games_that_no_person_has_played_are_removed_unasked(tmp_path, monkeypatch):
    monkeypatch.setattr(saves, "MAX_UNPLAYED", 2)
    client = server(tmp_path)
    finished = finish(client, start(client, MINIATURE, ["human", "greedy"]))
    begun = turn(client, start(client))
    watched = finish(client, start(client, MINIATURE, ["greedy", "greedy"]))
    untouched = start(client, seats=["greedy", "human", "greedy"])
    assert untouched["frames"] > 1
    views = [finished, begun, watched, untouched]
    assert [view["is_listed"] for view in views] == [True, True, True, False]
    assert set(listed(client)) == {view["id"] for view in views[:3]}
    for _ in range(3):
        start(client)
    assert ["id" in reopened(server(tmp_path), view) for view in views] == [
        True,
        True,
        False,
        False,
    ]
    client.post(f"/api/games/{finished['id']}/delete")
    assert (list(listed(client)), "id" in reopened(client, finished)) == ([begun["id"]], False)


def test_looking_at_a_record_saves_nothing(tmp_path):
    client, record = server(tmp_path), (DATA / "gravity_delta_record_v1.jsonl").read_bytes()
    view = client.post("/api/records", data=record).json
    assert reopened(client, view)["is_over"]
    assert (listed(client), list(tmp_path.iterdir())) == ({}, [])


def test_one_person_is_you_and_two_go_by_their_colours():
    client = server(None)
    one = turn(client, start(client))
    two = turn(client, start(client, seats=["human", "greedy", "human"]))
    assert listed(client)[one["id"]]["players"] == ["you", "greedy", "greedy"]
    assert listed(client)[two["id"]]["players"] == ["Orange", "greedy", "Pink"]


def test_undo_leaves_a_finished_game_finished_and_goes_back_in_a_copy(tmp_path):
    client = server(tmp_path)
    end = finish(client, start(client, MINIATURE, ["human", "greedy"]))
    frames = [client.get(f"/api/games/{end['id']}?frame={n}").json for n in range(end["frames"])]
    assert [frame["frame"] for frame in frames if frame["can_undo"]] == [end["frame"]]
    copy = change(client, end, "undo").json
    assert copy["position"] == [frame for frame in frames if frame["mover"] == 0][-1]["position"]
    assert reopened(server(tmp_path), end) == end
    assert listed(client)[end["id"]]["result"].endswith("won")


def test_playing_on_in_a_rivals_seat_gives_the_rival_yours():
    client = server(None)
    view = turn(client, start(client))
    branch = change(client, view, "branch", frame=0, seat=2).json
    assert branch["names"] == ["greedy", "greedy", "human"]
    assert branch["note"] == "You take Pink's seat. greedy takes Orange's."
    assert "from 0 to 2" in change(client, view, "branch", frame=0, seat=3).json["error"]


def test_a_records_wins_are_shares_of_the_seats_taken():
    evaluate("lookahead", "short", "greedy", games=60, record="games")
    winners = [game.agents[game.states[-1].winner].name for game in read_record("games")]
    shares = server(None).post("/api/files", data=Path("games").read_bytes()).json["shares"]
    assert shares == [
        {"agent": "lookahead", "wins": winners.count("lookahead"), "seats": 60},
        {"agent": "greedy", "wins": winners.count("greedy"), "seats": 120},
    ]
    assert shares[0]["wins"] < shares[1]["wins"]  # the larger share comes first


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
