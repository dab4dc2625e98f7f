"""A keep-alive HTTP server on loopback, in threads of this process."""

import socket
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes


@dataclass
class Reply:
    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        # A client may be killed at any moment.
        with suppress(OSError):
            super().handle()
        self.server.connections.discard(self.connection)

    def answer(self):
        path, _, query = self.path.partition("?")
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        request = Request(self.command, path, dict(parse_qsl(query)), self.headers, body)
        reply = self.server.respond(request) if len(body) == length else None
        if reply is None:
            self.close_connection = True
            return
        content = reply.body.encode()
        headers = {**reply.headers, "Content-Length": len(content)}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.wfile.write(f"HTTP/1.1 {reply.status} -\r\n{head}\r\n".encode() + content)

    do_GET = do_POST = do_PATCH = do_DELETE = answer


class Server(ThreadingTCPServer):
    """`respond` turns a Request into a Reply, or into None to drop the connection."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), Handler)
        self.respond, self.connections, self.bugs = respond, set(), []
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, request, client_address):
        # To a client this looks like an injected fault, so it must not pass unseen.
        self.bugs.append(sys.exception())

    def stop(self):
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        if self.bugs:
            raise self.bugs.pop()
