"""A W&B server on loopback. It answers the real client's queries from a folder of offline runs."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from asqp.tracking.read import read_logs

KEY = "0123456789abcdef0123456789abcdef01234567"
PAGE = 3


def account_answer(query, variables):
    """To the client's questions of who the user is, and to its opening of a run. `None` for any other."""
    if "viewer {" in query:
        return {"viewer": {"id": "1", "entity": "lab", "username": "lab", "teams": {"edges": []}}}
    if "mutation UpsertBucket" in query:
        project = {"id": "1", "name": "asqp", "entity": {"id": "1", "name": "lab"}}
        return {"upsertBucket": {"bucket": {"id": "1", "name": variables["name"], "project": project}}}
    return None


class WandbServer(ThreadingHTTPServer):
    """Has the one project `lab/asqp`, in pages smaller than the client asks for."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.logs = {log.id: log for log in read_logs(folder, history=True)[0]}
        self.nodes = []
        for log in self.logs.values():
            state = "failed" if log.summary.get("status") == "failed" else "finished"
            self.add(log.id, log.config, log.summary, state, log.kind)
        self.pages, self.downloads, self.lost, self.refuse_files = 0, [], set(), False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def add(self, name, config, summary, state="finished", job_type="run"):
        values = json.dumps({key: {"value": value} for key, value in config.items()})
        node = {"id": name, "name": name, "projectId": "1", "state": state, "jobType": job_type, "config": values}
        self.nodes.append(node | {"summaryMetrics": json.dumps(summary), "systemMetrics": "{}"})

    def answer(self, query, variables):
        if answer := account_answer(query, variables):
            return answer
        if (variables.get("entity"), variables.get("project")) != ("lab", "asqp"):
            return {"project": None}
        if "query Runs(" in query:
            self.pages += 1
            kinds = json.loads(variables["filters"])["jobType"]["$in"]
            nodes, first = [node for node in self.nodes if node["jobType"] in kinds], int(variables.get("cursor") or 0)
            edges = [{"node": node, "cursor": str(n)} for n, node in enumerate(nodes[first : first + PAGE], first + 1)]
            runs = {"edges": edges, "pageInfo": {"endCursor": "", "hasNextPage": first + PAGE < len(nodes)}}
            return {"project": {"runCount": len(nodes), "runs": runs}}
        log = self.logs[variables["name"]]
        if "query RunSampledHistory" in query:
            keys = json.loads(variables["specs"][0])["keys"]
            rows = [{key: row[key] for key in keys} for row in log.history if row.keys() >= set(keys)]
            return {"project": {"run": {"sampledHistory": [rows]}}}
        assert "query RunFiles" in query, query
        (name,) = variables["fileNames"]
        there = log.id not in self.lost and (log.folder / "files" / name).exists()
        size = len(log.file(name)) if there else 0
        edges = [{"node": {"id": "1", "name": name, "url": f"{self.url}/{log.id}/{name}", "sizeBytes": size}}]
        return {"project": {"run": {"fileCount": 1, "files": {"edges": edges, "pageInfo": {"hasNextPage": False}}}}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        if self.path != "/graphql":  # it opens a new run, and then takes none of its data
            return self._send(503, b"{}")
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"api:{KEY}".encode()).decode():
            return self._send(401, b'{"errors": [{"message": "user is not logged in"}]}')
        self._send(200, json.dumps({"data": self.server.answer(body["query"], body.get("variables") or {})}).encode())

    def do_GET(self):
        if self.server.refuse_files:
            return self._send(403, b"forbidden")
        _, run, name = unquote(self.path).split("/", 2)
        self.server.downloads.append(name)
        self._send(200, self.server.logs[run].file(name))

    def _send(self, status, data):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
