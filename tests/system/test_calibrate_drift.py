"""`tpcd calibrate` finds distortions, a drift velocity and a time offset that it is not told."""

import json
import re

import numpy as np
import pytest

from flaws import distortion_table, saved, settings
from harness import keys_of
from messages import of_type, unpack

POLARITY = "--set=field.bz=5.00668"
VELOCITY, OFFSET = 2.35, 0.8


def ions(r, phi, z):
    """Between walls of fixed potential, with a pattern in φ, and in a field of that polarity."""
    across, drifted = np.log(r / 82) / np.log(253 / 82), 1 - abs(z) / 250
    shape = np.sin(np.pi * np.clip(across, 0, 1))
    push = np.cos(np.pi * across) * 82 / r
    dr = 4 * np.sin(np.pi / 2 * drifted) ** 2 * push * (1 + 0.1 * np.sin(2 * phi + 1))
    return dr, 0.32 * dr, -0.3 * np.sign(z) * np.sin(np.pi * drifted) * shape


def sections_of(folder):
    page = (folder / "report.html").read_text()
    data = json.loads(re.search(r'"application/json">(.*?)</script>', page, re.DOTALL)[1])
    return {section["title"]: section for section in data}


def calibrated_keys(folder):
    return keys_of((folder / "calibration.ini").read_bytes())


def figures(tpcd, digits, *flags):
    tracks = tpcd("reco", digits, "-o", "-", "--backend", "cpu", *flags).stdout
    return json.loads(tpcd("qa", "-", "--truth", digits, "--json", input=tracks).stdout)["figures"]


@pytest.fixture(scope="module")
def run(tpcd, tmp_path_factory):
    """The digits, the flags that describe their detector, and the folder that they give."""
    folder = tmp_path_factory.mktemp("run")
    keys = saved(folder, distortions=distortion_table(ions, radii=61, azimuths=36, depths=26))
    truth = [POLARITY, *settings(keys | {"drift.velocity": VELOCITY, "drift.time_offset": OFFSET})]
    digits = folder / "digits.tpc"
    collisions = ["--rate", 0, "--trigger", "--dndeta", 200, "--bins", 580, "--frames", 5]
    tpcd("sim", *collisions, "--noise", 0.7, "--truth", "-o", digits, *truth)
    tpcd("calibrate", digits, "-o", folder / "found", "--backend", "cpu", POLARITY)
    yield digits, truth, folder / "found"
    digits.unlink()


def test_velocity_and_offset_are_found_from_ten_percent_off(run):
    keys = calibrated_keys(run[2])
    assert float(keys["drift.velocity"]) == pytest.approx(VELOCITY, rel=5e-4)
    assert float(keys["drift.time_offset"]) == pytest.approx(OFFSET, abs=0.02)


def test_the_map_restores_the_tracks(tpcd, run):
    digits, truth, folder = run
    best = figures(tpcd, digits, *truth)
    found = figures(tpcd, digits, "--config", folder / "calibration.ini")
    unmapped = figures(tpcd, digits, *truth, "--set=calibration.distortion_scale=0")
    assert found["efficiency"] > best["efficiency"] - 1
    for name, factor in {"sigma_y_mm": 2.5, "sigma_z_mm": 2.5, "sigma_pt_percent": 1.4}.items():
        assert found[name] < factor * best[name] < unmapped[name] / 2, name


def test_the_report_has_maps_and_residuals(run):
    section = sections_of(run[2])["Distortions"]
    misses = [figure for figure in section["figures"] if "median distance" in figure["name"]]
    assert len(misses) == 2
    assert misses[0]["after"] < misses[0]["before"] / 2
    assert len(section["plots"]) == 10


def test_too_few_tracks_change_nothing(tpcd, digits_file, tmp_path):
    done = tpcd("calibrate", digits_file, "-o", tmp_path, "--backend", "cpu")
    assert re.search(r"map is left alone: a side has \d+ long tracks", done.stderr)
    assert "times as much data" in sections_of(tmp_path)["Drift"]["lacks"][0]
    assert not (tmp_path / "distortions.npy").exists()


def test_a_sound_detector_is_left_alone(tpcd, tmp_path):
    digits = tmp_path / "digits.tpc"
    collisions = ["--rate", 0, "--dndeta", 200, "--bins", 520, "--noise", 0.7]
    tpcd("sim", *collisions, "-o", digits)
    tpcd("calibrate", digits, "-o", tmp_path, "--backend", "cpu")
    keys, given = calibrated_keys(tmp_path), keys_of(tpcd("config").stdout)
    for key in ("calibration.distortions", "drift.velocity", "drift.time_offset"):
        assert keys[key] == given[key]
    assert "too near the given map" in sections_of(tmp_path)["Distortions"]["notes"][0]


def references_of(digits):
    """Each primary's helix in the gas, from its closest approach to the beam line."""
    (truth,) = of_type(unpack(digits.read_bytes()), "truth_particles")
    names = ("time0", "x", "y", "phi", "tgl", "qpt")
    primary = np.frombuffer(truth["primary"], "<u4") == 1
    time0, x, y, phi, tgl, qpt = (np.frombuffer(truth[name], "<f4")[primary] for name in names)
    radius = 1 / (qpt * 2.99792458e-4 * 5.00668)
    centre = x + 1j * y + 1j * radius * np.exp(1j * phi)
    dca, start = np.sign(radius) * abs(centre) - radius, np.angle(centre / (1j * radius))
    table = np.stack(np.broadcast_arrays(0, time0, dca, start, tgl, qpt, 0.1), axis=-1)
    return table[abs(qpt) > 0]


def test_reference_tracks_show_a_stretching_that_no_space_charge_makes(tpcd, tmp_path):
    def stretching(r, phi, z):
        dr = 0.006 * r * (1 - abs(z) / 250)
        return dr, -0.32 * dr, 0

    digits, flaw = (
        tmp_path / "digits.tpc",
        saved(tmp_path, distortions=distortion_table(stretching)),
    )
    collision = ["--rate", 0, "--dndeta", 300, "--bins", 520, "--noise", 0.7]
    tpcd("sim", *collision, "--truth", "-o", digits, *settings(flaw))
    np.save(tmp_path / "outside.npy", references_of(digits))
    outside = ["--reference", tmp_path / "outside.npy"]
    tpcd("calibrate", digits, "-o", tmp_path / "found", *outside, "--backend", "cpu")
    _, r, phi, z, dr, *_ = np.load(tmp_path / "found" / "distortions.npy").T
    crossed = (r > 90) & (r < 240) & (abs(z) < r)
    assert np.sqrt(np.mean((dr - stretching(r, phi, z)[0])[crossed] ** 2)) < 0.1
