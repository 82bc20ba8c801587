"""A sender's connection to one node. docs/delivery.md explains how it learns that it was read."""

import fcntl
import os
import select
import socket as kernel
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
EVENTS = zmq.EVENT_CONNECTED | zmq.EVENT_DISCONNECTED | zmq.EVENT_MONITOR_STOPPED


class Link:
    def __init__(self, context: Any, url: str, keys: Keys | None, node: int, probed: bool) -> None:
        self.url, self.breaks = url, 0
        self._descriptor, self._flushed, self._used, self._in_doubt = -1, False, False, False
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

    def serve(self, wait_ms: int = 0) -> None:
        """Brings `breaks` up to date."""
        while self._monitor.poll(wait_ms):
            wait_ms, event = 0, recv_monitor_message(self._monitor)
            if event["event"] == zmq.EVENT_CONNECTED:
                self._descriptor = int(event["value"])
            elif event["event"] == zmq.EVENT_DISCONNECTED:
                self.breaks += 1
                self._in_doubt = self._used
            else:
                self._flushed = True

    def answers(self) -> bool:
        return bool(self._probe.events & zmq.POLLOUT)

    def offer(self, message: bytes) -> bool:
        """False if there is no room."""
        self.serve()
        try:
            self.socket.send(message, zmq.DONTWAIT, copy=False)
        except zmq.Again:
            return False
        self._used = True
        return True

    def send(self, message: bytes) -> None:
        while not self.offer(message):
            self.socket.poll(None, zmq.POLLOUT)

    def _is_read(self, connection: kernel.socket) -> bool:
        room = select.poll()
        room.register(connection, select.POLLOUT)
        room.poll()  # ZeroMQ drops its last bytes if they do not fit when it closes
        self.socket.close(linger=-1)
        while not self._flushed:
            self.serve(STEP_MS)
        connection.shutdown(kernel.SHUT_WR)
        connection.setblocking(True)
        while connection.recv(4096):
            continue
        unsent = fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4))
        return int.from_bytes(unsent, sys.byteorder) <= FIN_BYTES

    def finish(self) -> None:
        """Returns once the node has read everything."""
        read, breaks = not self._used, self.breaks
        self.serve()
        if self._used and not self._in_doubt:
            with suppress(OSError), kernel.socket(fileno=os.dup(self._descriptor)) as connection:
                self.serve()  # if the number has been used again, this finds the break
                try:
                    read = self.breaks == breaks and self._is_read(connection)
                finally:
                    if self.socket.closed and not self._flushed:
                        with suppress(OSError):  # which makes ZeroMQ let go
                            connection.shutdown(kernel.SHUT_RDWR)
        if self._in_doubt or not read:
            raise DeliveryError(f"the connection to {self.url} broke before all had been read")

    def close(self) -> None:
        self.socket.close()
        while not self._flushed:  # ZeroMQ's thread would block on a monitor that has gone
            self.serve(STEP_MS)
        self._monitor.close()
        self._probe.close()
