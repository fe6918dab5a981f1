"""The WSGI twin of the servlet in e2e/servers/mirror."""

import gzip
import time
import zlib
from http import HTTPStatus
from pathlib import Path

TEXT = b"0123456789" * 10_000
NEXT_EVENT = Path("next-event")
OF_ONE_HOP = ("HTTP_X_FORWARDED_", "HTTP_CONNECTION", "HTTP_EXPECT", "HTTP_KEEP_ALIVE", "HTTP_UPGRADE", "HTTP_HTTP2_SETTINGS")


def application(environ, start_response):
    status, headers, body = answer(environ)
    if isinstance(body, bytes):
        headers, body = headers + [("Content-Length", str(len(body)))], [body]
    start_response(f"{status} {HTTPStatus(status).phrase}", headers)
    return [] if environ["REQUEST_METHOD"] == "HEAD" else body


def answer(environ):
    match environ["PATH_INFO"]:
        case "/status":
            return int(environ["QUERY_STRING"]), [], []
        case "/redirect":
            return 302, [("Location", "/elsewhere?a=%2F")], b""
        case "/headers":
            cookies = [("Set-Cookie", "a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT"), ("Set-Cookie", "b=2")]
            return 200, cookies + [("x-ODD_name", 'café,  "b"')], b"<html>of no stated type"
        case "/file" if "HTTP_IF_NONE_MATCH" in environ:
            return 304, [("ETag", '"1"')], []
        case "/file" if environ.get("HTTP_RANGE") == "bytes=5-14":
            return 206, [("Content-Range", f"bytes 5-14/{len(TEXT)}")], TEXT[5:15]
        case "/gzip" if "gzip" in environ.get("HTTP_ACCEPT_ENCODING", ""):
            return 200, [("Content-Encoding", "gzip")], gzip.compress(TEXT, mtime=0)
        case "/file" | "/gzip":
            return 200, [("ETag", '"1"')], TEXT
        case "/chunks":
            return 200, [], [TEXT] * 3
        case "/private":
            return 401, [("WWW-Authenticate", 'Bearer realm="shop"')], b"who are you?"
        case "/events":
            return 200, [("Content-Type", "text/event-stream")], events()
        case "/next":
            NEXT_EVENT.touch()
            return 200, [], b""
    return 200, [], describe(environ)


def events():
    yield b"data: first\n\n"
    while not NEXT_EVENT.exists():
        time.sleep(0.01)
    NEXT_EVENT.unlink()
    yield b"data: last\n\n"


def describe(environ):
    body = environ["wsgi.input"].read()
    names = sorted(name for name in environ if name.startswith(("HTTP_", "CONTENT_")) and not name.startswith(OF_ONE_HOP))
    lines = [f"{environ['REQUEST_METHOD']} {environ['RAW_URI']}"] + [f"{name}: {environ[name]}" for name in names]
    return "\n".join(lines + [f"{len(body)} bytes, sum {zlib.crc32(body)}\n"]).encode()
