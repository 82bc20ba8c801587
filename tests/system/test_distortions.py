"""What a distortion map does to dE/dx and to the errors, and the forms in which it may come."""

import numpy as np
import pytest

from flaws import distortion_table, saved, settings
from messages import column, of_type, unpack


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
