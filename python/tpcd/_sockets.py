"""ZeroMQ sockets that connect to nodes, with CURVE keys if there are any."""

import os
import re
import socket as kernel
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import zmq

from ._errors import Error

KeyFile = str | os.PathLike[str] | None

MS_PER_S = 1000
# A subscriber writes nothing, so only the kernel's probes tell it of a host that has rebooted.
KEEPALIVE_S = 5
KEEPALIVE_PROBES = 6
# A key that was appended to a line without an end, by the rule of proto/config/key_file.c.
HIDDEN_KEY = re.compile(r"\s*(public\s.*|#.*[^#\s])public \S{40}(\s|$)")


def _keys_in(path: str | os.PathLike[str], kind: str) -> list[bytes]:
    try:
        text = Path(path).read_text("utf-8", "replace")
    except OSError as cause:
        raise Error(f"cannot open {path}: {cause.strerror}") from None
    # Files that were joined each keep their byte order mark.
    lines = [line.removeprefix("\ufeff") for line in text.splitlines()]
    for number, line in enumerate(lines, 1):
        if HIDDEN_KEY.match(line):
            advice = "a key in the remark is not used; give it a line of its own"
            warnings.warn(f"{path}:{number}: {advice}", stacklevel=2)
    keys = [words[1].encode() for line in lines if (words := line.split())[1:] and words[0] == kind]
    if not keys:
        suffix = ".key" if kind == "secret" else ".pub"
        raise Error(f"{path} has no {kind} key; use the {suffix} file")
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
        return cls(_keys_in(key, "secret")[0], _keys_in(server_key, "public"))

    def apply(self, socket: Any, node: int) -> None:
        if 1 < len(self.servers) <= node:
            raise Error(f"server_key has {len(self.servers)} keys, and there are more nodes")
        try:
            socket.curve_secretkey = self.secret
            socket.curve_publickey = zmq.curve_public(self.secret)
            socket.curve_serverkey = self.servers[node % len(self.servers)]
        except (zmq.ZMQError, ValueError):
            raise Error("a key is not 40 characters of Z85") from None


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
