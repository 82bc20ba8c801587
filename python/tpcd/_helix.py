"""Moves tracks and their errors along helices in a uniform field, with no energy loss."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats
from ._errors import AbsentError

CURVATURE_PER_KG = -2.99792458e-4  # dφ/ds in 1/cm, at q/pT = 1 c/GeV
LEAST_FIELD_KG = 0.01  # below this no curvature is measured
LEAST_QPT = 1e-6  # c/GeV: in a field, a straight track is this stiff
SCATTERING_GEV, PION_GEV = 0.0136, 0.13957
LEFT, Z, PHI, TGL, QPT = range(5)
PARAMETERS = ("x", "y", "z", "phi", "tgl", "qpt")


def _no_covariance() -> Floats:
    raise AbsentError("this State has no covariance")


@dataclass(frozen=True, eq=False)
class State:
    """One point on each track, in global coordinates. NaN where a track has no such point."""

    x: Floats
    y: Floats
    z: Floats
    phi: Floats  # of the direction of flight, from -π to π
    tgl: Floats
    qpt: Floats
    beam: tuple[float, float] = (0.0, 0.0)  # the x and y that `offset` counts from
    bz: float | None = None  # kG, if known
    _make_cov: Callable[[], Floats] = field(default=_no_covariance, repr=False)

    @cached_property
    def cov(self) -> Floats:
        """5 by 5 for each track, of: a shift to its left, z, phi, tgl and qpt.

        It holds on the vertical plane through the point, at right angles to the track.
        """
        return self._make_cov()

    @property
    def pt(self) -> Floats:
        """1 / |qpt|, and NaN with no field."""
        if self.bz is not None and abs(self.bz) >= LEAST_FIELD_KG:
            return 1 / np.maximum(np.abs(self.qpt), LEAST_QPT)
        return 1 / np.where(self.qpt == 0, np.nan, np.abs(self.qpt))

    @property
    def position(self) -> Floats:
        return np.stack([self.x, self.y, self.z], axis=-1)

    @property
    def momentum(self) -> Floats:
        direction = np.stack([np.cos(self.phi), np.sin(self.phi), self.tgl], axis=-1)
        momentum: Floats = direction * self.pt[:, np.newaxis]
        return momentum

    @property
    def offset(self) -> Floats:
        """How far the tangent passes to the left of the beam line, seen from +z."""
        x, y = self.x - self.beam[0], self.y - self.beam[1]
        offset: Floats = y * np.cos(self.phi) - x * np.sin(self.phi)
        return offset

    def at_point(self, x: ArrayLike, y: ArrayLike) -> "State":
        """The closest approach to (x, y) as seen along z, within half a turn."""
        dx, dy = np.asarray(x, float) - self.x, np.asarray(y, float) - self.y
        cos, sin, curvature = np.cos(self.phi), np.sin(self.phi), self._curvature
        ahead, left = dx * cos + dy * sin, dy * cos - dx * sin
        turn = np.arctan2(curvature * ahead, 1 - curvature * left)
        return self._moved(np.divide(turn, curvature, out=ahead, where=curvature != 0))

    def at_radius(self, radius: ArrayLike) -> "State":
        """The crossing of a cylinder, on the way out from the closest approach to its axis."""
        start, curvature = replace(self, beam=(0.0, 0.0)).at_point(0, 0), self._curvature
        with np.errstate(invalid="ignore", divide="ignore"):
            # Along the helix, r² = offset² + (1 + curvature offset) chord².
            excess = np.asarray(radius, float) ** 2 - start.offset**2
            chord = np.sqrt(excess / (1 + curvature * start.offset))
            path = chord / np.sinc(np.arcsin(curvature * chord / 2) / np.pi)
        return start._moved(path)

    def scattered(self, radiation_lengths: ArrayLike, mass: ArrayLike = PION_GEV) -> "State":
        """The same with the errors from a thin cylinder of material, coaxial, at each point."""
        secant2, p2 = 1 + self.tgl**2, self.pt**2 * (1 + self.tgl**2)
        slant = np.sqrt(secant2) * np.hypot(self.x, self.y) / np.abs(_outward(self))
        angle2 = SCATTERING_GEV**2 * slant * radiation_lengths * (p2 + np.square(mass)) / p2**2
        dip = np.zeros((len(self.x), 5))
        dip[:, TGL], dip[:, QPT] = secant2, self.qpt * self.tgl
        added = np.einsum("n,ni,nj->nij", angle2, dip, dip)
        added[:, PHI, PHI] = angle2 * secant2
        return replace(self, _make_cov=lambda: self.cov + added)

    @property
    def _per_qpt(self) -> float:
        if self.bz is None:
            raise AbsentError("this State came without conditions, so its field is unknown")
        return CURVATURE_PER_KG * self.bz

    @property
    def _curvature(self) -> Floats:
        return self._per_qpt * self.qpt

    def _moved(self, path: Floats) -> "State":
        half_turn = self._curvature * path / 2
        chord = path * np.sinc(half_turn / np.pi)
        return replace(
            self,
            x=self.x + chord * np.cos(self.phi + half_turn),
            y=self.y + chord * np.sin(self.phi + half_turn),
            z=self.z + self.tgl * path,
            phi=wrapped(self.phi + 2 * half_turn),
            _make_cov=lambda: transformed(self.cov, self._jacobian(path)),
        )

    def _jacobian(self, path: Floats) -> Floats:
        """A track that starts to one side needs another path to the new plane, which shifts z."""
        curvature, per_qpt = self._curvature, self._per_qpt
        turn = curvature * path
        forward = path * np.sinc(turn / np.pi)  # sin(turn) / curvature
        sag = (path * np.sinc(turn / (2 * np.pi))) ** 2 / 2  # (1 - cos(turn)) / curvature²
        small = np.abs(turn) < 1e-3  # the next is (turn - sin(turn)) / curvature²
        lag = np.where(small, turn * path**2 / 6, (path - forward) / np.where(small, 1, curvature))
        j = np.tile(np.eye(5), (len(path), 1, 1))
        j[:, LEFT, LEFT], j[:, LEFT, PHI], j[:, LEFT, QPT] = np.cos(turn), forward, sag * per_qpt
        j[:, PHI, LEFT], j[:, PHI, PHI] = -curvature * np.sin(turn), np.cos(turn)
        j[:, PHI, QPT], j[:, Z, TGL] = forward * per_qpt, path
        j[:, Z, LEFT], j[:, Z, PHI] = -self.tgl * np.sin(turn), -self.tgl * curvature * sag
        j[:, Z, QPT] = -self.tgl * lag * per_qpt
        return j


def wrapped(angle: Floats) -> Floats:
    return np.pi - (np.pi - angle) % (2 * np.pi)


def transformed(cov: Floats, jacobian: Floats) -> Floats:
    return jacobian @ cov @ jacobian.swapaxes(1, 2)


def unpacked(triangles: Floats, size: int) -> Floats:
    """Symmetric matrices from their lower triangles."""
    rows, columns = np.tril_indices(size)
    cov = np.zeros((len(triangles), size, size))
    cov[:, rows, columns] = cov[:, columns, rows] = triangles
    return cov


def from_sector_frame(cov: Floats, snp: Floats, tgl: Floats, curvature: Floats) -> Floats:
    """A published covariance, which holds on a plane of constant local x, as a State has it."""
    cos = np.sqrt(1 - snp**2)
    j = np.tile(np.eye(5), (len(snp), 1, 1))
    j[:, LEFT, LEFT], j[:, PHI, PHI] = cos, 1 / cos
    j[:, Z, LEFT], j[:, PHI, LEFT] = -tgl * snp, -curvature * snp
    return transformed(unpacked(cov, 5), j)


def _outward(state: State) -> Floats:
    x, y = state.x - state.beam[0], state.y - state.beam[1]
    along: Floats = x * np.cos(state.phi) + y * np.sin(state.phi)
    return along


def nearer(inner: State, outer: State, radius: ArrayLike) -> State:
    """Whichever is nearer to a radius. An outer state that has turned inward is not used."""
    middle = (np.hypot(inner.x, inner.y) + np.hypot(outer.x, outer.y)) / 2
    use_outer = (np.asarray(radius) > middle) & (_outward(outer) > 0)
    x, y, z, phi, tgl, qpt = (
        np.where(use_outer, getattr(outer, name), getattr(inner, name)) for name in PARAMETERS
    )
    return State(
        x,
        y,
        z,
        phi,
        tgl,
        qpt,
        bz=inner.bz,
        _make_cov=lambda: np.where(use_outer[:, np.newaxis, np.newaxis], outer.cov, inner.cov),
    )
