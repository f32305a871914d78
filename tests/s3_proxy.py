"""A proxy on loopback before the tests' S3 server. It counts requests, and spoils those that a test picks."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

#: The faults that the proxy answers itself, with their statuses and codes.
_ERRORS = {
    "503": (503, "SlowDown"),
    "conflict": (409, "OperationAborted"),
    "timeout": (400, "RequestTimeout"),
    "full": (400, "QuotaExceeded"),
    "expired": (400, "ExpiredToken"),
}


class S3Proxy(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.behind, self.url = server, f"http://127.0.0.1:{self.server_port}"
        #: The method and the path of each request.
        self.requests = []
        #: Given those, it gives None, one of `_ERRORS`, `torn upload`, `lost reply`, `torn reply` or `no conditions`.
        self.fault = lambda method, path: None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request, address):
        pass


class _Handler(BaseHTTPRequestHandler):
    def forward(self):
        self.server.requests.append((self.command, self.path))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.fault(self.command, self.path)
        if fault in _ERRORS:
            status, code = _ERRORS[fault]
            content = f"<Error><Code>{code}</Code></Error>".encode()
            return self.reply(status, [("Content-Length", len(content))], content)
        behind = http.client.HTTPConnection(self.server.behind.host, self.server.behind.port)
        try:
            behind.request(
                self.command, self.path, body[: len(body) // 2] if fault == "torn upload" else body, self.headers
            )
            if fault == "torn upload":
                return
            reply = behind.getresponse()
            content = reply.read()
        finally:
            behind.close()
        if fault == "no conditions" and reply.status == 412:
            return self.reply(200, [("ETag", '"1"'), ("Content-Length", 0)], b"")
        if fault != "lost reply":
            headers = [
                item for item in reply.getheaders() if item[0].lower() not in ("transfer-encoding", "connection")
            ]
            self.reply(reply.status, headers, content[: len(content) // 2] if fault == "torn reply" else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def reply(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content if self.command != "HEAD" else b"")

    def log_message(self, *_):
        pass
