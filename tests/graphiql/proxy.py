"""A proxy that keeps connections alive, and can lose the answer to a mutation that the server has saved."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.support.processes import http_client

DROP = "drop the connection"


class Forwarding(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = dict(self.headers) | {"Accept-Encoding": "identity"}
        answer = self.server.upstream.request(self.command, self.path, headers=headers, content=body)
        fault = None
        if b'"query":"mutation' in body:
            self.server.keys.append(self.headers["Idempotency-Key"])
            fault, self.server.fault = self.server.fault, None
        if fault == DROP:
            self.close_connection = True
            return
        if fault:
            answer = httpx.Response(fault, html="<html><h1>Gateway trouble</h1></html>")
        self.send_response(answer.status_code)
        self.send_header("Content-Type", answer.headers["Content-Type"])
        self.send_header("Content-Length", str(len(answer.content)))
        self.end_headers()
        self.wfile.write(answer.content)

    def do_GET(self):
        self.forward()

    def do_POST(self):
        self.forward()

    def log_message(self, *_):
        pass


@contextmanager
def proxy_to(url):
    """Its `fault`, DROP or a status, meets the next mutation. Its `keys` are the idempotency keys that it passed on."""
    with (
        http_client(url) as upstream,
        ThreadingHTTPServer(("127.0.0.1", 0), Forwarding) as proxy,
    ):
        proxy.upstream, proxy.fault, proxy.keys = upstream, None, []
        proxy.url = f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
