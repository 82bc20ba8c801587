"""Reads and writes .tpc files."""

import mmap
import os
import secrets
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from . import _wire
from ._assembly import Assembler
from ._conditions import Conditions
from ._encoding import all_messages, each
from ._errors import FormatError
from ._frame import Frame
from ._wire import Message

PathName = str | os.PathLike[str]
Source = PathName | IO[bytes]

# Frames that may be open at once. Those of a mapped file hold no data in memory.
MAPPED_WINDOW = 4096
STREAM_WINDOW = 4
RELEASE_BYTES = 2**24


def _split_mapped(file: IO[bytes]) -> Iterator[tuple[int, Message]]:
    # The map lives for as long as any column that views it.
    mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    released = 0
    for at, message in _wire.split(memoryview(mapped)):
        if at - released > RELEASE_BYTES:  # pages that are needed again come back from the file
            mapped.madvise(mmap.MADV_DONTNEED)
            released = at
        yield at, message


@contextmanager
def _opened(source: Source) -> Iterator[tuple[Iterator[tuple[int, Message]], int]]:
    """A source's messages and its window of frames. Errors get its name."""
    is_path = isinstance(source, str | os.PathLike)
    try:
        if not isinstance(source, str | os.PathLike):
            yield _wire.split_stream(source), STREAM_WINDOW
            return
        with open(source, "rb") as file:
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_size > 0:
                yield _split_mapped(file), MAPPED_WINDOW
            else:
                yield _wire.split_stream(file), STREAM_WINDOW
    except FormatError as cause:
        name = source if is_path else getattr(source, "name", "the stream")
        raise FormatError(f"{name}: {cause}") from None


def messages(source: Source) -> Iterator[Message]:
    """Every message as a dict, unchecked, with each column's bytes for numpy.frombuffer."""
    with _opened(source) as (found, _):
        yield from (message for _, message in found)


def read(source: Source, *, conditions: Conditions | None = None) -> Iterator[Frame]:
    """The frames of a path or a binary stream, in the order in which they begin.

    A regular file is mapped, and columns are views of it. `conditions` are for results that state
    none. At damage the frames before it come first, and then FormatError.
    """
    with _opened(source) as (found, window):
        assembler = Assembler(("clusters", "tracks"), window, True, conditions)
        try:
            for at, message in found:
                try:
                    assembler.add(message)
                except FormatError as cause:
                    raise FormatError(f"byte {at}: {cause}") from None
                yield from assembler.closed()
        except FormatError:
            yield from assembler.closed(end=True)
            raise
        yield from assembler.closed(end=True)


@contextmanager
def replacing(path: PathName) -> Iterator[Path]:
    """A place to write, which takes the path's place only if all goes well.

    So a failure leaves no half file, and columns that view the old file stay valid.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        yield Path(path)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".tpcd-{secrets.token_hex(8)}{target.suffix}")
    try:
        draft.touch(exist_ok=False)
    except OSError as cause:
        raise OSError(cause.errno, cause.strerror, os.fspath(path)) from None
    try:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write(target: Source, frames: Frame | Iterable[Frame]) -> None:
    """Writes all that the frames hold, one frame at a time, to a path or a binary stream."""
    if isinstance(target, str | os.PathLike):
        with replacing(target) as draft, draft.open("wb") as file:
            write(file, frames)
        return
    for frame in each(frames):
        for message in all_messages(frame):
            target.write(_wire.encode(message))
