"""Reads and writes .tpc files."""

import mmap
import os
import secrets
import shutil
import stat
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, cast

from . import _wire
from ._assembly import FileAssembler, SplitFrameError
from ._conditions import Conditions
from ._encoding import all_messages, each
from ._errors import FormatError
from ._frame import Frame
from ._wire import Message

PathName = str | os.PathLike[str]
Source = PathName | IO[bytes]
Sources = Source | Iterable[Source]

# Frames that may be open at once. Those of a mapped file hold no data in memory.
MAPPED_WINDOW = 4096
STREAM_WINDOW = 4
STREAM_PATIENCE_BYTES = 2**28
HELD_FILES = 256  # whose frames may be open, since each file's map takes a descriptor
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


def _each(source: Sources, more: tuple[Source, ...]) -> Iterator[Source]:
    if isinstance(source, str | os.PathLike) or hasattr(source, "read"):
        yield cast(Source, source)
    else:
        yield from source
    yield from more


class _Opened(NamedTuple):
    messages: Iterator[tuple[int, Message]]
    window: int
    patience: int  # see FileAssembler


def _streamed(stream: IO[bytes]) -> _Opened:
    # A pipe may be live, so its frames are not kept waiting.
    stored = hasattr(stream, "seekable") and stream.seekable()
    return _Opened(_wire.split_stream(stream), STREAM_WINDOW, STREAM_PATIENCE_BYTES * stored)


@contextmanager
def _opened(source: Source) -> Iterator[_Opened]:
    """Errors get the source's name."""
    is_path = isinstance(source, str | os.PathLike)
    try:
        if not isinstance(source, str | os.PathLike):
            yield _streamed(source)
            return
        with open(source, "rb") as file:
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_size > 0:
                yield _Opened(_split_mapped(file), MAPPED_WINDOW, 0)
            else:
                yield _streamed(file)
    except FormatError as cause:
        name = source if is_path else getattr(source, "name", "the stream")
        raise FormatError(f"{name}: {cause}") from None


def messages(source: Sources, *more: Source) -> Iterator[Message]:
    """Every message as a dict, unchecked, with each column's bytes for numpy.frombuffer."""
    for one in _each(source, more):
        with _opened(one) as opened:
            yield from (message for _, message in opened.messages)


def _assembled(opened: _Opened, assembler: FileAssembler) -> Iterator[Frame]:
    assembler.window, assembler.patience = opened.window, opened.patience
    try:
        for at, message in opened.messages:
            try:
                assembler.add(message)
            except FormatError as cause:
                raise type(cause)(f"byte {at}: {cause}") from None
            yield from assembler.closed()
    except SplitFrameError:
        raise  # the open frames are as likely to be partial
    except FormatError:
        yield from assembler.closed(end=True)
        raise


def read(source: Sources, *more: Source, conditions: Conditions | None = None) -> Iterator[Frame]:
    """The frames of paths or binary streams, read as if joined, in the order in which they begin.

    A regular file is mapped, and columns are views of it. `conditions` are for results that state
    none. At damage the frames before it come first, and then FormatError.
    """
    assembler = FileAssembler(conditions)
    begun_before: deque[int] = deque(maxlen=HELD_FILES)
    for one in _each(source, more):
        begun_before.append(assembler.begun)
        assembler.due = begun_before[0]
        try:
            with _opened(one) as opened:
                yield from _assembled(opened, assembler)
        except OSError:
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
