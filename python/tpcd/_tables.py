"""The flat tables. docs/messages.md and docs/simulator.md define their columns."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from . import _schema
from ._arrays import Floats
from ._table import Column, Table


class Clusters(Table, columns=_schema.CLUSTERS):
    """A frame's clusters."""

    def positions(self, time0: ArrayLike) -> Floats:
        """Global (x, y, z) as read out, for one collision time or one for each cluster."""
        conditions = self._known_conditions()
        return conditions.positions(self.sector, self.row, self.pad, self.time, time0)


class SideTable(Table):
    """One of the schema's tables that go with the tracks."""

    _row: ClassVar[str]
    _always: ClassVar[bool]

    def __init_subclass__(cls, table: str) -> None:
        cls._row, columns, cls._always = _schema.SIDE_TABLES[table]
        cls._count_key, cls._prefix = table, f"{cls._row}_"
        super().__init_subclass__(columns)
        SIDE_TABLES[table] = cls


SIDE_TABLES: dict[str, type[SideTable]] = {}


class Collisions(SideTable, table="collisions"):
    """The collisions that were found in a frame, in order of time."""


class V0s(SideTable, table="v0s"):
    """The K0S, Lambdas and conversions that were found in a frame."""

    @property
    def momentum(self) -> Floats:
        """(px, py, pz) at the vertex."""
        momentum: Floats = np.add(self.positive_momentum, self.negative_momentum, dtype=float)
        return momentum

    @property
    def pt(self) -> Floats:
        pt: Floats = np.hypot(*self.momentum.T[:2])
        return pt

    @property
    def position(self) -> Floats:
        position: Floats = np.stack([self.x, self.y, self.z], axis=-1).astype(float)
        return position


class Triggers(SideTable, table="triggers"):
    """The valid entries of the trigger words in a frame's raw pages, in order of time."""


class Kinks(SideTable, table="kinks"):
    """Where one of a frame's tracks ends and another starts, as at a decay in flight."""


class TrueParticles(Table):
    """A simulation's particles: a `truth_particles` message."""

    id = Column(np.uint32, required=True)
    pdg = Column(np.int32, required=True)
    primary = Column(np.uint32, required=True)
    rows = Column(np.uint32, required=True)
    pt = Column(np.float32, required=True)
    eta = Column(np.float32, required=True)
    time0 = Column(np.float32, required=True)
    x = Column(np.float32, required=True)
    y = Column(np.float32, required=True)
    z = Column(np.float32, required=True)
    phi = Column(np.float32, required=True)
    tgl = Column(np.float32, required=True)
    qpt = Column(np.float32, required=True)
    collision = Column(np.uint32)
    first_time = Column(np.float32)
    last_time = Column(np.float32)
    process = Column(np.uint32)
    mother = Column(np.uint32)
    mother_pdg = Column(np.int32)
    decayed = Column(np.uint32)
    origin_x = Column(np.float32)
    origin_y = Column(np.float32)
    origin_z = Column(np.float32)
    given = Column(np.uint32)

    # From tpcd.match.
    n_tracks = Column(np.uint32)
    track = Column(np.int32)
    track_frame = Column(np.uint64)
    coverage = Column(np.float32)
    found = Column(np.bool_)


class TrueCollisions(Table):
    """A simulation's collisions: a `truth_collisions` message."""

    id = Column(np.uint32, required=True)
    primaries = Column(np.uint32, required=True)
    time = Column(np.float32, required=True)
    x = Column(np.float32, required=True)
    y = Column(np.float32, required=True)
    z = Column(np.float32, required=True)
    event = Column(np.uint32)
