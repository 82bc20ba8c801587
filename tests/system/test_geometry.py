"""Detectors of other shapes: arcs, turned sectors, short pads and a displaced beam."""

import json

import numpy as np
import pytest

from flaws import saved, settings
from harness import keys_of
from messages import column, unpack

SECTORS, ROWS, WIDTH, LENGTH, BZ = 6, 30, 0.3, 60, 10
RADIUS = 25 + np.arange(ROWS)
PADS = (RADIUS * 2 * np.pi / SECTORS / WIDTH).astype(int)
ARCS = {
    "detector.sectors_per_side": SECTORS,
    "detector.row_shape": "arc",
    "detector.first_sector_angle": -100,
    "detector.drift_length": LENGTH,
    "detector.regions": f"{ROWS} 25 1 {WIDTH}",
    "detector.pads": " ".join(map(str, PADS)),
    "detector.inner_material": 0.005,
    "field.bz": BZ,
}


def figures(tpcd, folder, keys, *simulated):
    """Those of `tpcd qa` for a simulation, and the `tracks` messages."""
    digits, results = folder / "digits.tpc", folder / "results.tpc"
    tpcd("sim", *settings(keys), *simulated, "--truth", "-o", digits)
    tpcd("reco", *settings(keys), digits, "-o", results)
    report = json.loads(tpcd("qa", results, "--truth", digits, "--json").stdout)["figures"]
    tracks = [m for m in unpack(results.read_bytes()) if m["type"] == "tracks"]
    return report, tracks


def helices_on_arcs(phi, qpt, tgl, blind_pads=0):
    """Exact clusters of particles from the origin at time 0. Charge that falls on the `blind_pads`
    at a row's end is drawn onto the next."""
    curvature = -2.99792458e-4 * BZ * qpt[:, None]
    half_turn = np.arcsin(curvature * RADIUS / 2)
    z = tgl[:, None] * 2 * half_turn / curvature
    turns = (phi[:, None] + half_turn - np.radians(-100)) * SECTORS / (2 * np.pi)
    along = np.sign(z) * (turns - np.round(turns)) * 2 * np.pi / SECTORS * RADIUS
    pad = along / WIDTH + (PADS - 1) / 2
    columns = {
        "sector": (np.round(turns) % SECTORS + SECTORS * (z < 0)).astype("u1"),
        "row": np.broadcast_to(np.arange(ROWS, dtype="u1"), z.shape),
        "pad": pad.clip(blind_pads, PADS - 1 - blind_pads).astype("<f4"),
        "time": ((0.195 + (LENGTH - abs(z)) / 2.58) / 0.1996).astype("<f4"),
        "qmax": np.full(z.shape, 30, "<f4"),
        "qtot": np.full(z.shape, 100, "<f4"),
    }
    kept = (pad >= 0) & (pad <= PADS - 1)
    header = {"type": "clusters", "version": 1, "run": 1, "frame": 0, "bins": 130, "time0": 0.0}
    return header | {"count": int(kept.sum())} | {k: v[kept].tobytes() for k, v in columns.items()}


def test_exact_helices_on_arcs_come_back(tpcd, rng):
    count = 40
    phi, tgl = rng.uniform(-np.pi, np.pi, count), np.linspace(-0.9, 0.9, count)
    qpt = rng.uniform(0.2, 7, count) * rng.choice([-1, 1], count)
    keys = ARCS | {"fit.material": "false"}
    tracks = unpack(tpcd.reco([helices_on_arcs(phi, qpt, tgl)], *settings(keys)).stdout)[1]
    order = np.argsort(column(tracks, "tgl"))
    alpha, x, y, fitted = (column(tracks, name)[order] for name in ["alpha", "x", "y", "qpt"])
    assert fitted == pytest.approx(qpt, abs=0.005)
    radius = np.hypot(x, y)
    assert radius == pytest.approx(np.round(radius), abs=1e-3)
    azimuth = phi + np.arcsin(-2.99792458e-4 * BZ * qpt * radius / 2)
    assert abs(np.sin(alpha + np.arctan2(y, x) - azimuth)).max() < 1e-4
    assert len(column(tracks, "cluster")) > 0.96 * count * ROWS
    stated = tracks["conditions"]
    assert (stated["row_shape"], stated["first_sector_angle"]) == ("arc", 260)


def test_given_clusters_that_pile_up_at_a_rows_end_hardly_bend_tracks(tpcd, rng):
    count = 60
    qpt, tgl = rng.uniform(1.5, 3, count) * rng.choice([-1, 1], count), np.linspace(-1, 1, count)
    at_boundary = np.arcsin(2.99792458e-4 * BZ * qpt * rng.uniform(30, 50, count) / 2)
    phi = np.radians(-70 + 60 * np.arange(count)) + at_boundary
    clusters = helices_on_arcs(phi, qpt, tgl, blind_pads=1.7)
    tracks = unpack(tpcd.reco([clusters], *settings(ARCS)).stdout)[1]
    off = column(tracks, "qpt")[abs(column(tracks, "tgl") - tgl[:, None]).argmin(1)] - qpt
    assert count <= tracks["count"] < 1.1 * count, "few are parted at the boundary"
    assert np.median(abs(off)) < 0.2


