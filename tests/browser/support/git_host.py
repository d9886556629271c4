"""The working tree as a git repository on loopback, whatever state the checkout's own history is in."""

import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.hosting.programs import program
from tests.support.hosting.service import ROOT


class GitHost(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/lorewright"
        # A test run from a git hook inherits variables that point at the real repository.
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        self.environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_PROJECT_ROOT": str(folder)}
        tree = ["--git-dir", folder / "lorewright", "--work-tree", ROOT]
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        self.git("init", "--bare", folder / "lorewright")
        self.git(*tree, "add", "--all")
        self.git(*tree, *author, "commit", "--message", "The working tree")
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def git(self, *args, stdin=b"", **variables):
        command, environment = [program("git"), *args], self.environment | variables
        return subprocess.run(command, cwd=ROOT, env=environment, input=stdin, capture_output=True, check=True).stdout

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    """A shallow clone needs git's smart protocol, which `git http-backend` speaks as a CGI program."""

    def do_GET(self):
        path, _, query = self.path.partition("?")
        output = self.server.git(
            "http-backend",
            stdin=self.rfile.read(int(self.headers.get("content-length", 0))),
            GIT_HTTP_EXPORT_ALL="1",
            REQUEST_METHOD=self.command,
            PATH_INFO=path,
            QUERY_STRING=query,
            CONTENT_TYPE=self.headers.get("content-type", ""),
            HTTP_CONTENT_ENCODING=self.headers.get("content-encoding", ""),
        )
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + output)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *args):
        pass
