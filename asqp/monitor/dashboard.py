"""The dashboard as a WSGI application: its page, the status, the report's files, and optuna-dashboard."""

import json
import mimetypes
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlencode
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from asqp.addresses import Workdir
from asqp.errors import InputError
from asqp.monitor import running, standing, summary, view
from asqp.monitor.background import Latest, Tables, answers, fetch
from asqp.monitor.live_tables import with_status
from asqp.monitor.logged import LogIndex
from asqp.monitor.status import Status, read_status, sweep_folder
from asqp.report.decisions import Explanation, explain_pruning
from asqp.report.page import templates
from asqp.store import files_of
from asqp.store.sweeps import sweep_folders

_HERE = Path(__file__).parent
_POLICY = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; img-src data:"
#: The first part of each of optuna-dashboard's paths.
_OPTUNA = ("dashboard", "api", "static", "csv", "favicon.ico")
#: An old copy of a bucket's status would read as a killed sweep. These say what is old, and how long a request waits.
_OLD_SECONDS, _PATIENCE_SECONDS = 20, 3


class Reply(NamedTuple):
    body: bytes
    kind: str = "text/plain; charset=utf-8"
    status: str = "200 OK"


class Redirect(NamedTuple):
    location: str


class Link(NamedTuple):
    name: str
    url: str
    #: `None` until it has been tried.
    answers: bool | None


