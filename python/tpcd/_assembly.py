"""Sorts messages into frames."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ._arrays import viewed, whole_number
from ._conditions import MAX_SECTORS, Conditions
from ._core import NUMBERS
from ._digits import (
    ALICE_SECTORS,
    LABELS_PER_DIGIT,
    MAX_BINS,
    PAGES,
    PLAIN,
    RECORDS,
    WIDE,
    Digits,
    Piece,
)
from ._errors import FormatError
from ._frame import MAX_U32, MAX_U64, Frame
from ._packed import Packed
from ._table import Table
from ._tables import SIDE_TABLES, Clusters, TrueCollisions, TrueParticles
from ._tracks import Tracks
from ._wire import VERSION, Message, detached

MAX_PARTS = NUMBERS["MAX_PARTS"]
# For each type of message, the frame's tables that it carries. The first is always there.
TABLES: dict[str, dict[str, type[Table]]] = {
    "truth_particles": {"true_particles": TrueParticles},
    "truth_collisions": {"true_collisions": TrueCollisions},
    "clusters": {"clusters": Clusters},
    "tracks": {"tracks": Tracks, **SIDE_TABLES},
}
BY_SECTOR = ("digits", "truth_labels")
KNOWN_TYPES = (*BY_SECTOR, *TABLES, "packed", "dropped")
OUTPUTS = ("clusters", "packed", "tracks")  # in the order in which a frame gives them
RESULTS = (*OUTPUTS, "dropped")
REMEMBERED_FRAMES = 4096  # of those that were closed unfinished: the first, and as many of the last


class SplitFrameError(FormatError):
    """More of a frame has come after it was handed on."""


def _typed(message: Message, key: str, kind: Any, what: str) -> Any:
    if not isinstance(message[key], kind):
        raise FormatError(f"`{key}` is not {what}")
    return message[key]


class _Part:
    """One message, checked and with its columns in view."""

    def __init__(self, message: Message) -> None:
        self.message = message
        self.type: str = message["type"]
        if (version := message.get("version")) != VERSION:
            raise FormatError(f"`version` is {version!r:.60}, and this package reads {VERSION}")
        self.encoding = message.get("encoding", PLAIN)
        if self.encoding != PLAIN and (self.type != "digits" or self.encoding not in (PAGES, WIDE)):
            raise FormatError(f"unknown `encoding` {self.encoding!r:.60}")
        self.run = whole_number("run", message.get("run"), 0, MAX_U32)
        self.frame = whole_number("frame", message.get("frame"), 0, MAX_U64)
        self.parts = whole_number("parts", message.get("parts", 1), 1, MAX_PARTS)
        self.part = whole_number("part", message.get("part", 0), 0, self.parts - 1)
        self.sector = 0
        self.shared = self._shared(message)
        self.missing = _typed(message, "missing", list, "a list") if "missing" in message else []
        listed = message.get("messages")
        self.listed = [k for k in OUTPUTS if k in listed] if isinstance(listed, list) else []
        self.packed = Packed._decoded(message) if self.type == "packed" else None
        self.tables = {
            name: table._decoded(message)
            for index, (name, table) in enumerate(TABLES.get(self.type, {}).items())
            if index == 0 or table._count_key in message
        }
        if self.type in BY_SECTOR:
            self.sector = whole_number("sector", message.get("sector"), 0, MAX_SECTORS - 1)
        if self.type == "digits":
            dtype = RECORDS.get(self.encoding, np.dtype(np.uint8))
            self.data = viewed("data", message.get("data"), dtype)
        elif self.type == "truth_labels":
            self.data = viewed("data", message.get("data"), np.uint32, LABELS_PER_DIGIT)

    def _shared(self, message: Message) -> dict[str, Any]:
        """Its arguments for the Frame, on which all the frame's messages must agree."""
        shared = {k: message[k] for k in ("first_orbit", "start_ns", "stitched") if k in message}
        shared["bins"] = whole_number("bins", message.get("bins"), 1, MAX_BINS)
        for key in ("time0", "distortion_scale"):
            if key in message and self.type in ("digits", "clusters", "packed"):
                shared[key] = float(np.float32(_typed(message, key, int | float, "a number")))
        if "calibration_check" in message and self.type == "tracks":
            shared["calibration_check"] = _typed(message, "calibration_check", dict, "a map")
        if "conditions" in message and _typed(message, "conditions", dict, "a map"):
            shared["conditions"] = Conditions(message["conditions"])
        if self.type == "dropped":
            shared["dropped"] = str(message.get("reason", ""))
        return shared


