"""Simulates a detector with all flaws at once, calibrates it untold, and judges the result."""

import argparse
import resource
import subprocess
from pathlib import Path

import numpy as np
from rig import conclude, open_rig

from flaws import saved, settings
from harness import keys_of

GOOD, DEAD, NOISY = range(3)
# A barrel with few pads, so that each gets enough clusters within minutes.
SMALL = {
    "detector.sectors_per_side": 10,
    "detector.drift_length": 100,
    "detector.regions": "9 30.5 1 0.55, 8 41.5 1.3 0.6, 7 53.75 1.6 0.65",
    "detector.pads": "34x3 38x3 42x3 44x2 46x2 50x2 52x2 52x2 56x2 58x3",
    "detector.inner_material": 0.01,
    "gas.diffusion_across": 0.035,
    "field.bz": 10,
}
# The same with twice the rows, and ALICE's gas and pads.
MEDIUM = {
    "detector.sectors_per_side": 10,
    "detector.drift_length": 150,
    "detector.regions": "16 40.5 0.75 0.42, 16 54 1 0.6, 16 71.5 1.2 0.6",
    "detector.pads": "58x4 62x4 68x4 72x4 54x4 58x4 62x4 66x4 72x4 76x4 82x4 86x4",
    "detector.inner_material": 0.01,
    "field.bz": 10,
}
# The keys that calibrate is told, the collisions, and the greatest distortion in cm.
DETECTORS = {
    "small": (SMALL, ["--dndeta=100", "--bins=230", "--frames=2200"], 1.5),
    "medium": (MEDIUM, ["--dndeta=160", "--bins=330", "--frames=2400"], 2),
    "alice": ({}, ["--dndeta=400", "--bins=560", "--frames=150"], 4),
}
SHIFT_CM, TURN = 0.05, 1.25e-3  # RMS


def expand(words):
    return [int(w.split("x")[0]) for w in words for _ in range(int((w + "x1").split("x")[1]))]


class Geometry:
    def __init__(self, keys):
        regions = np.array(
            [r.split() for r in keys["detector.regions"].strip('"').split(",")], float
        )
        rows = regions[:, 0].astype(int)
        pitch = np.repeat(regions[:, 2], rows)
        self.x = np.concatenate([first + step * np.arange(n) for n, first, step, _ in regions])
        self.chamber_of_row = np.cumsum(np.diff(pitch, prepend=pitch[0]) != 0)
        self.chambers = self.chamber_of_row[-1] + 1
        self.ring = int(keys["detector.sectors_per_side"])
        self.length = float(keys["detector.drift_length"])
        pads = np.array(expand(keys["detector.pads"].strip('"').split()))
        self.shape = (2 * self.ring, len(pads), pads.max())
        self.exists = np.broadcast_to(np.arange(pads.max()) < pads[:, None], self.shape)
        self.walls = self.x[0] - 3, np.hypot(self.x[-1], pads[-1] * regions[-1, 3] / 2) + 3

    def chamber_means(self, values, where):
        rows = [self.chamber_of_row == c for c in range(self.chambers)]
        return np.stack([values[:, r].mean(axis=(1, 2), where=where[:, r]) for r in rows], -1)

    def common_motions(self):
        """The detector's shifts and size, and each side's turn, as motions of the chambers."""
        angle = (np.arange(2 * self.ring)[:, None] + 0.5) * 2 * np.pi / self.ring
        rows = [self.x[self.chamber_of_row == c] for c in range(self.chambers)]
        middle = np.array([(x[0] + x[-1]) / 2 for x in rows])
        cos, sin = np.cos(angle), np.sin(angle)
        motions = [(cos, -sin, 0, 0), (sin, cos, 0, 0), (0, 0, 1, 0), (1, 0, 0, 0)]
        motions += [(0, middle * side, 0, side) for side in (angle < 2 * np.pi, angle > 2 * np.pi)]
        return np.array([np.stack(np.broadcast_arrays(*m, angle, middle)[:4], -1) for m in motions])


def ions(geometry, size, omega_tau):
    """A map between walls of fixed potential, which differs with the side and with φ."""
    inner, outer = geometry.walls
    side, r, phi, depth = np.meshgrid(
        [0, 1],
        np.linspace(inner - 2, outer + 2, 61),
        np.arange(36) * 2 * np.pi / 36,
        np.linspace(0, 1, 26),
        indexing="ij",
    )
    across, sign = np.log(r / inner) / np.log(outer / inner), 1 - 2 * side
    density = size * (1 - 0.1 * side) * (1 + 0.1 * np.sin(2 * phi + side) + 0.04 * np.cos(phi))
    dr = density * np.cos(np.pi / 2 * depth) ** 2 * np.cos(np.pi * across) * inner / r
    dz = -0.075 * density * sign * np.sin(np.pi * depth) * np.sin(np.pi * np.clip(across, 0, 1))
    columns = [side, r, phi, sign * depth * geometry.length, dr, omega_tau * dr, dz]
    return np.stack(columns, -1).reshape(-1, 7)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def by_pad(table, shape, fill):
    values = np.full(shape, fill)
    values[tuple(table[:, :3].astype(int).T)] = table[:, 3]
    return values


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--detector", choices=DETECTORS, default="medium")
parser.add_argument("--frames", type=int, help="collisions, in place of the detector's own number")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--keep", type=Path, help="a folder for the files; its run.tpc is used again")
flags = parser.parse_args()
told, collisions, distortion = DETECTORS[flags.detector]

