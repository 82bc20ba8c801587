"""Writes the files of docs/calibration.md: as .npy if the path ends so, and else as CSV.

Arguments broadcast against each other, so grids and single numbers serve as columns. Whether a file
fits a detector is checked when it is used, as by `tpcd.Reconstructor`.
"""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, converted
from ._errors import FormatError
from ._files import PathName, replacing

__all__ = [
    "write_alignment",
    "write_distortions",
    "write_field",
    "write_gain",
    "write_pads",
    "write_pedestals",
]

_STATUSES = ("good", "dead", "noisy")
_SIDES = ("A", "C")


def _coded(name: str, values: ArrayLike, words: tuple[str, ...]) -> Array:
    """Words or their numbers, as numbers."""
    given = np.asarray(values)
    codes = np.full(given.shape, -1)
    for code, word in enumerate(words):
        codes[given == (word if given.dtype.kind in "UO" else code)] = code
    if (codes < 0).any():
        raise FormatError(f"`{name}` holds {given[codes < 0][0]}, not one of {', '.join(words)}")
    return codes


def _write(path: PathName, **columns: ArrayLike) -> None:
    numbers = [converted(name, values, np.float64) for name, values in columns.items()]
    try:
        records = np.stack(np.broadcast_arrays(*numbers), axis=-1).reshape(-1, len(columns))
    except ValueError:
        shapes = {name: values.shape for name, values in zip(columns, numbers, strict=True)}
        raise FormatError(f"the columns' shapes do not fit together: {shapes}") from None
    with replacing(path) as draft, draft.open("wb") as file:
        if Path(path).suffix.lower() == ".npy":
            np.save(file, records)
        else:
            np.savetxt(file, records, "%.10g", ",", header=",".join(columns), comments="")


def _pads(sector: ArrayLike, row: ArrayLike, pad: ArrayLike) -> dict[str, Array]:
    return {
        "sector": converted("sector", sector, np.uint8),
        "row": converted("row", row, np.uint8),
        "pad": converted("pad", pad, np.uint16),
    }


def write_gain(
    path: PathName, *, sector: ArrayLike, row: ArrayLike, pad: ArrayLike, gain: ArrayLike
) -> None:
    """For `calibration.gain`. A pad that is not listed has a gain of 1."""
    _write(path, **_pads(sector, row, pad), gain=gain)


def write_pads(
    path: PathName, *, sector: ArrayLike, row: ArrayLike, pad: ArrayLike, status: ArrayLike
) -> None:
    """For `calibration.pads`. `status` is "good", "dead" or "noisy", or 0, 1 or 2."""
    _write(path, **_pads(sector, row, pad), status=_coded("status", status, _STATUSES))


def write_pedestals(
    path: PathName,
    *,
    sector: ArrayLike,
    row: ArrayLike,
    pad: ArrayLike,
    pedestal: ArrayLike,
    noise: ArrayLike,
) -> None:
    """For `calibration.pedestals`: each pad's baseline and its RMS, in ADC counts."""
    _write(path, **_pads(sector, row, pad), pedestal=pedestal, noise=noise)


def write_alignment(
    path: PathName,
    *,
    sector: ArrayLike,
    chamber: ArrayLike,
    dx: ArrayLike,
    dy: ArrayLike,
    dz: ArrayLike,
    turn: ArrayLike,
) -> None:
    """For `calibration.alignment`: shifts in cm in the sector's frame, and a turn in radians."""
    _write(path, sector=sector, chamber=chamber, dx=dx, dy=dy, dz=dz, turn=turn)


def write_field(
    path: PathName,
    *,
    x: ArrayLike,
    y: ArrayLike,
    z: ArrayLike,
    bx: ArrayLike,
    by: ArrayLike,
    bz: ArrayLike,
) -> None:
    """For `calibration.field`: the field at global points, divided by `field.bz`."""
    _write(path, x=x, y=y, z=z, bx=bx, by=by, bz=bz)


def write_distortions(
    path: PathName,
    *,
    side: ArrayLike,
    r: ArrayLike,
    phi: ArrayLike,
    z: ArrayLike,
    dr: ArrayLike,
    drphi: ArrayLike,
    dz: ArrayLike,
) -> None:
    """For `calibration.distortions`: the knots of an even grid. `side` is "A" or "C", or 0 or 1."""
    _write(path, side=_coded("side", side, _SIDES), r=r, phi=phi, z=z, dr=dr, drphi=drphi, dz=dz)