class _OpenFrame:
    def __init__(self, first: _Part, serial: int, bytes_before: int) -> None:
        self.run, self.number, self.serial = first.run, first.frame, serial
        self.bytes_before = bytes_before  # of digits, in all earlier messages
        self.shared: dict[str, Any] = {}
        self.sources: dict[tuple[str, int], dict[int, _Part]] = {}  # by type and sector

    def has(self, part: _Part) -> bool:
        return part.part in self.sources.get((part.type, part.sector), {})

    def add(self, part: _Part) -> None:
        earlier = next(iter(self.sources.get((part.type, part.sector), {}).values()), part)
        differing = [k for k, value in part.shared.items() if self.shared.get(k, value) != value]
        if differing or earlier.parts != part.parts:
            key = differing[0] if differing else "parts"
            raise FormatError(f"`{key}` differs from the frame's earlier messages")
        self.shared |= part.shared
        self.sources.setdefault((part.type, part.sector), {})[part.part] = part

    def whole(self, kind: str) -> list[_Part]:
        """All parts of a type's message in order, or none."""
        parts = self.sources.get((kind, 0), {})
        if not parts or len(parts) < next(iter(parts.values())).parts:
            return []
        return [parts[number] for number in sorted(parts)]

    def lacks_digits(self, sectors: int) -> bool:
        """Whether it has digits, but not all of a detector with so many sectors."""
        sent = [parts for (kind, _), parts in self.sources.items() if kind == "digits"]
        whole = sum(len(parts) == next(iter(parts.values())).parts for parts in sent)
        return bool(sent) and whole < max(sectors, len(sent))

    def contents(self) -> frozenset[tuple[str, int, int]]:
        return frozenset((*source, part) for source, got in self.sources.items() for part in got)

    def _pieces(self) -> Iterator[Piece]:
        for (kind, sector), parts in self.sources.items():
            labels = self.sources.get(("truth_labels", sector), {})
            for number, part in parts.items() if kind == "digits" else ():
                piece = Piece(sector, number, part.parts, part.encoding, part.data)
                if number in labels and part.encoding != PAGES:
                    piece = replace(piece, labels=labels[number].data)
                    if len(labels[number].data) != len(part.data):
                        raise FormatError(f"sector {sector} has unequal digits and labels")
                yield piece

    def finish(self, conditions: Conditions | None) -> Frame:
        try:
            return self._frame(conditions)
        except FormatError as cause:
            raise FormatError(f"run {self.run} frame {self.number}: {cause}") from None

    def _frame(self, conditions: Conditions | None) -> Frame:
        arguments = {"conditions": conditions} | self.shared
        missing = [s for parts in self.sources.values() for p in parts.values() for s in p.missing]
        if pieces := list(self._pieces()):
            arguments["digits"] = Digits._of(self.shared["bins"], pieces)
            arrived = Counter(piece.sector for piece in pieces)
            missing += [piece.sector for piece in pieces if arrived[piece.sector] < piece.parts]
        for kind, tables in TABLES.items():
            parts = self.whole(kind)
            for name, table in tables.items():
                if shares := [part.tables[name] for part in parts if name in part.tables]:
                    arguments[name] = table._joined(shares)
        if packed := [part.packed for part in self.whole("packed") if part.packed is not None]:
            arguments["packed"] = Packed._joined(packed)
        frame = Frame(run=self.run, number=self.number, missing=missing, **arguments)
        kinds = (*TABLES, "packed")
        frame.lost = [kind for kind in kinds if (kind, 0) in self.sources and not self.whole(kind)]
        for kind in frame.lost:
            frame._remains[kind] = [detached(p.message) for p in self.sources[kind, 0].values()]
        frame._names_its_messages = any(p.listed for s in self.sources.values() for p in s.values())
        return frame


