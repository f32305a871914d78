"""The dashboard as a WSGI application: its page, the status, the report's files, and optuna-dashboard."""

import json
import mimetypes
import threading
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from asqp.errors import InputError
from asqp.monitor import summary, view
from asqp.monitor.background import Latest, Tables, answers
from asqp.monitor.status import STATES, Status, read_status
from asqp.report.page import templates

_HERE = Path(__file__).parent
_POLICY = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; img-src data:"
#: The first part of each of optuna-dashboard's paths.
_OPTUNA = ("dashboard", "api", "static", "csv", "favicon.ico")


class Reply(NamedTuple):
    body: bytes
    kind: str = "text/plain; charset=utf-8"
    status: str = "200 OK"


class Link(NamedTuple):
    name: str
    url: str
    #: `None` until it has been tried.
    answers: bool | None


class Dashboard:
    def __init__(self, workdir: Path, sweep: str | None, own_url: str) -> None:
        self._workdir, self._sweep, self._own_url = workdir.expanduser().resolve(), sweep, own_url
        self._template = templates(_HERE).get_template("dashboard.html")
        self._tables = cache(lambda name: Latest(Tables(self._workdir, name), 3))
        self._tried = cache(lambda url, near: Latest(partial(answers, url, near), 10 if near else 300))
        self._optuna: tuple[object, WSGIApplication] | None = None
        self._lock = threading.Lock()

    def __call__(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"].encode("latin-1").decode(errors="replace")
        _, first, rest = [*path.split("/", 2), "", ""][:3]
        routes: dict[str, Callable[[], Reply]] = {
            "/": self._page,
            "/status.json": lambda: Reply(json.dumps(self._status()).encode(), "application/json"),
            "/live.js": lambda: Reply((_HERE / "live.js").read_bytes(), "text/javascript"),
        }
        try:
            if first in _OPTUNA:
                return self._studies()(environ, start)
            reply = self._report_file(rest) if first == "report" else routes.get(path, _not_found)()
        except InputError as error:
            reply = Reply(str(error).encode(), status="404 Not Found")
        headers = {"Content-Type": reply.kind, "Content-Length": str(len(reply.body)), "Cache-Control": "no-store"}
        headers |= {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"}
        start(reply.status, list(headers.items()))
        return [reply.body]

    def _status(self) -> Status:
        return read_status(self._workdir, self._sweep)

    def _page(self) -> Reply:
        values: dict[str, Any]
        try:
            status = self._status()
        except InputError as error:  # the page goes on asking, for a sweep that is about to start
            values = {"status": None, "trouble": str(error)}
        else:
            groups = view.groups(status)
            values = {"status": status, "groups": groups, "decisions": view.decisions(groups)}
            values |= {"links": self._links(status), "tables": self._tables(status["name"]).get() or []}
            values["has_report"] = (self._report(status) / "index.html").is_file()
        page = self._template.render(summary=summary, view=view, states=STATES, **values)
        return Reply(page.encode(), "text/html; charset=utf-8")

    def _links(self, status: Status) -> list[Link]:
        links = [Link("Optuna studies", "/dashboard", self._tried(f"{self._own_url}api/studies", True).get())]
        for name, key in (("Ray dashboard", "ray"), ("W&B", "wandb")):
            if (url := status["links"].get(key) or "").startswith(("http://", "https://")):
                links.append(Link(name, url, self._tried(url, key == "ray").get()))
        return links

    def _report(self, status: Status) -> Path:
        return self._workdir / "sweeps" / status["name"] / "report"

    def _report_file(self, name: str) -> Reply:
        """Nothing outside the report's folder, by `..` or by a link."""
        folder = self._report(self._status())
        try:
            if not (path := (folder / (name or "index.html")).resolve()).is_relative_to(
                folder.parent.resolve() / "report"
            ):
                return _not_found()
            kind = mimetypes.guess_type(path)[0] or "text/plain"
            return Reply(path.read_bytes(), kind + "; charset=utf-8" * kind.startswith("text/"))
        except (OSError, ValueError, RuntimeError):
            return _not_found()

    def _studies(self) -> WSGIApplication:
        import optuna_dashboard

        from asqp.monitor.studies import storage_of

        status = self._status()
        content = status["cells"], status["searches"]
        with self._lock:
            if self._optuna is None or self._optuna[0] != content:
                self._optuna = content, optuna_dashboard.wsgi(storage_of(status))
            return self._optuna[1]


def _not_found() -> Reply:
    return Reply(b"There is no such page.", status="404 Not Found")
