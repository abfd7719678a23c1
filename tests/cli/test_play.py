"""The play page's server, and the terminal."""

import io
import mimetypes
import socket

import pytest

from gravity_cli.playing.menu import Menu
from gravity_cli.playing.open_games import MAX_OPEN_GAMES
from gravity_cli.playing.server import MAX_RECORD, make_app
from gravity_env import load_game, load_solution, make_agent, read_record
from gravity_env.agents.registry import resolve

DELTA = {"variant": "gravity_delta", "options": {"players": 3}}
TABLE = ["human", "greedy", "greedy"]


@pytest.fixture(scope="module")
def client():
    return make_app(Menu(None, [resolve("mcts:simulations=2")], 0), 80).test_client()


def start(client, rules=DELTA, seats=TABLE):
    view = client.post("/api/games", json=rules | {"seats": seats, "seed": 3}).json
    while view["agent_is_due"] and "human" in seats:
        view = change(client, view, "advance").json
    return view


def finish(client, view):
    while view["mover"] is not None:
        how = {"action": view["moves"][-1]["action"]} if view["moves"] else {}
        view = change(client, view, "move" if how else "advance", **how).json
    return view


def change(client, view, verb, **more):
    return client.post(f"/api/games/{view['id']}/{verb}", json={"version": view["version"]} | more)


def test_scripts_keep_their_type_where_the_system_calls_them_plain_text():
    mimetypes.add_type("text/plain", ".js")  # as Python does from such a Windows registry
    client = make_app(Menu(None, [], 0), 80).test_client()
    with client.get("/static/page.js") as script:
        assert script.mimetype == "text/javascript"


def test_a_move_that_is_illegal_stale_or_out_of_turn_changes_nothing(client):
    view = start(client)
    for verb, more, status, message in [
        ("move", {"action": 23}, 400, "is illegal. The legal actions are"),
        ("move", {"action": 2**70}, 400, "is illegal"),
        ("move", {"action": True}, 400, "action"),
        ("move", {"action": view["moves"][0]["action"], "version": 99}, 409, "has moved on"),
        ("advance", {}, 400, "No agent is to move"),
        ("undo", {}, 400, "no move of yours"),
    ]:
        answer = change(client, view, verb, **more)
        assert (answer.status_code, message in answer.json["error"]) == (status, True)
        assert client.get(f"/api/games/{view['id']}").json == view
    watched = start(client, seats=["greedy"] * 3)
    assert "not your turn" in change(client, watched, "move", action=0).json["error"]


def test_undo_goes_back_past_the_agents_moves_and_brings_the_same_dice(client):
    def round_trip(view):
        view = change(client, view, "move", action=view["moves"][0]["action"]).json
        while view["agent_is_due"]:
            view = change(client, view, "advance").json
        return view

    first = start(client)
    second = round_trip(first)
    undone = change(client, second, "undo").json
    assert undone | {"version": 0} == first | {"version": 0}
    assert round_trip(undone)["position"] == second["position"] != first["position"]


def test_a_hint_is_exact_where_a_table_fits_and_else_adaptives(client):
    game = load_game("gravity_delta", players=3)
    for rival in ("greedy", "expert"):
        view = start(client, seats=["human", rival, rival])
        hint = client.get(f"/api/games/{view['id']}/hint").json
        state = game.state_from_dict(view["position"])
        values = make_agent("adaptive", game).action_values([state])[0]
        values = load_solution(game).action_values(state) if rival == "greedy" else values
        assert hint["chances"] == {str(a): values[a] for a in state.legal_actions()}
        assert ("exact" in hint["source"]) == (rival == "greedy")
    view = start(client, {"variant": "long"}, ["human"] * 4)
    assert client.get(f"/api/games/{view['id']}/hint").json["chances"]
    view = start(client, {"variant": "instant"}, ["human"] * 2)
    error = client.get(f"/api/games/{view['id']}/hint").json["error"]
    assert ("no hint" in error, "_" in error) == (True, False)


def test_a_game_saved_midway_opens_again_frame_for_frame(client):
    view = start(client)
    view = change(client, view, "move", action=view["moves"][0]["action"]).json
    record = client.get(f"/api/games/{view['id']}/record").data
    opened = client.post("/api/records", data=record).json
    assert (opened["names"], opened["frames"], opened["games"]) == (TABLE, view["frames"], 1)
    last = client.get(f"/api/games/{opened['id']}?frame={view['frame']}").json
    assert (last["picture"], last["moves"]) == (view["picture"], [])
    assert change(client, opened, "advance").status_code == 409
    assert "holds 1" in client.post("/api/records?number=2", data=record).json["error"]
    assert "line 1" in client.post("/api/records", data=b"\xff").json["error"]


def test_a_request_chooses_only_among_what_is_offered(client):
    offered = client.post("/api/seats", json=DELTA).json["agents"]
    assert {"human", "mcts:simulations=2", "champion", "optimal"} < set(offered)
    assert "optimal" not in client.post("/api/seats", json={"variant": "long"}).json["agents"]
    for name in (
        "tests/data/run_v1_dqn",
        "os:getcwd",
        "optimal:table=README.md",
        "mcts:simulations=3",
    ):
        answer = client.post("/api/games", json={"variant": "gaining_gravity", "seats": [name] * 2})
        assert answer.json["error"].startswith("Unknown agent")
    for rules in ({"variant": "../quickstart"}, {"variant": "long", "options": {"max_rounds": 5}}):
        assert client.post("/api/seats", json=rules).json["error"].startswith("Unknown")
    assert client.get("/static/../server.py").status_code == 404


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.invalid"},
        {"Host": "localhost:81"},
        {"Origin": "http://example.invalid"},
        {"Origin": "http://localhost:81"},
        {"Origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_is_refused(client, headers):
    assert client.post("/api/seats", json=DELTA, headers=headers).status_code == 403
    assert client.get("/", headers=headers).status_code == 403


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("games", b" " * 10_001, 413),
        ("records", b" " * (MAX_RECORD + 1), 413),
        ("games", b"[" * 9000, 400),
        ("games", b"[]", 400),
        ("records?number=x", b"", 400),
    ],
    ids=range(5),
)
def test_an_oversized_or_malformed_request_is_refused(client, path, body, status):
    answer = client.post(f"/api/{path}", data=body)
    assert (answer.status_code, list(answer.json)) == (status, ["error"])


def test_the_game_that_was_used_longest_ago_is_forgotten(client):
    kept, dropped = (f"/api/games/{start(client)['id']}" for _ in range(2))
    for _ in range(MAX_OPEN_GAMES - 1):
        client.get(kept)
        start(client)
    assert [client.get(path).status_code for path in (kept, dropped)] == [200, 404]


def test_a_port_in_use_gets_a_clear_message(gravity):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        status, _, errors = gravity("play", "--port", port, "--no-browser")
    assert (status, f"Port {port} is in use" in errors) == (2, True)


def test_a_whole_game_in_the_terminal(gravity, monkeypatch):
    typed = ["what", "0", "undo", "hint", "rules", "1", "U", *["1"] * 200, "save my game.jsonl"]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(typed)))
    how = ["--terminal", "--game", "miniature", "--pace", 0, "--seed", 1]
    status, output, _ = gravity("play", "greedy", "--seat", 1, *how)
    for words in ("no move of yours", "exact chance to win against greedy", "blue squares", "over"):
        assert (status, words in output) == (0, True)
    (game,) = read_record("my game.jsonl")
    assert [seat.name for seat in game.agents] == ["greedy", "human"]
    assert str(game.states[-1]) in output
    assert "wins the set" in gravity("play", "greedy", "random", "--watch", *how)[1]
