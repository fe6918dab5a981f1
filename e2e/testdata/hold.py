"""A WSGI app, and a server with no signal handler: /NAME answers once NAME is released."""

import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

STAGE = Path(os.environ["TESTAPP_STAGE"])


def hold(path):
    while path != "/" and STAGE.exists() and not (STAGE / f"{path[1:]}.released").exists():
        time.sleep(0.05)
    return b"done"


def application(environ, start_response):
    body = hold(environ["PATH_INFO"])
    start_response("200 OK", [])
    return [body]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = hold(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
