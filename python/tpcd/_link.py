"""A sender's connection to one node. docs/delivery.md explains how it learns that it was read."""

import fcntl
import os
import select
import socket as kernel
import struct
import sys
import termios
from contextlib import suppress
from typing import Any

import zmq
from zmq.utils.monitor import recv_monitor_message

from ._errors import DeliveryError
from ._sockets import Keys, connect

QUEUED_MESSAGES = 16
STEP_MS = 20
SILENCE_MS = 2000  # without an answer to a ping, after which a node is down
PINGS_IN_SILENCE = 4
FIN_BYTES = 1  # TCP counts the end of a direction as a byte
CLOSE_WAIT = 8  # the state after the peer's FIN, unless a reset has followed
TCP_INFO = struct.Struct("B143xI52xQQ")  # its state, and the bytes unsent, sent and sent again
# What ZeroMQ's wire protocol adds to a message.
SHORT_HEADER_BYTES, LONG_HEADER_BYTES, CURVE_BOX_BYTES, MAX_SHORT_BYTES = 2, 9, 33, 255
EVENTS = zmq.EVENT_CONNECTED | zmq.EVENT_DISCONNECTED | zmq.EVENT_MONITOR_STOPPED


def _unread_bytes(connection: kernel.socket) -> int:
    return int.from_bytes(fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4)), sys.byteorder)


def _tcp_progress(connection: kernel.socket) -> tuple[bool, int]:
    """Whether the peer hung up having read all, and the bytes written. Only TCP can tell."""
    if connection.family == kernel.AF_UNIX:
        return False, 0
    info = connection.getsockopt(kernel.IPPROTO_TCP, kernel.TCP_INFO, TCP_INFO.size)
    state, unsent, sent, repeated = TCP_INFO.unpack(info)
    return state == CLOSE_WAIT and _unread_bytes(connection) == 0, unsent + sent - repeated


def _make_room(connection: kernel.socket) -> None:
    """ZeroMQ drops its last bytes if they do not fit when it closes."""
    if connection.family == kernel.AF_UNIX:  # Linux doubles the size that it is given
        size = connection.getsockopt(kernel.SOL_SOCKET, kernel.SO_SNDBUF)
        connection.setsockopt(kernel.SOL_SOCKET, kernel.SO_SNDBUF, size)
        if connection.getsockopt(kernel.SOL_SOCKET, kernel.SO_SNDBUF) >= 2 * size:
            return
    room = select.poll()
    room.register(connection, select.POLLOUT)
    room.poll()


class Link:
    def __init__(self, context: Any, url: str, keys: Keys | None, node: int, probed: bool) -> None:
        self.url, self.breaks = url, 0
        self._descriptor, self._flushed, self._in_doubt = -1, False, False
        self._connection: kernel.socket | None = None  # a copy, from its first message on
        self._bytes_due, self._box_bytes = 0, CURVE_BOX_BYTES if keys else 0
        self.socket = context.socket(zmq.PUSH)
        self.socket.immediate = True
        self.socket.sndhwm = QUEUED_MESSAGES
        self._monitor = context.socket(zmq.PAIR)
        self._monitor.rcvhwm = 0
        self._monitor.connect(f"inproc://link-{node}")
        self.socket.monitor(f"inproc://link-{node}", EVENTS)
        # Pings need a connection of their own, or they would wait behind the data.
        self._probe = context.socket(zmq.PUSH)
        self._probe.immediate = True
        self._probe.heartbeat_ivl = SILENCE_MS // PINGS_IN_SILENCE
        self._probe.heartbeat_timeout = SILENCE_MS
        try:
            for socket in [self.socket, self._probe] if probed else [self.socket]:
                connect(socket, url, keys, node)
        except BaseException:
            self.close()
            raise

    def _note_break(self) -> None:
        if self._connection:
            read, written = _tcp_progress(self._connection)
            self._in_doubt |= not read or written < self._bytes_due
            self._connection.close()
        self._descriptor, self._connection = -1, None
        self.breaks += 1

    def serve(self, wait_ms: int = 0) -> None:
        """Brings `breaks` up to date."""
        while self._monitor.poll(wait_ms):
            wait_ms, event = 0, recv_monitor_message(self._monitor)
            if event["event"] == zmq.EVENT_CONNECTED:
                self._descriptor = int(event["value"])
            elif event["event"] == zmq.EVENT_DISCONNECTED:
                self._note_break()
            else:
                self._flushed = True

    def answers(self) -> bool:
        return bool(self._probe.events & zmq.POLLOUT)

    def offer(self, message: bytes) -> bool:
        """False if there is no room."""
        self.serve()
        if not self.socket.events & zmq.POLLOUT:
            return False
        if not self._connection:
            try:
                self._connection = kernel.socket(fileno=os.dup(self._descriptor))
            except OSError:  # it has just ended
                return False
            self._bytes_due = _tcp_progress(self._connection)[1]
        try:
            self.socket.send(message, zmq.DONTWAIT, copy=False)
        except zmq.Again:
            return False
        size = len(message) + self._box_bytes
        self._bytes_due += size + (
            LONG_HEADER_BYTES if size > MAX_SHORT_BYTES else SHORT_HEADER_BYTES
        )
        return True

    def send(self, message: bytes) -> None:
        while not self.offer(message):
            self.socket.poll(None, zmq.POLLOUT)

    def finish(self) -> None:
        """Returns once the node has read everything."""
        if self._connection:
            _make_room(self._connection)
            self.socket.close(linger=-1)
            while not self._flushed:
                self.serve(STEP_MS)
        if connection := self._connection:
            try:
                connection.shutdown(kernel.SHUT_WR)
                connection.setblocking(True)
                while connection.recv(4096):
                    continue
                self._in_doubt |= _unread_bytes(connection) > FIN_BYTES
            except OSError:
                self._in_doubt = True
        if self._in_doubt:
            raise DeliveryError(f"the connection to {self.url} broke before all had been read")

    def close(self) -> None:
        if self._connection and self.socket.closed:
            with suppress(OSError):  # which makes ZeroMQ let go
                self._connection.shutdown(kernel.SHUT_RDWR)
        self.socket.close()
        while not self._flushed:  # ZeroMQ's thread would block on a monitor that has gone
            self.serve(STEP_MS)
        if self._connection:
            self._connection.close()
        self._monitor.close()
        self._probe.close()