class Assembler:
    """Closes a frame once the types in `last` are whole, or `window` later frames have begun.

    A message that a frame has already starts another frame of the same number.
    """

    def __init__(
        self, last: Collection[str], window: int, in_order: bool, conditions: Conditions | None
    ) -> None:
        self._last, self.window, self._in_order = last, window, in_order
        self._conditions = conditions  # for frames that state none
        self._waiting: dict[int, _OpenFrame] = {}  # by serial number, the oldest first
        self._open: dict[tuple[int, int], _OpenFrame] = {}  # those that still take messages
        self.begun = 0
        self._digit_bytes = 0

    def add(self, message: Message) -> None:
        if not isinstance(message.get("type"), str):
            raise FormatError("not a tpcd message: it has no `type`")
        if message["type"] not in KNOWN_TYPES:
            return
        part = _Part(message)
        key = (part.run, part.frame)
        frame = self._open.get(key)
        if frame is None or frame.has(part):
            self._check_new(part)
            frame = _OpenFrame(part, self.begun, self._digit_bytes)
            self._open[key] = self._waiting[self.begun] = frame
            self.begun += 1
        frame.add(part)
        self._digit_bytes += part.data.nbytes if part.type in BY_SECTOR else 0
        awaited = self._awaited(part.listed) if part.listed else self._last
        if part.type == "dropped" or all(frame.whole(kind) for kind in awaited):
            del self._open[key]

    def closed(self, *, end: bool = False) -> Iterator[Frame]:
        """Takes out the frames that are ready, or at the input's end all."""
        while (frame := self._next_closed(end)) is not None:
            del self._waiting[frame.serial]
            if self._is_open(frame):
                del self._open[frame.run, frame.number]
                self._note_unfinished(frame)
            yield frame.finish(self._conditions)

    def _awaited(self, listed: list[str]) -> list[str]:
        """In place of `last`, for a frame that names its messages."""
        return listed[-1:]

    def _check_new(self, first: _Part) -> None:
        """A live subscriber takes what comes, so any message may begin a frame."""

    def _note_unfinished(self, frame: _OpenFrame) -> None:
        """It is closed while it could still take messages."""

    def _is_overdue(self, frame: _OpenFrame) -> bool:
        return self.begun - frame.serial > self.window

    def _is_open(self, frame: _OpenFrame) -> bool:
        return self._open.get((frame.run, frame.number)) is frame

    def _next_closed(self, end: bool) -> _OpenFrame | None:
        for frame in self._waiting.values():
            if end or not self._is_open(frame) or self._is_overdue(frame):
                return frame
            if self._in_order:
                break
        return None


class FileAssembler(Assembler):
    """For files and streams, whose frames come out whole or else lead to SplitFrameError.

    No message says that a frame of digits is whole. One that lacks sectors waits for `patience`
    bytes of digits beyond the window. Frames before the serial number `due` wait no longer.
    """

    def __init__(self, conditions: Conditions | None) -> None:
        super().__init__(("clusters", "tracks"), 0, True, conditions)
        self.patience = self.due = 0
        self._sectors = conditions.sectors if conditions else ALICE_SECTORS
        # Input that is ordered by sector comes back to its first frames, however many it has.
        self._first_closed: dict[tuple[int, int], frozenset[tuple[str, int, int]]] = {}
        self._last_closed: dict[tuple[int, int], frozenset[tuple[str, int, int]]] = {}
        self._latest_contents: frozenset[tuple[str, int, int]] = frozenset()

    def _awaited(self, listed: list[str]) -> list[str]:
        return listed

    def _is_overdue(self, frame: _OpenFrame) -> bool:
        if frame.serial < self.due:
            return True
        return super()._is_overdue(frame) and not (
            self._digit_bytes - frame.bytes_before < self.patience
            and self.begun - frame.serial <= REMEMBERED_FRAMES
            and frame.lacks_digits(self._sectors)
        )

    def _note_unfinished(self, frame: _OpenFrame) -> None:
        if (contents := frame.contents()) != self._latest_contents:  # or they share one set
            self._latest_contents = contents
        early = len(self._first_closed) < REMEMBERED_FRAMES
        closed = self._first_closed if early else self._last_closed
        closed[frame.run, frame.number] = self._latest_contents
        if len(self._last_closed) > REMEMBERED_FRAMES:
            del self._last_closed[next(iter(self._last_closed))]

    def _check_new(self, first: _Part) -> None:
        """A frame may come again, and its results may follow it, but its own rest may not."""
        key = (first.run, first.frame)
        had = self._first_closed.pop(key, None) or self._last_closed.pop(key, frozenset())
        if (first.type, first.sector, first.part) not in had and any(
            (kind in RESULTS) == (first.type in RESULTS) for kind, _, _ in had
        ):
            raise SplitFrameError(
                f"more of run {first.run} frame {first.frame} comes after it was yielded, so the "
                "frames so far may be partial: read a path and not a stream, or order the "
                "messages by frame"
            )
