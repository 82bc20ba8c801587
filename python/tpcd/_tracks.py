"""A frame's tracks, and what follows from their states."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _helix, _identity, _schema
from ._arrays import Array, Floats, joined
from ._errors import AbsentError, FormatError
from ._helix import State
from ._schema import LISTS
from ._table import Column, Table

NO_TRACK = 2**32 - 1
NO_LISTS = "the tracks have no lists of clusters (output.cluster_lists)"
SIDE_A, BOTH_SIDES = 1, 3
STATE = ("alpha", "x", "y", "z", "snp", "tgl", "qpt")

# What tpcd.match adds. The last four are the particle's own, and 0 where there is none.
MATCH_COLUMNS: dict[str, Column[Any]] = {
    "particle": Column(np.uint32),
    "purity": Column(np.float32),
    "pure": Column(np.bool_),
    "true_pdg": Column(np.int32),
    "true_primary": Column(np.bool_),
    "true_pt": Column(np.float32),
    "true_eta": Column(np.float32),
}
TRUE_COLUMNS = [name for name in MATCH_COLUMNS if name.startswith("true_")]


def _columns() -> dict[str, Column[Any]]:
    """Of those with a row for each track, the kinematics need only the state and its time."""
    added = {"given_list": Column(np.uint32), "cluster_count": Column(np.uint32)}
    columns = _schema.TRACKS | added | MATCH_COLUMNS | _schema.TRACK_LISTS
    for name in (*STATE, "time0"):
        columns[name].required = True
    return columns


class Tracks(Table, columns=_columns()):
    """The columns of a `tracks` message, as docs/messages.md defines them."""

    _sides_of_ends: dict[str, Array] | None = None  # kept by `at_time`

    @property
    def pt(self) -> Floats:
        """1 / |qpt|, which is half of a helium nucleus's. NaN with no field."""
        return self.inner.pt

    @property
    def p(self) -> Floats:
        momentum: Floats = self.pt * np.hypot(1, self.tgl.astype(float))
        return momentum

    @property
    def eta(self) -> Floats:
        eta: Floats = np.arcsinh(self.tgl.astype(float))
        return eta

    @property
    def phi(self) -> Floats:
        """The direction of flight at the inner end."""
        return self.inner.phi

    @property
    def momentum(self) -> Floats:
        """(px, py, pz) at the inner end."""
        return self.inner.momentum

    @property
    def charge(self) -> NDArray[np.int8]:
        """The charge's sign, and 0 with no field."""
        sign: NDArray[np.int8] = np.sign(self.qpt).astype(np.int8)
        return sign

    @property
    def n_clusters(self) -> NDArray[np.uint32]:
        return self.cluster_count if "cluster_count" in self else np.diff(self.first_cluster)

    def clusters_of(self, track: int) -> NDArray[np.uint32]:
        """One track's fitted clusters in order of flight, as positions in the frame's."""
        track = range(len(self))[track]
        if "cluster" not in self:
            raise AbsentError(NO_LISTS)
        return self.cluster[self.first_cluster[track] : self.first_cluster[track + 1]]

    @property
    def inner(self) -> State:
        return self._state("")

    @property
    def outer(self) -> State:
        return self._state("outer_")

    def at_beam_line(self) -> State:
        """The closest approach to the beam line. Its `offset` is the signed distance."""
        known = self._known_conditions()
        return replace(self.inner, beam=(known.beam_x, known.beam_y)).at_point(
            known.beam_x, known.beam_y
        )

    def at_point(self, x: ArrayLike, y: ArrayLike) -> State:
        """The inner state's closest approach to a point, or to one for each track."""
        self._known_conditions()
        return self.inner.at_point(x, y)

    def at_time(self, time0: ArrayLike) -> Self:
        """The tracks as they lie if their collision was at this time, or at one for each."""
        conditions = self._known_conditions()
        time0 = np.broadcast_to(np.asarray(time0, np.float32), len(self))
        shift = (time0.astype(float) - self.time0) * conditions.bin * conditions.drift_velocity
        # The sign of z tells a crossing track's sides only at the time of its fit.
        one_side = np.where(self.sides == SIDE_A, 1, -1)
        sides = self._sides_of_ends or {
            name: np.where(self.sides == BOTH_SIDES, np.sign(self[name]), one_side)
            for name in ("z", "outer_z")
            if name in self
        }
        moved = {n: (self[n] + side * shift).astype(np.float32) for n, side in sides.items()}
        tracks = self._of(self._columns | moved | {"time0": time0})._under(conditions)
        tracks._sides_of_ends = sides
        return tracks

    def at_radius(self, radius: ArrayLike) -> State:
        """The outward crossing of a radius, or of one for each track, from the nearer end."""
        if (np.asarray(radius) < 0).any():
            raise ValueError("a radius is negative")
        self._known_conditions()
        start = _helix.nearer(self.inner, self.outer, radius) if "outer_x" in self else self.inner
        return start.at_radius(radius)

    def expected_dedx(self, species: str | int, p: ArrayLike | None = None) -> Floats:
        """A species' band at each track's momentum, or at `p`. Give its name or its code."""
        momentum = self._mean_momentum() if p is None else p
        return _identity.expected_dedx(self._known_conditions(), species, momentum)

    def n_sigma(self, species: str | int) -> Floats:
        """By how many errors `dedx` lies above a species' band; NaN without dE/dx or a field."""
        p = self._mean_momentum()
        dedx = np.where(self.dedx > 0, self.dedx.astype(float), np.nan)
        p_error = np.minimum(np.sqrt(self.cov[:, -1]) * self.pt, 1)
        return _identity.n_sigma(
            self._known_conditions(), species, (p, p_error), (dedx, self.sigma_dedx / dedx)
        )

    def _mean_momentum(self) -> Floats:
        """dE/dx is measured all along a track, which slows down on its way."""
        mean: Floats = self.p
        if "outer_qpt" in self:
            slower = np.where(self.legs > 1, 1, abs(self.outer_qpt) * self.pt)
            mean = mean * 2 / (1 + slower)
        return mean

    def _state(self, prefix: str) -> State:
        alpha, x, y, z, snp, tgl, qpt = (self[prefix + name].astype(float) for name in STATE)
        cos, sin = np.cos(alpha), np.sin(alpha)
        phi = _helix.wrapped(alpha + np.arcsin(snp))
        bz = self._conditions.bz if self._conditions else None

        def covariance() -> Floats:
            curvature = _helix.CURVATURE_PER_KG * self._known_conditions().bz * qpt
            return _helix.from_sector_frame(self[prefix + "cov"].astype(float), snp, tgl, curvature)

        return State(
            x * cos - y * sin, x * sin + y * cos, z, phi, tgl, qpt, bz=bz, _make_cov=covariance
        )

    @classmethod
    def _required(cls, present: Container[str]) -> list[str]:
        """Without their lists, they have `cluster_count`."""
        bare = "cluster_count" in present
        return [n for n in super()._required(present) if not (bare and n in _schema.TRACK_LISTS)]

    def _check(self) -> None:
        super()._check()
        for offsets, entries in LISTS.items():
            if not any(name in self for name in (offsets, *entries)):
                continue
            if offsets not in self or entries[0] not in self:
                raise FormatError(f"`{offsets}` and `{entries[0]}` must come together")
            first = self[offsets]
            if len(first) != len(self) + 1:
                raise FormatError(f"`{offsets}` has {len(first)} values, for {len(self)} tracks")
            if first[0] != 0 or (first[1:] < first[:-1]).any():
                raise FormatError(f"`{offsets}` must start at 0, and never fall")
            for name in entries:
                if name in self and len(self[name]) != first[-1]:
                    raise FormatError(f"`{name}` has {len(self[name])} values, not {first[-1]}")

    @classmethod
    def _joined_column(cls, name: str, parts: Sequence[Self]) -> Array:
        if name not in LISTS:
            return super()._joined_column(name, parts)
        lengths = [np.zeros(1, np.uint32)] + [np.diff(part[name]) for part in parts]
        return np.cumsum(joined(lengths), dtype=np.uint32)

    def _share(self, part: int, parts: int) -> dict[str, Array]:
        share = super()._share(part, parts)
        begin, end = len(self) * part // parts, len(self) * (part + 1) // parts
        for offsets, entries in LISTS.items():
            if offsets in self:
                first = self[offsets][begin : end + 1]
                share[offsets] = first - first[0]
                share |= {n: self[n][first[0] : first[-1]] for n in entries if n in self}
        return share
