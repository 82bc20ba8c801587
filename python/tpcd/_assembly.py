"""Sorts messages into frames."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ._arrays import viewed, whole_number
from ._conditions import MAX_SECTORS, Conditions
from ._digits import DIGIT, LABELS_PER_DIGIT, MAX_BINS, PAGES, PLAIN, Digits, Piece
from ._errors import FormatError
from ._frame import MAX_U32, MAX_U64, Frame
from ._table import Table
from ._tables import Clusters, Collisions, TrueCollisions, TrueParticles
from ._tracks import Tracks
from ._wire import VERSION, Message

MAX_PARTS = 65536
# For each type of message, the frame's tables that it carries. The first is always there.
TABLES: dict[str, dict[str, type[Table]]] = {
    "truth_particles": {"true_particles": TrueParticles},
    "truth_collisions": {"true_collisions": TrueCollisions},
    "clusters": {"clusters": Clusters},
    "tracks": {"tracks": Tracks, "collisions": Collisions},
}
BY_SECTOR = ("digits", "truth_labels")
KNOWN_TYPES = (*BY_SECTOR, *TABLES, "dropped")


def _typed(message: Message, key: str, kind: Any, what: str) -> Any:
    if not isinstance(message[key], kind):
        raise FormatError(f"`{key}` is not {what}")
    return message[key]


class _Part:
    """One message, checked and with its columns in view."""

    def __init__(self, message: Message) -> None:
        self.type: str = message["type"]
        if (version := message.get("version")) != VERSION:
            raise FormatError(f"`version` is {version!r:.60}, and this package reads {VERSION}")
        self.encoding = message.get("encoding", PLAIN)
        if self.encoding != PLAIN and (self.type, self.encoding) != ("digits", PAGES):
            raise FormatError(f"unknown `encoding` {self.encoding!r:.60}")
        self.run = whole_number("run", message.get("run"), 0, MAX_U32)
        self.frame = whole_number("frame", message.get("frame"), 0, MAX_U64)
        self.parts = whole_number("parts", message.get("parts", 1), 1, MAX_PARTS)
        self.part = whole_number("part", message.get("part", 0), 0, self.parts - 1)
        self.sector = 0
        self.shared = self._shared(message)
        self.missing = _typed(message, "missing", list, "a list") if "missing" in message else []
        self.tables = {
            name: table._decoded(message)
            for index, (name, table) in enumerate(TABLES.get(self.type, {}).items())
            if index == 0 or table._count_key in message
        }
        if self.type in BY_SECTOR:
            self.sector = whole_number("sector", message.get("sector"), 0, MAX_SECTORS - 1)
        if self.type == "digits":
            dtype = DIGIT if self.encoding == PLAIN else np.dtype(np.uint8)
            self.data = viewed("data", message.get("data"), dtype)
        elif self.type == "truth_labels":
            self.data = viewed("data", message.get("data"), np.uint32, LABELS_PER_DIGIT)

    def _shared(self, message: Message) -> dict[str, Any]:
        """Its arguments for the Frame, on which all the frame's messages must agree."""
        shared = {k: message[k] for k in ("first_orbit", "start_ns", "stitched") if k in message}
        shared["bins"] = whole_number("bins", message.get("bins"), 1, MAX_BINS)
        if "time0" in message and self.type in ("digits", "clusters"):
            shared["time0"] = float(np.float32(_typed(message, "time0", int | float, "a number")))
        if "conditions" in message and _typed(message, "conditions", dict, "a map"):
            shared["conditions"] = Conditions(message["conditions"])
        if self.type == "dropped":
            shared["dropped"] = str(message.get("reason", ""))
        return shared


class _OpenFrame:
    def __init__(self, first: _Part, serial: int) -> None:
        self.run, self.number, self.serial = first.run, first.frame, serial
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

    def _pieces(self) -> Iterator[Piece]:
        for (kind, sector), parts in self.sources.items():
            labels = self.sources.get(("truth_labels", sector), {})
            for number, part in parts.items() if kind == "digits" else ():
                piece = Piece(sector, number, part.parts, part.encoding, part.data)
                if number in labels and part.encoding == PLAIN:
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
        frame = Frame(run=self.run, number=self.number, missing=missing, **arguments)
        frame.lost = [kind for kind in TABLES if (kind, 0) in self.sources and not self.whole(kind)]
        return frame


class Assembler:
    """Closes a frame once the types in `last` are whole, or `window` later frames have begun.

    A message that a frame has already starts another frame of the same number.
    """

    def __init__(
        self, last: Collection[str], window: int, in_order: bool, conditions: Conditions | None
    ) -> None:
        self._last, self._window, self._in_order = last, window, in_order
        self._conditions = conditions  # for frames that state none
        self._waiting: dict[int, _OpenFrame] = {}  # by serial number, the oldest first
        self._open: dict[tuple[int, int], _OpenFrame] = {}  # those that still take messages
        self._begun = 0

    def add(self, message: Message) -> None:
        if not isinstance(message.get("type"), str):
            raise FormatError("not a tpcd message: it has no `type`")
        if message["type"] not in KNOWN_TYPES:
            return
        part = _Part(message)
        key = (part.run, part.frame)
        frame = self._open.get(key)
        if frame is None or frame.has(part):
            frame = _OpenFrame(part, self._begun)
            self._open[key] = self._waiting[self._begun] = frame
            self._begun += 1
        frame.add(part)
        if part.type == "dropped" or all(frame.whole(kind) for kind in self._last):
            del self._open[key]

    def closed(self, *, end: bool = False) -> Iterator[Frame]:
        """Takes out the frames that are ready, or at the input's end all."""
        while (frame := self._next_closed(end)) is not None:
            del self._waiting[frame.serial]
            if self._is_open(frame):
                del self._open[frame.run, frame.number]
            yield frame.finish(self._conditions)

    def _is_open(self, frame: _OpenFrame) -> bool:
        return self._open.get((frame.run, frame.number)) is frame

    def _next_closed(self, end: bool) -> _OpenFrame | None:
        for frame in self._waiting.values():
            if end or not self._is_open(frame) or self._begun - frame.serial > self._window:
                return frame
            if self._in_order:
                break
        return None
