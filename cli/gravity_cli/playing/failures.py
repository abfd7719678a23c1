"""What the server refuses, and how a failure becomes a message for the page."""

from typing import Any

import flask
from flask import request
from werkzeug.exceptions import (
    Forbidden,
    HTTPException,
    InternalServerError,
    RequestEntityTooLarge,
)

from gravity_env.errors import AgentError, GravityError, InputError

ADDRESS = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class ExplainedError(InputError):
    """A plain message, with the technical one as `detail`, which the page shows on request."""

    def __init__(self, message: str, detail: str):
        super().__init__(message)
        self.detail = detail


def guard(app: flask.Flask, port: int) -> None:
    """Make `app` answer only its own page, and turn every failure into a JSON message."""
    port_suffix = "" if port == 80 else f":{port}"
    hosts = [f"{name}{port_suffix}" for name in (ADDRESS, "localhost")]

    @app.before_request
    def refuse_other_origins() -> None:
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
        elif isinstance(error, InternalServerError):
            error.description = "The server failed. The terminal of gravity play shows where."
        return {"error": error.description}, error.code

    @app.errorhandler(AgentError)
    def agent_failed(error: AgentError) -> Any:
        plain = "The agent that is to move has failed, so the game waits. Try again, or undo."
        return {"error": plain, "detail": str(error)}, 500

    @app.errorhandler(GravityError)
    def failed(error: GravityError) -> Any:
        detail = {"detail": error.detail} if isinstance(error, ExplainedError) else {}
        return {"error": str(error)} | detail, 400
