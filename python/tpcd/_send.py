"""Sends frames to nodes."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from typing import Any

import zmq

from . import _wire
from ._core import TEXTS
from ._encoding import digit_messages, each, packed_messages, table_messages
from ._errors import Error
from ._frame import Frame
from ._keeper import Keeper, Kept, Rules
from ._link import STEP_MS, Link
from ._sockets import MS_PER_S, KeyFile, Keys, await_event, connect, new_context

INPUT_URL = TEXTS["DEFAULT_INPUT"]
STRAGGLER_S = 2  # for the other nodes, once one is there


def _input_messages(frame: Frame) -> Iterator[bytes]:
    if frame._has_only_packed_clusters() and "digits" not in frame:
        return map(_wire.encode, packed_messages(frame))
    if "clusters" in frame and "digits" not in frame:
        return map(_wire.encode, table_messages(frame, "clusters"))
    return map(_wire.encode, digit_messages(frame, labels=False))


def _send_once(frames: Iterable[Frame], link: Link, timeout: float) -> None:
    await_event(link.socket, zmq.POLLOUT, timeout, f"no node listened at {link.url}")
    try:
        for frame in frames:
            for message in _input_messages(frame):
                link.send(message)
    except Exception:  # the frames before a bad one still go out
        link.finish()
        raise
    link.finish()


def _await_nodes(links: list[Link], timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while not all(up := [link.answers() for link in links]) and time.monotonic() < deadline:
        if any(up):
            deadline = min(deadline, time.monotonic() + STRAGGLER_S)
        time.sleep(STEP_MS / MS_PER_S)
    if not any(up):
        names = " or ".join(link.url for link in links)
        raise TimeoutError(f"no node listened at {names} in {timeout:g} s")


def _send_until_archived(frames: Iterable[Frame], keeper: Keeper) -> None:
    try:
        for frame in frames:
            if messages := list(_input_messages(frame)):
                keeper.add(Kept((frame.run, frame.number), messages))
    except Exception:
        keeper.finish()
        raise
    keeper.finish()


def send(
    frames: Frame | Iterable[Frame],
    url: str | Iterable[str] = INPUT_URL,
    *,
    timeout: float = 10,
    archiver: str | None = None,
    keep: float = 2048,
    in_flight: int = 4,
    deal: int = 1,
    patience: float = 30,
    key: KeyFile = None,
    server_key: KeyFile = None,
) -> None:
    """Sends each frame's digits, or else its clusters, and returns once the node has read them.

    `timeout` is how long to wait for the node at the start. A busy one may hold the call back for
    any time. With the address of an `archiver`'s receipts, `url` may name several nodes, and each
    frame is kept, in at most `keep` MiB, until its result is on disk. A loss is a DeliveryError.
    """
    urls, keys = [url] if isinstance(url, str) else list(url), Keys.read(key, server_key)
    if not urls or (len(urls) > 1 and not archiver):
        raise Error("send takes one node, or several with an archiver")
    if min(in_flight, deal) < 1 or patience <= 0:
        raise Error("in_flight, deal and patience must be positive")
    with new_context() as context, ExitStack() as stack:
        links = [
            stack.enter_context(closing(Link(context, node_url, keys, node, bool(archiver))))
            for node, node_url in enumerate(urls)
        ]
        if not archiver:
            _send_once(each(frames), links[0], timeout)
            return
        receipts: Any = stack.enter_context(context.socket(zmq.SUB))
        receipts.subscribe("receipt")
        connect(receipts, archiver, keys, len(urls))
        _await_nodes(links, timeout)
        await_event(receipts, zmq.POLLIN, timeout, f"no archiver gave receipts at {archiver}")
        keeper = Keeper(links, receipts, Rules(deal, keep, in_flight, patience))
        _send_until_archived(each(frames), keeper)
