"""An embeddings server, as Ollama and as OpenAI, to which two words mean the same if they share a line here."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MEANINGS = ["dog hound puppy", "sword blade sabre", "ferry boat"]


def vector(text):
    words = set(re.findall(r"\w+", text.lower()))
    return [float(bool(words & set(meaning.split()))) for meaning in MEANINGS] + [0.1]


class EmbeddingServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.texts, self.keys, self.status = [], [], 200
        self.longest = None
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.answering.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
        if self.server.longest is not None and max(map(len, texts)) > self.server.longest:
            self._send(500, {"error": {"message": "input is too large to process. increase the physical batch size"}})
            return
        self.server.texts += texts
        self.server.keys.append(self.headers["authorization"])
        self.server.answering.wait()
        answers = {
            "/api/embed": {"embeddings": [vector(text) for text in texts]},
            "/v1/embeddings": {"data": [{"index": n, "embedding": vector(t)} for n, t in enumerate(texts)][::-1]},
        }
        answer = answers.get(self.path) if self.server.status == 200 else {"error": self.headers["authorization"]}
        self._send(self.server.status, answer)

    def _send(self, status, answer):
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
