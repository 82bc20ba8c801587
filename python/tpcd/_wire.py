"""Splits bytes into messages. msgpack would copy each column, so the outer map is walked here."""

from collections.abc import Iterator
from typing import IO, Any

import msgpack

from ._core import NUMBERS
from ._errors import FormatError

Message = dict[str, Any]

VERSION = NUMBERS["FORMAT_VERSION"]
MAX_MESSAGE_BYTES = 2**31 - 1
MAX_VALUE_BYTES = 2**24  # of anything but a column; it also bounds what a false count allocates
FIRST_WINDOW_BYTES = 64
STREAM_READ_BYTES = 2**16
SIZE_BYTES_OF_BIN = {0xC4: 1, 0xC5: 2, 0xC6: 4}
SIZE_BYTES_OF_MAP = {0xDE: 2, 0xDF: 4}
SHORT_MAPS = range(0x80, 0x90)
CUT = "the data end inside a message"
NOT_A_MAP = "not a tpcd message: a MessagePack map should start here"


def _take(data: memoryview, at: int, size: int) -> memoryview:
    if at + size > len(data):
        raise FormatError(CUT)
    return data[at : at + size]


def _value(data: memoryview, at: int) -> tuple[Any, int]:
    if size_bytes := SIZE_BYTES_OF_BIN.get(_take(data, at, 1)[0]):
        start = at + 1 + size_bytes
        size = int.from_bytes(_take(data, at + 1, size_bytes), "big")
        return _take(data, start, size), start + size
    unpacker = msgpack.Unpacker(
        read_size=FIRST_WINDOW_BYTES, max_buffer_size=MAX_VALUE_BYTES, strict_map_key=False
    )
    fed = 0
    while at + fed < len(data):
        more = data[at + fed : at + 2 * fed + FIRST_WINDOW_BYTES]
        fed += len(more)
        try:
            unpacker.feed(more)
            return unpacker.unpack(), at + unpacker.tell()
        except msgpack.OutOfData:
            continue
        except (ValueError, TypeError, msgpack.UnpackException) as cause:
            raise FormatError(f"a value is not valid MessagePack: {cause!r}") from None
    raise FormatError(CUT)


def _without_nil(message: Message) -> Message:
    """Nil counts as absent, but some languages' packers write it for an empty `data`."""
    if message.get("data", b"") is None:
        message["data"] = b""
    return {key: value for key, value in message.items() if value is not None}


def decode(data: memoryview, at: int = 0) -> tuple[Message, int]:
    """The message that starts at an offset, and where it ends. Its columns are views of `data`."""
    marker = _take(data, at, 1)[0]
    if marker in SHORT_MAPS:
        keys, at = marker - SHORT_MAPS.start, at + 1
    elif size_bytes := SIZE_BYTES_OF_MAP.get(marker):
        keys, at = int.from_bytes(_take(data, at + 1, size_bytes), "big"), at + 1 + size_bytes
    else:
        raise FormatError(NOT_A_MAP)
    message: Message = {}
    for _ in range(keys):
        key, at = _value(data, at)
        if not isinstance(key, str):
            raise FormatError("not a tpcd message: a key is not a string")
        value, at = _value(data, at)
        message[key] = value
    return _without_nil(message), at


def split(data: memoryview) -> Iterator[tuple[int, Message]]:
    """Each message in memory, with its offset."""
    at = 0
    while at < len(data):
        try:
            message, end = decode(data, at)
        except FormatError as cause:
            raise FormatError(f"byte {at}: {cause}") from None
        yield at, message
        at = end


def split_stream(stream: IO[bytes]) -> Iterator[tuple[int, Message]]:
    """The same for what cannot be mapped. Each message comes as soon as its last byte has."""
    unpacker = msgpack.Unpacker(
        max_buffer_size=MAX_MESSAGE_BYTES, max_array_len=MAX_VALUE_BYTES, strict_map_key=False
    )
    read = getattr(stream, "read1", stream.read)
    at = fed = 0
    while more := read(STREAM_READ_BYTES):
        fed += len(more)
        try:
            unpacker.feed(more)
            for message in unpacker:
                if not isinstance(message, dict):
                    raise FormatError(NOT_A_MAP)
                yield at, _without_nil(message)
                at = unpacker.tell()
        except (ValueError, TypeError, msgpack.UnpackException) as cause:
            raise FormatError(f"byte {at}: {str(cause) or 'not valid MessagePack'}") from None
    if at < fed:
        raise FormatError(f"byte {at}: {CUT}")


def encode(message: Message) -> bytes:
    packed: bytes = msgpack.packb(message, use_single_float=True)
    return packed


def detached(message: Message) -> Message:
    """With copies in place of the views, which cannot be pickled."""
    return {k: bytes(v) if isinstance(v, memoryview) else v for k, v in message.items()}
