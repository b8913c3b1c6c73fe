"""A webhook's receiver on loopback. As a program, `python receiver.py PORT`, it prints each body as one line."""

import json
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def make_server(answer, port=0):
    """`answer` gets the body and the headers, and gives a status."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_response(answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.headers))
            self.send_header("Location", "/login")
            self.end_headers()

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)


@contextmanager
def receiver(answer, tls=None):
    with make_server(answer) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/hook?key=hush"
        finally:
            server.shutdown()


if __name__ == "__main__":
    make_server(lambda body, _: print(json.dumps(body), flush=True) or 204, int(sys.argv[1])).serve_forever()
