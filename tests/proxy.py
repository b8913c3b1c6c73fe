"""A proxy on loopback between an agent and the real server, which can count, cut, corrupt and add TLS."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import requests


class Handler(BaseHTTPRequestHandler):
    def forward(self):
        proxy, path = self.server, unquote(self.path)
        proxy.seen.append(path)
        fault = next((fault for part, fault in proxy.faults.items() if part in path), None)
        if fault == "stall":
            self.rfile.read()  # until the client goes away
        if fault in ("down", "stall"):
            return
        if fault == "bad gateway":
            self.send_error(502)
            return
        authorization = proxy.tokens.get(self.headers["Authorization"], self.headers["Authorization"])
        if (authorization or "").startswith("Bearer"):
            self.send_error(401)
            return
        answer = requests.request(
            self.command,
            proxy.upstream + self.path,
            data=self.rfile.read(int(self.headers["Content-Length"] or 0)),
            headers={"Authorization": authorization, "Content-Type": self.headers["Content-Type"]},
            timeout=30,
        )
        body = answer.content
        self.send_response(answer.status_code)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write({None: body, "cut": body[: len(body) // 2], "corrupt": body[:-3] + b"XXX"}[fault])

    do_GET = do_POST = do_PUT = forward

    def log_message(self, *_):
        pass


@contextmanager
def proxy_to(upstream, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        if tls:
            proxy.socket = tls.wrap_socket(proxy.socket, server_side=True)
        proxy.upstream, proxy.seen, proxy.faults, proxy.tokens = upstream, [], {}, {}
        proxy.url = f"{'https' if tls else 'http'}://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