def test_arcs_with_distortions_and_a_long_displaced_beam(tpcd, tmp_path):
    side, r, phi, depth = np.meshgrid(
        [0, 1], np.linspace(20, 60, 9), np.arange(12) * np.pi / 6, [0, 30, 60], indexing="ij"
    )
    dr = (1 - depth / LENGTH) * (0.6 - (r - 20) / 50) * (1 + 0.3 * np.sin(phi))
    table = np.stack([side, r, phi, (1 - 2 * side) * depth, dr, -dr / 2, 0 * dr], -1)
    beam = {"collisions.beam_x": 1.5, "collisions.beam_y": -0.8, "collisions.sigma_z": 15}
    keys = ARCS | beam | saved(tmp_path, distortions=table.reshape(-1, 7))
    run = ["--rate", 0, "--dndeta", 25, "--frames", 6, "--bins", 170]
    found, tracks = figures(tpcd, tmp_path, keys, *run)
    assert found["efficiency"] > 96
    assert found["collision_efficiency"] == 100
    for name in ["y", "z", "snp", "tgl", "qpt"]:
        assert 0.7 < found[f"pull_{name}"] < 1.4, name
    for axis, true in [("x", 1.5), ("y", -0.8)]:
        places = np.concatenate([column(m, f"collision_{axis}") for m in tracks])
        assert np.median(places) == pytest.approx(true, abs=0.05)


def test_dedx_counts_the_pads_length_and_not_the_pitch(tpcd, tmp_path):
    chamber = {"detector.sides": 1, "detector.sectors_per_side": 1, "detector.drift_length": 40}
    chamber |= {"field.bz": 0, "detector.pads": "64x24"}
    chamber["detector.regions"] = "12 100 3 0.4 1, 12 135 1 0.4"
    beam = ["--system", "beam", "--trigger", "--bins", 110, "--frames", 30]
    found, tracks = figures(tpcd, tmp_path, chamber, *beam)
    dedx = np.concatenate([column(m, "dedx_chambers") for m in tracks]).reshape(-1, 4)
    assert np.median(dedx[:, 0]) == pytest.approx(np.median(dedx[:, 1]), rel=0.08)
    assert found["efficiency"] > 96
    assert set(np.frombuffer(tracks[0]["conditions"]["pad_length"], "<f4")) == {1}


def test_the_printed_geometry_reads_back(tpcd):
    keys = ARCS | {"detector.regions": "10 25 1 0.3 0.5, 20 35 1 0.3 1"}
    printed = tpcd("config", *settings(keys)).stdout
    assert keys_of(printed)["detector.regions"] == "10 25 1 0.3 0.5, 20 35 1 0.3"
    assert tpcd("config", "--config", "-", input=printed).stdout == printed
    assert keys_of(tpcd("config").stdout)["detector.first_sector_angle"] == "auto"
    for typed in ("15°", "15 deg", "15 degrees"):
        printed = tpcd("config", f"--set=detector.first_sector_angle={typed}").stdout
        assert keys_of(printed)["detector.first_sector_angle"] == "15"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"detector.row_shape": "round"}, "neither straight nor arc"),
        ({"detector.first_sector_angle": -1000}, "outside -360 to 360 degrees"),
        ({"detector.regions": "30 25 1 0.3 1.2"}, "the pad length is 1.2"),
        ({"detector.regions": "30 25 1 0.3 0"}, "[PAD_LENGTH]"),
        ({"detector.regions": "30 25 1 0.9"}, "the arc spans 179 degrees"),
    ],
)
def test_an_impossible_geometry_is_refused(tpcd, keys, cause):
    assert cause in tpcd("config", *settings(ARCS | keys), status=2).stderr


def test_arcs_overlap_by_their_angle(tpcd):
    assert "overlap" not in tpcd("config", *settings(ARCS)).stderr
    wider = ARCS | {"detector.regions": "30 25 1 0.315"}
    assert "the sectors overlap: row 0 " in tpcd("config", *settings(wider)).stderr
    straight = wider | {"detector.row_shape": "straight"}
    assert "overlap" not in tpcd("config", *settings(straight)).stderr


@pytest.mark.parametrize("preset", ["star", "sphenix", "mpd"])
def test_a_preset_finds_its_simulated_collisions(tpcd, tmp_path, preset):
    keys = {"detector.preset": preset}
    assert tpcd("config", *settings(keys)).stderr == ""
    run = ["--rate", 0, "--dndeta", 25, "--frames", 3, "--bins", 400]
    found, _ = figures(tpcd, tmp_path, keys, *run)
    assert found["efficiency"] > 97
    assert found["collision_efficiency"] == 100
    for name in ["y", "z", "snp", "tgl", "qpt"]:
        assert 0.65 < found[f"pull_{name}"] < 1.35, name


def test_collisions_are_found_all_along_a_metre_of_beam(tpcd, tmp_path):
    keys = {"detector.preset": "star", "collisions.sigma_z": 100}
    run = ["--rate", 0, "--dndeta", 25, "--frames", 8, "--bins", 400]
    found, tracks = figures(tpcd, tmp_path, keys, *run)
    assert found["collision_efficiency"] > 85
    assert abs(np.concatenate([column(m, "collision_z") for m in tracks])).max() > 90
