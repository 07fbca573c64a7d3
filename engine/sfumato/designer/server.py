"""Serving the page to this machine's user, and to nobody else."""

import asyncio
import logging
import secrets
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from tornado import httpserver, netutil, web

from sfumato.designer.session import Answer, Question, Session
from sfumato.errors import SfumatoError, UsageError, message_of

LOOPBACK = "127.0.0.1"
_PAGE = Path(__file__).with_name("page")
_MAX_BODY = 8 * 2**20
# Below the ports that systems hand out for outgoing connections.
_PORTS, _PORTS_TRIED = range(20_000, 32_000), 50
# Python asks Windows's registry, which often calls scripts plain text.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# Each has a thread, so a drag never waits for a score, nor a save for a large image.
_LANES = (
    ("start", "open", "disk", "edit", "save", "clash"),
    ("original", "drag", "result", "probe"),
    ("survey", "score"),
    ("learn", "download"),
)


class Server:
    """It listens once it is made. Browsers keep drafts by port, so a file gets the same one each time."""

    def __init__(self, session: Session, port: int | None = None) -> None:
        self.session, self.token = session, secrets.token_urlsafe(24)
        self._sockets = _listening(port, int(session.identity, 16))
        port = self._sockets[0].getsockname()[1]
        self.hosts = {f"{name}:{port}".removesuffix(":80") for name in (LOOPBACK, "localhost")}
        self.address = f"http://{LOOPBACK}:{port}/{self.token}/"
        self.files = {path.name: path for path in _PAGE.iterdir() if path.suffix in _TYPES}
        self.lanes = {name: lane for names in _LANES for lane in [ThreadPoolExecutor(1)] for name in names}

    async def serve(self) -> None:
        """Until it is cancelled."""
        # The log of requests would hold the token.
        application = web.Application([(r".*", _Handler, {"server": self})], log_function=lambda _: None)
        http = httpserver.HTTPServer(application, max_body_size=_MAX_BODY)
        http.add_sockets(self._sockets)
        # The first image is read while the browser starts. The page hears of any failure when it asks.
        self.lanes["original"].submit(self.session.original, Question(draft=1))
        try:
            await asyncio.Event().wait()
        finally:
            http.stop()
            await http.close_all_connections()
            for lane in self.lanes.values():
                lane.shutdown(wait=False, cancel_futures=True)


def _listening(port: int | None, seed: int) -> list[socket.socket]:
    ports = [_PORTS[(seed + n) % len(_PORTS)] for n in range(_PORTS_TRIED)] if port is None else [port]
    for candidate in ports:
        try:
            return netutil.bind_sockets(candidate, LOOPBACK, socket.AF_INET)
        except OSError as error:
            cause = f"port {candidate}: {error.strerror}"
    raise UsageError(f"{cause}; choose another with --port")


class _Handler(web.RequestHandler):
    def initialize(self, server: Server) -> None:
        self._server, self._is_abandoned = server, False

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        headers = self.request.headers
        token, _, self._name = self.request.path.removeprefix("/").partition("/")
        own = f"http://{headers.get('Host')}"
        if headers.get("Host") not in self._server.hosts or headers.get("Origin", own) != own:
            self._refuse(403, "Only the designer's own page may ask this.")
        elif not secrets.compare_digest(token.encode(), self._server.token.encode()):
            self._refuse(403, "Open the whole address that 'sfumato design' printed.")
        elif self.request.path == f"/{token}":
            self.redirect(f"/{token}/")

    def get(self) -> None:
        if not (path := self._server.files.get(self._name or "index.html")):
            self._refuse(404, "There is no such file.")
            return
        self.set_header("Content-Type", f"{_TYPES[path.suffix]}; charset=utf-8")
        self.finish(path.read_bytes())

    async def post(self) -> None:
        """The answer is a line of JSON, and then any bytes of a picture or a file."""
        if self._name not in self._server.lanes:
            self._refuse(404, "There is no such question.")
            return
        try:
            question = msgspec.json.decode(self.request.body, type=Question)
            work = getattr(self._server.session, self._name)
            lane = self._server.lanes[self._name]
            answer = await asyncio.get_running_loop().run_in_executor(lane, self._answer, work, question)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            self._refuse(400, f"The question is malformed: {error}")
        except (SfumatoError, OSError, UnicodeEncodeError) as error:
            self._refuse(422, message_of(error))
        except MemoryError:
            self._refuse(422, "there is not enough memory for this")
        else:
            facts, content = answer if isinstance(answer, tuple) else (answer, b"")
            self.set_header("Content-Type", "application/octet-stream")
            self.write(msgspec.json.encode(facts, enc_hook=_plain) + b"\n")
            self.finish(content)

    def _answer(self, work: Callable[[Question], Answer], question: Question) -> Answer:
        with np.errstate(all="ignore"):
            return None if self._is_abandoned else work(question)

    def on_connection_close(self) -> None:
        self._is_abandoned = True

    def log_exception(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        """Tornado's own entry would hold the token."""
        if not isinstance(error, web.HTTPError):
            logging.getLogger(__name__).error("The designer failed", exc_info=error)

    def write_error(self, status_code: int, **_: Any) -> None:
        self._refuse(status_code, "The designer could not do that; its terminal may say why.")

    def _refuse(self, status: int, message: str) -> None:
        self.set_status(status)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(message.encode(errors="replace"))


def _plain(value: Any) -> Any:
    """NumPy's numbers, and text that remembers its line."""
    return value.item() if isinstance(value, np.generic) else "".join(value)
