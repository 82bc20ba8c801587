"""All that is known of one time frame."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats, whole_number
from ._conditions import MAX_SECTORS, Conditions
from ._digits import MAX_BINS, Digits
from ._errors import AbsentError, FormatError
from ._helix import LEFT, PHI, State, Z, unpacked
from ._packed import Packed
from ._table import Table
from ._tables import (
    SIDE_TABLES,
    Clusters,
    Collisions,
    Kinks,
    SideTable,
    Triggers,
    TrueCollisions,
    TrueParticles,
    V0s,
)
from ._tracks import NO_LISTS, NO_TRACK, Tracks
from ._wire import Message

Content = TypeVar("Content")
MAX_U32, MAX_U64 = 2**32 - 1, 2**64 - 1
MAX_SCALE = 4  # of the distortion map


def _optional_u64(name: str, value: int | None) -> int | None:
    return None if value is None else whole_number(name, value, 0, MAX_U64)


class Frame:
    """A time frame. A table that it lacks raises AbsentError; ask with `"tracks" in frame`."""

    def __init__(
        self,
        *,
        run: int = 0,
        number: int = 0,
        bins: int | None = None,
        digits: Digits | None = None,
        clusters: Clusters | None = None,
        tracks: Tracks | None = None,
        true_particles: TrueParticles | None = None,
        true_collisions: TrueCollisions | None = None,
        conditions: Conditions | None = None,
        missing: Iterable[int] = (),
        time0: float | None = None,
        first_orbit: int | None = None,
        start_ns: int | None = None,
        stitched: bool | None = None,
        dropped: str | None = None,
        distortion_scale: float | None = None,
        calibration_check: Mapping[str, Any] | None = None,
        packed: Packed | None = None,
        **side_tables: SideTable | None,
    ) -> None:
        if unknown := sorted(side_tables.keys() - SIDE_TABLES.keys()):
            raise TypeError(f"Frame() got an unexpected keyword argument {unknown[0]!r}")
        if digits is not None and bins not in (None, digits.bins):
            raise FormatError(f"`bins` is {bins}, and the digits have {digits.bins}")
        if time0 is not None and not abs(time0) <= MAX_BINS:
            raise FormatError(f"`time0` is {time0}, outside -{MAX_BINS} to {MAX_BINS}")
        if distortion_scale is not None and not abs(distortion_scale) <= MAX_SCALE:
            raise FormatError(
                f"`distortion_scale` is {distortion_scale}, outside -{MAX_SCALE} to {MAX_SCALE}"
            )
        self.run = whole_number("run", run, 0, MAX_U32)
        self.number = whole_number("frame", number, 0, MAX_U64)
        self.bins = whole_number("bins", digits.bins if digits else bins, 1, MAX_BINS)
        self.conditions = conditions
        self.missing = sorted({whole_number("missing", s, 0, MAX_SECTORS - 1) for s in missing})
        self.time0 = None if time0 is None else float(time0)  # a trigger's
        self.distortion_scale = None if distortion_scale is None else float(distortion_scale)
        self.calibration_check = None if calibration_check is None else dict(calibration_check)
        self.first_orbit = _optional_u64("first_orbit", first_orbit)
        self.start_ns = _optional_u64("start_ns", start_ns)
        self.stitched = None if stitched is None else bool(stitched)
        self.dropped = dropped  # why a node gave it no result
        self.lost: list[str] = []  # types of message of which only some parts came
        self._remains: dict[str, list[Message]] = {}  # those parts
        tables: dict[str, Table | None] = {
            "clusters": clusters,
            "tracks": tracks,
            **{name: side_tables.get(name) for name in SIDE_TABLES},
            "true_particles": true_particles,
            "true_collisions": true_collisions,
        }
        self._content: dict[str, Any] = {"digits": digits} if digits else {}
        self._content |= {k: t._under(conditions) for k, t in tables.items() if t is not None}
        self._unpacked: Clusters | None = None
        self._names_its_messages = packed is not None
        if packed is not None:
            self._content["packed"] = packed
            self._add_damage()

    def __contains__(self, table: object) -> bool:
        return table in self._content or (table == "clusters" and "packed" in self._content)

    def _has_only_packed_clusters(self) -> bool:
        return "packed" in self._content and "clusters" not in self._content

    def _add_damage(self) -> None:
        if self._has_only_packed_clusters():
            self.missing = sorted({*self.missing, *self.packed._missing()})

    def __repr__(self) -> str:
        return f"<Frame {self.number} of run {self.run}: {', '.join(self._content) or 'empty'}>"

    def _get(self, name: str, kind: type[Content]) -> Content:
        content = self._content.get(name)
        if isinstance(content, kind):
            return content
        cause = f": some parts of {' and '.join(self.lost)} were lost" if self.lost else ""
        if self.dropped is not None:
            cause = f": it was dropped: {self.dropped!r}"
        raise AbsentError(f"run {self.run} frame {self.number} has no {name}{cause}")

    @property
    def digits(self) -> Digits:
        return self._get("digits", Digits)

    @property
    def clusters(self) -> Clusters:
        """Packed ones are unpacked at the first use."""
        if not self._has_only_packed_clusters():
            return self._get("clusters", Clusters)
        if self._unpacked is None:
            self._unpacked = self.packed._unpack()._under(self.conditions)
            self._add_damage()
        return self._unpacked

    @property
    def packed(self) -> Packed:
        return self._get("packed", Packed)

    @property
    def tracks(self) -> Tracks:
        return self._get("tracks", Tracks)

    @property
    def collisions(self) -> Collisions:
        return self._get("collisions", Collisions)

    @property
    def kinks(self) -> Kinks:
        return self._get("kinks", Kinks)

    @property
    def v0s(self) -> V0s:
        return self._get("v0s", V0s)

    @property
    def triggers(self) -> Triggers:
        """Empty for a result whose input had none."""
        if "tracks" in self and "triggers" not in self:
            return Triggers._empty()
        return self._get("triggers", Triggers)

    @property
    def true_particles(self) -> TrueParticles:
        return self._get("true_particles", TrueParticles)

    @property
    def true_collisions(self) -> TrueCollisions:
        return self._get("true_collisions", TrueCollisions)

    @property
    def incomplete(self) -> bool:
        """Whether sectors were missing, parts were lost, or the frame was dropped."""
        return bool(self.missing or self.lost) or self.dropped is not None

    def _broken_link(self) -> str | None:
        """Why the tracks do not lead to the clusters, if they do not."""
        if "cluster" not in self.tracks:
            return NO_LISTS
        if self._has_only_packed_clusters() and not self.packed.keeps_positions:
            return "packed clusters are rounded or incomplete, so the tracks' lists do not hold"
        return None

    def constrained(self) -> State:
        """Each track at its collision, if it started there; NaN for one that has no such state."""
        tracks, collisions = self.tracks, self.collisions
        has: Floats = np.where(tracks.constrained_chi2 < 0, np.nan, 1)
        x, y, z, sigma_x, sigma_y, sigma_z = (
            has * np.append(collisions[name], 0)[tracks.collision]
            for name in ("x", "y", "z", "sigma_x", "sigma_y", "sigma_z")
        )
        phi, tgl, qpt = (
            has * tracks["constrained_" + name].astype(float) for name in ("phi", "tgl", "qpt")
        )
        cov = np.zeros((len(tracks), 5, 5))
        cov[:, LEFT, LEFT] = (sigma_x * np.sin(phi)) ** 2 + (sigma_y * np.cos(phi)) ** 2
        cov[:, Z, Z] = sigma_z**2
        cov[:, PHI:, PHI:] = unpacked(has[:, np.newaxis] * tracks.constrained_cov.astype(float), 3)
        return State(x, y, z, phi, tgl, qpt, bz=tracks.inner.bz, _make_cov=lambda: cov)

    def _check_links(self) -> None:
        tracks, count = self.tracks, len(self.clusters)
        if len(tracks.cluster) and tracks.cluster.max() >= count:
            raise FormatError(f"a track has cluster {tracks.cluster.max()}, of only {count}")
        if "best_track" in tracks:
            best = tracks.best_track
            if len(best) != count or ((best >= len(tracks)) & (best != NO_TRACK)).any():
                raise FormatError("`best_track` does not fit the frame's clusters and tracks")

    def cluster_tracks(self) -> NDArray[np.int64]:
        """Each cluster's track, or -1: `best_track`, or else the first track that fitted it."""
        owner = np.full(len(self.clusters), -1, np.int64)
        if "tracks" not in self:
            return owner
        if cause := self._broken_link():
            warnings.warn(f"no cluster is given a track: {cause}", stacklevel=2)
            return owner
        self._check_links()
        tracks = self.tracks
        if "best_track" in tracks:
            return np.where(tracks.best_track == NO_TRACK, owner, tracks.best_track)
        fitted, first_use = np.unique(tracks.cluster, return_index=True)
        owner[fitted] = np.searchsorted(tracks.first_cluster, first_use, side="right") - 1
        return owner

    def cluster_positions(self, track: int | None = None) -> Floats:
        """Global (x, y, z) as read out, of one track's fitted clusters or of all the frame's.

        z takes the time of the cluster's track. With no track it takes the trigger's, or is NaN.
        """
        c = self.clusters
        if track is not None:
            if cause := self._broken_link():
                raise AbsentError(cause)
            own, time0 = self.tracks.clusters_of(track), self.tracks.time0[track]
            conditions = c._known_conditions()
            return conditions.positions(c.sector[own], c.row[own], c.pad[own], c.time[own], time0)
        of_tracks = self.tracks.time0 if "tracks" in self else np.zeros(0, np.float32)
        times = np.append(of_tracks, np.nan if self.time0 is None else self.time0)
        return c.positions(times[self.cluster_tracks()])
