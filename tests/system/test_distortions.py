"""What a distortion map does to dE/dx and to the errors, and the forms in which it may come."""

import re

import numpy as np
import pytest

from flaws import distortion_table, saved, settings, space_charge
from messages import column, of_type, unpack

COLLISION_BIN = 20


def one_collision(tpcd, *options, dndeta=60):
    frame = ["--rate", 0, "--bins", 540, "--dndeta", dndeta, "--noise", 0]
    return unpack(tpcd("sim", *frame, *options, "-o", "-").stdout)


def tracks_of(tpcd, frame, *options):
    (tracks,) = of_type(unpack(tpcd.reco(frame, *options).stdout), "tracks")
    return tracks


def map_of(folder, shift, **grid):
    return settings(saved(folder, distortions=distortion_table(shift, **grid)))[0]


def test_dedx_allows_for_the_stretching_of_rows(tpcd, tmp_path):
    crowding = map_of(tmp_path, lambda r, phi, z: (0.1 * (165 - r), 0, 0))
    plain, crowded = (
        np.percentile(column(tracks_of(tpcd, one_collision(tpcd, *flaw), *flaw), "dedx"), 40)
        for flaw in ([], [crowding])
    )
    assert crowded == pytest.approx(plain, rel=0.025)


@pytest.fixture(scope="module")
def the_map(tmp_path_factory):
    return map_of(tmp_path_factory.mktemp("map"), space_charge)


@pytest.fixture(scope="module")
def distorted(tpcd, the_map):
    digits = one_collision(tpcd, the_map, dndeta=250)
    return of_type(unpack(tpcd.reco(digits, "--set=output.messages=clusters").stdout), "clusters")


@pytest.fixture(scope="module")
def triggered(distorted):
    return [{**message, "time0": COLLISION_BIN} for message in distorted]


@pytest.fixture(scope="module")
def best(tpcd, the_map, triggered):
    return tracks_of(tpcd, triggered, the_map)


def test_loopers_are_linked_though_their_depth_in_the_map_is_unknown(tpcd, the_map):
    digits = one_collision(tpcd, the_map, "--seed", 3, dndeta=250)
    with_trigger = [{**message, "time0": COLLISION_BIN} for message in digits]
    links, best = (
        (column(tracks_of(tpcd, frame, the_map), "legs") - 1).sum()
        for frame in (digits, with_trigger)
    )
    assert best > 200
    assert links > 0.97 * best


def paired(tracks, others):
    """The numbers of the tracks that begin with the same cluster in both."""
    first = [column(t, "cluster")[column(t, "first_cluster")[:-1]] for t in (tracks, others)]
    return np.intersect1d(*first, return_indices=True)[1:]


def pulls_of_y(tracks, best):
    """Of the difference from `best`: over that one's errors, and over the tracks' own."""
    ours, theirs = paired(tracks, best)
    dx, dy = (column(tracks, k)[ours] - column(best, k)[theirs] for k in "xy")
    dy -= dx * np.tan(np.arcsin(column(best, "snp")[theirs]))
    variances = [
        column(t, "cov").reshape(-1, 15)[i, 0] for t, i in ((best, theirs), (tracks, ours))
    ]
    return ours, abs(dy) / np.sqrt(variances)


def test_errors_include_an_unknown_depth_in_the_map(tpcd, the_map, distorted, best):
    tracks = tracks_of(tpcd, distorted, the_map)
    ours, pulls = pulls_of_y(tracks, best)
    secondary = column(tracks, "sigma_time0")[ours] > 50
    assert secondary.sum() > 30
    without, included = np.percentile(pulls[:, secondary], 68, axis=1)
    assert without > 2
    assert 0.35 < included < 1.25  # the simulator has few secondaries far from their collision


def test_errors_include_that_of_the_scale(tpcd, the_map, triggered, best):
    off = {"calibration.distortion_scale": 0.9, "calibration.distortion_scale_error": 0.1}
    _, pulls = pulls_of_y(tracks_of(tpcd, triggered, the_map, *settings(off)), best)
    without, included = np.percentile(pulls, 68, axis=1)
    assert without > 2
    assert included == pytest.approx(1, abs=0.15)


def test_the_reference_plane_changes_only_the_inner_state(tpcd, the_map, triggered):
    options = [the_map, "--set=calibration.distortion_scale_error=0.1"]
    inner = tracks_of(tpcd, triggered, *options)
    moved = tracks_of(tpcd, triggered, *options, "--set=fit.move_to_reference=true")
    changed = {key for key in inner if inner[key] != moved[key]}
    assert changed == {"conditions", "alpha", "x", "y", "z", "snp", "qpt", "cov"}


def test_a_map_may_be_in_o2s_convention(tpcd, tmp_path, triggered, best):
    def as_o2(r, phi, z):
        dr, drphi, dz = space_charge(r, phi, z)
        return np.hypot(r + dr, drphi) - r, r * np.arctan2(drphi, r + dr), dz

    turning = map_of(tmp_path, as_o2)
    told, not_told = (
        np.percentile(pulls_of_y(tracks_of(tpcd, triggered, turning, *key), best)[1][0], 68)
        for key in (["--set=calibration.distortions_as_o2=true"], [])
    )
    assert told < 0.05
    assert not_told > 0.4


@pytest.mark.parametrize(
    ("bump", "grid", "place"),
    [
        (lambda phi, z: abs(z - 105) < 1, {"depths": 51}, "z = 105"),
        (lambda phi, z: abs(phi - np.radians(31)) < 1e-3, {"azimuths": 360}, "phi = 0.54"),
    ],
)
def test_a_map_finer_than_the_table_warns(tpcd, tmp_path, bump, grid, place):
    assert "finer" not in tpcd("config", map_of(tmp_path, space_charge, **grid)).stderr
    bumpy = map_of(tmp_path, lambda r, phi, z: (0.3 * bump(phi, z), 0, 0), **grid)
    warning = tpcd("config", bumpy).stderr
    assert "distortions.npy is finer than" in warning
    assert place in warning
    assert 2 < float(re.search(r"and by (\S+) mm at", warning)[1]) <= 3
