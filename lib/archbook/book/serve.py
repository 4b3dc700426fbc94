"""`archbook serve`: preview a book on loopback, rebuild when a file changes, and make open pages reload."""

import html
import io
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from archbook.book.cache.inputs import Fingerprints, change_stamp, digest_of, read_cache
from archbook.book.layout import Book, walk_files
from archbook.common.errors import InputError

DEFAULT_PORT = 8000
_VERSION_PATH = "/_archbook/version"
_RELOADER = """<div id="archbook-building" role="status" hidden style="position:fixed;top:.6rem;right:.6rem;
z-index:9999;padding:.3rem .8rem;border-radius:6px;background:#17629f;color:#fff;font:14px/1.5 sans-serif"
>Rebuilding…</div><script>
setInterval(async () => {
  const state = await fetch("%s").then((reply) => reply.json()).catch(() => null);
  document.getElementById("archbook-building").hidden = !state?.building;
  if (state && state.version !== "%s") location.reload();
}, 500);
</script>"""
_ERROR = """<div id="archbook-error" role="alert" style="position:fixed;inset:auto 0 0;z-index:9999;
max-height:60vh;overflow:auto;padding:1rem;background:#5c1010;color:#fff;
font:14px/1.5 monospace;white-space:pre-wrap"
><b>The build failed. Save a mend, and it will run again.</b>\n%s</div>"""
_WARNINGS = """<details id="archbook-warnings" open style="position:fixed;inset:auto 0 0;z-index:9999;
max-height:30vh;overflow:auto;padding:.5rem 1rem;background:#ffe9a8;color:#222;
font:14px/1.5 monospace;white-space:pre-wrap"><summary><b>The build has warnings.</b></summary>%s</details>"""
_MESSAGE = b"<!doctype html><html lang=en><meta charset=utf-8><title>archbook</title><body><p>%s</body>"
_NO_SITE_YET = _MESSAGE % b"No site is built yet."
_NO_SUCH_PAGE = _MESSAGE % b'This page is not in the book now. <a href="/">Go to the front page</a>.'


class _Preview(ThreadingHTTPServer):
    """Serves and rebuilds the book, and holds what open pages need to know of the last build."""

    def __init__(self, book: Book, port: int) -> None:
        super().__init__(("127.0.0.1", port), partial(_Handler, directory=book.html))
        self.book = book
        self.is_building = False
        self.notice = ""  # HTML with the last build's error or warnings
        self.version = ""  # open pages reload when this changes

    def rebuild(self, jobs: int | None) -> None:
        self.is_building = True
        self.notice = self._run_build(jobs)
        self.version = digest_of([self.notice, Fingerprints(self.book.root).of_tree(self.book.html)])
        self.is_building = False

    def _run_build(self, jobs: int | None) -> str:
        """Returns the notice. In a process of its own, a build sees edits to any code and can fail safely."""
        command = [sys.executable, "-P", "-m", "archbook", "build", str(self.book.root)]
        if jobs:
            command += ["--jobs", str(jobs)]
        lines: list[str] = []
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace"
        ) as build:
            try:
                for line in build.stderr or []:
                    print(line, end="", file=sys.stderr, flush=True)
                    if line.startswith("error: "):
                        lines.clear()
                    lines.append(line)
            except BaseException:
                build.kill()  # a build is safe to kill, and must not outlive the server
                raise
        if build.returncode:
            return _ERROR % html.escape("".join(lines) or "The build was killed.")
        warnings = "".join(line for line in lines if re.search(r"^warning: |(WARNING|ERROR): ", line))
        return _WARNINGS % html.escape(warnings) if warnings else ""


def _change_stamps(paths: Iterable[Path]) -> dict[Path, list[int]]:
    """These are polled, as a network file system sends no notice of what another machine writes."""
    stamps = {}
    for path in paths:
        with suppress(OSError):
            stamps[path] = change_stamp(path.stat())
    return stamps


def _inputs_outside(book: Book) -> set[Path]:
    """The files and folders outside the book that its pages used when they last ran."""
    paths = set()
    for cache_file in book.cache.glob("pages/**/*.json"):
        last_run = read_cache(cache_file)
        for key in last_run.get("declared", {}) | last_run.get("read", {}):
            kind, name = key.split(":", 1)
            if kind in ("file", "list", "exists"):
                paths.add(book.root / name)
    return {path for path in paths if os.pardir in path.parts or not path.is_relative_to(book.root)}


class _Handler(SimpleHTTPRequestHandler):
    """Serves the site, and adds to each page the script that reloads it."""

    server: _Preview

    def handle(self) -> None:
        with suppress(ConnectionError):  # a reload cuts requests short
            super().handle()

    def send_head(self) -> Any:
        # A page from elsewhere can point its own name at loopback, and would then be let read the book.
        if self.headers.get("Host", "localhost").split(":")[0] not in ("localhost", "127.0.0.1"):
            return self.send_error(HTTPStatus.FORBIDDEN, "Use the address that archbook printed")
        address = urlsplit(self.path).path
        if address == _VERSION_PATH:
            state = {"version": self.server.version, "building": self.server.is_building}
            return self._reply(HTTPStatus.OK, "application/json", json.dumps(state).encode())
        path = Path(self.translate_path(self.path))
        if address.endswith("/"):
            path /= "index.html"
        if path.suffix != ".html":
            return super().send_head()

        # Before the page is read, so that an old page never carries a new version.
        addition = (_RELOADER % (_VERSION_PATH, self.server.version) + self.server.notice).encode()
        try:
            status, page = HTTPStatus.OK, path.read_bytes()
        except (OSError, ValueError):
            status = HTTPStatus.NOT_FOUND
            page = _NO_SUCH_PAGE if self.server.book.html.exists() else _NO_SITE_YET
        return self._reply(status, "text/html", page + addition)  # a browser puts it at the end of the body

    def _reply(self, status: HTTPStatus, content_type: str, body: bytes) -> io.BytesIO:
        self.send_response(status)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return io.BytesIO(body)

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, *arguments: Any, **options: Any) -> None:
        """Logs nothing, as requests would drown the build's own messages."""


def serve(book: Book, *, port: int | None = None, jobs: int | None = None) -> None:
    """Serve the book until the process is interrupted or terminated."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _listen(book, port) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(f"http://127.0.0.1:{server.server_port}/", flush=True)
        print("Rebuilding whenever a file changes. Press Ctrl-C to stop.", file=sys.stderr)
        built_from = None
        outside: set[Path] = set()
        while True:
            began = time.monotonic()
            stamps = _change_stamps([*walk_files(book.root), *outside])
            if stamps != built_from:
                built_from = stamps  # from before the build, so that an edit made during it is not lost
                server.rebuild(jobs)
                outside = _inputs_outside(book)
            else:
                time.sleep(max(0.2, 10 * (time.monotonic() - began)))  # a large book costs a tenth of a core


def _listen(book: Book, port: int | None) -> _Preview:
    """With no port given, try the default and then any free one."""
    try:
        return _Preview(book, DEFAULT_PORT if port is None else port)
    except OSError as error:
        if port is None:
            return _listen(book, 0)
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from None
