"""The dE/dx that a species should have, and how far a track's lies from it."""

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats
from ._conditions import Conditions
from ._core import FACTS, NUMBERS
from ._errors import AbsentError

MIP_DEDX = 50.0
CURVE_KEYS = (*(f"bethe_bloch_{i}" for i in range(1, 6)), "dedx_rise")

# By name: the code of the Particle Data Group, the mass over the charge, and the charge.
SPECIES = {
    name: (int(code), float(mass.rstrip("F")), int(charge))
    for name, code, mass, charge, _ in FACTS["tables"]["SPECIES"]
    if int(code)
}
SPECIES["muon"] = (13, 0.105658, 1)  # which the fit never tells from a pion


def _mass_and_charge(species: str | int) -> tuple[float, int]:
    if np.ndim(species):
        raise TypeError("give one species for all the tracks, and not a column")
    for name, (code, mass, charge) in SPECIES.items():
        if species.lower() == name if isinstance(species, str) else abs(species) == code:
            return mass, charge
    raise ValueError(f"unknown species {species!r}: give one of {', '.join(SPECIES)}, or its code")


def expected_dedx(conditions: Conditions, species: str | int, p: ArrayLike) -> Floats:
    """The middle of a species' band, at momenta over the charge of `p` GeV/c."""
    mass, charge = _mass_and_charge(species)
    if not all(key in conditions for key in CURVE_KEYS):
        raise AbsentError("the conditions have no Bethe-Bloch curve: reconstruct the frame anew")
    p1, p2, p3, p4, p5, rise = (float(conditions[key]) for key in CURVE_KEYS)
    beta_gamma = np.clip(np.abs(np.asarray(p, float)) / mass, 0.05, 1e4)
    power = (beta_gamma / np.hypot(1, beta_gamma)) ** p4
    log = np.log(charge**2 * p1 * (p2 - power - np.log(p3 + beta_gamma**-p5)) / power)
    dedx: Floats = MIP_DEDX * np.exp(log * (1 + rise / (1 + log / NUMBERS["DEDX_RISE_LOGS"])))
    return dedx


def n_sigma(
    conditions: Conditions,
    species: str | int,
    momentum: tuple[Floats, Floats],
    dedx: tuple[Floats, Floats],
) -> Floats:
    """Both pairs are a value and its relative error. The logarithm of dE/dx is nearly Gaussian."""
    (p, p_error), (measured, error) = momentum, dedx
    expected = expected_dedx(conditions, species, p)
    shift = np.log(expected_dedx(conditions, species, p * np.exp(-p_error)) / expected)
    band = NUMBERS["BAND_PERCENT_PER_LOG"] / 100 * np.log(expected / MIP_DEDX)
    distance: Floats = np.log(measured / expected) / np.sqrt(error**2 + shift**2 + band**2)
    return distance
