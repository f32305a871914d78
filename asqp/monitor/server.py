"""Serving the dashboard: read-only, and by default to this machine alone."""

import errno
import ipaddress
import socket
from collections.abc import Iterable
from socketserver import TCPServer, ThreadingMixIn
from typing import Any
from urllib.parse import urlsplit
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

from asqp.addresses import Workdir
from asqp.errors import InputError, quoted
from asqp.monitor.dashboard import Dashboard

DEFAULT_PORT = 8642


class _Handler(WSGIRequestHandler):
    timeout = 30

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True

    def __init__(self, workdir: Workdir, sweep: str | None, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        bound = ipaddress.ip_address(self.server_name)
        self.is_private = bound.is_loopback
        name = "localhost" if bound.is_unspecified else f"[{bound}]" if bound.version == 6 else bound
        self.url = f"http://{name}:{self.server_port}/"
        self._dashboard = Dashboard(workdir, sweep, self.url)
        self.set_app(self._guarded)

    def server_bind(self) -> None:
        """Without the name lookup of the standard library's."""
        TCPServer.server_bind(self)
        self.server_name, self.server_port = str(self.server_address[0]), self.server_address[1]
        self.setup_environ()

    def _guarded(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if environ["REQUEST_METHOD"] != "GET":
            start("405 Method Not Allowed", [("Content-Type", "text/plain"), ("Allow", "GET")])
            return [b"The dashboard is read-only."]
        # A web page could otherwise point a name of its own at this machine, and read the replies.
        if self.is_private and not _names_loopback(environ.get("HTTP_HOST", "localhost")):
            start("403 Forbidden", [("Content-Type", "text/plain")])
            return [b"Open the dashboard as localhost."]
        return self._dashboard(environ, start)


def _names_loopback(header: str) -> bool:
    try:
        name = urlsplit(f"//{header}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def open_server(workdir: Workdir, sweep: str | None = None, host: str = "127.0.0.1", port: int | None = None) -> Server:
    """Without a `port`, the default one if it is free, and else any."""
    try:
        return Server(workdir, sweep, host, DEFAULT_PORT if port is None else port)
    except InputError:  # a bucket's error is an OSError too
        raise
    except (OSError, UnicodeError, TypeError) as error:
        if port is None and getattr(error, "errno", None) == errno.EADDRINUSE:
            return open_server(workdir, sweep, host, 0)
        raise InputError(
            f"--host {quoted(host)}, --port {port or DEFAULT_PORT}: the dashboard cannot listen there "
            f"({getattr(error, 'strerror', None) or error}). Give an address of this machine, and a free port."
        ) from None
