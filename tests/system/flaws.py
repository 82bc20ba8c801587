"""Calibration files for tests, and the examples on a page of the manual."""

import os
import subprocess
import sys

import numpy as np

from harness import PATIENCE_S, ROOT

PADS = (36, 152, 138)
COLUMNS = {
    "gain": "sector,row,pad,gain",
    "pads": "sector,row,pad,status",
    "field": "x,y,z,bx,by,bz",
    "distortions": "side,r,phi,z,dr,drphi,dz",
}


def settings(keys):
    return [f"--set={key}={value}" for key, value in keys.items()]


def saved(folder, **arrays):
    """The keys that name these arrays' files."""
    for kind, array in arrays.items():
        np.save(folder / f"{kind}.npy", array)
    return {f"calibration.{kind}": folder / f"{kind}.npy" for kind in arrays}


def as_csv(kind, table):
    records = np.reshape(table, (-1, np.shape(table)[-1])).tolist()
    return "\n".join([COLUMNS[kind], *(",".join(map(str, record)) for record in records), ""])


def field_table(field):
    x, y, z = (axis.ravel() for axis in np.meshgrid(*[np.linspace(-250, 250, 4)] * 3))
    return np.stack(np.broadcast_arrays(x, y, z, *field(x, y, z)), axis=-1)


def distortion_table(shift, radii=19, azimuths=18, depths=11):
    """`shift` gives dr, drphi and dz from r, phi and z."""
    side, r, phi, depth = np.meshgrid(
        [0, 1],
        np.linspace(80, 260, radii),
        np.arange(azimuths) * 2 * np.pi / azimuths,
        np.linspace(0, 250, depths),
        indexing="ij",
    )
    z = (1 - 2 * side) * depth
    return np.stack(np.broadcast_arrays(side, r, phi, z, *shift(r, phi, z)), -1).reshape(-1, 7)


def solenoid(x, y, z):
    """Free of divergence and curl, off centre, and 5% weaker at the ends."""
    sag, z = 8e-7, z - 30
    return sag * z * x + 0.01, sag * z * y, 1 + sag * ((x**2 + y**2) / 2 - z**2)


def space_charge(r, phi, z):
    """Ions pull electrons to the middle radius, by 5 cm at most; the field turns that sideways."""
    drifted = 1 - abs(z) / 250
    dr = drifted * (5.3 * np.exp((80 - r) / 40) - 2.2 * ((r - 80) / 180) ** 2)
    dr *= 0.9 + 0.1 * np.sin(phi + 1)
    return dr, -0.35 * dr, np.sign(z) * drifted * (1 - drifted) * 2 * np.exp((80 - r) / 100)


def every_kind(rng):
    status = rng.choice(3, PADS, p=[0.979, 0.02, 0.001]).astype("u1")
    return {
        "gain": rng.uniform(0.7, 1.3, PADS).astype("f4"),
        "pads": status,
        "field": field_table(solenoid),
        "distortions": distortion_table(space_charge),
    }


def run_examples(page, tpcd, folder):
    """Runs a page's `sh` and `python` blocks in order, and returns what they print."""
    path = f"{tpcd.path.resolve().parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, ROOT / "tests" / "python" / "examples.py", ROOT / "docs" / page]
    options = {"cwd": folder, "env": {**os.environ, "PATH": path}, "timeout": PATIENCE_S}
    return subprocess.check_output(command, text=True, **options)
