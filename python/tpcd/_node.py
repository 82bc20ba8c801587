"""Listens to running nodes."""

from collections.abc import Iterable
from typing import Any, Self

import zmq

from . import _wire
from ._assembly import Assembler
from ._core import TEXTS
from ._errors import Error
from ._frame import Frame
from ._sockets import KeyFile, Keys, await_event, connect, new_context

OUTPUT_URL = TEXTS["DEFAULT_OUTPUT"]
STATS_URL = TEXTS["DEFAULT_STATS"]
LIVE_WINDOW = 16  # a frame whose `tracks` were lost comes out after so many later ones
QUEUED_MESSAGES = 16


class Subscription:
    """The frames that nodes publish from now on. Iterate over it, and close it when done."""

    def __init__(
        self, urls: list[str], clusters: bool, timeout: float | None, keys: Keys | None = None
    ) -> None:
        self._name, self._timeout = " or ".join(urls), timeout
        self._assembler = Assembler(("tracks",), LIVE_WINDOW, False, None)
        context: Any = zmq.Context.instance()
        self._socket = context.socket(zmq.SUB)
        self._socket.linger = 0
        self._socket.rcvhwm = QUEUED_MESSAGES
        for topic in ["tracks", "dropped"] + (["clusters", "packed"] if clusters else []):
            self._socket.subscribe(topic)
        try:
            for node, url in enumerate(urls):
                connect(self._socket, url, keys, node)
        except Error:
            self.close()
            raise

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Frame:
        while (frame := next(self._assembler.closed(), None)) is None:
            await_event(self._socket, zmq.POLLIN, self._timeout, f"nothing came from {self._name}")
            body = self._socket.recv_multipart(copy=False)[-1]
            self._assembler.add(_wire.decode(body.buffer.toreadonly())[0])
        return frame

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def subscribe(
    url: str | Iterable[str] = OUTPUT_URL,
    *,
    clusters: bool = True,
    timeout: float | None = None,
    key: KeyFile = None,
    server_key: KeyFile = None,
) -> Subscription:
    """Connects to the output of one node or several. Silence for `timeout` s is a TimeoutError."""
    urls = [url] if isinstance(url, str) else list(url)
    return Subscription(urls, clusters, timeout, Keys.read(key, server_key))


def stats(
    url: str = STATS_URL, *, timeout: float = 5, key: KeyFile = None, server_key: KeyFile = None
) -> dict[str, Any]:
    """A node's stats, as docs/messages.md lists them."""
    with new_context() as context, context.socket(zmq.REQ) as socket:
        connect(socket, url, Keys.read(key, server_key))
        socket.send(b"stats")
        await_event(socket, zmq.POLLIN, timeout, f"no node answered at {url}")
        return _wire.decode(memoryview(socket.recv()))[0]
