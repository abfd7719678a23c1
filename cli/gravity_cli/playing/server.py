"""The play page's server. docs/playing.md lists its routes."""

import errno
import io
import json
import logging
import mimetypes
import socket
from collections import deque
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field, StrictInt

from gravity_env.errors import InputError, needs_extra, whole_number

with needs_extra("play", "The play page"):
    import flask
    import waitress
    from flask import request
    from werkzeug.exceptions import BadRequest, NotFound

from gravity_cli.playing import views
from gravity_cli.playing.failures import ADDRESS as ADDRESS
from gravity_cli.playing.failures import guard
from gravity_cli.playing.menu import Menu
from gravity_cli.playing.open_games import OpenGame, OpenGames
from gravity_cli.playing.review import review
from gravity_cli.playing.saves import SavedGames, default_folder
from gravity_cli.playing.session import Session
from gravity_cli.playing.uploads import Upload
from gravity_env.schema import Schema

MAX_REQUEST = 10_000  # bytes
MAX_RECORD = 100_000_000  # bytes, for a request that uploads a record
MAX_UPLOADS = 3  # records that are held in memory at once
# Flask would ask the system, and a Windows registry can call a script plain text.
MIME_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
Body = TypeVar("Body", bound=Schema)


class _Rules(Schema):
    """A request that chooses a variant and its options."""

    variant: str
    options: dict[str, StrictInt] = {}


class _Start(_Rules):
    """A request to start a game."""

    seats: list[str]
    seed: StrictInt | None = Field(default=None, ge=0, lt=2**63)


class _Change(Schema):
    """A request to change a game. It is refused unless the game is still at `version`."""

    version: StrictInt


class _Move(_Change):
    """A request to play a person's action."""

    action: StrictInt


class _Branch(_Change):
    """A request to start a new game from a frame of another."""

    frame: StrictInt
    seat: StrictInt | None = None


def listen(menu: Menu, port: int) -> Any:
    """Bind `port`, and return a server that is ready to `run`.

    The server has one thread, so two requests never change a game at the same time.
    """
    try:
        listener = socket.create_server((ADDRESS, whole_number("--port", port, 0, 65535)))
    except OSError as error:
        why = "is in use" if error.errno == errno.EADDRINUSE else f"is refused ({error.strerror})"
        raise InputError(f"Port {port} {why}. Choose another, or --port 0 for any.") from None

    # With one thread, requests are meant to queue, so Waitress need not warn of it.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    app = make_app(menu, listener.getsockname()[1], default_folder())
    return waitress.create_server(
        app, sockets=[listener], threads=1, max_request_body_size=2 * MAX_RECORD
    )


