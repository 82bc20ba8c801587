"""A frame's digits, kept in the pieces in which they travel."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Array, converted, joined, whole_number
from ._conditions import MAX_SECTORS
from ._core import FACTS, NUMBERS
from ._errors import AbsentError, FormatError

DIGIT = np.dtype([("time", "<u4"), ("row", "u1"), ("pad", "u1"), ("charge", "<u2")])
WIDE_DIGIT = np.dtype([(name, "<u2") for name in ("time", "row", "pad", "charge")])
CHARGE_UNIT = NUMBERS["CHARGE_UNIT"]  # of a record's `charge` in one ADC count
NO_LABEL = 2**32 - 1
LABELS_PER_DIGIT = 2
MAX_BINS = NUMBERS["MAX_BINS"]
ALICE_SECTORS = FACTS["defaults"]["detector.sides"] * FACTS["defaults"]["detector.sectors_per_side"]
PIECE_DIGITS = 2**24
PLAIN, WIDE, PAGES = "plain", "wide", "o2-zs"
RECORDS = {PLAIN: DIGIT, WIDE: WIDE_DIGIT}


@dataclass(frozen=True, eq=False)
class Piece:
    """The content of one `digits` message, and of its `truth_labels`."""

    sector: int
    part: int
    parts: int
    encoding: str
    data: Array  # records, or the bytes of raw pages
    labels: Array | None = None


def _label_pairs(labels: ArrayLike, count: int) -> Array:
    ids = converted("labels", labels, np.uint32)
    if ids.shape == (count,):
        return np.stack([ids, np.full_like(ids, NO_LABEL)], axis=1)
    if ids.shape != (count, LABELS_PER_DIGIT):
        raise FormatError(f"`labels` has the shape {ids.shape}, for {count} digits")
    return ids


class Digits:
    """A frame's digits. `digits[sector]` gives one sector's, as DIGIT or WIDE_DIGIT records."""

    def __init__(
        self,
        *,
        sector: ArrayLike,
        row: ArrayLike,
        pad: ArrayLike,
        time: ArrayLike,
        charge: ArrayLike,
        bins: int,
        sectors: int = ALICE_SECTORS,
        labels: ArrayLike | None = None,
    ) -> None:
        """Takes columns in any order, with `charge` in ADC counts; a number stands for a column.

        Every sector below `sectors` counts as read out. `labels` has one or two particle ids for
        each digit. A pad beyond 255 makes the records wide.
        """
        self.bins = whole_number("bins", bins, 1, MAX_BINS)
        sectors = whole_number("sectors", sectors, 1, MAX_SECTORS)
        steps = np.rint(converted("charge", charge, np.float64) * CHARGE_UNIT)
        columns = {
            "sector": converted("sector", sector, np.uint8),
            "time": converted("time", time, np.uint32),
            "row": converted("row", row, np.uint8),
            "pad": converted("pad", pad, np.uint16),
            "charge": converted(f"charge * {CHARGE_UNIT}", steps, np.uint16),
        }
        shapes = {values.shape for values in columns.values()} - {()} or {(1,)}
        if len(shapes) > 1 or len(min(shapes)) > 1:
            raise FormatError(f"the digits' columns are not of one length: {sorted(shapes)}")
        (count,) = shapes.pop()
        limits = {"sector": sectors, "time": self.bins, "pad": NUMBERS["MAX_WIDE_PADS"]}
        for name, end in limits.items():
            if count and columns[name].max() >= end:
                raise FormatError(f"`{name}` holds {columns[name].max()}, outside 0 to {end - 1}")

        sector_of = np.broadcast_to(columns.pop("sector"), count)
        encoding = WIDE if count and columns["pad"].max() >= NUMBERS["MAX_PADS"] else PLAIN
        records = np.empty(count, RECORDS[encoding])
        for name, values in columns.items():
            records[name] = values
        pairs = None if labels is None else _label_pairs(labels, count)
        order = np.argsort(sector_of, kind="stable")
        ends = np.cumsum(np.bincount(sector_of, minlength=sectors))
        self._pieces: list[Piece] = []
        for number, own in enumerate(np.split(order, ends[:-1])):
            shares = np.array_split(own, len(own) // PIECE_DIGITS + 1)
            for part, share in enumerate(shares):
                ids = None if pairs is None else pairs[share]
                self._pieces.append(Piece(number, part, len(shares), encoding, records[share], ids))

    @classmethod
    def _of(cls, bins: int, pieces: Iterable[Piece]) -> Self:
        digits = cls.__new__(cls)
        digits.bins = bins
        digits._pieces = sorted(pieces, key=lambda piece: (piece.sector, piece.part))
        return digits

    @property
    def sectors(self) -> list[int]:
        """Those of which at least one part is here."""
        return sorted({piece.sector for piece in self._pieces})

    def _plain_pieces(self, sector: int) -> list[Piece]:
        pieces = [piece for piece in self._pieces if piece.sector == sector]
        if not pieces:
            raise AbsentError(f"the frame has no digits message for sector {sector!r:.60}")
        if any(piece.encoding == PAGES for piece in pieces):
            raise AbsentError(f"sector {sector} is in raw pages, which only reconstruction decodes")
        return pieces

    def __getitem__(self, sector: int) -> NDArray[np.void]:
        pieces = self._plain_pieces(sector)
        if len({piece.encoding for piece in pieces}) > 1:
            either = np.dtype([("time", "<u4"), *WIDE_DIGIT.descr[1:]])
            return joined([piece.data.astype(either) for piece in pieces])
        return joined([piece.data for piece in pieces])

    __iter__ = None  # or Python would count sectors up from 0, until one is absent

    def labels(self, sector: int) -> NDArray[np.uint32]:
        """Two particle ids, or NO_LABEL, for each of `digits[sector]`."""
        pieces = self._plain_pieces(sector)
        labels = [piece.labels for piece in pieces if piece.labels is not None]
        if len(labels) < len(pieces):
            raise AbsentError(f"the digits of sector {sector} have no truth labels")
        return joined(labels)

    def __repr__(self) -> str:
        return f"<Digits: {len(self.sectors)} sectors, {self.bins} bins>"
