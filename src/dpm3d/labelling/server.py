"""The page's server. It answers only on loopback, below a secret path, and to the page's own origin."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from typing import Any

import msgspec
from flask import Flask, Response, abort, request, send_from_directory
from werkzeug.exceptions import HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

from dpm3d.datasets.rows import parse_box
from dpm3d.detector import Detector
from dpm3d.errors import InputError, one_line
from dpm3d.labelling.head_proposer import HeadProposer
from dpm3d.labelling.model_proposer import ModelProposer
from dpm3d.labelling.previews import CROP_CONTEXT, Previews
from dpm3d.labelling.proposer import Focus
from dpm3d.labelling.store import Change, LabelStore
from dpm3d.structures import viewpoints
from dpm3d.structures.colours import class_colours
from dpm3d.structures.drawing import arrow_outline

_HOST = "127.0.0.1"
_PAGE = Path(__file__).parent / "page"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
"""Windows' registry may call a script plain text, which browsers then refuse."""
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_MAX_REQUEST_BYTES = 10_000_000


class LabelServer:
    def __init__(self, store: LabelStore, detector: Detector | None = None) -> None:
        self._store, self._previews = store, Previews(store)
        self.head = HeadProposer(store, self._previews)
        self.model = ModelProposer(store, self._previews, detector) if detector else None
        self._proposers = [self.head, *filter(None, [self.model])]
        self._tab = 0
        """Only the tab that loaded last may edit, as the others do not know of its changes."""
        self.finished = Event()
        self.prefix = f"/{secrets.token_urlsafe(24)}/"
        self.app = Flask(__name__, static_folder=None)
        self.app.config.update(TRUSTED_HOSTS=[_HOST, "localhost"], MAX_CONTENT_LENGTH=_MAX_REQUEST_BYTES)
        self.app.before_request(self._guard)
        self.app.after_request(_with_headers)
        for kind in (HTTPException, InputError, OSError, msgspec.DecodeError):
            self.app.register_error_handler(kind, _error_text)
        for method, rule, view in (
            ("GET", "", self._page_file),
            ("GET", "page/<name>", self._page_file),
            ("POST", "open", self._open),
            ("GET", "proposals", self._proposals),
            ("GET", "pictures/<int:picture>", self._picture),
            ("GET", "crops/<int:picture>", self._crop),
            ("POST", "changes", self._changes),
            ("POST", "finish", self._finish),
        ):
            self.app.add_url_rule(self.prefix + rule, view_func=view, methods=[method])

    @contextmanager
    def running(self, port: int = 0) -> Iterator[str]:
        """Yield the page's address. Port 0 is any free one."""
        with socket.create_server((_HOST, port)) as listener:  # Werkzeug would exit on a port that is taken
            server = make_server(_HOST, port, self.app, True, request_handler=_Quiet, fd=listener.fileno())
        Thread(target=server.serve_forever, daemon=True).start()
        for proposer in self._proposers:
            proposer.start()
        try:
            yield f"http://{_HOST}:{server.socket.getsockname()[1]}{self.prefix}"
        finally:
            server.shutdown()
            for proposer in self._proposers:
                proposer.stop()

    def _guard(self) -> None:
        own = request.host_url.removesuffix("/")
        is_embedded = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and (
            request.headers.get("Sec-Fetch-Dest") != "document"
        )
        if request.headers.get("Origin", own) != own or is_embedded:
            abort(403, "Only the page itself may ask.")
        # Before routing, whose redirects and timing must tell nothing of the secret.
        if not secrets.compare_digest(request.path.encode()[: len(self.prefix)], self.prefix.encode()):
            abort(403, "Open the whole address that `dpm3d label` printed.")

    def _page_file(self, name: str = "index.html") -> Response:
        return send_from_directory(_PAGE, name, mimetype=_MEDIA_TYPES.get(Path(name).suffix))

    def _open(self) -> Response:
        self._tab += 1
        colours = class_colours(self._store.labels)
        return _json(
            tab=self._tab,
            file=self._store.path.name,
            labels=self._store.labels,
            names=[picture.name for picture in self._store.pictures],
            reviewed=[bool(picture.reviewed_for) for picture in self._store.pictures],
            detected=len(self._store.proposals(0)),
            annotations=self._store.annotations(),
            views=viewpoints.SIDES,
            crop_context=CROP_CONTEXT,
            has_model=self.model is not None,
            colours=[colours[label] for label in self._store.labels],
            arrows=[arrow_outline(azimuth).round(5).tolist() for azimuth in range(360)],
        )

    def _proposals(self) -> Response:
        """What is new since the page last asked. It also says where the user is."""
        self._require_last_tab()
        focus = Focus(self._known(request.args.get("picture", 0, int)), request.args["label"])
        for proposer in self._proposers:
            proposer.wake(focus)
        azimuths = self.head.proposals
        return _json(
            searching=bool(self.model and self.model.is_to_search(focus.picture)),
            detected=self._store.proposals(request.args.get("detected", 0, int)),
            learned=None if azimuths.version == request.args.get("version", 0, int) else azimuths,
            activity=self.head.activity,
            failures=[proposer.failure for proposer in self._proposers if proposer.failure],
        )

    def _picture(self, picture: int) -> Response:
        content, (width, height) = self._previews.picture(self._known(picture))
        return Response(content, mimetype="image/jpeg", headers={"Picture-Size": f"{width} {height}"})

    def _crop(self, picture: int) -> Response:
        try:
            box = tuple(parse_box(request.args["box"].split(",")))
        except ValueError as error:
            abort(400, str(error))
        return Response(self._previews.crop(self._known(picture), box), mimetype="image/jpeg")

    def _changes(self) -> Response:
        self._require_last_tab()
        self._store.apply(msgspec.json.decode(request.get_data(), type=list[Change]))
        for proposer in self._proposers:
            proposer.wake()
        return _json()

    def _finish(self) -> Response:
        self._require_last_tab()
        response = _json()
        response.call_on_close(self.finished.set)
        return response

    def _known(self, picture: int) -> int:
        if not 0 <= picture < len(self._store.pictures):
            abort(404, "There is no such picture.")
        return picture

    def _require_last_tab(self) -> None:
        if request.args.get("tab", type=int) != self._tab:
            abort(409, "The labels were opened in another tab. Reload this one to go on here.")


class _Quiet(WSGIRequestHandler):
    def log(self, *_: Any, **__: Any) -> None:
        """Each line would repeat the secret."""


def _json(**fields: object) -> Response:
    return Response(msgspec.json.encode(fields), mimetype="application/json")


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers["Cache-Control"] = "no-store"
    return response


def _error_text(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return Response(error.description, error.code, mimetype="text/plain")
    return Response(one_line(error).encode(errors="replace"), 400, mimetype="text/plain")
