"""Talks to a running node."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import zmq

from . import _wire
from ._assembly import Assembler
from ._encoding import digit_messages, each, table_messages
from ._errors import Error
from ._frame import Frame

INPUT_URL = "tcp://127.0.0.1:5550"
OUTPUT_URL = "tcp://127.0.0.1:5551"
STATS_URL = "tcp://127.0.0.1:5552"
LIVE_WINDOW = 16  # a frame whose `tracks` were lost comes out after so many later ones
QUEUED_MESSAGES = 16
MS_PER_S = 1000


def _connect(socket: Any, urls: Iterable[str]) -> None:
    for url in urls:
        try:
            socket.connect(url)
        except zmq.ZMQError as cause:
            raise Error(f"cannot connect to {url!r}: {zmq.strerror(cause.errno)}") from None


def _await(socket: Any, event: int, timeout: float | None, complaint: str) -> None:
    if timeout is not None and not socket.poll(max(timeout, 0) * MS_PER_S, event):
        raise TimeoutError(f"{complaint} in {timeout:g} s")


@contextmanager
def _socket(kind: int) -> Iterator[Any]:
    context: Any = zmq.Context()
    socket = context.socket(kind)
    socket.linger = 0
    try:
        yield socket
    finally:
        socket.close()
        context.term()


class Subscription:
    """The frames that nodes publish from now on. Iterate over it, and close it when done."""

    def __init__(self, urls: list[str], clusters: bool, timeout: float | None) -> None:
        self._name, self._timeout = " or ".join(urls), timeout
        self._assembler = Assembler(("tracks",), LIVE_WINDOW, False, None)
        context: Any = zmq.Context.instance()
        self._socket = context.socket(zmq.SUB)
        self._socket.linger = 0
        self._socket.rcvhwm = QUEUED_MESSAGES
        for topic in ["tracks", "dropped"] + (["clusters"] if clusters else []):
            self._socket.subscribe(topic)
        try:
            _connect(self._socket, urls)
        except Error:
            self.close()
            raise

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Frame:
        while (frame := next(self._assembler.closed(), None)) is None:
            _await(self._socket, zmq.POLLIN, self._timeout, f"nothing came from {self._name}")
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
    url: str | Iterable[str] = OUTPUT_URL, *, clusters: bool = True, timeout: float | None = None
) -> Subscription:
    """Connects to the output of one node or several. Silence for `timeout` s is a TimeoutError."""
    return Subscription([url] if isinstance(url, str) else list(url), clusters, timeout)


def send(frames: Frame | Iterable[Frame], url: str = INPUT_URL, *, timeout: float = 10) -> None:
    """Sends each frame's digits, or else its clusters, to a node's input.

    `timeout` is how long to wait for the node at the start. A busy one may hold the call back for
    any time.
    """
    with _socket(zmq.PUSH) as socket:
        socket.immediate = True
        socket.sndhwm = QUEUED_MESSAGES
        _connect(socket, [url])
        _await(socket, zmq.POLLOUT, timeout, f"no node listened at {url}")
        try:
            for frame in each(frames):
                if "clusters" in frame and "digits" not in frame:
                    messages = table_messages(frame, "clusters")
                else:
                    messages = digit_messages(frame, labels=False)
                for message in messages:
                    socket.send(_wire.encode(message), copy=False)
        except Exception:  # the frames before a bad one still go out
            socket.linger = int(timeout * MS_PER_S)
            raise
        socket.linger = -1


def stats(url: str = STATS_URL, *, timeout: float = 5) -> dict[str, Any]:
    """A node's stats, as docs/messages.md lists them."""
    with _socket(zmq.REQ) as socket:
        _connect(socket, [url])
        socket.send(b"stats")
        _await(socket, zmq.POLLIN, timeout, f"no node answered at {url}")
        return _wire.decode(memoryview(socket.recv()))[0]
