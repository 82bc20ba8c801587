"""Moves tracks along their helices in a uniform field, with no energy loss."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats

CURVATURE_PER_KG = -2.99792458e-4  # dφ/ds in 1/cm, at q/pT = 1 c/GeV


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

    @property
    def pt(self) -> Floats:
        """1 / |qpt|, and NaN with no field."""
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


def wrapped(angle: Floats) -> Floats:
    return np.pi - (np.pi - angle) % (2 * np.pi)


def _outward(state: State) -> Floats:
    x, y = state.x - state.beam[0], state.y - state.beam[1]
    along: Floats = x * np.cos(state.phi) + y * np.sin(state.phi)
    return along


def _moved(state: State, curvature: Floats, path: Floats) -> State:
    half_turn = curvature * path / 2
    chord = path * np.sinc(half_turn / np.pi)
    return State(
        state.x + chord * np.cos(state.phi + half_turn),
        state.y + chord * np.sin(state.phi + half_turn),
        state.z + state.tgl * path,
        wrapped(state.phi + 2 * half_turn),
        state.tgl,
        state.qpt,
        state.beam,
    )


def at_beam_line(state: State, bz: float, beam: tuple[float, float] = (0.0, 0.0)) -> State:
    """The closest approach to the beam's x and y, within half a turn of the state."""
    state = replace(state, beam=beam)
    curvature, along = CURVATURE_PER_KG * bz * state.qpt, _outward(state)
    turn = np.arctan2(-curvature * along, 1 + curvature * state.offset)
    path = np.divide(turn, curvature, out=-along, where=curvature != 0)
    return _moved(state, curvature, path)


def at_radius(state: State, bz: float, radius: ArrayLike) -> State:
    """The crossing of a cylinder on the way out from that closest approach."""
    start, curvature = at_beam_line(state, bz), CURVATURE_PER_KG * bz * state.qpt
    with np.errstate(invalid="ignore", divide="ignore"):
        # Along the helix, r² = offset² + (1 + curvature offset) chord².
        excess = np.asarray(radius, float) ** 2 - start.offset**2
        chord = np.sqrt(excess / (1 + curvature * start.offset))
        path = chord / np.sinc(np.arcsin(curvature * chord / 2) / np.pi)
    return _moved(start, curvature, path)


def nearer(inner: State, outer: State, radius: ArrayLike) -> State:
    """Whichever is nearer to a radius. An outer state that has turned inward is not used."""
    middle = (np.hypot(inner.x, inner.y) + np.hypot(outer.x, outer.y)) / 2
    use_outer = (np.asarray(radius) > middle) & (_outward(outer) > 0)
    names = vars(inner).keys() - {"beam"}
    columns: dict[str, Any] = {
        k: np.where(use_outer, vars(outer)[k], vars(inner)[k]) for k in names
    }
    return State(**columns)
