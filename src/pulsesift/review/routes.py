"""What the page may ask for."""

import sqlite3
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from pulsesift.errors import InputError
from pulsesift.results.store.labels import LABELS, set_label
from pulsesift.review.guard import guard
from pulsesift.review.kinds import KINDS
from pulsesift.review.selection import COLUMNS, census, select
from pulsesift.review.shelf import Shelf


def make_app(shelf: Shelf, token: str) -> Flask:
    app, store = Flask(__name__, static_url_path=f"/{token}"), shelf.store
    guard(app, token)
    of_kind = f"/{token}/<any({', '.join(KINDS)}):kind>"
    of_one = f"{of_kind}/<int(max={2**53}):id_>"

    @app.get(f"/{token}/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get(f"/{token}/about")
    def about() -> dict[str, Any]:
        with shelf.turn():
            kinds = {
                name: {"orders": list(kind.orders), "caption": kind.caption, "crops": kind.crops}
                | census(store, kind)
                for name, kind in KINDS.items()
            }
        folder = str(store.folder)
        return {
            "folder": folder,
            "read_only": shelf.read_only,
            "labels": LABELS,
            "columns": COLUMNS,
            "kinds": kinds,
        }

    @app.get(of_kind)
    def selection(kind: str) -> Response:
        with shelf.turn():
            shelf.catch_up(KINDS[kind])
            table, total = select(store, KINDS[kind], request.args)
        body = table.T.astype("<f8").tobytes()
        return Response(body, headers={"X-Total": str(total)}, mimetype="application/octet-stream")

    @app.get(f"{of_kind}/cards")
    def cards(kind: str) -> list[dict[str, Any]]:
        return [shelf.card(KINDS[kind], id_) for id_ in request.args.getlist("id", int) if 0 < id_ < 2**53]

    @app.get(f"{of_one}/plot")
    def plot(kind: str, id_: int) -> Response:
        return Response(shelf.plot(KINDS[kind], id_), mimetype="image/png")

    @app.put(f"{of_one}/label")
    def label(kind: str, id_: int) -> dict[str, Any]:
        """Takes a label or null, and answers with the one it replaced once the new one is on disk."""
        if shelf.read_only:
            abort(409, shelf.read_only)
        chosen = request.get_json()
        with shelf.turn():
            return {"before": set_label(store, kind, id_, chosen)}

    for expected in (HTTPException, InputError, sqlite3.Error, OSError):
        app.register_error_handler(expected, _in_plain_text)
    return app


def _in_plain_text(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return Response(error.description, error.code, mimetype="text/plain")
    status = 422 if isinstance(error, InputError) else 500
    return Response(str(error).encode(errors="replace"), status, mimetype="text/plain")
