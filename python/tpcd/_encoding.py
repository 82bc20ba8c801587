"""Turns frames into messages."""

from collections.abc import Iterable, Iterator

import numpy as np

from ._arrays import Array, bytes_of
from ._assembly import OUTPUTS, TABLES
from ._digits import PLAIN
from ._errors import FormatError
from ._frame import Frame
from ._schema import TRACKS_TO_WRITE
from ._table import Table
from ._tracks import Tracks
from ._wire import VERSION, Message

PART_BYTES = 2**29  # a part's mean size: half of the format's limit
SIDE_A, SIDE_C = 1, 2


def checked(frame: object) -> Frame:
    if not isinstance(frame, Frame):
        raise TypeError(
            f"a Frame is needed, and not a {type(frame).__name__}: tpcd.read(path) yields a file's"
        )
    return frame


def each(frames: Frame | Iterable[Frame]) -> Iterator[Frame]:
    return map(checked, frames if isinstance(frames, Iterable) else [frames])


def _header(frame: Frame, kind: str, part: int = 0, parts: int = 1) -> Message:
    message: Message = {"type": kind, "version": VERSION}
    message |= {"run": frame.run, "frame": frame.number, "bins": frame.bins}
    if parts > 1:
        message |= {"part": part, "parts": parts}
    optional: Message = {"first_orbit": frame.first_orbit, "start_ns": frame.start_ns}
    if kind in ("digits", "clusters", "packed"):
        optional["time0"] = frame.time0
        optional["distortion_scale"] = frame.distortion_scale
    if kind in OUTPUTS:
        if frame._names_its_messages:
            given = (*frame._content, *frame.lost)
            optional["messages"] = [name for name in OUTPUTS if name in given]
        optional["missing"] = frame.missing
        optional["stitched"] = frame.stitched
        optional["conditions"] = frame.conditions and frame.conditions._packed()
    if kind == "tracks":
        optional["calibration_check"] = frame.calibration_check
    return message | {key: value for key, value in optional.items() if value is not None}


def digit_messages(frame: Frame, *, labels: bool) -> Iterator[Message]:
    for piece in frame.digits._pieces:
        content: Message = {"sector": piece.sector, "data": bytes_of(piece.data)}
        if piece.encoding != PLAIN:
            content["encoding"] = piece.encoding
        yield _header(frame, "digits", piece.part, piece.parts) | content
        if labels and piece.labels is not None:
            content = {"sector": piece.sector, "data": bytes_of(piece.labels)}
            yield _header(frame, "truth_labels", piece.part, piece.parts) | content


def _sides(frame: Frame) -> Array:
    tracks = frame.tracks
    sides = np.zeros(len(tracks), np.uint8)
    if "clusters" in frame and frame.conditions and not frame._broken_link():
        on_a = frame.clusters.sector[tracks.cluster] < frame.conditions.sectors_per_side
        owner = np.repeat(np.arange(len(tracks)), tracks.n_clusters)
        sides[owner[on_a]] |= SIDE_A
        sides[owner[~on_a]] |= SIDE_C
    return sides


def _completed_tracks(frame: Frame) -> Tracks:
    """With every column that the format demands, so that the tpcd program reads them."""
    tracks = frame.tracks
    if "clusters" in frame._content and not frame._broken_link():
        frame._check_links()
    absent = {name: column.zeros(len(tracks)) for name, column in TRACKS_TO_WRITE.items()}
    if "sides" not in tracks:
        absent["sides"] = _sides(frame)
    return Tracks(**(absent | tracks._columns))


def table_messages(frame: Frame, kind: str) -> Iterator[Message]:
    tables: list[Table] = [
        frame.clusters if name == "clusters" else frame._content[name]
        for name in TABLES[kind]
        if name in frame
    ]
    if kind == "tracks":
        tables[0] = _completed_tracks(frame)
    parts = sum(table._bytes() for table in tables) // PART_BYTES + 1
    for part in range(parts):
        message = _header(frame, kind, part, parts)
        for table in tables:
            message |= table._encoded(part, parts)
        yield message


def packed_messages(frame: Frame) -> Iterator[Message]:
    """As they came, but for what the frame says of itself."""
    parts = frame.packed._parts
    for number, part in enumerate(parts):
        yield part.message | _header(frame, "packed", number, len(parts))


def _remaining_messages(frame: Frame, kind: str) -> Iterator[Message]:
    """The parts that came of a lost type, by which every reader sees the loss."""
    for message in frame._remains.get(kind, []) if kind in frame.lost else []:
        yield message | _header(frame, kind, message.get("part", 0), message["parts"])


def all_messages(frame: Frame) -> Iterator[Message]:
    for name in TABLES["tracks"]:
        if name in frame and "tracks" not in frame:
            raise FormatError(f"{name} travel with tracks, and the frame has none")
    if "digits" in frame:
        yield from digit_messages(frame, labels=True)
    for kind, tables in TABLES.items():
        if kind == "tracks":
            yield from (
                packed_messages(frame)
                if "packed" in frame
                else _remaining_messages(frame, "packed")
            )
        if next(iter(tables)) in frame._content:
            yield from table_messages(frame, kind)
        yield from _remaining_messages(frame, kind)
    if frame.dropped is not None:
        yield _header(frame, "dropped") | {"reason": frame.dropped}