def make_app(menu: Menu, port: int, folder: Path | None = None) -> flask.Flask:
    """Build the page's Flask app. Games are saved in `folder`, or else only held in memory."""
    for suffix, kind in MIME_TYPES.items():
        mimetypes.add_type(kind, suffix)
    app = flask.Flask(__name__)
    games = OpenGames(menu, SavedGames(folder) if folder else None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST
    guard(app, port)
    _menu_routes(app, menu)
    _game_routes(app, menu, games)
    _move_routes(app, menu, games)
    _evaluation_routes(app, games)
    _record_routes(app, menu, games)
    return app


def _menu_routes(app: flask.Flask, menu: Menu) -> None:
    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/api/menu")
    def variants() -> Any:
        return menu.to_dict() | {"largest_record": MAX_RECORD}

    @app.post("/api/seats")
    def seats() -> Any:
        return views.seats_view(menu, menu.game(**_body(_Rules).model_dump()))


def _game_routes(app: flask.Flask, menu: Menu, games: OpenGames) -> None:
    @app.get("/api/games")
    def saved() -> Any:
        return {"games": views.games_list(menu, games)}

    @app.post("/api/games")
    def start() -> Any:
        body = _body(_Start)
        rules = menu.game(body.variant, body.options)
        return _view(menu, games.start(rules, body.seats, body.seed))

    @app.get("/api/games/<game_id>")
    def view(game_id: str) -> Any:
        return _view(menu, games[game_id], _query_number("frame"))

    @app.post("/api/games/<game_id>/delete")
    def delete(game_id: str) -> Any:
        games.delete(game_id)
        return saved()


def _move_routes(app: flask.Flask, menu: Menu, games: OpenGames) -> None:
    def game_to_change(game_id: str, body: _Change) -> OpenGame:
        game = games[game_id]
        game.check_version(body.version)
        return game

    @app.post("/api/games/<game_id>/move")
    def move(game_id: str) -> Any:
        body = _body(_Move)
        game = game_to_change(game_id, body)
        return _view(menu, games.change(game, lambda session: session.play(body.action)))

    @app.post("/api/games/<game_id>/advance")
    def advance(game_id: str) -> Any:
        game = game_to_change(game_id, _body(_Change))
        return _view(menu, games.change(game, Session.advance))

    @app.post("/api/games/<game_id>/undo")
    def undo(game_id: str) -> Any:
        game = game_to_change(game_id, _body(_Change))
        return _view(menu, games.undo(game))

    @app.post("/api/games/<game_id>/branch")
    def branch(game_id: str) -> Any:
        body = _body(_Branch)
        game = game_to_change(game_id, body)
        if body.seat is not None:
            whole_number("seat", body.seat, 0, len(game.names) - 1)
        return _view(menu, games.play_on(game, game.frame(body.frame), body.seat))


def _evaluation_routes(app: flask.Flask, games: OpenGames) -> None:
    @app.get("/api/games/<game_id>/hint")
    def hint(game_id: str) -> Any:
        game = games[game_id]
        game.check_version(_query_number("version"))
        return views.hint_view(game, _query_number("frame"))

    @app.get("/api/games/<game_id>/review")
    def review_seat(game_id: str) -> Any:
        game = games[game_id]
        game.check_version(_query_number("version"))
        seat = whole_number("seat", _query_number("seat", 0), 0, len(game.names) - 1)
        return review(game.history, game.names, seat)


def _record_routes(app: flask.Flask, menu: Menu, games: OpenGames) -> None:
    uploads = deque[Upload](maxlen=MAX_UPLOADS)

    def receive() -> Upload:
        request.max_content_length = MAX_RECORD
        uploads.append(Upload(request.get_data(), request.args.get("name", "The record")))
        return uploads[-1]

    def find(upload_id: str) -> Upload:
        for upload in uploads:
            if upload.id == upload_id:
                return upload
        raise NotFound("The server no longer holds this record. Choose the file again.")

    def first_view(upload: Upload, number: int) -> dict[str, Any]:
        game = games.open_recorded(upload.game(number))
        return _view(menu, game, 0) | {"games": len(upload.summaries)}

    @app.post("/api/records")
    def open_record() -> Any:
        number = _query_number("number")
        return first_view(receive(), 1 if number is None else number)

    @app.post("/api/files")
    def upload() -> Any:
        return receive().listing(1)

    @app.get("/api/files/<upload_id>")
    def listing(upload_id: str) -> Any:
        return find(upload_id).listing(whole_number("first", _query_number("first", 1), 1))

    @app.post("/api/files/<upload_id>/<int:number>")
    def open_game(upload_id: str, number: int) -> Any:
        return first_view(find(upload_id), number)

    @app.get("/api/games/<game_id>/record")
    def record(game_id: str) -> flask.Response:
        game = games[game_id]
        file = io.BytesIO(game.record().encode())
        name = f"{game.history.game.name}.jsonl"
        return flask.send_file(file, "text/plain", as_attachment=True, download_name=name)


def _view(menu: Menu, game: OpenGame, frame: int | None = None) -> dict[str, Any]:
    return views.game_view(menu, game, frame, bool(_query_number("narrow")))


def _body(kind: type[Body]) -> Body:
    """The request's JSON body, checked against the schema `kind`."""
    try:
        data = json.loads(request.get_data())
    except (ValueError, RecursionError):
        raise BadRequest("The request's body must be JSON.") from None
    return kind.parse(data, "The request")


def _query_number(key: str, default: int | None = None) -> int | None:
    """A whole number from the request's query string, or `default` if `key` is not there."""
    if key in request.args and request.args.get(key, type=int) is None:
        raise BadRequest(f"{key} must be a whole number.")
    return request.args.get(key, default, int)
