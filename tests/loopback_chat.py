"""A scripted stand-in for a chat-completions server, on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAMES = {"Mara Voss": "PER", "Oslo": "LOC", "Northgate Freight": "ORG"}


def completion(content, finish_reason="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    return 200, {"choices": [choice]}, {}


def listing(*pairs):
    return completion(json.dumps({"entities": [{"text": text, "type": kind} for text, kind in pairs]}))


def knowing(names):
    return lambda text, request: listing(*((name, kind) for name, kind in names.items() if name in text))


class LoopbackChat(ThreadingHTTPServer):
    """`answer(text, request)` gives a status, a body and headers; or None, to drop the connection."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer = knowing(NAMES)
        self.requests = []
        self.busy = []
        self.most_at_once = 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def texts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def handle_error(self, request, address):
        """A client that has timed out is gone."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request |= {"headers": dict(self.headers), "path": self.path, "time": time.monotonic()}
        server.requests.append(request)
        server.busy.append(self)
        server.most_at_once = max(server.most_at_once, len(server.busy))
        answer = server.answer(request["messages"][-1]["content"], request)
        server.busy.remove(self)
        if answer:
            status, body, headers = answer
            content = (body if isinstance(body, str) else json.dumps(body)).encode()
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(content)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *unused):
        pass
