"""An OpenAI-compatible endpoint on loopback, which answers as it is scripted to and otherwise rewrites well."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Reply(NamedTuple):
    body: str
    status: int = 200
    headers: tuple = ()
    #: Seconds before the reply, or an event that releases it.
    wait: object = 0


def completion(content, finish_reason="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    return json.dumps({"id": "1", "object": "chat.completion", "choices": [choice]})


def rewriting(text):
    return Reply(completion(json.dumps({"rewrite": text})))


def failure(status, message="no", **headers):
    pairs = tuple((name.replace("_", "-"), value) for name, value in headers.items())
    return Reply(json.dumps({"error": {"message": message}}), status, pairs)


class ChatServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        #: Replies for the next requests. `None` stands for a good one.
        self.script = []
        #: Gives the reply to a request once the script has run out, or `None` for a good one.
        self.answer = lambda request: None
        self.requests = []
        self.wait = self.running = self.most_running = 0
        self.lock = threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, request = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        sentence = json.loads(request["messages"][-1]["content"])["sentence"]
        with server.lock:
            server.requests.append(request | {"key": self.headers["Authorization"], "at": time.monotonic()})
            scripted = server.script.pop(0) if server.script else server.answer(request)
            server.running += 1
            server.most_running = max(server.most_running, server.running)
        reply = scripted or rewriting(f"I say : {sentence}")._replace(wait=server.wait)
        reply.wait.wait(30) if isinstance(reply.wait, threading.Event) else time.sleep(reply.wait)
        with server.lock:
            server.running -= 1
        with suppress(OSError):  # the client has given up
            self.send_response(reply.status)
            for header in (("Content-Type", "application/json"), *reply.headers):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply.body.encode())

    def log_message(self, *_):
        pass
