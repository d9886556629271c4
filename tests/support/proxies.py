"""HTTP and SOCKS 5 proxies on loopback. Whatever host they are asked for, they connect to one port of this machine."""

import select
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

_SOCKS = b"\x05"


class Proxy(ThreadingTCPServer):
    """It speaks both protocols. `asked` has the first line of each HTTP request, and `SOCKS host:port` for the rest."""

    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address, self.target_port = f"127.0.0.1:{self.server_address[1]}", target_port
        self.asked = []
        self.refusal = None
        """If set, these bytes are its whole answer."""
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseRequestHandler):
    def handle(self):
        client, proxy = self.request, self.server
        first = client.recv(65536)
        if proxy.refusal:
            client.sendall(proxy.refusal)
            return
        with socket.create_connection(("127.0.0.1", proxy.target_port)) as target:
            if first.startswith(_SOCKS):
                client.sendall(_SOCKS + b"\x00")
                wanted = client.recv(512)
                proxy.asked.append(f"SOCKS {wanted[5:-2].decode()}:{int.from_bytes(wanted[-2:])}")
                client.sendall(_SOCKS + b"\x00\x00\x01" + bytes(6))
            else:
                proxy.asked.append(first.partition(b" HTTP/")[0].decode())
                if first.startswith(b"CONNECT"):
                    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    target.sendall(first)
            _relay(client, target)


def _relay(one, other):
    with suppress(OSError):
        while True:
            for source in select.select([one, other], [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                (other if source is one else one).sendall(data)
