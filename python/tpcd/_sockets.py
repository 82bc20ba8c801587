"""ZeroMQ sockets that connect to nodes, with CURVE keys if there are any."""

import ctypes
import os
import socket as kernel
import warnings
from dataclasses import dataclass
from typing import Any, Self

import zmq

from . import _binding
from ._errors import Error
from ._library import c_text

KeyFile = str | os.PathLike[str] | None

MS_PER_S = 1000
# A subscriber writes nothing, so only the kernel's probes tell it of a host that has rebooted.
KEEPALIVE_S = 5
KEEPALIVE_PROBES = 6


def _keys_in(path: str | os.PathLike[str], *, secret: bool) -> list[bytes]:
    keys: list[bytes] = []

    def take(_: int | None, data: int, size: int) -> bool:
        keys.append(ctypes.string_at(data, size))
        return True

    warning, error = (ctypes.create_string_buffer(_binding.ERROR_BYTES) for _ in range(2))
    read = _binding.library().tpcd_keys_read(
        c_text(path), secret, _binding.Take(take), None, warning, error, len(error)
    )
    if warning.value:
        warnings.warn(warning.value.decode(errors="replace"), stacklevel=2)
    if not read:
        raise Error(error.value.decode(errors="replace"))
    return keys


@dataclass(frozen=True)
class Keys:
    """A client's secret key, and the public one of all nodes or of each."""

    secret: bytes
    servers: list[bytes]

    @classmethod
    def read(cls, key: KeyFile, server_key: KeyFile) -> Self | None:
        key = key or os.environ.get("TPCD_KEY")
        server_key = server_key or os.environ.get("TPCD_SERVER_KEY")
        if not key and not server_key:
            return None
        if not key or not server_key:
            raise Error("CURVE needs both key (TPCD_KEY) and server_key (TPCD_SERVER_KEY)")
        return cls(_keys_in(key, secret=True)[0], _keys_in(server_key, secret=False))

    def apply(self, socket: Any, node: int) -> None:
        if 1 < len(self.servers) <= node:
            raise Error(f"server_key has {len(self.servers)} keys, and there are more nodes")
        socket.curve_secretkey = self.secret
        socket.curve_publickey = zmq.curve_public(self.secret)
        socket.curve_serverkey = self.servers[node % len(self.servers)]


def _is_ipv6(url: str) -> bool:
    """As in the program, a name stands for its IPv4 address if it has one."""
    if not url.startswith("tcp://"):
        return False
    host = url.removeprefix("tcp://").rpartition(":")[0]
    try:
        families = {found[0] for found in kernel.getaddrinfo(host.strip("[]"), None)}
    except (OSError, UnicodeError):
        return False  # ZeroMQ names the fault, or tries again later
    return kernel.AF_INET not in families


def connect(socket: Any, url: str, keys: Keys | None, node: int = 0) -> None:
    socket.tcp_keepalive = 1
    socket.tcp_keepalive_idle = socket.tcp_keepalive_intvl = KEEPALIVE_S
    socket.tcp_keepalive_cnt = KEEPALIVE_PROBES
    socket.ipv6 = _is_ipv6(url)
    if keys:
        keys.apply(socket, node)
    try:
        socket.connect(url)
    except zmq.ZMQError as cause:
        raise Error(f"cannot connect to {url!r}: {zmq.strerror(cause.errno)}") from None


def await_event(socket: Any, event: int, timeout: float | None, complaint: str) -> None:
    if timeout is not None and not socket.poll(max(timeout, 0) * MS_PER_S, event):
        raise TimeoutError(f"{complaint} in {timeout:g} s")


def new_context() -> Any:
    """Use it in a `with`, and keep its sockets to one thread."""
    context: Any = zmq.Context()
    context.linger = 0
    return context