class Dashboard:
    def __init__(self, workdir: Workdir, sweep: str | None, own_url: str) -> None:
        files = files_of(workdir)
        self._workdir, self._sweep, self._own_url = files.fetch().resolve(), sweep, own_url
        self._status_fetch = Latest(partial(fetch, files, False), 1)
        self._logs_fetch = Latest(partial(fetch, files, True), 10)
        self._template = templates(_HERE).get_template("dashboard.html")
        self._readers = cache(partial(Tables, self._workdir))
        self._tables = cache(lambda name: Latest(self._readers(name), 3))
        self._logs = LogIndex(self._workdir)
        #: The sweeps that have been shown, in that order, so that a later one takes no study's number from them.
        self._shown: dict[str, None] = {}
        self._tried = cache(lambda url, near: Latest(partial(answers, url, near), 10 if near else 300))
        self._optuna: tuple[object, WSGIApplication] | None = None
        self._lock = threading.Lock()

    def __call__(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        started = time.thread_time()
        self._status_fetch.wait_if_old(_OLD_SECONDS, _PATIENCE_SECONDS)
        self._logs_fetch.get()
        path = environ["PATH_INFO"].encode("latin-1").decode(errors="replace")
        _, first, rest = [*path.split("/", 2), "", ""][:3]
        sweep = parse_qs(environ.get("QUERY_STRING", "")).get("sweep", [self._sweep])[0]
        routes: dict[str, Callable[[], Reply]] = {
            "/": lambda: self._page(sweep),
            "/status.json": lambda: Reply(json.dumps(read_status(self._workdir, sweep)).encode(), "application/json"),
            "/live.js": lambda: Reply((_HERE / "live.js").read_bytes(), "text/javascript"),
        }
        try:
            if first in _OPTUNA:
                return self._studies()(environ, start)
            reply = self._report_file(sweep, rest) if first == "report" else routes.get(path, _not_found)()
        except InputError as error:
            reply = Reply(str(error).encode(), status="404 Not Found")
        headers = {"Cache-Control": "no-store", "Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"}
        if isinstance(reply, Redirect):
            headers["Location"], reply = reply.location, Reply(b"", status="302 Found")
        headers |= {"Content-Type": reply.kind, "Content-Length": str(len(reply.body))}
        # The page rests the longer between updates, the more work they are.
        headers["Server-Timing"] = f"cpu;dur={1000 * (time.thread_time() - started):.0f}"
        start(reply.status, list(headers.items()))
        return [reply.body]

    def _page(self, sweep: str | None) -> Reply:
        values: dict[str, Any]
        try:
            status = read_status(self._workdir, sweep)
        except InputError as error:  # the page goes on asking, for a sweep that is about to start
            values = {"status": None, "trouble": str(error)}
            values["sweeps"] = [folder.name for folder in sweep_folders(self._workdir)]
        else:
            name = status["name"]
            self._shown[name] = None
            values = {"status": status, "sweeps": status["sweeps"], "groups": view.groups(status)}
            values |= {"links": self._links(status), "pruning": self._pruning(status)}
            values["tables"] = [with_status(table, status) for table in self._tables(name).get() or []]
            # While a sweep runs, there are always moments at which a log is yet to come or half written.
            values["trouble"] = self._readers(name).trouble if status["state"] != "running" else ""
            values["has_report"] = _has_report(self._workdir / "sweeps" / name)
        values["unfetched"] = self._status_fetch.get()
        page = self._template.render(
            running=running, summary=summary, view=view, standing=standing, address=_address, **values
        )
        return Reply(page.encode(), "text/html; charset=utf-8")

    def _pruning(self, status: Status) -> Explanation:
        lacks_rule = "prune" not in status and any(cell["decisions"] for cell in status["cells"])
        if lacks_rule and (logged := self._logs.pruning_rule(status["name"])):
            status = status | {"prune": logged}
        return explain_pruning(status)

    def _links(self, status: Status) -> list[Link]:
        links = [Link("Optuna studies", "/dashboard", self._tried(f"{self._own_url}api/studies", True).get())]
        for name, key in (("Ray dashboard", "ray"), ("W&B", "wandb")):
            if (url := status["links"].get(key) or "").startswith(("http://", "https://")):
                links.append(Link(name, url, self._tried(url, key == "ray").get()))
        return links

    def _report_file(self, sweep: str | None, name: str) -> Reply | Redirect:
        """Nothing outside the report's folder, by `..` or by a link."""
        folder = sweep_folder(self._workdir, sweep)
        if not (_has_report(folder) or (name and (folder / "report").is_dir())):
            earlier = next(filter(_has_report, sweep_folders(self._workdir)), None)
            if earlier and sweep is None and name in ("", "index.html"):
                return Redirect(_address("/report/", earlier.name))
            hint = f" That of {earlier.name} is at {_address(f'/report/{name}', earlier.name)}" if earlier else ""
            raise InputError(f"The sweep {folder.name} has no report yet. A launch writes one when it ends.{hint}")
        try:
            path = (folder / "report" / (name or "index.html")).resolve()
            if not path.is_relative_to(folder.resolve() / "report"):
                return _not_found()
            kind = mimetypes.guess_type(path)[0] or "text/plain"
            return Reply(path.read_bytes(), kind + "; charset=utf-8" * kind.startswith("text/"))
        except (OSError, ValueError, RuntimeError):
            return _not_found()

    def _studies(self) -> WSGIApplication:
        """Of every sweep that has been shown, since optuna-dashboard's own requests cannot name one."""
        import optuna_dashboard

        from asqp.monitor.studies import storage_of

        statuses = []
        for name in dict.fromkeys([*self._shown, sweep_folder(self._workdir, self._sweep).name]):
            with suppress(InputError):
                statuses.append(read_status(self._workdir, name))
                self._shown[name] = None
        statuses = statuses or [read_status(self._workdir, self._sweep)]
        timings = self._logs.timings()
        content = [(status["cells"], status["searches"]) for status in statuses], timings
        with self._lock:
            if self._optuna is None or self._optuna[0] != content:
                self._optuna = content, optuna_dashboard.wsgi(storage_of(statuses[0], timings, statuses[1:]))
            return self._optuna[1]


def _has_report(folder: Path) -> bool:
    return (folder / "report" / "index.html").is_file()


def _address(path: str, sweep: str) -> str:
    return f"{path}?{urlencode({'sweep': sweep})}"


def _not_found() -> Reply:
    return Reply(b"There is no such page.", status="404 Not Found")
