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
from gravity_cli.playing.games import Held, Shelf
from gravity_cli.playing.menu import Menu
from gravity_cli.playing.review import review
from gravity_cli.playing.saves import Saves, usual_folder
from gravity_cli.playing.uploads import Upload
from gravity_env.schema import Schema

MAX_REQUEST, MAX_RECORD = 10_000, 100_000_000
MOST_RECORDS = 3
# Flask would ask the system, and a Windows registry can call a script plain text.
TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
Body = TypeVar("Body", bound=Schema)


class _Rules(Schema):
    variant: str
    options: dict[str, StrictInt] = {}


class _Start(_Rules):
    seats: list[str]
    seed: StrictInt | None = Field(default=None, ge=0, lt=2**63)


class _Change(Schema):
    version: StrictInt


class _Move(_Change):
    action: StrictInt


class _Branch(_Change):
    frame: StrictInt


def listen(menu: Menu, port: int) -> Any:
    """A server that is ready to `run`. It has one thread, so requests never meet in a game."""
    try:
        listener = socket.create_server((ADDRESS, whole_number("--port", port, 0, 65535)))
    except OSError as error:
        why = "is in use" if error.errno == errno.EADDRINUSE else f"is refused ({error.strerror})"
        raise InputError(f"Port {port} {why}. Choose another, or --port 0 for any.") from None
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # waiting is meant
    app = make_app(menu, listener.getsockname()[1], usual_folder())
    return waitress.create_server(
        app, sockets=[listener], threads=1, max_request_body_size=2 * MAX_RECORD
    )


def make_app(menu: Menu, port: int, folder: Path | None = None) -> flask.Flask:
    """Games are saved in `folder`, and without one are only held in memory."""
    for suffix, kind in TYPES.items():
        mimetypes.add_type(kind, suffix)
    app, shelf = flask.Flask(__name__), Shelf(menu, Saves(folder) if folder else None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST
    guard(app, port)
    _menu_routes(app, menu)
    _game_routes(app, menu, shelf)
    _judge_routes(app, shelf)
    _record_routes(app, menu, shelf)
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


def _game_routes(app: flask.Flask, menu: Menu, shelf: Shelf) -> None:
    @app.get("/api/games")
    def saved() -> Any:
        return {"games": views.saved_games(menu, shelf)}

    @app.post("/api/games")
    def start() -> Any:
        asked = _body(_Start)
        game = menu.game(asked.variant, asked.options)
        return _view(menu, shelf.start(game, asked.seats, asked.seed))

    @app.get("/api/games/<name>")
    def view(name: str) -> Any:
        return _view(menu, shelf[name], _number("frame"))

    @app.post("/api/games/<name>/<any(move, advance, undo):verb>")
    def change(name: str, verb: str) -> Any:
        held, asked = shelf[name], _body(_Move if verb == "move" else _Change)
        session = held.in_play(asked.version)
        if isinstance(asked, _Move):
            session.play(asked.action)
        elif verb == "advance":
            session.advance()
        else:
            session.undo()
        held.version += 1
        shelf.save(held)
        return _view(menu, held)

    @app.post("/api/games/<name>/branch")
    def branch(name: str) -> Any:
        held, asked = shelf[name], _body(_Branch)
        held.check(asked.version)
        return _view(menu, shelf.play_on(held, held.frame(asked.frame)))


def _judge_routes(app: flask.Flask, shelf: Shelf) -> None:
    @app.get("/api/games/<name>/hint")
    def hint(name: str) -> Any:
        shelf[name].check(_number("version"))
        return views.hint_view(shelf[name], _number("frame"), bool(_number("even")))

    @app.get("/api/games/<name>/review")
    def judged(name: str) -> Any:
        held = shelf[name]
        held.check(_number("version"))
        seat = whole_number("seat", _number("seat", 0), 0, len(held.names) - 1)
        return review(held.history, held.names, seat)


def _record_routes(app: flask.Flask, menu: Menu, shelf: Shelf) -> None:
    uploads = deque[Upload](maxlen=MOST_RECORDS)

    def receive() -> Upload:
        request.max_content_length = MAX_RECORD
        uploads.append(Upload(request.get_data(), request.args.get("name", "The record")))
        return uploads[-1]

    def kept(name: str) -> Upload:
        if found := next((upload for upload in uploads if upload.id == name), None):
            return found
        raise NotFound("The server no longer holds this record. Choose the file again.")

    def opened(upload: Upload, number: int) -> dict[str, Any]:
        game = upload.game(number)
        held = shelf.add(Held(game.history(), [seat.name for seat in game.agents]))
        return _view(menu, held, 0) | {"games": len(upload.summaries)}

    @app.post("/api/records")
    def open_record() -> Any:
        number = _number("number")
        return opened(receive(), 1 if number is None else number)

    @app.post("/api/files")
    def upload() -> Any:
        return receive().listing(1)

    @app.get("/api/files/<name>")
    def listing(name: str) -> Any:
        return kept(name).listing(whole_number("first", _number("first", 1), 1))

    @app.post("/api/files/<name>/<int:number>")
    def open_game(name: str, number: int) -> Any:
        return opened(kept(name), number)

    @app.get("/api/games/<name>/record")
    def record(name: str) -> flask.Response:
        session = shelf[name].in_play()
        file, saved_as = io.BytesIO(session.record().encode()), f"{session.game.name}.jsonl"
        return flask.send_file(file, "text/plain", as_attachment=True, download_name=saved_as)


def _view(menu: Menu, held: Held, frame: int | None = None) -> dict[str, Any]:
    return views.game_view(menu, held, frame, bool(_number("narrow")))


def _body(kind: type[Body]) -> Body:
    try:
        data = json.loads(request.get_data())
    except (ValueError, RecursionError):
        raise BadRequest("The request's body must be JSON.") from None
    return kind.parse(data, "The request")


def _number(key: str, default: int | None = None) -> int | None:
    if key in request.args and request.args.get(key, type=int) is None:
        raise BadRequest(f"{key} must be a whole number.")
    return request.args.get(key, default, int)
