"""A loopback proxy that speaks CONNECT and SOCKS5. Whatever it is asked for, it leads to one local port."""

import base64
import contextlib
import socket
import socketserver
import ssl
import threading


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port, login, tls_files=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.port, self.login, self.tunnels = port, login.encode(), 0
        self.host = f"127.0.0.1:{self.server_address[1]}"
        if tls_files:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls_files)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        first = self.request.recv(4096)
        if not (self._socks() if first[0] == 5 else self._connect(first)):
            return
        self.server.tunnels += 1
        with socket.create_connection(("127.0.0.1", self.server.port)) as target:
            # One thread serves both ways, since a TLS socket is not safe to share.
            for end in (target, self.request):
                end.settimeout(0.002)
            while True:
                for source, sink in ((self.request, target), (target, self.request)):
                    with contextlib.suppress(TimeoutError):
                        if not (data := source.recv(1 << 16)):
                            return
                        sink.sendall(data)

    def _connect(self, head):
        allowed = base64.b64encode(self.server.login) in head
        # A careless proxy quotes what it was sent.
        refusal = b"407 " + head.replace(b"\r\n", b" ").strip()
        self.request.sendall(b"HTTP/1.1 %s\r\n\r\n" % (b"200 OK" if allowed else refusal))
        return allowed

    def _socks(self):
        self.request.sendall(b"\5\2")
        allowed = self.request.recv(4096).endswith(self.server.login.partition(b":")[2])
        self.request.sendall(b"\1\0" if allowed else b"\1\1")
        if allowed:
            self.request.recv(4096)
            self.request.sendall(b"\5\0\0\1" + bytes(6))
        return allowed
