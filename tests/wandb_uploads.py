"""A W&B server on loopback that takes uploads from the real `wandb sync`."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from wandb_server import account_answer


class UploadServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        #: The content of each file by its run and its name, and the runs that were closed.
        self.files, self.closed = {}, set()
        #: The lines of every run's history.
        self.history = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, query, variables):
        if answer := account_answer(query, variables):
            return answer
        if "mutation CreateRunFiles" in query:
            files = [{"name": n, "uploadUrl": f"{self.url}/{variables['run']}/{n}"} for n in variables["files"]]
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}
        return {"project": None} if "query ArtifactType" in query else {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self._body())
        if self.path == "/graphql" and "mutation CreateArtifact" in body["query"]:
            return self._send({"errors": [{"message": "this server keeps no artifacts"}]})
        if self.path == "/graphql":
            return self._send({"data": self.server.answer(body["query"], body.get("variables") or {})})
        self.server.history += body.get("files", {}).get("wandb-history.jsonl", {}).get("content", [])
        if body.get("complete"):
            self.server.closed.add(self.path.split("/")[-2])
        self._send({})

    def do_PUT(self):
        _, run, name = unquote(self.path).split("/", 2)
        self.server.files[run, name] = self._body()
        self._send({})

    def _body(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(data) if self.headers.get("Content-Encoding") == "gzip" else data

    def _send(self, value):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data := json.dumps(value).encode())))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
