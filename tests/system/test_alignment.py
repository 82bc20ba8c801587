"""`calibration.alignment` as an input of the simulator and of reconstruction."""

import numpy as np
import pytest

from flaws import saved, settings
from harness import ROOT
from messages import column, unpack

CHAMBER = ["--config", ROOT / "config/test-chamber.ini"]
BEAM = ["--system=beam", "--particles=1", "--trigger", "--bins=220", "--frames=9", "-o", "-"]


def inner_ends(results):
    tracks = unpack(results)[1::2]
    return np.array([[column(t, name)[0] for name in ("x", "y", "z", "snp")] for t in tracks])


def test_reconstruction_undoes_what_the_simulator_moves(tpcd_strict, tmp_path):
    table = np.array([[0, 0, 0.3, -0.4, 0.5, 0.01], [0, 1, -0.2, -0.1, 0.3, -0.005]])
    moved = settings(saved(tmp_path, alignment=table))
    plain, digits = (tpcd_strict("sim", *CHAMBER, *BEAM, *flags).stdout for flags in ([], moved))
    expected = inner_ends(tpcd_strict.reco([plain], *CHAMBER, "--backend=cpu").stdout)
    untold = inner_ends(tpcd_strict.reco([digits], *CHAMBER, "--backend=cpu").stdout)
    cpu, gpu = (
        tpcd_strict.reco([digits], *CHAMBER, *moved, "--backend", backend).stdout
        for backend in ("cpu", "cuda")
    )
    assert cpu == gpu
    assert np.median(untold - expected, axis=0)[1:3] == pytest.approx([0.5, -0.5], abs=0.15)
    dx, dy, dz, dsnp = np.median(inner_ends(cpu) - expected, axis=0)
    assert (dx, dy, dz) == pytest.approx((0.3, 0, 0), abs=0.05)
    assert abs(dsnp) < 0.002


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ("0,2,0,0,0,0", "chamber is 2, outside 0 to 1"),
        ("0,1,0,0,0,30", "turn is 0.03, outside"),
        ("0,1,0,0,0,1\n0,1,0,0,0,2", ":3: sector 0, chamber 1 is listed twice"),
    ],
)
def test_a_bad_file_is_refused(tpcd, tmp_path, records, cause):
    path = tmp_path / "alignment.csv"
    path.write_text(f"sector,chamber,dx,dy,dz,turn (mrad)\n{records}\n")
    assert cause in tpcd("config", *CHAMBER, f"--set=calibration.alignment={path}", status=2).stderr
