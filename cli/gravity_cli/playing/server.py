"""The play page's server. docs/playing.md lists its routes."""

import errno
import io
import json
import logging
import mimetypes
import socket
from typing import Any, TypeVar

from pydantic import Field, StrictInt

from gravity_env.errors import AgentError, GravityError, InputError, needs_extra, whole_number

with needs_extra("play", "The play page"):
    import flask
    import waitress
    from flask import request
    from werkzeug.exceptions import BadRequest, Forbidden, HTTPException, RequestEntityTooLarge

from gravity_cli.playing.games import Held, Shelf
from gravity_cli.playing.menu import Menu
from gravity_cli.playing.session import Session, hint, in_words
from gravity_env.arena.replay import read_games
from gravity_env.schema import Schema

ADDRESS = "127.0.0.1"
MAX_REQUEST, MAX_RECORD = 10_000, 2_000_000
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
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


def listen(menu: Menu, port: int) -> Any:
    """A server that is ready to `run`. It has one thread, so requests never meet in a game."""
    try:
        listener = socket.create_server((ADDRESS, whole_number("--port", port, 0, 65535)))
    except OSError as error:
        why = "is in use" if error.errno == errno.EADDRINUSE else f"is refused ({error.strerror})"
        raise InputError(f"Port {port} {why}. Choose another, or --port 0 for any.") from None
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # waiting is meant
    app = make_app(menu, listener.getsockname()[1])
    return waitress.create_server(
        app, sockets=[listener], threads=1, max_request_body_size=2 * MAX_RECORD
    )


def make_app(menu: Menu, port: int) -> flask.Flask:
    for suffix, kind in TYPES.items():
        mimetypes.add_type(kind, suffix)
    app, shelf = flask.Flask(__name__), Shelf()
    _guard(app, port)

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/api/menu")
    def variants() -> Any:
        return menu.to_dict()

    @app.post("/api/seats")
    def seats() -> Any:
        game = menu.game(**_body(_Rules).model_dump())
        return {"agents": menu.names(game), "seats": menu.usual_seats(game)}

    @app.post("/api/games")
    def start() -> Any:
        asked = _body(_Start)
        game = menu.game(asked.variant, asked.options)
        session = Session(game, menu.agents(game, asked.seats), asked.seed)
        return shelf.add(Held(session.history, asked.seats, session)).view()

    @app.post("/api/records")
    def open_record() -> Any:
        request.max_content_length = MAX_RECORD
        number, chosen, count = _number("number", 1), None, 0
        for game in read_games(io.BytesIO(request.get_data()), "The record"):
            chosen, count = game if game.number == number else chosen, count + 1
        if chosen is None:
            raise InputError(f"The record has no game {number}: it holds {count:,}.")
        held = shelf.add(Held(chosen.history(), [seat.name for seat in chosen.agents]))
        return held.view(0) | {"games": count}

    @app.get("/api/games/<name>")
    def view(name: str) -> Any:
        return shelf[name].view(_number("frame"))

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
        return held.view()

    @app.get("/api/games/<name>/hint")
    def chances(name: str) -> Any:
        held = shelf[name]
        state = held.history.frames[held.frame(_number("frame"))].state
        source, values = hint(state, held.names)
        return {"source": source, "chances": values, "words": in_words(state)}

    @app.get("/api/games/<name>/record")
    def record(name: str) -> flask.Response:
        session = shelf[name].in_play()
        file, saved_as = io.BytesIO(session.record().encode()), f"{session.game.name}.jsonl"
        return flask.send_file(file, "text/plain", as_attachment=True, download_name=saved_as)

    return app


def _guard(app: flask.Flask, port: int) -> None:
    """Answer only this page, and turn every failure into a message."""
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST
    ending = "" if port == 80 else f":{port}"
    hosts = [f"{name}{ending}" for name in (ADDRESS, "localhost")]

    @app.before_request
    def refuse_strangers() -> None:
        host = request.headers.get("Host")
        if host not in hosts or request.origin not in (None, f"http://{host}"):
            raise Forbidden(f"This server answers only its own page, at http://{hosts[0]}/.")

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> Any:
        if isinstance(error, RequestEntityTooLarge):
            error.description = f"That is past the limit of {request.max_content_length:,} bytes."
        return {"error": error.description}, error.code

    @app.errorhandler(GravityError)
    def failed(error: GravityError) -> Any:
        return {"error": str(error)}, 500 if isinstance(error, AgentError) else 400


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
