"""Serve a folder's page on loopback."""

import os
import secrets
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from werkzeug.serving import WSGIRequestHandler, make_server

from pulsesift.errors import InputError
from pulsesift.results.store import STORE, open_store
from pulsesift.review.routes import make_app
from pulsesift.review.shelf import Shelf

_HOST = "127.0.0.1"
_NOT_OURS = f"You may not write to this folder. To label, review a copy of its {STORE}."
_POLL_S = 0.05


@dataclass(frozen=True)
class Review:
    address: str
    port: int
    read_only: str
    """Why labels cannot be saved; empty if they can."""


class _Unlogged(WSGIRequestHandler):
    def log_request(self, *_: object) -> None:
        """A line for each request would bury the address."""


@contextmanager
def serving(folder: Path, port: int = 0) -> Iterator[Review]:
    """Port 0 is any free one. Runs may write into the folder meanwhile."""
    with ExitStack() as stack:
        read_only = "" if all(os.access(path, os.W_OK) for path in (folder, folder / STORE)) else _NOT_OURS
        store = stack.enter_context(open_store(folder, writes=False, labels=not read_only))
        shelf = Shelf(store, Path(stack.enter_context(tempfile.TemporaryDirectory())), read_only)
        stack.callback(shelf.close)
        try:
            listener = stack.enter_context(socket.create_server((_HOST, port)))
        except OSError as error:
            raise InputError(f"port {port}: {os.strerror(error.errno or 0)}; choose another") from None
        token, port = secrets.token_hex(16), listener.getsockname()[1]
        app = make_app(shelf, token)
        server = make_server(_HOST, port, app, threaded=True, request_handler=_Unlogged, fd=listener.fileno())
        threading.Thread(target=server.serve_forever, args=[_POLL_S], daemon=True).start()
        stack.callback(server.shutdown)
        yield Review(f"http://{_HOST}:{port}/{token}/", port, read_only)
