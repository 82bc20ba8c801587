"""A user's own events, as the simulator takes them."""

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, converted
from ._errors import FormatError
from ._table import Column, Table

CM_PER_MM, GEV_PER_MEV = 0.1, 1e-3
POSITION, END, MOMENTUM = ("x", "y", "z"), ("end_x", "end_y", "end_z"), ("px", "py", "pz")

# As lib/tpcd.h has them.
PARTICLE = np.dtype([("pdg", "i4"), ("momentum", "f4", 3), ("position", "f4", 3)])
DEPOSIT = np.dtype(
    [
        *[("track", "u4"), ("parent", "u4"), ("pdg", "i4")],
        *[("start", "f4", 3), ("end", "f4", 3), ("momentum", "f4", 3)],
        *[("energy", "f4"), ("time", "f4")],
    ]
)


class Event(Table):
    """One collision. A number stands for a column."""

    vertex: Array | None = None

    def __init__(self, *, vertex: ArrayLike | None = None, **columns: ArrayLike) -> None:
        count = max((np.size(v) for v in columns.values() if np.ndim(v)), default=1)
        super().__init__(**{k: v if np.ndim(v) else np.full(count, v) for k, v in columns.items()})
        for names in (POSITION, END, MOMENTUM):
            if 0 < sum(name in self for name in names) < len(names):
                raise FormatError(f"the columns {', '.join(names)} must come together")
        if vertex is not None:
            self.vertex = converted("vertex", vertex, np.float32)
            if self.vertex.shape != (len(POSITION),):
                raise FormatError(f"`vertex` has the shape {self.vertex.shape}, not x, y and z")

    def _vectors(self, names: tuple[str, ...], absent: ArrayLike) -> Array:
        return np.stack([self[n] for n in names], 1) if names[0] in self else np.asarray(absent)


class Particles(Event):
    """An event's particles, in cm and GeV/c. They start at `vertex`, unless they have x, y and z.

    With no `vertex` the whole event is moved from (0, 0, 0) to a point of the luminous region.
    """

    pdg = Column(np.int32, required=True)
    px = Column(np.float32, required=True)
    py = Column(np.float32, required=True)
    pz = Column(np.float32, required=True)
    x = Column(np.float32)
    y = Column(np.float32)
    z = Column(np.float32)

    def _for_library(self) -> tuple[Array | None, Array]:
        records = np.zeros(len(self), PARTICLE)
        records["pdg"], records["momentum"] = self.pdg, self._vectors(MOMENTUM, 0)
        records["position"] = self._vectors(POSITION, 0 if self.vertex is None else self.vertex)
        return self.vertex, records


class Deposits(Event):
    """An event's steps as Geant4 gives them: in mm, MeV and ns, each track's in order of flight.

    The energy lies evenly between (x, y, z) and the end, or else at that point.
    """

    track = Column(np.uint32, required=True)
    x = Column(np.float32, required=True)
    y = Column(np.float32, required=True)
    z = Column(np.float32, required=True)
    energy = Column(np.float32, required=True)
    end_x = Column(np.float32)
    end_y = Column(np.float32)
    end_z = Column(np.float32)
    time = Column(np.float32)
    parent = Column(np.uint32)
    pdg = Column(np.int32)
    px = Column(np.float32)
    py = Column(np.float32)
    pz = Column(np.float32)

    def _for_library(self) -> tuple[Array | None, Array]:
        records = np.zeros(len(self), DEPOSIT)
        for name in ("track", "parent", "pdg", "time"):
            records[name] = self._columns.get(name, 0)
        start = self._vectors(POSITION, 0)
        records["start"], records["end"] = start * CM_PER_MM, self._vectors(END, start) * CM_PER_MM
        records["momentum"] = self._vectors(MOMENTUM, 0) * GEV_PER_MEV
        records["energy"] = self.energy * GEV_PER_MEV
        return None if self.vertex is None else self.vertex * np.float32(CM_PER_MM), records