with open_rig() as rig:
    folder, rng = flags.keep or rig.folder, np.random.default_rng(flags.seed)
    folder.mkdir(exist_ok=True)
    nominal = keys_of(rig.tpcd("config", *settings(told)).stdout)
    geometry = Geometry(nominal)
    chambers = (geometry.shape[0], geometry.chambers)
    gain = rng.uniform(0.8, 1.2, chambers)[:, geometry.chamber_of_row, None]
    gain = gain * rng.normal(1, 0.1, geometry.shape)
    status = rng.choice(3, geometry.shape, p=[0.985, 0.01, 0.005]).astype("u1") * geometry.exists
    motions = rng.normal(0, [SHIFT_CM] * 3 + [TURN], (*chambers, 4))
    velocity = 0.97 * float(nominal["drift.velocity"])
    flaws = {"drift.velocity": velocity, "readout.gain": 2400, "drift.attachment": 0.0025} | saved(
        folder,
        gain=gain,
        pads=status,
        alignment=np.dstack([*np.indices(chambers), motions]),
        distortions=ions(geometry, distortion, float(nominal["gas.omega_tau"])),
    )
    run, found = folder / "run.tpc", folder / "found"
    if not run.exists():
        frames = [f"--frames={flags.frames}"] if flags.frames else []
        sim = ["sim", "--rate=0", *collisions, *frames, f"--seed={flags.seed}", "-o", run]
        subprocess.run(rig.tpcd.command(*sim, *settings(told | flaws)), check=True)
    simulated = cpu_seconds()
    subprocess.run(
        rig.tpcd.command("calibrate", run, "-o", found, "--threads=1", *settings(told)), check=True
    )
    print(
        f"CPU time: {simulated:.0f} s to simulate, {cpu_seconds() - simulated:.0f} s to calibrate"
    )

    keys = keys_of((found / "calibration.ini").read_bytes())
    for key in ("readout.gain", "drift.attachment"):
        print(f"{key} is {keys[key]}, for {flaws[key]}")
    velocity_error = abs(float(keys["drift.velocity"]) / velocity - 1)

    words = {3: lambda word: {"dead": DEAD, "noisy": NOISY}[word]}
    listed = np.loadtxt(
        found / "pads.csv", delimiter=",", skiprows=1, converters=words, encoding="utf8"
    )
    listed = by_pad(listed, geometry.shape, GOOD)
    dead, noisy = (np.mean(listed[status == kind] == kind) for kind in (DEAD, NOISY))
    slandered = np.count_nonzero(listed[status == GOOD])

    good = geometry.exists & (status == GOOD)
    measured = by_pad(np.load(found / "gain.npy"), geometry.shape, 1.0)
    of_chambers = geometry.chamber_means(measured, good) / geometry.chamber_means(gain, good)
    chamber_error = rms(of_chambers / of_chambers.mean() - 1)
    pad_error = rms((measured / gain)[good] / of_chambers.mean() - 1)

    table = np.loadtxt(found / "alignment.csv", delimiter=",", skiprows=1)
    misses, common = table[:, 2:].reshape(motions.shape) - motions, geometry.common_motions()
    fit = np.linalg.lstsq(common.reshape(len(common), -1).T, misses.ravel(), rcond=None)[0]
    *shifts, turn = np.sqrt(np.mean((misses - np.tensordot(fit, common, 1)) ** 2, axis=(0, 1)))
    shifts_mm, edge_mm = 10 * np.array(shifts), 10 * turn * geometry.x[-1] * np.pi / geometry.ring

    checks = {
        f"{dead:.1%} of the dead pads are found": dead >= 0.99,
        f"{noisy:.1%} of the noisy pads are found": noisy >= 0.99,
        f"{slandered} good pads are called bad": slandered == 0,
        f"the drift velocity is {velocity_error:.3%} off": velocity_error <= 5e-4,
        f"the chambers' gains are {chamber_error:.2%} off, RMS": chamber_error <= 0.01,
        f"dx, dy and dz are {shifts_mm.round(3)} mm off, RMS": max(shifts_mm) <= 0.1,
        f"turns are {1e3 * turn:.2f} mrad off: {edge_mm:.3f} mm at a corner": edge_mm <= 0.1,
    }
    pads = f"the pads' gains are {pad_error:.1%} off, RMS"
    if flags.detector != "alice":
        checks[pads] = pad_error <= 0.04
    else:
        print(f"{pads}: 4% would need 2.5 million tracks")
    conclude(checks)
